"""`filterd restore`"""

from pathlib import Path

import click

from filterd.cli.options import PATH, Failures, Settings, with_settings
from filterd.errors import FilterdError
from filterd.state import backup


@click.command()
@click.argument("file", type=PATH)
@click.option("--replace", is_flag=True, help="Forget all that is learned now, for every user.")
@with_settings
def restore(settings: Settings, file: Path, replace: bool) -> None:
    """Add what a backup holds to the state, in whichever database the config names.

    Nothing in the quarantine is deleted, and only a damaged message is replaced.
    """
    if file.exists() and not file.is_file():
        raise FilterdError(f"{file} is not a regular file, and a backup is read twice")
    counts = backup.restore(settings.load(), file, replace, failures := Failures())
    print(f"restored: {counts['lessons']} learned, {counts['quarantined']} quarantined")
    failures.exit_if_any()
