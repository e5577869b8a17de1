"""The one SQLite layer: private files, format versions, transactions, and errors by type."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from filterd.errors import DamagedError, DatabaseBusyError, DatabaseError, FormatError
from filterd.files import open_private

# "read" changes nothing. "scratch" starts as a copy of the file, and is never stored.
Mode = Literal["read", "write", "scratch"]

_ERRORS = {
    sqlite3.SQLITE_BUSY: DatabaseBusyError,
    sqlite3.SQLITE_LOCKED: DatabaseBusyError,
    sqlite3.SQLITE_CORRUPT: DamagedError,
    sqlite3.SQLITE_NOTADB: DamagedError,
    sqlite3.SQLITE_ERROR: DamagedError,  # our statements are fixed, so a table or column is missing
}

_FORK_WAIT_SECONDS = 0.1

_in_use: weakref.WeakSet["Database"] = weakref.WeakSet()
_paused: list["Database"] = []


def _pause_for_fork() -> None:
    """A worker that is forked while a thread is inside SQLite could inherit a mutex locked.

    One that stays in there for long is asleep, waiting for another process, and holds none.
    """
    _paused.extend(it for it in list(_in_use) if it.lock.acquire(timeout=_FORK_WAIT_SECONDS))


def _resume() -> None:
    while _paused:
        _paused.pop().lock.release()


os.register_at_fork(before=_pause_for_fork, after_in_parent=_resume, after_in_child=_resume)


class Schema(NamedTuple):
    format: int  # kept as SQLite's user_version, where 0 is a file that is not set up yet
    statements: Sequence[str]
    pragmas: Sequence[str] = ()  # for each connection that writes


class Database:
    """For any thread. Unless it is opened for reading, it is made and set up if need be."""

    def __init__(self, path: Path, schema: Schema, mode: Mode, wait_seconds: float) -> None:
        self.path, self._schema = path, schema
        self.lock = threading.RLock()
        _in_use.add(self)
        # Only a new file: closing any descriptor of one drops this process's locks on it.
        if mode == "write" and not path.exists():
            os.close(open_private(path))
        with self._guarded():
            # Not read-only even to read, or the journal that a crash left could not be undone.
            uri = ":memory:" if mode == "scratch" else f"{path.absolute().as_uri()}?mode=rw"
            self._connection = sqlite3.connect(
                uri, timeout=wait_seconds, isolation_level=None, check_same_thread=False, uri=True
            )
        try:
            if mode == "scratch" and path.exists():
                with self._guarded(), closing(sqlite3.connect(path)) as real:
                    real.backup(self._connection)
            if mode != "read":
                self._set_up()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._guarded():
            self._connection.close()

    @property
    def is_set_up(self) -> bool:
        ((found,),) = self.run("PRAGMA user_version")
        if found not in (0, self._schema.format):
            raise FormatError(self.path, found, self._schema.format)
        return bool(found)

    @property
    def changes(self) -> int:
        """How many rows this connection has changed so far."""
        return self._connection.total_changes

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._connection.execute(statement, values).fetchall()

    def run_many(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        with self.transaction():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One inside another is part of it."""
        with self._guarded():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def _set_up(self) -> None:
        is_set_up = self.is_set_up  # first, so that a newer format is not touched
        for pragma in self._schema.pragmas:
            self.run(f"PRAGMA {pragma}")
        if not is_set_up:
            with self.transaction():
                for statement in () if self.is_set_up else self._schema.statements:
                    self.run(statement)
                self.run(f"PRAGMA user_version = {self._schema.format}")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self.lock:
                yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise _translated(error, self.path) from error


def check_integrity(path: Path, has_log: bool = False) -> None:
    """Read all of a file, changing nothing. `has_log` is for one in write-ahead mode."""
    # Even a reader would leave write-ahead log files behind. With none there, it is not in use.
    mode = "immutable=1" if has_log and not Path(f"{path}-wal").exists() else "mode=ro"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", timeout=60, uri=True)) as database:
            (finding,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise _translated(error, path) from error
    if finding != "ok":
        raise DamagedError(f"{path} is damaged: {finding}")


def _translated(error: Exception, path: Path) -> Exception:
    # Python itself raises, with no code, on stored text that is not UTF-8.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    kind = _ERRORS.get(code, DatabaseError)
    return kind(f"{path}{' is damaged' * (kind is DamagedError)}: {error}")
