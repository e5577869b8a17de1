"""Visits to maildirs. Those with work take turns on a few threads, and a visit is short."""

import asyncio
import math
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from filterd.errors import FilterdError, cause_of
from filterd.frontends.watch.batch import FileBatch
from filterd.frontends.watch.context import Context
from filterd.frontends.watch.kept import DAY, note_kept_senders
from filterd.frontends.watch.survey import Survey
from filterd.mailboxes.maildir import Maildir
from filterd.mailboxes.maildir_layout import Location
from filterd.state.ledger import Records

_THREADS = 4
_MOST_HINTS = 10_000  # past it, listing the folders is cheaper
_BUSY_SECONDS = 0.2


class _WorkLeft(NamedTuple):
    has_arrivals: bool = False
    next_survey: float = math.inf  # a time


class WatchedMaildir:
    """What has been heard of one maildir since its last visit, and the visit itself.

    `_visit` and what it calls run in a thread, one at a time. The rest runs on the event loop.
    """

    def __init__(
        self, location: Location, context: Context, queue: "asyncio.Queue[WatchedMaildir]"
    ) -> None:
        self.next_survey = math.inf
        self.failure: Exception | None = None  # what keeps its spam from being dealt with
        self.visited = asyncio.Event()
        self._location, self._context, self._queue = location, context, queue
        self._records = Records(context.ledger, location.root)
        self._survey = Survey(location, self._records, context.problems)
        self._hints: set[str] = set()
        self._wants_survey = self._is_queued = self._is_retired = self._is_pruned = False
        self._kept_mail_seen = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_current(self) -> bool:
        return self._survey.is_current and not self._is_kept_mail_due

    @property
    def _is_kept_mail_due(self) -> bool:
        can_verify = self._context.daemon.config.trusted_authserv_ids
        is_time = time.monotonic() - self._kept_mail_seen > DAY
        return bool(can_verify) and is_time and self._context.is_learning

    def hint(self, path: str | None) -> None:
        """Look at that file soon, or with None at everything."""
        if path is None or len(self._hints) >= _MOST_HINTS:
            self._wants_survey = True
        else:
            self._hints.add(path)
        self._enqueue()

    def retire(self) -> None:
        self._is_retired = True
        self.hint(None)

    async def take_turn(self, threads: ThreadPoolExecutor) -> None:
        hints, self._hints = self._hints, set()
        wants_survey, self._wants_survey = self._wants_survey, False
        left = await self._context.loop.run_in_executor(threads, self._visit, hints, wants_survey)
        self._is_queued = False
        self.visited.set()
        if left.next_survey <= time.time():
            self._wants_survey = True
        elif left.next_survey < self.next_survey:
            if self._timer:
                self._timer.cancel()
            self.next_survey = left.next_survey
            self._timer = self._context.loop.call_later(self.next_survey - time.time(), self._ring)
        if left.has_arrivals or self._hints or self._wants_survey:
            self._enqueue()

    def _ring(self) -> None:
        self.next_survey, self._timer = math.inf, None
        self.hint(None)

    def _enqueue(self) -> None:
        if not self._is_queued:
            self._is_queued = True
            self._queue.put_nowait(self)

    def _hint_from_thread(self, path: str | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._context.loop.call_soon_threadsafe(self.hint, path)

    def _visit(self, hints: set[str], wants_survey: bool) -> _WorkLeft:
        if self._is_retired:
            self._watch([])
            return _WorkLeft()
        try:
            with self._context.ledger.claim(self._location.root) as is_ours:
                if not is_ours:
                    return _WorkLeft(next_survey=time.time() + _BUSY_SECONDS)
                with Maildir(self._location) as maildir:
                    return self._work(maildir, hints, wants_survey)
        except Exception as error:  # not even a fault of ours may stop the other maildirs
            self._survey.distrust()  # what was taken up and not recorded must be found again
            if not isinstance(error, FilterdError | OSError):
                error = FilterdError(f"{self._location.root}: {cause_of(error)}")
            self.failure = error
            self._context.problems.report(error)
            return _WorkLeft()

    def _work(self, maildir: Maildir, hints: set[str], wants_survey: bool) -> _WorkLeft:
        survey, junk_name = self._survey, self._context.daemon.config.watch.junk_folder
        is_first, failure = not survey.surveyed, self.failure
        if not survey.hinted(maildir, hints) or wants_survey or is_first:
            survey.everything(maildir, junk_name, self._watch)
            self._is_pruned, failure = False, None  # all that had failed is tried again
        if is_first and self._context.options.existing:
            self._records.forget_unjudged(self._location.inbox)
            survey.distrust()
            survey.everything(maildir, junk_name, self._watch)
        next_survey = math.inf
        if survey.has_arrivals and not is_first:  # at a start, every maildir is surveyed first
            batch = FileBatch(self._context, maildir, self._records, survey)
            batch.run()
            next_survey, failure = batch.next_survey, batch.failure or failure
        if not (survey.has_arrivals or self._is_pruned):
            self._records.prune()
            self._is_pruned = True
        if not (survey.has_arrivals or is_first) and self._is_kept_mail_due:
            self._kept_mail_seen = time.monotonic()
            with self._context.problems.contained():
                note_kept_senders(self._context, maildir, survey.places)
        self.failure = failure
        return _WorkLeft(survey.has_arrivals or self._is_kept_mail_due, next_survey)

    def _watch(self, directories: Collection[str]) -> None:
        if self._context.events:
            with self._context.problems.contained():
                self._context.events.watch(self._location.root, directories, self._hint_from_thread)


class Scheduler:
    def __init__(self, context: Context) -> None:
        self.maildirs: dict[Location, WatchedMaildir] = {}
        self._context = context
        self._queue: asyncio.Queue[WatchedMaildir] = asyncio.Queue()
        self._threads = ThreadPoolExecutor(_THREADS, "watch")
        self._tasks = [asyncio.create_task(self._keep_visiting()) for _ in range(_THREADS)]
        self._turn_started: dict[WatchedMaildir, float] = {}

    @property
    def stuck_seconds(self) -> float:
        """For how long no thread has been free to begin a visit, as on a file system that hangs."""
        starts = self._turn_started.values()
        is_full = starts and len(starts) >= min(_THREADS, len(self.maildirs))
        return time.monotonic() - max(starts) if is_full else 0

    async def assign(self, locations: set[Location]) -> None:
        """From now on, visit these maildirs."""
        for location in self.maildirs.keys() - locations:
            self.maildirs.pop(location).retire()
        new = sorted(locations - self.maildirs.keys())
        added = await asyncio.to_thread(
            lambda: {it: WatchedMaildir(it, self._context, self._queue) for it in new}
        )
        self.maildirs |= added
        for maildir in added.values():
            maildir.hint(None)

    async def surveyed(self) -> None:
        for maildir in list(self.maildirs.values()):
            await maildir.visited.wait()

    async def idle(self) -> None:
        await self._queue.join()

    async def close(self) -> None:
        """Visits that have begun are finished."""
        for task in self._tasks:
            task.cancel()
        await asyncio.to_thread(self._threads.shutdown)

    async def _keep_visiting(self) -> None:
        while True:
            maildir = await self._queue.get()
            self._turn_started[maildir] = time.monotonic()
            await maildir.take_turn(self._threads)
            del self._turn_started[maildir]
            self._queue.task_done()
