"""Reporting trouble once, though it is met again at every rescan."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import Counter

from filterd.errors import FilterdError

log = logging.getLogger(__name__)

_PROBLEMS = Counter("filterd_watch_problems", "Files and maildirs that could not be dealt with")
_MOST_REMEMBERED = 10_000


class Problems:
    def __init__(self) -> None:
        self.reported: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self.reported)

    def report(self, error: Exception) -> None:
        text = str(error)
        if isinstance(error, OSError) and error.filename:
            text = f"{error.filename}: {error.strerror}"
        if text not in self.reported:
            if len(self.reported) >= _MOST_REMEMBERED:
                self.reported.clear()
            self.reported.add(text)
            _PROBLEMS.inc()
            log.error("%s", text)

    @contextmanager
    def contained(self) -> Iterator[None]:
        try:
            yield
        except (FilterdError, OSError) as error:
            self.report(error)
