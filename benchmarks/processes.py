"""Starting programs, and measuring their time and memory."""

import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

Command = Sequence[str | Path]

CORES = len(os.sched_getaffinity(0))
_START_SECONDS, _STOP_SECONDS = 900, 30  # rspamd compiles its rules on its first start
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.5


@dataclass
class Usage:
    seconds: float = 0
    cpu_seconds: float = 0
    megabytes: float = 0  # peak PSS, which counts a page that processes share only once


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(command: Command, stdin: str = "") -> str:
    """The output of a program that must succeed."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{Path(command[0]).name} failed with {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def daemon(command: Command, log: Path, is_ready: Callable[[], bool]) -> Iterator[psutil.Process]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-2000:]}")
            time.sleep(0.05)
        yield psutil.Process(process.pid)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def measured(server: psutil.Process | None = None) -> Iterator[Usage]:
    """What a server uses during the block, or without one, the programs that the block runs."""
    usage, finished = Usage(), threading.Event()
    bystanders = set(psutil.Process().children(recursive=True))

    def members() -> list[psutil.Process]:
        if server:
            return [server, *server.children(recursive=True)]
        return list(set(psutil.Process().children(recursive=True)) - bystanders)

    def cpu_seconds() -> float:
        if server:
            return _total(members(), lambda process: sum(process.cpu_times()[:4]))
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def sample_memory() -> None:
        usage.megabytes = max(usage.megabytes, _megabytes(members()))

    def keep_sampling() -> None:
        pause = _FIRST_PAUSE  # it grows, because sampling takes CPU from what is measured
        while not finished.wait(pause):
            sample_memory()
            pause = min(1.5 * pause, _LONGEST_PAUSE)

    sampler = threading.Thread(target=keep_sampling)
    cpu_before, started = cpu_seconds(), time.perf_counter()
    sampler.start()
    try:
        yield usage
    finally:
        usage.seconds = time.perf_counter() - started
        finished.set()
        sampler.join()
    usage.cpu_seconds = cpu_seconds() - cpu_before
    sample_memory()


def megabytes_of(server: psutil.Process) -> float:
    return _megabytes([server, *server.children(recursive=True)])


def _megabytes(processes: list[psutil.Process]) -> float:
    return _total(processes, lambda process: process.memory_full_info().pss) / 1e6


def _total(processes: list[psutil.Process], amount: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):  # it may have just ended
            total += amount(process)
    return total
