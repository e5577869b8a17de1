"""The watcher's ledger: one row of hashes for each file in each folder, in one SQLite file.

A file that has left its folder keeps its row for a while, as it may be about to turn up in
another. Those rows are limited in age and number, so the ledger stays in step with the mail.
"""

import fcntl
import hashlib
import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from filterd.errors import DatabaseError
from filterd.files import open_private
from filterd.state.database import Schema
from filterd.state.fingerprints import Fingerprint
from filterd.state.sqlite import SqliteDatabase

KEEP_SECONDS = 35 * 86_400
MOST_DEPARTED = 5000

_TABLES = (
    "CREATE TABLE maildirs"
    " (id INTEGER PRIMARY KEY, root BLOB UNIQUE NOT NULL, started REAL, missed REAL)",
    "CREATE TABLE files (maildir INTEGER, folder BLOB, name INTEGER, inode INTEGER,"
    " content INTEGER, state INTEGER NOT NULL, note TEXT, departed REAL,"
    " PRIMARY KEY (maildir, folder, name)) WITHOUT ROWID",
    "CREATE INDEX by_name ON files (maildir, name)",
    "CREATE INDEX by_inode ON files (maildir, inode) WHERE inode NOT NULL",
    "CREATE INDEX by_content ON files (maildir, content, state, departed) WHERE content NOT NULL",
    "CREATE INDEX by_departure ON files (maildir, departed) WHERE departed NOT NULL",
)
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = NORMAL",  # what a power cut undoes is found out again
    "journal_size_limit = 4194304",
)
_WAIT_SECONDS = 60
_ROW = "SELECT folder, state, note, departed IS NULL FROM files"
_ONE = "maildir = ? AND folder = ? AND name = ?"


class Ledger(SqliteDatabase):
    """A `scratch` ledger starts as a copy of the real one, and is never stored."""

    file = "watch/ledger.sqlite"  # in the state directory: it describes one host's files
    schema = Schema("ledger", 1, _TABLES, _PRAGMAS)

    def __init__(self, state_directory: Path, scratch: bool = False) -> None:
        path = state_directory / self.file
        super().__init__(path, self.schema, "scratch" if scratch else "write", _WAIT_SECONDS)
        self._locks = None if scratch else path.with_name("locks")

    def check(self) -> None:
        """Raise if what is written now would fail, or be lost."""
        if self.is_stale:
            raise DatabaseError(f"{self.path} has gone: put it back, or restart")
        self.run(f"PRAGMA user_version = {self.schema.format}")

    @contextmanager
    def claim(self, root: str) -> Iterator[bool]:
        """Whether no other watcher, such as one started by cron, is at work in that maildir."""
        if not self._locks:
            yield True
            return
        descriptor = open_private(self._locks / hashlib.sha256(os.fsencode(root)).hexdigest()[:3])
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield False
            else:
                yield True
        finally:
            os.close(descriptor)

    def forget_missing_maildirs(self) -> None:
        now = time.time()
        for number, root, missed in self.run("SELECT id, root, missed FROM maildirs"):
            exists = os.path.lexists(root)
            if not exists and missed and missed < now - KEEP_SECONDS:
                with self.transaction():
                    self.run("DELETE FROM files WHERE maildir = ?", number)
                    self.run("DELETE FROM maildirs WHERE id = ?", number)
            elif exists == bool(missed):
                since = None if exists else now
                self.run("UPDATE maildirs SET missed = ? WHERE id = ?", since, number)


class State(IntEnum):
    """Where a message has several rows, the highest counts."""

    UNJUDGED = 0  # it was read or filed before we met it
    KEPT = 1  # judged, and left in the inbox; the note is its size
    QUARANTINED = 2  # quarantined; the note is its name there, its owner, group and mode
    REPLACING = 3  # being tagged or quarantined; the note is as for QUARANTINED
    MOVING = 4  # being moved to Junk; the note is its ctime
    JUNK = 5  # in a maildir, the note is its folder's identity
    RESCUED = 6


class Row(NamedTuple):
    folder: str
    state: State
    note: str
    is_present: bool
    is_same_file: bool  # and not only the same content

    def in_renamed_folder(self) -> "Row":
        """For one whose folder has gone as a whole, though another may now have its name."""
        return self._replace(folder=f"{self.folder}/")  # which no folder is called


