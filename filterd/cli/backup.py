"""`filterd backup`"""

from pathlib import Path

import click

from filterd.cli.options import PATH, Failures, Settings, require_state, with_settings
from filterd.errors import FilterdError
from filterd.files import new_file
from filterd.state.backup import back_up


@click.command()
@click.argument("file", type=PATH)
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@with_settings
def backup(settings: Settings, file: Path, overwrite: bool) -> None:
    """Write the state, all but the history, to one tar file.

    Daemons may go on running.
    """
    config, failures = settings.load(), Failures()
    if str(file) == "-":
        raise click.UsageError("a backup goes to a file, and not to standard output")
    require_state(config)

    def spare_the_last() -> Path | None:
        """It may be the only whole copy of what is damaged now."""
        if not (failures and file.exists()):
            return None
        failures(FilterdError(f"{file} is kept, and this backup is in {file}.incomplete"))
        return Path(f"{file}.incomplete")

    with new_file(file, overwrite, instead=spare_the_last) as stream:
        counts = back_up(config, stream, failures)
    print(f"backed up: {counts['lessons']} learned, {counts['quarantined']} quarantined")
    failures.exit_if_any()
