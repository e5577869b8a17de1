"""The watcher's record: one row of hashes for each file in each folder, in one SQLite file."""

import fcntl
import hashlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filterd.errors import FilterdError
from filterd.files import inherit_owner, make_private_folder

FORMAT = 1
KEEP_SECONDS = 35 * 86_400

_SCHEMA = (
    "CREATE TABLE maildirs"
    " (id INTEGER PRIMARY KEY, root BLOB UNIQUE NOT NULL, started REAL, missed REAL)",
    "CREATE TABLE files (maildir INTEGER, folder BLOB, name INTEGER, inode INTEGER,"
    " content INTEGER, state INTEGER NOT NULL, note TEXT, departed REAL,"
    " PRIMARY KEY (maildir, folder, name)) WITHOUT ROWID",
    "CREATE INDEX by_name ON files (maildir, name)",
    "CREATE INDEX by_inode ON files (maildir, inode) WHERE inode NOT NULL",
    "CREATE INDEX by_content ON files (maildir, content, state, departed) WHERE content NOT NULL",
    "CREATE INDEX by_departure ON files (maildir, departed) WHERE departed NOT NULL",
    f"PRAGMA user_version = {FORMAT}",
)

# A worker that is forked while a thread is inside SQLite would inherit its mutexes locked.
_in_sqlite = threading.RLock()
os.register_at_fork(
    before=_in_sqlite.acquire, after_in_parent=_in_sqlite.release, after_in_child=_in_sqlite.release
)


class Ledger:
    """For any thread. A `scratch` ledger starts as a copy of the real one, and is never stored."""

    def __init__(self, state_directory: Path, scratch: bool = False) -> None:
        self.path = state_directory / "watch" / "ledger.sqlite"
        self._locks = None if scratch else self.path.with_name("locks")
        if self._locks:
            make_private_folder(self._locks)
            os.close(_create(self.path))
        with self._guarded():
            self._database = sqlite3.connect(
                ":memory:" if scratch else self.path,
                timeout=60,
                isolation_level=None,
                check_same_thread=False,
            )
            if scratch and self.path.exists():
                with closing(sqlite3.connect(self.path)) as real:
                    real.backup(self._database)
        self.run("PRAGMA journal_mode = WAL")
        self.run("PRAGMA synchronous = NORMAL")  # what a power cut undoes is found out again
        self.run("PRAGMA journal_size_limit = 4194304")
        with self.transaction():
            ((version,),) = self.run("PRAGMA user_version")
            if version not in (0, FORMAT):
                raise FilterdError(
                    f"{self.path} has format {version}, and this filterd reads format {FORMAT}"
                )
            for statement in () if version else _SCHEMA:
                self.run(statement)

    def close(self) -> None:
        with self._guarded():
            self._database.close()

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._database.execute(statement, values).fetchall()

    def run_many(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        with self.transaction():
            self._database.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._guarded():
            if self._database.in_transaction:
                yield
                return
            self._database.execute("BEGIN IMMEDIATE")
            with self._database:
                yield

    @contextmanager
    def claim(self, root: str) -> Iterator[bool]:
        """Whether no other watcher, such as one started by cron, is at work in that maildir."""
        if not self._locks:
            yield True
            return
        descriptor = _create(self._locks / hashlib.sha256(os.fsencode(root)).hexdigest()[:3])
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

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with _in_sqlite:
                yield
        except sqlite3.Error as error:
            raise FilterdError(f"{self.path}: {error}") from error


def _create(path: Path) -> int:
    is_new = not path.exists()
    descriptor = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_NOFOLLOW, 0o600)
    if is_new:
        inherit_owner(path)
    return descriptor
