"""Limiting how often something may be tried."""

import time
from collections import deque

MINUTES = 15


class Attempts:
    def __init__(self, most_each: int, most_in_all: int) -> None:
        self._most_each, self._most_in_all = most_each, most_in_all
        self._made: deque[tuple[float, str]] = deque()

    def admit(self, who: str) -> bool:
        """Counts it before it is tried, so that many at once cannot all get in."""
        now = time.monotonic()
        while self._made and self._made[0][0] < now - 60 * MINUTES:
            self._made.popleft()
        own = sum(name == who for _, name in self._made)
        if own >= self._most_each or len(self._made) >= self._most_in_all:
            return False
        self._made.append((now, who))
        return True

    def take_back(self, who: str) -> None:
        """The latest, which could not be tried."""
        for attempt in [it for it in self._made if it[1] == who][-1:]:
            self._made.remove(attempt)

    def forgive(self, who: str) -> None:
        self._made = deque(it for it in self._made if it[1] != who)
