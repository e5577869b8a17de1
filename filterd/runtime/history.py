"""Storing the history off the path of the mail: in batches, by a thread that nothing waits for."""

import logging
import threading
from collections import deque
from contextlib import suppress

from filterd.config import Config
from filterd.errors import FilterdError, cause_of
from filterd.runtime import metrics
from filterd.state.history import History
from filterd.state.history.rows import Row

log = logging.getLogger(__name__)

_PAUSE_SECONDS, _RETRY_SECONDS = 0.5, 2
_AT_ONCE, _MOST_WAITING = 1000, 20_000


class HistoryWriter:
    """For any thread. Its own runs only while there is work, and the process waits for it."""

    def __init__(self, config: Config) -> None:
        self.trouble: str | None = None
        self._history = History(config)
        self._waiting: deque[Row] = deque()
        self._lock, self._is_closed = threading.Lock(), threading.Event()
        self._is_running = False

    def add(self, row: Row) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(row)
        else:
            metrics.HISTORY_DROPPED.inc()
        self.wake()

    def wake(self) -> None:
        """Store what is waiting, and drop what is too old."""
        with self._lock:
            if not self._is_running:
                threading.Thread(target=self._work, name="history", daemon=False).start()
                self._is_running = True

    def hand_over(self, successor: "HistoryWriter") -> None:
        with suppress(IndexError):  # its own thread may take the last
            while True:
                successor.add(self._waiting.popleft())

    def close(self) -> None:
        """What is waiting or still comes is tried once, without a pause."""
        self._is_closed.set()
        self.wake()

    def _work(self) -> None:
        is_behind = False
        while True:
            if not is_behind:
                self._is_closed.wait(_RETRY_SECONDS if self.trouble else _PAUSE_SECONDS)
            is_behind = self._store_some()
            with self._lock:
                if not (self._waiting or is_behind):
                    if self._is_closed.is_set():
                        self._history.close()
                    self._is_running = False
                    return

    def _store_some(self) -> bool:
        """Gives whether more should follow at once."""
        rows: list[Row] = []
        with suppress(IndexError):
            while len(rows) < _AT_ONCE:
                rows.append(self._waiting.popleft())
        is_full = len(rows) == _AT_ONCE
        try:
            self._history.add(rows)
            if rows and self.trouble:
                log.info("the history is stored again")
            self.trouble, rows = None if rows else self.trouble, []
            return (not self._is_closed.is_set() and self._history.trim()) or is_full
        except Exception as error:  # the thread must outlive any fault
            if not self.trouble:
                log.error("the history is not stored: %s", cause_of(error))
            self.trouble = cause_of(error)
            if self._is_closed.is_set():
                metrics.HISTORY_DROPPED.inc(len(rows) + len(self._waiting))
                self._waiting.clear()
            elif isinstance(error, FilterdError | OSError):
                self._waiting.extendleft(reversed(rows))
            return False