class Records:
    """One maildir's rows."""

    def __init__(self, ledger: Ledger, root: str) -> None:
        self.transaction = ledger.transaction
        self._ledger, self._run = ledger, ledger.run
        self._run("INSERT OR IGNORE INTO maildirs (root) VALUES (?)", os.fsencode(root))
        ((self._id,),) = self._run("SELECT id FROM maildirs WHERE root = ?", os.fsencode(root))

    @property
    def started(self) -> float | None:
        """When the maildir was first surveyed."""
        rows = self._run("SELECT started FROM maildirs WHERE id = ?", self._id)
        return rows[0][0] if rows else None

    def start(self, when: float) -> None:
        self._run("UPDATE maildirs SET started = ? WHERE id = ?", when, self._id)

    def folders(self) -> set[str]:
        query = "SELECT DISTINCT folder FROM files WHERE maildir = ?"
        return {os.fsdecode(folder) for (folder,) in self._run(query, self._id)}

    def names_in(self, folder: str) -> set[int]:
        query = "SELECT name FROM files WHERE maildir = ? AND folder = ? AND departed IS NULL"
        return {name for (name,) in self._run(query, self._id, os.fsencode(folder))}

    def row(self, folder: str, name: int) -> Row | None:
        return _first(self._run(f"{_ROW} WHERE {_ONE}", self._id, os.fsencode(folder), name), True)

    def recall(self, fingerprint: Fingerprint) -> Row | None:
        """What is known of a message, wherever it was."""
        latest = "ORDER BY state DESC, departed IS NULL DESC, departed DESC LIMIT 1"
        same_file = self._run(
            f"{_ROW} INDEXED BY by_name WHERE maildir = ? AND name = ?"
            f" AND (content IS NULL OR content = ?) {latest}",
            *(self._id, fingerprint.name, fingerprint.content),
        ) or self._run(
            f"{_ROW} INDEXED BY by_inode WHERE maildir = ? AND inode = ? {latest}",
            *(self._id, fingerprint.inode),
        )
        if same_file:
            return _first(same_file, True)
        query = (
            f"{_ROW} INDEXED BY by_content WHERE maildir = ? AND content = ?"
            " ORDER BY state DESC, departed DESC LIMIT 1"
        )
        return _first(self._run(query, self._id, fingerprint.content), False)

    def is_junk_in(self, folders: Collection[str], fingerprint: Fingerprint) -> bool:
        query = (
            "SELECT 1 FROM files INDEXED BY by_content WHERE maildir = ? AND content = ?"
            " AND state = ? AND departed IS NULL AND folder = ? LIMIT 1"
        )
        values = (self._id, fingerprint.content, State.JUNK)
        return any(self._run(query, *values, os.fsencode(folder)) for folder in folders)

    def has_junk_departed(self, fingerprint: Fingerprint, since: float) -> bool:
        query = (
            "SELECT 1 FROM files INDEXED BY by_content"
            " WHERE maildir = ? AND content = ? AND state = ? AND departed >= ? LIMIT 1"
        )
        return bool(self._run(query, self._id, fingerprint.content, State.JUNK, since))

    def add(self, folder: str, fingerprint: Fingerprint, state: State, note: str = "") -> None:
        """A file that is there, and dealt with. It supersedes what it left behind elsewhere."""
        with self.transaction():
            self._run(
                "DELETE FROM files INDEXED BY by_name"
                " WHERE maildir = ? AND name = ? AND departed NOT NULL",
                *(self._id, fingerprint.name),
            )
            self._put(folder, fingerprint, state, note, None)

    def expect(self, folder: str, fingerprint: Fingerprint, state: State, note: str = "") -> None:
        """A file that still counts as an arrival when it is seen, but a known one."""
        self._put(folder, fingerprint, state, note, time.time())

    def add_unread(self, folder: str, names: Iterable[int], state: State, is_present: bool) -> None:
        """Files that are known by name alone."""
        place, departed = os.fsencode(folder), None if is_present else time.time()
        self._ledger.run_many(
            "INSERT OR IGNORE INTO files VALUES (?, ?, ?, NULL, NULL, ?, NULL, ?)",
            ((self._id, place, name, int(state), departed) for name in sorted(names)),
        )

    def restate(self, fingerprint: Fingerprint, state: State) -> None:
        """For every copy of a message."""
        for column in ("name", "content"):
            self._run(
                f"UPDATE files INDEXED BY by_{column} SET state = ?"
                f" WHERE maildir = ? AND {column} = ?",
                *(state, self._id, getattr(fingerprint, column)),
            )

    def depart(self, folder: str, names: Collection[int]) -> None:
        if names:
            rows = ((time.time(), self._id, os.fsencode(folder), name) for name in names)
            self._ledger.run_many(f"UPDATE files SET departed = ? WHERE {_ONE}", rows)

    def forget(self, folder: str, name: int) -> None:
        self._run(f"DELETE FROM files WHERE {_ONE}", self._id, os.fsencode(folder), name)

    def forget_unjudged(self, folder: str) -> None:
        statement = "DELETE FROM files WHERE maildir = ? AND folder = ? AND state = ?"
        self._run(statement, self._id, os.fsencode(folder), State.UNJUDGED)

    def prune(self) -> None:
        surplus = self._run(
            "SELECT departed FROM files INDEXED BY by_departure WHERE maildir = ?"
            " AND departed NOT NULL ORDER BY departed DESC LIMIT 1 OFFSET ?",
            *(self._id, MOST_DEPARTED),
        )
        limit = max(time.time() - KEEP_SECONDS, surplus[0][0] if surplus else 0)
        statement = "DELETE FROM files INDEXED BY by_departure WHERE maildir = ? AND departed <= ?"
        self._run(statement, self._id, limit)

    def _put(
        self, folder: str, fingerprint: Fingerprint, state: State, note: str, departed: float | None
    ) -> None:
        values = (self._id, os.fsencode(folder), *fingerprint, state, note, departed)
        self._run("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *values)


def _first(rows: list[Any], is_same_file: bool) -> Row | None:
    for folder, state, note, is_present in rows:
        return Row(os.fsdecode(folder), State(state), note or "", bool(is_present), is_same_file)
    return None
