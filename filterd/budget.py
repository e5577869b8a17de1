"""A message's budget of CPU time and memory. The kernel enforces it, so it binds native code too.

Past its CPU time a worker is killed by SIGPROF. Past its memory, allocations fail.
"""

import os
import resource
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from filterd.config import Limits

_BYTES_THAT_DOUBLE_THE_TIME = 25 << 20
_COPIES = 4  # of its own bytes that reading a message may take

T = TypeVar("T")


class _Turns:
    def __init__(self, own_seconds: float, shared_seconds: float) -> None:
        self._left = defaultdict[int, float](lambda: own_seconds)
        self._shared_seconds = shared_seconds

    def over(self, batch: Iterable[T]) -> Iterator[T]:
        for number, message in enumerate(batch):
            signal.setitimer(signal.ITIMER_PROF, self._left[number])
            yield message
            self._left[number], _ = signal.setitimer(signal.ITIMER_PROF, self._shared_seconds)


_turns: _Turns | None = None  # one for the process, as the timer is


@contextmanager
def budget(
    limits: Limits, message_bytes: int, share: float, own_share: float = 0
) -> Iterator[None]:
    """For a worker process only. `share` is how much of the CPU time the whole job gets.

    With an `own_share`, each message of a batch has that besides, for what is done `in_turns`.
    """
    global _turns
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if in_use := _data_bytes():
        allowed = in_use + limits.memory_bytes + _COPIES * message_bytes
        if before[0] == resource.RLIM_INFINITY or allowed < before[0]:
            resource.setrlimit(resource.RLIMIT_DATA, (allowed, before[1]))
    seconds = limits.cpu_seconds * (1 + message_bytes / _BYTES_THAT_DOUBLE_THE_TIME)
    signal.setitimer(signal.ITIMER_PROF, share * seconds)
    _turns = _Turns(own_share * limits.cpu_seconds, share * seconds) if own_share else None
    try:
        yield
    finally:
        _turns = None
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, before)


def in_turns(batch: Iterable[T]) -> Iterable[T]:
    """For a step that is done message by message. It must be run to its end."""
    return _turns.over(batch) if _turns else batch


@contextmanager
def uncharged() -> Iterator[None]:
    """For what a worker does once, whichever message first needs it."""
    left = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *left)


@contextmanager
def charged_at(rate: float) -> Iterator[None]:
    """For a step that is slow on honest mail too. Only that part of its time counts."""
    signal.setitimer(signal.ITIMER_PROF, signal.getitimer(signal.ITIMER_PROF)[0] / rate)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, signal.getitimer(signal.ITIMER_PROF)[0] * rate)


def _data_bytes() -> int | None:
    """What RLIMIT_DATA counts. Only Linux tells, and only Linux holds mapped memory to it."""
    try:
        statm = os.open("/proc/self/statm", os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        return int(os.read(statm, 256).split()[5]) * resource.getpagesize()
    finally:
        os.close(statm)
