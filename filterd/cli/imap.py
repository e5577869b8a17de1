"""`filterd imap`"""

import click

from filterd.cli.options import Settings, with_device, with_settings
from filterd.cli.watching import run_watcher, watching_options
from filterd.frontends.filing.context import Options
from filterd.frontends.imap import ImapWatcher


@click.command()
@watching_options
@with_settings
@with_device
def imap(settings: Settings, learn: bool | None, **options: bool) -> None:
    """Filter the config's IMAP accounts, and learn from how their mail is filed."""
    run_watcher(settings.overriding("imap", learn=learn), ImapWatcher, Options(**options))
