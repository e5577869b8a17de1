"""The state in PostgreSQL, which several hosts can share."""

import select
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from filterd.addresses import DatabaseUrl
from filterd.errors import DamagedError, DatabaseBusyError, DatabaseError, FormatError
from filterd.state.database import Database, Mode, Schema

_DEFAULTS = {"connect_timeout": 2, "application_name": "filterd", "client_encoding": "UTF8"}
_SETTINGS = (
    "synchronous_commit = on",  # mail is acknowledged on the strength of a commit
    "idle_in_transaction_session_timeout = '5min'",  # or a frozen host would keep its locks
    "tcp_keepalives_idle = 60",
    "jit = off",  # compiling takes longer than any of these statements
)
_ANSWER_SECONDS = 3  # beyond the time that a statement may wait for a lock
_ERRORS = {
    psycopg.errors.LockNotAvailable: DatabaseBusyError,
    psycopg.errors.UndefinedTable: DamagedError,
    psycopg.errors.UndefinedColumn: DamagedError,
}


class _Connection(psycopg.Connection[tuple[Any, ...]]):
    seconds: float = _ANSWER_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """A server that has frozen keeps its connections open, and enforces no timeout."""
        return super().wait(gen, interval, timeout or self.seconds)


class PostgresqlDatabase(Database):
    dialect = "postgresql"

    def __init__(self, url: DatabaseUrl, schema: Schema, mode: Mode, wait_seconds: float) -> None:
        self.name, self._schema = str(url), schema
        self._lock, self._is_in_transaction = threading.RLock(), False
        try:
            options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url.text)
        except psycopg.Error:  # its words may quote the password
            raise DatabaseError(f"{url} is not a valid URL") from None
        try:
            self._connection = _Connection.connect(autocommit=True, **options)
        except (psycopg.Error, UnicodeError) as error:
            raise self._translated(error) from error
        try:
            settings = (*_SETTINGS, f"lock_timeout = {round(wait_seconds * 1000)}")
            self._connection.execute(";".join(f"SET {it}" for it in settings).encode())
            self._connection.seconds = wait_seconds + _ANSWER_SECONDS
            if mode != "read" and not self.is_set_up:
                self._set_up()
        except BaseException as error:
            self.close()
            if isinstance(error, psycopg.Error):
                raise self._translated(error) from error
            raise

    def close(self) -> None:
        self._connection.close()

    @property
    def is_set_up(self) -> bool:
        # Not to_regclass, which may answer from before the lock that this is asked under.
        listed = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()"
        if not self.run(listed, "formats"):
            return False
        rows = self.run("SELECT format FROM formats WHERE name = ?", self._schema.name)
        if rows and rows[0][0] != self._schema.format:
            raise FormatError(self.name, rows[0][0], self._schema.format)
        return bool(rows)

    @property
    def is_stale(self) -> bool:
        with self._lock:
            if self._connection.closed:
                return True
            # All that a server says to an idle client is that it is shutting down.
            poll = select.poll()
            poll.register(self._connection, select.POLLIN)
            return not self._is_in_transaction and bool(poll.poll(0))

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._guarded():
            cursor = self._connection.execute(_with_placeholders(statement), values, binary=True)
            return cursor.fetchall() if cursor.description else []

    def run_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        if listed := list(rows):
            with self.transaction(is_exclusive=False), self._connection.cursor() as cursor:
                cursor.executemany(_with_placeholders(statement), listed)

    @contextmanager
    def transaction(self, is_exclusive: bool = True) -> Iterator[None]:
        with self._guarded():
            if self._is_in_transaction:
                yield
                return
            self.run("BEGIN ISOLATION LEVEL READ COMMITTED")
            self._is_in_transaction = True
            try:
                if is_exclusive:
                    self._wait_for(self._schema.name)
                yield
                if self._connection.execute(b"COMMIT").statusmessage != "COMMIT":
                    raise DatabaseError(f"{self.name}: the transaction failed")
            except BaseException:
                with suppress(DatabaseError):
                    self.run("ROLLBACK")
                raise
            finally:
                self._is_in_transaction = False

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Against all hosts, until the block or the connection ends."""
        self.run("SELECT pg_advisory_lock(?)", _lock_number(name))
        try:
            yield
        finally:
            with suppress(DatabaseError):
                self.run("SELECT pg_advisory_unlock(?)", _lock_number(name))

    def _wait_for(self, name: str) -> None:
        self.run("SELECT pg_advisory_xact_lock(?)", _lock_number(name))

    def _set_up(self) -> None:
        with self.transaction(is_exclusive=False):
            self._wait_for("formats")
            self.run("CREATE TABLE IF NOT EXISTS formats (name TEXT PRIMARY KEY, format BIGINT)")
            if not self.is_set_up:
                for statement in self._schema.statements_for("postgresql"):
                    self.run(statement)
                self.run("INSERT INTO formats VALUES (?, ?)", *self._schema[:2])

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except psycopg.Error as error:
                if not error.sqlstate:  # it is not the server's answer, which may be yet to come
                    self._connection.close()
                raise self._translated(error) from error

    def _translated(self, error: Exception) -> Exception:
        """With the first line alone: the details may quote a row."""
        cause = str(error).partition("\n")[0]
        kind = next((own for it, own in _ERRORS.items() if isinstance(error, it)), DatabaseError)
        return kind(f"{self.name}{' is damaged' * (kind is DamagedError)}: {cause}")


def _with_placeholders(statement: str) -> bytes:
    return statement.replace("?", "%s").encode()


def _lock_number(name: str) -> int:
    return zlib.crc32(f"filterd {name}".encode())
