"""Timing each filter on stored mail, and showing the timings side by side."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.command import Bench
from benchmarks.peers.base import UNSCORED, Result
from benchmarks.peers.bogofilter import Bogofilter
from benchmarks.peers.rspamd import Rspamd
from benchmarks.processes import Usage, measured, note
from benchmarks.product import Filterd
from benchmarks.speed.inputs import preload
from benchmarks.tables import print_table

RATIO = "{:.2f}×"
HEADINGS = ("Messages", "Seconds", "Messages/s", "CPU ms each", "Memory MB")
_WARM_UP_MESSAGES = 8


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


def time_scan(bench: Bench, path: Path, messages: int) -> Timing:
    """From starting `filterd scan` until it has ended."""
    preload([path])
    with bench.scratch() as folder, (folder / "rows").open("w+b") as rows:
        command = Filterd.by_default(folder).command(
            "scan", path, "--format", "jsonl", "--device", "cpu"
        )
        with measured() as usage:
            subprocess.run(command, stdout=rows, stderr=subprocess.DEVNULL, check=True)
        rows.seek(0)
        if (found := sum(1 for _ in rows)) != messages:
            sys.exit(f"filterd scored {found:,} messages in {path}, which holds {messages:,}")
    return Timing("filterd", messages, usage)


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
        self.peer.ask(files[:_WARM_UP_MESSAGES])
        with measured(self.server) as usage:
            results = self.peer.ask(files)
        return _peer_timing(Rspamd.title(), results, usage)


@dataclass(frozen=True)
class Race(Bench):
    """The settings of one speed run, and what its sections share."""

    until_the_end: ExitStack

    @cached_property
    def rspamd(self) -> WarmRspamd:
        """Started once, because its Redis is slow to load."""
        peer = self.until_the_end.enter_context(Rspamd.trained(self))
        return WarmRspamd(peer, *self.until_the_end.enter_context(peer.serving()))


def _peer_timing(name: str, results: list[Result], usage: Usage) -> Timing:
    if failures := results.count(UNSCORED):
        note(f"{name} gave no score for {failures:,} messages, which still count for its rate")
    return Timing(name, len(results), usage)
