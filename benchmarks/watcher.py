"""Latency, idle CPU, burst throughput and memory of `filterd watch`, as a Markdown table.

Latency is from the rename that delivers a spam to the log line that follows its move to Junk.
"""

import argparse
import itertools
import os
import queue
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from benchmarks.offline import go_offline
from filterd.policy import GTUBE

RESCAN_SECONDS = 60  # the default
WORDS = "the meeting notes draft budget review thursday please thanks team project update".split()

numbers = itertools.count()


def message(is_spam: bool) -> bytes:
    number = next(numbers)
    lines = (" ".join(random.choices(WORDS, k=10)) for _ in range(60))
    return (
        f"From: Ann Lee <ann@example.org>\nTo: bob@example.org\nSubject: Notes {number}\n"
        f"Message-ID: <{number}@example.org>\n\n{GTUBE * is_spam}\n" + "\n".join(lines)
    ).encode()


def make_maildir(root: Path) -> Path:
    for folder in ("", ".Junk", ".Sent", ".Trash"):
        for part in ("new", "cur", "tmp"):
            (root / folder / part).mkdir(parents=True)
    return root


def stage(root: Path, raw: bytes) -> Path:
    staged = root / "tmp" / f"1700000000.M{next(numbers)}P1.bench,S={len(raw)}"
    staged.write_bytes(raw)
    return staged


def deliver(staged: Path) -> None:
    staged.rename(staged.parent.with_name("new") / staged.name)


class Watcher:
    def __init__(self, folder: Path) -> None:
        self.verdicts: queue.SimpleQueue[float] = queue.SimpleQueue()
        started = time.perf_counter()
        command = [sys.executable, "-m", "filterd", "watch", f"{folder}/users/*"]
        self._process = psutil.Popen(
            [*command, "--state-dir", folder / "state"], stderr=subprocess.PIPE
        )
        if b"filterd: ready\n" not in iter(self._process.stderr):
            sys.exit("the watcher did not start")
        self.start_seconds = time.perf_counter() - started
        self._family = [self._process, *self._process.children()]
        threading.Thread(target=self._read_log, daemon=True).start()

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._family)

    def megabytes(self) -> float:
        return sum(process.memory_full_info().pss for process in self._family) / 1e6

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def _read_log(self) -> None:
        for line in self._process.stderr:
            if b"verdict=" in line:
                self.verdicts.put(time.perf_counter())


def latencies(watcher: Watcher, roots: list[Path]) -> list[float]:
    milliseconds = []
    for _ in range(200):
        staged = stage(random.choice(roots), message(is_spam=True))
        time.sleep(0.01)
        delivered = time.perf_counter()
        deliver(staged)
        milliseconds.append(1000 * (watcher.verdicts.get(timeout=60) - delivered))
    return milliseconds


def burst(watcher: Watcher, root: Path, count: int) -> tuple[float, float]:
    """Messages a second, half of them spam, and the most memory used meanwhile."""
    staged = [stage(root, message(is_spam=bool(number % 2))) for number in range(count)]
    started, finished, peak = time.perf_counter(), 0.0, 0.0
    for file in staged:
        deliver(file)
    for number in range(count):
        finished = watcher.verdicts.get(timeout=60)
        if number % 1000 == 0:
            peak = max(peak, watcher.megabytes())
    return count / (finished - started), peak


def measure(maildirs: int, stored: int, burst_size: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory(prefix="filterd-bench-") as name:
        folder = Path(name)
        roots = [make_maildir(folder / f"users/{number}") for number in range(maildirs)]
        for number in range(stored):
            if number % 50_000 == 0:  # links are quick to make, but a file can have only so many
                original = stage(roots[0], message(is_spam=False))
            os.link(original, roots[0] / f"cur/1600000000.M{number}P1.bench,S=4000:2,S")
        time.sleep(3)  # a folder that has just changed is listed again at the next rescan
        watcher = Watcher(folder)
        try:
            time.sleep(1)
            before = watcher.cpu_seconds()
            time.sleep(RESCAN_SECONDS)
            idle = (watcher.cpu_seconds() - before) / RESCAN_SECONDS
            idle_memory = watcher.megabytes()
            times = latencies(watcher, roots)
            rate, peak = burst(watcher, roots[0], burst_size)
        finally:
            watcher.stop()
    return {
        "First start": f"{watcher.start_seconds:.1f} s",
        "Delivery to verdict, median": f"{statistics.median(times):.1f} ms",
        "Delivery to verdict, 99th percentile": f"{statistics.quantiles(times, n=100)[-1]:.1f} ms",
        "Idle CPU, of one core": f"{idle:.2%}",
        "Idle memory": f"{idle_memory:.0f} MB",
        f"Burst of {burst_size:,} messages of 4 kB": f"{rate:,.0f}/s",
        "Memory in the burst": f"{peak:.0f} MB",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maildirs", type=int, default=1000)
    parser.add_argument("--stored", type=int, default=200_000)
    parser.add_argument("--burst", type=int, default=20_000)
    sizes = parser.parse_args()
    go_offline()
    random.seed(0)
    columns = {
        f"{sizes.maildirs:,} maildirs": measure(sizes.maildirs, 0, sizes.burst),
        f"One inbox of {sizes.stored:,} messages": measure(1, sizes.stored, sizes.burst),
    }
    print("| |", " | ".join(columns), "|\n|---|---|---|")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(column[row] for column in columns.values()), "|")
    print(f"\nLoad average {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
