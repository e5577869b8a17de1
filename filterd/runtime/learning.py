"""Learned state from an event loop. One thread reads it and one writes; mail waits little."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from filterd.assessment import Assessment
from filterd.classifier import Classifier
from filterd.errors import FilterdError, cause_of
from filterd.learning.contacts import Contact
from filterd.learning.lessons import Label, Lesson
from filterd.runtime.pool import FOR_LEARNING, USUAL, Pool
from filterd.state.learned import contacts
from filterd.state.learned.learner import Learner
from filterd.state.learned.recall import Findings, Question
from filterd.state.learned.tables import Source
from filterd.submission import Submission

log = logging.getLogger(__name__)

T = TypeVar("T")

_READING_SECONDS = 300
_RECALL_SECONDS, _FIRST_RECALL_SECONDS = 1.5, 10
_PAUSE_SECONDS, _RETRY_SECONDS = 0.2, 5
_MOST_WAITING_CONTACTS, _MOST_WAITING_TRAP_BYTES = 100_000, 16 << 20


class Learning:
    def __init__(self, classifier: Classifier, pool: Pool[Classifier]) -> None:
        self._classifier, self._learned, self._pool = classifier, classifier.learned, pool
        self.recall = classifier.learned.recall
        self._reader = ThreadPoolExecutor(1, "recall")
        self._writer = ThreadPoolExecutor(1, "learner")
        self._in_order = asyncio.Lock()  # as a later lesson may correct an earlier one
        self._refreshing: asyncio.Future[None] | None = None
        self._refresh_deadline = 0.0
        self._asked: list[tuple[Question, asyncio.Future[Findings]]] = []
        self._sightings: list[contacts.Sighting] = []
        self._trapped: list[Submission] = []
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._is_finishing = asyncio.Event()

    async def refresh(self) -> None:
        """Catch up with what other processes and hosts have learned."""
        loop = asyncio.get_running_loop()
        if not self._refreshing or (self._refreshing.done() and self._classifier.is_stale):
            seconds = _RECALL_SECONDS if self._refreshing else _FIRST_RECALL_SECONDS
            self._refreshing = loop.run_in_executor(self._reader, self._classifier.refresh)
            self._refresh_deadline = loop.time() + seconds
        left = self._refresh_deadline - loop.time()
        if not self._refreshing.done() and left > 0:
            # A database that was down is not waited for, in case it still is.
            await asyncio.wait(
                [self._refreshing], timeout=0.05 if self.recall.is_unreadable else left
            )

    async def findings(self, assessment: Assessment, users: Sequence[str | None]) -> Findings:
        if not assessment.likeness:
            return [[] for _ in users]
        question = Question(assessment.likeness, users)
        if not self.recall.is_unreadable and self.recall.needs_database([question]):
            answer: asyncio.Future[Findings] = asyncio.get_running_loop().create_future()
            self._asked.append((question, answer))
            self._start(self._answer)
            with suppress(TimeoutError):
                return await asyncio.wait_for(answer, _RECALL_SECONDS)
        return self.recall.findings_from_memory(question)

    async def learn(
        self, submissions: Sequence[Submission], label: Label | None, source: Source = "told"
    ) -> Counter[str]:
        """With no label, forget them. They must all be one user's or maildir's, or the site's."""
        async with self._in_order:
            lessons = await self.lessons(submissions, label or "ham")

            def store(learner: Learner) -> Counter[str]:
                whose = None if source == "trap" else submissions[0].user or submissions[0].maildir
                owner = learner.owner_of(whose, lessons)
                return (
                    learner.learn(owner, lessons, source)
                    if label
                    else learner.forget(owner, lessons)
                )

            return await self.change(store)

    async def lessons(self, submissions: Sequence[Submission], label: Label) -> list[Lesson]:
        read = partial(Classifier.lessons, label=label)
        route = USUAL if len(submissions) == 1 else FOR_LEARNING  # which has to fork a worker
        return await asyncio.gather(
            *(self._pool.run(read, it, _READING_SECONDS, route) for it in submissions)
        )

    async def change(self, function: Callable[[Learner], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._writer, lambda: function(self._learned.learner)
            )
        except OSError as error:
            raise FilterdError(cause_of(error)) from error
        finally:
            self.recall.expect_change()

    def remember_soon(self, met: Sequence[Contact], user: str) -> None:
        if met and len(self._sightings) < _MOST_WAITING_CONTACTS:
            self._sightings += contacts.seen(met, user, time.time())
            self._start(self._remember)

    def learn_trapped_soon(self, submission: Submission) -> None:
        """A flood teaches no more than a sample of it does."""
        waiting = sum(max(len(it.raw), 1 << 16) for it in (*self._trapped, submission))
        if waiting <= _MOST_WAITING_TRAP_BYTES:
            self._trapped.append(submission)
            self._start(self._learn_trapped)

    async def finish(self) -> None:
        """Store what is waiting, if that can be done now."""
        self._is_finishing.set()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _start(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if not (task := self._tasks.get(work.__name__)) or task.done():
            self._tasks[work.__name__] = asyncio.create_task(work())

    async def _answer(self) -> None:
        """Questions that come while the database is busy go to it together."""
        while asked := [pair for pair in self._asked if not pair[1].done()]:
            self._asked = []
            found = await asyncio.get_running_loop().run_in_executor(
                self._reader, self.recall.findings, [question for question, _ in asked]
            )
            for (_, answer), findings in zip(asked, found, strict=True):
                if not answer.done():
                    answer.set_result(findings)

    async def _remember(self) -> None:
        while waiting := self._sightings[:]:
            try:
                await self.change(partial(Learner.remember, sightings=waiting))
            except FilterdError as error:
                log.warning("correspondents are not stored yet: %s", error)
                if self._is_finishing.is_set():
                    return
                await self._pause(_RETRY_SECONDS)
            else:
                del self._sightings[: len(waiting)]
                await self._pause(_PAUSE_SECONDS)

    async def _learn_trapped(self) -> None:
        while waiting := self._trapped[:]:
            try:
                await self.learn(waiting, "spam", "trap")
            except FilterdError as error:
                log.warning("mail to a trap is not learned: %s", error)
            del self._trapped[: len(waiting)]
            await self._pause(_PAUSE_SECONDS)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_finishing.wait(), seconds)
