"""`filterd watch`"""

import sys
from dataclasses import replace

import click

from filterd.cli.options import Settings, with_device, with_settings
from filterd.config import Config, Metrics
from filterd.frontends.daemon import Daemon
from filterd.frontends.watch import Watcher
from filterd.frontends.watch.context import Options


@click.command()
@click.argument("maildirs", metavar="[MAILDIR...]", nargs=-1)
@click.option(
    "--action",
    type=click.Choice(["move", "tag", "quarantine"]),
    help="What happens to spam. The default is to move it to Junk.",
)
@click.option("--junk-folder", metavar="NAME", help="The folder for spam, if not the usual one.")
@click.option("--learn/--no-learn", default=None, help="Whether to learn from how mail is filed.")
@click.option("--existing", is_flag=True, help="Also judge the read mail already in the inbox.")
@click.option("--dry-run", is_flag=True, help="Log what would happen, and change nothing.")
@click.option("--once", is_flag=True, help="Deal with what is there, and exit.")
@with_settings
@with_device
def watch(
    settings: Settings,
    maildirs: tuple[str, ...],
    action: str | None,
    junk_folder: str | None,
    learn: bool | None,
    existing: bool,
    dry_run: bool,
    once: bool,
) -> None:
    """Filter maildirs, and learn from how their mail is filed.

    A MAILDIR is a path or a glob. Quote a glob, so that it also matches maildirs made later.
    """
    settings = settings.overriding(
        "watch", maildirs=maildirs or None, action=action, junk_folder=junk_folder, learn=learn
    )

    def load_config() -> Config:
        # A passing run must not fail because a daemon has the metrics port.
        return replace(settings.load(), metrics=Metrics()) if once else settings.load()

    daemon = Daemon(load_config, dry_run)
    watcher = Watcher(daemon, Options(once=once, dry_run=dry_run, existing=existing))
    daemon.run([lambda _: watcher])
    if once and watcher.problems:
        sys.exit(1)
