"""`filterd spamd`"""

import click

from filterd.addresses import Address
from filterd.cli.options import ADDRESS, Settings, with_settings
from filterd.frontends.daemon import Daemon
from filterd.frontends.spamd import SpamdServer


@click.command()
@click.option("--listen", type=ADDRESS, metavar="ADDRESS", help="HOST:PORT or unix:PATH.")
@click.option("--allow-tell", is_flag=True, help="Learn what clients say, as with spamc -L.")
@with_settings
def spamd(settings: Settings, listen: Address | None, allow_tell: bool) -> None:
    """Answer spamc, Exim and other clients of SpamAssassin."""
    settings = settings.overriding("spamd", listen=listen, allow_tell=allow_tell or None)
    Daemon(settings.load).run([SpamdServer])
