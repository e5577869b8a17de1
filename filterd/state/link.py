"""The way to the configured database, which may come and go while a daemon runs."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filterd.config import Config
from filterd.errors import DatabaseBusyError, DatabaseError
from filterd.state.database import Database, Mode, Schema
from filterd.state.sqlite import SqliteDatabase

_RETRY_SECONDS = 1


def sqlite_path(state_directory: Path, schema: Schema) -> Path:
    return state_directory / f"{schema.name}.sqlite"


class Link:
    """One connection, which is made when it is needed, and made again. Threads take turns."""

    def __init__(
        self, config: Config, schema: Schema, wait_seconds: float, in_memory: Mode | None = None
    ) -> None:
        """`wait_seconds` is for a lock. `in_memory` is for one that must not be written."""
        self._in_memory = in_memory
        self._config, self._schema, self._wait_seconds = config, schema, wait_seconds
        self._lock = threading.RLock()
        self._database: Database | None = None
        self._mode, self._pid, self._is_in_use = "read", 0, False
        self._failure, self._retry = "", -math.inf

    @property
    def path(self) -> Path:
        """Where it is unless it is in PostgreSQL."""
        return sqlite_path(self._config.state_directory, self._schema)

    @contextmanager
    def writing(self) -> Iterator[Database]:
        with self._using("write") as database:
            assert database
            yield database

    @contextmanager
    def reading(self) -> Iterator[Database | None]:
        """None if nothing has been stored yet, as reading makes nothing."""
        with self._using("read") as database:
            yield database

    def close(self) -> None:
        with self._lock:
            if self._database and self._pid == os.getpid():
                self._database.close()
            self._database = None

    @contextmanager
    def _using(self, mode: Mode) -> Iterator[Database | None]:
        with self._lock:
            if self._is_in_use:  # a new connection would not be in the caller's transaction
                yield self._database
                return
            # Those who have queued behind a connection that timed out do not each wait as long.
            if time.monotonic() < self._retry:
                raise DatabaseError(self._failure)
            started, self._is_in_use = time.monotonic(), True
            try:
                yield self._connected(mode)
            except DatabaseError as error:
                is_slow = time.monotonic() - started > _RETRY_SECONDS
                if is_slow and not isinstance(error, DatabaseBusyError):
                    self._failure, self._retry = str(error), time.monotonic() + _RETRY_SECONDS
                raise
            finally:
                self._is_in_use = False

    def _connected(self, mode: Mode) -> Database | None:
        mode = self._in_memory or mode
        is_usable = self._pid == os.getpid() and mode in ("read", self._mode)
        if self._database and is_usable and not self._database.is_stale:
            return self._database
        self.close()
        database: Database
        if url := self._config.database:
            from filterd.state.postgresql import PostgresqlDatabase  # slow to import

            database = PostgresqlDatabase(url, self._schema, mode, self._wait_seconds)
        elif mode == "read" and not self.path.exists():
            return None
        else:
            database = SqliteDatabase(self.path, self._schema, mode, self._wait_seconds)
        try:
            if database.is_set_up:
                self._database, self._mode, self._pid = database, mode, os.getpid()
        finally:
            if not self._database:
                database.close()
        return self._database
