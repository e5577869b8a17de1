"""What a call costs. It runs in a process of its own, so that a crash or a hang is a result."""

import gc
import os
import resource
import signal
import traceback
from collections.abc import Callable
from typing import NamedTuple, NoReturn

import psutil

_MOST_SECONDS, _MOST_MEMORY = 20, 3 << 30


class Cost(NamedTuple):
    seconds: float = 0.0  # of CPU, with that of any workers
    megabytes: float = 0.0  # the peak of the largest process, above what it was forked with
    error: str = ""


def cost_of(call: Callable[[], object]) -> Cost:
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        _run(call, writing)
    os.close(writing)
    with os.fdopen(reading, errors="replace") as pipe:
        idle, _, error = pipe.read().partition("\n")
    _, status, usage = os.wait4(pid, 0)
    if status and not error:
        error = f"it ended with status {os.waitstatus_to_exitcode(status)}"
    peak = usage.ru_maxrss * 1024 - int(idle)
    return Cost(usage.ru_utime + usage.ru_stime, max(peak, 0) / 1e6, error)


def _run(call: Callable[[], object], pipe: int) -> NoReturn:
    try:
        gc.freeze()
        memory = psutil.Process().memory_info()
        os.write(pipe, b"%d\n" % memory.rss)
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (memory.data + _MOST_MEMORY, hard))
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        call()
    except BaseException:
        os.write(pipe, traceback.format_exc()[-4000:].encode(errors="replace"))
    finally:
        os._exit(0)
