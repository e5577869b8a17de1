"""`filterd watch`"""

import click

from filterd.cli.options import Settings, with_device, with_settings
from filterd.cli.watching import run_watcher, watching_options
from filterd.frontends.filing.context import Options
from filterd.frontends.watch import Watcher


@click.command()
@click.argument("maildirs", metavar="[MAILDIR...]", nargs=-1)
@click.option(
    "--action",
    type=click.Choice(["move", "tag", "quarantine"]),
    help="What happens to spam. The default is to move it to Junk.",
)
@click.option("--junk-folder", metavar="NAME", help="The folder for spam, if not the usual one.")
@watching_options
@with_settings
@with_device
def watch(
    settings: Settings,
    maildirs: tuple[str, ...],
    action: str | None,
    junk_folder: str | None,
    learn: bool | None,
    **options: bool,
) -> None:
    """Filter maildirs, and learn from how their mail is filed.

    A MAILDIR is a path or a glob. Quote a glob, so that it also matches maildirs made later.
    """
    settings = settings.overriding(
        "watch", maildirs=maildirs or None, action=action, junk_folder=junk_folder, learn=learn
    )
    run_watcher(settings, Watcher, Options(**options))
