"""Telling cheaply whether what was read from a database may have changed."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_FRESH_SECONDS = 0.5


class Freshness:
    """An SQLite file shows by its stamp. A shared database, or one that fails, must be asked."""

    def __init__(self, path: Path, is_shared: bool) -> None:
        self._path, self._is_shared = path, is_shared
        self._stamp: object = None
        self._asked = -math.inf

    def is_due(self, has_failed: bool) -> bool:
        if self._is_shared or has_failed:
            return time.monotonic() - self._asked > _FRESH_SECONDS
        return self._file_stamp() != self._stamp

    def expect_change(self) -> None:
        self._asked, self._stamp = -math.inf, None

    @contextmanager
    def reading(self) -> Iterator[None]:
        stamp = self._file_stamp()
        try:
            yield
            self._stamp = stamp
        finally:
            self._asked = time.monotonic()

    def _file_stamp(self) -> object:
        try:
            status = self._path.stat()
        except OSError as error:
            return error.errno
        # A file can change twice within one tick of its timestamp.
        is_settled = abs(time.time() - status.st_mtime) > 0.02
        return (status.st_ino, status.st_mtime_ns, status.st_size) if is_settled else object()
