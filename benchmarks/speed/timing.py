"""Timing each filter on stored mail, and showing the timings side by side."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.command import Bench
from benchmarks.peers.base import UNSCORED, Result
from benchmarks.peers.bogofilter import Bogofilter
from benchmarks.peers.rspamd import SCAN_PORT, Changes, Rspamd
from benchmarks.processes import Usage, is_listening, measured, note
from benchmarks.product import Filterd
from benchmarks.speed.inputs import corpus_files, preload
from benchmarks.tables import print_table

RATIO = "{:.2f}×"
FLAT = 1.1  # the most growth that still counts as none
HEADINGS = ("Messages", "Seconds", "Messages/s", "CPU ms each", "Memory MB")
WARM_UP_MESSAGES = 200


class Timing(NamedTuple):
    name: str
    messages: int
    usage: Usage

    @property
    def rate(self) -> float:
        return self.messages / self.usage.seconds

    def cells(self) -> list[str]:
        """For HEADINGS."""
        return [
            f"{self.messages:,}",
            f"{self.usage.seconds:.2f}",
            f"{self.rate:,.1f}",
            f"{1000 * self.usage.cpu_seconds / self.messages:.2f}",
            f"{self.usage.megabytes:.0f}",
        ]


def comparison_rows(ours: Timing, *peers: Timing) -> list[list[str]]:
    rows = [[peer.name, *peer.cells(), RATIO.format(ours.rate / peer.rate)] for peer in peers]
    return [[ours.name, *ours.cells(), ""], *rows]


COMPARISON_HEADINGS = ("Filter", *HEADINGS, "filterd's rate to it")


def print_comparison(ours: Timing, *peers: Timing) -> None:
    print_table(COMPARISON_HEADINGS, comparison_rows(ours, *peers))


def time_scan(bench: Bench, path: Path, messages: int, *options: str, ocr: bool = False) -> Timing:
    """From starting `filterd scan` until it has ended."""
    preload([path])
    with bench.scratch() as folder, (folder / "rows").open("w+b") as rows:
        command = Filterd.by_default(folder, ocr).command(
            "scan", path, "--format", "jsonl", "--device", "cpu", *options
        )
        with measured() as usage:
            subprocess.run(command, stdout=rows, stderr=subprocess.DEVNULL, check=True)
        rows.seek(0)
        if (found := sum(1 for _ in rows)) != messages:
            sys.exit(f"filterd scored {found:,} messages in {path}, which holds {messages:,}")
    return Timing(" ".join(("filterd", *options)), messages, usage)


def time_bogofilter(bench: Bench, files: Sequence[Path]) -> Timing:
    with Bogofilter.trained(bench) as bogofilter:
        preload([*files, bogofilter.folder])
        with measured() as usage:
            results = bogofilter.score(files)
    return _peer_timing(Bogofilter.title(), results, usage)


class WarmRspamd(NamedTuple):
    peer: Rspamd
    server: psutil.Process
    redis: psutil.Process

    def time(self, files: Sequence[Path]) -> Timing:
        preload(files)
        with measured(self.server) as usage:
            results = self.peer.ask(files)
        return _peer_timing(Rspamd.title(), results, usage)


@dataclass(frozen=True)
class Race(Bench):
    """The settings of one speed run, and what its sections share."""

    until_the_end: ExitStack
    before: Path | None = None  # an earlier install's program

    @contextmanager
    def rspamd(self, changes: Changes | None = None) -> Iterator[WarmRspamd]:
        """Started afresh, so that its memory owes nothing to the mail of other sections."""
        peer, redis = self._rspamd_with_redis
        with peer.scanner(changes or {}) as server:
            if is_listening(SCAN_PORT):  # as a milter, it is warmed by whoever can speak to it
                peer.ask(corpus_files(self)[-WARM_UP_MESSAGES:])
            yield WarmRspamd(peer, server, redis)

    @cached_property
    def _rspamd_with_redis(self) -> tuple[Rspamd, psutil.Process]:
        """Started once, because Redis is slow to load."""
        peer = self.until_the_end.enter_context(Rspamd.trained(self))
        return peer, self.until_the_end.enter_context(peer.redis())


def _peer_timing(name: str, results: list[Result], usage: Usage) -> Timing:
    if failures := results.count(UNSCORED):
        note(f"{name} gave no score for {failures:,} messages, which still count for its rate")
    return Timing(name, len(results), usage)
