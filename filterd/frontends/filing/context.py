"""What the visits to all mailboxes share, and their way from a thread to the pipeline."""

import asyncio
import logging
from collections import Counter
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar

from filterd.decision import Decision
from filterd.errors import FilterdError, cause_of
from filterd.frontends.daemon import Daemon
from filterd.learning.contacts import contacts_in_sent
from filterd.learning.lessons import Label
from filterd.runtime import metrics
from filterd.state.learned.learner import Learner
from filterd.submission import Submission

log = logging.getLogger(__name__)

T = TypeVar("T")

_MOST_REMEMBERED = 10_000
_LESSON_WAIT_SECONDS = 2
_MOST_SLOW_LESSONS = 16


@dataclass(frozen=True)
class Options:
    once: bool = False
    dry_run: bool = False
    existing: bool = False  # judge read mail too that was there before the first start


class Problems:
    """Reports trouble once, though it is met again at every rescan."""

    def __init__(self) -> None:
        self.reported: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self.reported)

    def report(self, error: Exception) -> None:
        if (text := cause_of(error)) not in self.reported:
            if len(self.reported) >= _MOST_REMEMBERED:
                self.reported.clear()
            self.reported.add(text)
            metrics.WATCH_PROBLEMS.inc()
            log.error("%s", text)

    @contextmanager
    def contained(self) -> Iterator[None]:
        try:
            yield
        except (FilterdError, OSError) as error:
            self.report(error)


@dataclass(frozen=True)
class Context:
    frontend: Literal["watch", "imap"]
    daemon: Daemon
    options: Options
    loop: asyncio.AbstractEventLoop
    problems: Problems
    slow_lessons: set["Future[Counter[str]]"] = field(default_factory=set)

    @property
    def is_learning(self) -> bool:
        return getattr(self.daemon.config, self.frontend).learn and not self.options.dry_run

    def decide(self, submissions: list[Submission]) -> list[Decision]:
        async def deciding() -> list[Decision]:
            stored = (replace(it, is_awaited=False) for it in submissions)
            return await asyncio.gather(*map(self.daemon.pipeline.decide, stored))

        return self.wait_for(deciding())

    def wait_for(self, work: Coroutine[Any, Any, T], seconds: float | None = None) -> T:
        """After a TimeoutError the work still goes on."""
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(seconds)

    def note_owner(self, submissions: list[Submission]) -> None:
        """So that a maildir's earlier lessons reach the other front ends."""
        learning = self.daemon.pipeline.learning
        if (it := next(filter(learning.recall.is_unbound, submissions), None)) and it.maildir:
            binding = partial(
                Learner.owner_of_maildir, maildir=it.maildir, recipients=it.origin.recipients
            )
            with suppress(TimeoutError, FilterdError):  # the next message will do as well
                self.wait_for(learning.change(binding), _LESSON_WAIT_SECONDS)

    def note_sent(self, submission: Submission) -> None:
        learning = self.daemon.pipeline.learning
        (user,), met = learning.recall.users_of(submission), contacts_in_sent(submission.raw)
        self.loop.call_soon_threadsafe(learning.remember_soon, met, user)

    def learn(self, submissions: list[Submission], label: Label) -> bool:
        """Whether they are learned, or will be. If not, too many others are waiting.

        New mail is judged in this thread too, so a slow lesson is left to finish by itself.
        """
        if len(self.slow_lessons) >= _MOST_SLOW_LESSONS:
            return False
        wait = 0 if self.slow_lessons else _LESSON_WAIT_SECONDS
        learning = self.daemon.pipeline.learning.learn(submissions, label)
        lesson = asyncio.run_coroutine_threadsafe(learning, self.loop)
        try:
            lesson.result(wait)
        except TimeoutError:
            self.slow_lessons.add(lesson)
            whose = submissions[0].maildir or submissions[0].user
            lesson.add_done_callback(partial(self._finish_lesson, whose))
        return True

    async def finish_lessons(self) -> None:
        lessons = map(asyncio.wrap_future, list(self.slow_lessons))
        await asyncio.gather(*lessons, return_exceptions=True)

    def _finish_lesson(self, whose: str | None, lesson: "Future[Counter[str]]") -> None:
        self.slow_lessons.discard(lesson)
        if not lesson.cancelled() and (error := lesson.exception()):
            self.problems.report(FilterdError(f"{whose}: not learned: {cause_of(error)}"))
