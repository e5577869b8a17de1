"""A database in an SQLite file, which is private to its owner and needs no set-up."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filterd.errors import DamagedError, DatabaseBusyError, DatabaseError, FormatError
from filterd.files import open_private
from filterd.state.database import Database, Mode, Schema

_ERRORS = {
    sqlite3.SQLITE_BUSY: DatabaseBusyError,
    sqlite3.SQLITE_LOCKED: DatabaseBusyError,
    sqlite3.SQLITE_CORRUPT: DamagedError,
    sqlite3.SQLITE_NOTADB: DamagedError,
    sqlite3.SQLITE_ERROR: DamagedError,  # our statements are fixed, so a table or column is missing
}


class SqliteDatabase(Database):
    dialect = "sqlite"

    def __init__(self, path: Path, schema: Schema, mode: Mode, wait_seconds: float) -> None:
        self.path, self.name, self._schema = path, str(path), schema
        self._lock = threading.RLock()
        if os.geteuid() == 0 and path.is_symlink() and path.lstat().st_uid != 0:
            raise DatabaseError(f"{path} is a link that root did not make")
        # Only a new file: closing any descriptor of one drops this process's locks on it.
        if mode == "write" and not path.exists():
            os.close(open_private(path))
        self._opened = path.stat() if mode in ("read", "write") else None
        with self._guarded():
            # Not read-only even to read, or the journal that a crash left could not be undone.
            uri = f"{path.absolute().as_uri()}?mode=rw" if self._opened else ":memory:"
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

    def close(self) -> None:
        with self._guarded():
            self._connection.close()

    @property
    def stored_format(self) -> int:
        """0 for a file that is not set up yet."""
        return int(self.run("PRAGMA user_version")[0][0])

    @property
    def is_set_up(self) -> bool:
        if (found := self.stored_format) not in (0, self._schema.format):
            raise FormatError(self.path, found, self._schema.format)
        return bool(found)

    @property
    def is_stale(self) -> bool:
        try:
            return bool(self._opened and not os.path.samestat(self._opened, self.path.stat()))
        except OSError:
            return True

    def as_bytes(self) -> bytes:
        with self._guarded():
            return self._connection.serialize()

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._guarded():
            return self._connection.execute(statement, values).fetchall()

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self, is_exclusive: bool = True) -> Iterator[None]:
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
                for statement in () if self.is_set_up else self._schema.statements_for("sqlite"):
                    self.run(statement)
                self.run(f"PRAGMA user_version = {self._schema.format}")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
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
