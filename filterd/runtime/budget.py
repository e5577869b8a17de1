"""A message's budget of CPU time and memory. The kernel enforces it, so it binds native code too.

Past its CPU time a worker is killed by SIGPROF. Past its memory, allocations fail.
"""

import os
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from filterd.config import Limits

_BYTES_THAT_DOUBLE_THE_TIME = 25 << 20
_COPIES = 4  # of its own bytes that reading a message may take


@contextmanager
def budget(limits: Limits, message_bytes: int, share: float) -> Iterator[None]:
    """For a worker process only. `share` is how much of the CPU time it gets."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if in_use := _data_bytes():
        allowed = in_use + limits.memory_bytes + _COPIES * message_bytes
        if before[0] == resource.RLIM_INFINITY or allowed < before[0]:
            resource.setrlimit(resource.RLIMIT_DATA, (allowed, before[1]))
    seconds = limits.cpu_seconds * (1 + message_bytes / _BYTES_THAT_DOUBLE_THE_TIME)
    signal.setitimer(signal.ITIMER_PROF, share * seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, before)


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
