"""The databases: what was learned, the watcher's ledger, and those of the console."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from filterd import digest
from filterd.config import Config
from filterd.doctor.findings import Finding, Level, counted, user_name
from filterd.errors import DatabaseError, FilterdError, cause_of
from filterd.state import access, history, sender_lists
from filterd.state.learned import format_1
from filterd.state.learned.models import Models
from filterd.state.learned.tables import SCHEMA
from filterd.state.link import Link
from filterd.state.sqlite import check_integrity
from filterd.users import SITE

_WAIT_SECONDS = 60
_RESTORE = "Restore it from a backup, or move it away and learn again."
_LOST_WITH = (
    (sender_lists.SCHEMA, "the console's allow and block lists"),
    (access.SCHEMA, "the console's password and every user's link"),
    (history.SCHEMA, "the history"),
    (digest.SCHEMA, "the note of who has had which digest"),
)


def check_learned(config: Config) -> Iterator[Finding]:
    with closing(Link(config, SCHEMA, _WAIT_SECONDS)) as link:
        path = link.path.absolute()
        if os.path.exists(path) and not os.access(path, os.R_OK):  # noqa: PTH110
            text = f"{user_name()} cannot read {path}"
            yield Finding(Level.FAULT, "learned", text, "Run as the user who owns it.")
            return
        try:
            if format_1.is_waiting(config.state_directory):
                yield Finding(Level.OK, "learned", "format 1, which is taken over at its next use")
                for damage in format_1.take_over_all(config.state_directory, None):
                    yield Finding(Level.FAULT, "learned", str(damage), _RESTORE)
                return
            if config.database and path.exists():
                advice = "Move it there: `filterd backup` without `database`, `restore` with it."
                yield Finding(
                    Level.WARNING, "learned", f"{path} is not used with a database", advice
                )
            elif path.exists():
                check_integrity(path)
            yield Finding(Level.OK, "learned", _read_all_models(link))
        except (FilterdError, OSError) as error:
            is_down = config.database and isinstance(error, DatabaseError)
            advice = "Check `database`, and that the server is running." if is_down else _RESTORE
            yield Finding(Level.FAULT, "learned", cause_of(error), advice)


def _read_all_models(link: Link) -> str:
    with link.reading() as database:
        if not database or not (owners := dict(database.run("SELECT owner, revision FROM owners"))):
            return "nothing yet from `filterd learn`"
        for owner, revision in owners.items():
            Models(0).load(database, owner, revision)
    users = counted(len(owners.keys() - {SITE}), "user")
    return f"intact, for {'the site and ' * (SITE in owners)}{users}"


def check_ledger(folder: Path) -> Iterator[Finding]:
    """`folder` is the state directory's absolute path."""
    for ledger in folder.glob("*/ledger.sqlite"):
        try:
            if os.access(ledger, os.R_OK):
                check_integrity(ledger, has_log=True)
        except FilterdError as error:
            advice = (
                "Restore it from a backup. If you move it away instead, the watcher forgets which "
                "mail it has judged."
            )
            yield Finding(Level.FAULT, "state", str(error), advice)


def check_others(config: Config) -> Iterator[Finding]:
    """In PostgreSQL they stand or fall with what was learned."""
    for schema, content in () if config.database else _LOST_WITH:
        with closing(Link(config, schema, _WAIT_SECONDS)) as link:
            try:
                with link.reading() as database:
                    if database and schema is not history.SCHEMA:  # which may be gigabytes
                        check_integrity(link.path.absolute())
            except (FilterdError, OSError) as error:
                advice = f"If it is damaged, move it away, which loses {content}."
                yield Finding(Level.FAULT, schema.name, cause_of(error), advice)
