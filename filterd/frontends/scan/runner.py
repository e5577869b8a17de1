"""Running units of work in the worker pool, for a caller that has no event loop."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from filterd.classifier import Classifier
from filterd.errors import FilterdError, WorkerError, cause_of
from filterd.frontends.scan.units import Keep, Scanned, T, Unit, batches, kept, read_unit, work
from filterd.runtime.pool import AFTER_A_BATCH, BATCH_MESSAGES, Job, Pool
from filterd.submission import Submission


class Runner(Protocol):
    @property
    def window(self) -> int:
        """How many units to keep under way."""
        ...

    def submit(self, job: Job[Classifier, T], keep: Keep, unit: Unit) -> Callable[[], Scanned[T]]:
        """Calling the result waits for it."""
        ...

    def close(self) -> None: ...


class LocalRunner:
    def __init__(self, classifier: Classifier, folder: str = "") -> None:
        """Relative paths start from `folder`."""
        self.window = 4 * classifier.config.worker_count
        self._relays, self._folder = classifier.config.trusted_relays, folder
        self._pool = Pool(classifier, classifier.config)
        self._loop = asyncio.Runner()

    def submit(self, job: Job[Classifier, T], keep: Keep, unit: Unit) -> Callable[[], Scanned[T]]:
        loop = self._loop.get_loop()
        return partial(loop.run_until_complete, loop.create_task(self._scan(job, keep, unit)))

    def close(self) -> None:
        self._pool.close()
        self._loop.close()

    async def _scan(self, job: Job[Classifier, T], keep: Keep, unit: Unit) -> Scanned[T]:
        try:
            return await self._pool.call(partial(work, job, keep, unit, self._folder))
        except WorkerError:
            return await self._scan_singly(job, keep, unit)

    async def _scan_singly(self, job: Job[Classifier, T], keep: Keep, unit: Unit) -> Scanned[T]:
        """So that the message which cost the unit its worker costs no other."""
        scanned: Scanned[T] = Scanned()
        for batch in batches(read_unit(unit, self._folder, scanned), BATCH_MESSAGES):
            running = (self._run(job, Submission(it.raw, relays=self._relays)) for it in batch)
            results = await asyncio.gather(*running, return_exceptions=True)
            for message, result in zip(batch, results, strict=True):
                if isinstance(result, BaseException):
                    cause = f"{message.source}: a message could not be scored: {cause_of(result)}"
                    scanned.errors.append(FilterdError(cause))
                else:
                    scanned.results.append((kept(message, keep), result))
        return scanned

    async def _run(self, job: Job[Classifier, T], submission: Submission) -> T:
        return await self._pool.run(job, submission, route=AFTER_A_BATCH)


class OnlineRunner(LocalRunner):
    """Verifies each sender first. Its job must give assessments."""

    def __init__(self, classifier: Classifier) -> None:
        from filterd.runtime.online import Online

        super().__init__(classifier)
        self.window = 0  # one batch at a time is as much as a resolver should be asked at once
        self._config = classifier.config
        self._online = Online(classifier.config, self._pool)

    def close(self) -> None:
        self._online.resolver.close()
        super().close()

    async def _scan(self, job: Job[Classifier, T], keep: Keep, unit: Unit) -> Scanned[T]:
        return await self._scan_singly(job, keep, unit)

    async def _run(self, job: Job[Classifier, Any], submission: Submission) -> Any:
        if submission.is_outgoing(self._config):
            return await self._pool.run(job, submission)
        return (await self._online.judge(submission, partial(self._pool.run, job))).assessment
