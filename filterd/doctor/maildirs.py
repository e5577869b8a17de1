"""The maildirs that the watcher is given, found as the watcher finds them."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from filterd.config import Config
from filterd.doctor.findings import Finding, Level, counted, fault_if, user_name
from filterd.errors import FilterdError, cause_of
from filterd.mailboxes.discovery import Discovery
from filterd.mailboxes.maildir_layout import PARTS, Location, check_folder_name

_SUBJECT = "maildirs"


def check_maildirs(config: Config) -> Iterator[Finding]:
    if not config.watch.maildirs:
        yield Finding(Level.SKIPPED, _SUBJECT, "none is watched")
    for pattern in config.watch.maildirs:
        yield from _pattern(pattern)
    if config.watch.junk_folder is not None:
        try:
            check_folder_name(config.watch.junk_folder)
        except FilterdError as error:
            level = fault_if(bool(config.watch.maildirs))
            yield Finding(level, _SUBJECT, str(error), "Unset it to use the maildir's own.")


def _pattern(pattern: str) -> Iterator[Finding]:
    problems: list[Exception] = []
    locations = sorted(Discovery().find([pattern], problems.append))
    if problems:
        level = fault_if(not glob.has_magic(pattern))  # a glob may match later
        advice = f"Correct watch.maildirs, or let {user_name()} reach it."
        yield Finding(level, _SUBJECT, cause_of(problems[0]), advice)
    if closed := list(filter(None, map(_closed_folder, locations))):
        text = f"{user_name()} cannot read and write {closed[0]}"
        if len(closed) > 1:
            text += f", nor {counted(len(closed) - 1, 'other maildir')}"
        yield Finding(Level.FAULT, _SUBJECT, text, "Run filterd as the user who owns the mail.")
    elif locations:
        text = f"{pattern}: {counted(len(locations), 'maildir')}, writable"
        yield Finding(Level.OK, _SUBJECT, text)


def _closed_folder(location: Location) -> Path | None:
    """The top must be open too, as the junk folder is made there."""
    inbox = Path(location.root, location.inbox)
    for folder in (Path(location.root), inbox, *(inbox / part for part in (*PARTS, "tmp"))):
        if os.path.lexists(folder) and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            return folder
    return None
