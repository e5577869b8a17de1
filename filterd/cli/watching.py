"""What `filterd watch` and `filterd imap` share."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import click

from filterd.cli.options import Settings
from filterd.config import Config, Metrics
from filterd.frontends.daemon import Daemon, Service
from filterd.frontends.filing.context import Options, Problems

_FLAGS = {
    "--once": "Deal with what is there, and exit.",
    "--dry-run": "Log what would happen, and change nothing.",
    "--existing": "Also judge the read mail already in the inbox.",
}


class _Watcher(Service, Protocol):
    problems: Problems


def watching_options(command: Callable[..., None]) -> Callable[..., None]:
    for flag, text in _FLAGS.items():
        command = click.option(flag, is_flag=True, help=text)(command)
    text = "Whether to learn from how mail is filed."
    return click.option("--learn/--no-learn", default=None, help=text)(command)


def run_watcher(
    settings: Settings, kind: Callable[[Daemon, Options], _Watcher], options: Options
) -> None:
    def load_config() -> Config:
        # A passing run must not fail because a daemon has the metrics port.
        return replace(settings.load(), metrics=Metrics()) if options.once else settings.load()

    daemon = Daemon(load_config, options.dry_run)
    watcher = kind(daemon, options)
    daemon.run([lambda _: watcher])
    if options.once and watcher.problems:
        sys.exit(1)
