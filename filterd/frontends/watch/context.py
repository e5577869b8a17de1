"""What the visits to all maildirs share, and their way from a thread to the daemon's workers."""

import asyncio
import time
from dataclasses import dataclass
from typing import TypeVar

from filterd.frontends.scan.units import Job
from filterd.frontends.watch.events import Events
from filterd.frontends.watch.problems import Problems
from filterd.runtime import metrics
from filterd.runtime.daemon import Daemon
from filterd.runtime.workers import ScoringError
from filterd.state.ledger import Ledger
from filterd.verdict import Verdict

T = TypeVar("T")

_MESSAGES_PER_WORKER = 64


@dataclass(frozen=True)
class Options:
    once: bool = False
    dry_run: bool = False
    existing: bool = False  # judge read mail too that was there before the first start


@dataclass(frozen=True)
class Context:
    daemon: Daemon
    options: Options
    loop: asyncio.AbstractEventLoop
    ledger: Ledger
    events: Events | None
    problems: Problems

    def run(self, job: Job[T], raws: list[bytes], seconds: float) -> list[T]:
        async def running() -> list[T]:
            return await self.daemon.workers.run(job, raws, seconds)

        return asyncio.run_coroutine_threadsafe(running(), self.loop).result()

    def score(self, job: Job[Verdict], raws: list[bytes]) -> list[Verdict | ScoringError]:
        return asyncio.run_coroutine_threadsafe(self._score(job, raws), self.loop).result()

    async def _score(self, job: Job[Verdict], raws: list[bytes]) -> list[Verdict | ScoringError]:
        starts = range(0, len(raws), _MESSAGES_PER_WORKER)
        shares = (self._score_share(job, raws[at : at + _MESSAGES_PER_WORKER]) for at in starts)
        return [result for share in await asyncio.gather(*shares) for result in share]

    async def _score_share(
        self, job: Job[Verdict], raws: list[bytes]
    ) -> list[Verdict | ScoringError]:
        started, seconds = time.perf_counter(), self.daemon.config.actions.deadline_seconds
        try:
            verdicts = await self.daemon.workers.run(job, raws, seconds)
        except ScoringError as error:
            if len(raws) == 1:
                return [error]
            # Each by itself, so that one bad message does not hold up the others.
            return [(await self._score_share(job, [raw]))[0] for raw in raws]
        for _ in raws:
            metrics.SCORING_SECONDS.observe(time.perf_counter() - started)
        return list(verdicts)
