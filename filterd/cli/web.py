"""`filterd web`"""

import sys
from contextlib import closing

import click

from filterd.addresses import Address, Mailbox
from filterd.cli.options import ADDRESS, Settings, with_settings
from filterd.config import Metrics
from filterd.state.access import Access
from filterd.users import Users


def _user(text: str) -> str:
    if (name := Mailbox.parse(text).name).startswith("/"):
        raise ValueError(f"{text!r} is not an address such as bob@example.org")
    return name


@click.command()
@click.option(
    "--listen", type=ADDRESS, metavar="HOST:PORT|unix:PATH", help="[default: 127.0.0.1:10029]"
)
@click.option("--set-password", is_flag=True, help="Ask for the postmaster's new one, and exit.")
@click.option("--link", type=_user, metavar="ADDRESS", help="Print a user's link, and exit.")
@click.option("--revoke", is_flag=True, help="End every session and link, and exit.")
@with_settings
def web(
    settings: Settings, listen: Address | None, set_password: bool, link: str | None, revoke: bool
) -> None:
    """Serve the console: traffic, history, the quarantine, and each user's own page."""
    settings = settings.overriding("web", listen=listen)
    if not (set_password or link or revoke):
        return _serve(settings)
    with closing(Access(config := settings.load())) as access:
        if set_password:
            access.set_password(_new_password())
            print("the password is set")
        if revoke:
            access.revoke_all()
            print("every session and link has ended")
    if link:
        from filterd.digest import link_for

        print(link_for(Users(config).of_address(link), config))
    return None


def _new_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("New password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")


def _serve(settings: Settings) -> None:
    from filterd.frontends.daemon import Daemon
    from filterd.web.console import Console

    # With the filter's own config, that address is the filter's, and tells of its health.
    filter_address = settings.load().metrics.listen
    alone = Settings(settings.file, settings.overrides | {"metrics": Metrics(), "workers": 1})
    Daemon(alone.load).run([lambda daemon: Console(daemon, filter_address, is_alone=True)])
