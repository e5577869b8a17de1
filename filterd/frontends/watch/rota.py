"""Which maildir is visited next. Those with work take turns on a few threads."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from filterd.frontends.watch.caretaker import Caretaker, Outlook
from filterd.frontends.watch.context import Context
from filterd.mailboxes.maildir_layout import Location

_THREADS = 4
_MOST_HINTS = 10_000  # past it, listing the folders is cheaper


class Turn:
    """A maildir's place in the rota, and what has been heard of it since its last visit."""

    def __init__(self, location: Location, context: Context, queue: "asyncio.Queue[Turn]") -> None:
        self.caretaker = Caretaker(location, context, self._hint_from_thread)
        self.next_survey = math.inf
        self.is_retired = False
        self.visited = asyncio.Event()
        self._context, self._queue = context, queue
        self._hints: set[str] = set()
        self._wants_survey = self._is_due = False
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_current(self) -> bool:
        return self.caretaker.survey.is_current

    def hint(self, path: str | None) -> None:
        if path is None or len(self._hints) >= _MOST_HINTS:
            self._wants_survey = True
        else:
            self._hints.add(path)
        self._enqueue()

    def retire(self) -> None:
        self.is_retired = True
        self.hint(None)

    async def take(self, threads: ThreadPoolExecutor) -> None:
        hints, self._hints = self._hints, set()
        wants_survey, self._wants_survey = self._wants_survey, False
        outlook = await self._context.loop.run_in_executor(
            threads, self._visit, hints, wants_survey
        )
        self._is_due = False
        self.visited.set()
        if outlook.next_survey <= time.time():
            self._wants_survey = True
        elif outlook.next_survey < self.next_survey:
            if self._timer:
                self._timer.cancel()
            self.next_survey = outlook.next_survey
            self._timer = self._context.loop.call_later(self.next_survey - time.time(), self._ring)
        if outlook.has_more or self._hints or self._wants_survey:
            self._enqueue()

    def _visit(self, hints: set[str], wants_survey: bool) -> Outlook:
        try:
            with self._context.problems.contained():
                if not self.is_retired:
                    return self.caretaker.visit(hints, wants_survey)
                self.caretaker.watch([])
        except Exception as error:  # a fault of ours must not stop the other maildirs either
            self._context.problems.report(Exception(f"{self.caretaker.location.root}: {error!r}"))
        return Outlook()

    def _ring(self) -> None:
        self.next_survey, self._timer = math.inf, None
        self.hint(None)

    def _enqueue(self) -> None:
        if not self._is_due:
            self._is_due = True
            self._queue.put_nowait(self)

    def _hint_from_thread(self, path: str | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._context.loop.call_soon_threadsafe(self.hint, path)


class Rota:
    def __init__(self, context: Context) -> None:
        self.turns: dict[Location, Turn] = {}
        self._context = context
        self._queue: asyncio.Queue[Turn] = asyncio.Queue()
        self._threads = ThreadPoolExecutor(_THREADS, "watch")
        self._tasks = [asyncio.create_task(self._keep_visiting()) for _ in range(_THREADS)]

    async def assign(self, locations: set[Location]) -> None:
        """From now on, visit these maildirs."""
        for location in self.turns.keys() - locations:
            self.turns.pop(location).retire()
        new = sorted(locations - self.turns.keys())
        turns = await asyncio.to_thread(lambda: [Turn(x, self._context, self._queue) for x in new])
        for location, turn in zip(new, turns, strict=True):
            self.turns[location] = turn
            turn.hint(None)

    async def surveyed(self) -> None:
        for turn in list(self.turns.values()):
            await turn.visited.wait()

    async def idle(self) -> None:
        await self._queue.join()

    async def close(self) -> None:
        """Visits that have begun are finished."""
        for task in self._tasks:
            task.cancel()
        await asyncio.to_thread(self._threads.shutdown)

    async def _keep_visiting(self) -> None:
        while True:
            turn = await self._queue.get()
            await turn.take(self._threads)
            self._queue.task_done()
