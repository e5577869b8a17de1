"""A time limit that is moved for every command and seldom reached, so it keeps one timer."""

import asyncio
import math
from collections.abc import Callable


class Deadline:
    def __init__(self, on_expiry: Callable[[], None]) -> None:
        self._on_expiry, self._loop = on_expiry, asyncio.get_running_loop()
        self._when = self._rings_at = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, seconds: float) -> None:
        self._when = self._loop.time() + seconds
        if self._when < self._rings_at:
            self._arm()

    def clear(self) -> None:
        self._when = math.inf

    def cancel(self) -> None:
        self._when = self._rings_at = math.inf
        if self._timer:
            self._timer.cancel()

    def _arm(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._rings_at, self._timer = self._when, self._loop.call_at(self._when, self._ring)

    def _ring(self) -> None:
        is_due, self._rings_at = self._when <= self._rings_at, math.inf
        if is_due:
            self._on_expiry()
        elif self._when < math.inf:
            self._arm()
