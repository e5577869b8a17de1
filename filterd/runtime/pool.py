"""The worker pool, which every command and daemon reads mail in, each message within its budget.

Each lane has workers of its own, so that none waits for another. The first two keep idle ones.

    quick      all mail starts here, and gets only a fraction of its budget
    ocr        mail whose pictures call for OCR, which takes a hundred times as long as the rest
    slow       the few messages that needed more
    hurried    mail whose deadline is near because the others are flooded, and is read cheaply
    verifying  signatures that the quick lane had no time for, of the smallest messages first
    learning   one worker that reads lessons, of which there can be many at once

A free worker takes what is waiting as one batch: at once in an idle lane, and in a busy one after a
moment in which a small batch can grow. In a batch a message has less budget than by itself,
so a result never depends on the company that it had. When a batch fails, nobody knows which
message was to blame, so each goes on by itself down its route. The innocent ones finish at the
next step. The other gets its whole budget, and is then read less and less deeply until that works.
"""

import asyncio
from bisect import insort
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar, cast

from filterd.budget import budget
from filterd.config import Config, Limits
from filterd.errors import FilterdError, LateError, WorkerError, cause_of
from filterd.mail.limits import Depth
from filterd.runtime.worker import Task, Worker, WorkerDiedError
from filterd.submission import Submission

C = TypeVar("C")  # what workers are forked with, which is nearly always a Classifier
T = TypeVar("T")
_C_contra = TypeVar("_C_contra", contravariant=True)

BATCH_MESSAGES, BATCH_BYTES = 128, 2 << 20

_LaneName = Literal["quick", "ocr", "slow", "hurried", "verifying", "learning"]

_FEW, _GATHERING_SECONDS = 16, 0.005
_STALL = 0.6  # of the deadline: a worker that is silent for so long has hung without using the CPU


class Job(Protocol[_C_contra, T]):
    """Gives one result for each submission. It must be picklable."""

    def __call__(
        self, context: _C_contra, submissions: list[Submission], /, *, depth: Depth
    ) -> list[T]: ...


class _Attempt(NamedTuple):
    lane: _LaneName
    depth: Depth
    share: float  # of the CPU budget
    is_batched: bool = False
    own_share: float = 0  # which each message of a batch has besides
    is_probation: bool = False  # which is needless for a message that failed without company


Route = tuple[_Attempt, ...]


def _all_in(lane: _LaneName, *attempts: _Attempt) -> Route:
    return tuple(attempt._replace(lane=lane) for attempt in attempts)


_BATCHED = _Attempt("quick", Depth.EVERYTHING, 0.3, is_batched=True, own_share=0.3)
_SCANNED = _BATCHED._replace(own_share=0.7)  # no other mail waits for it, so it may take long
_ON_PROBATION = _Attempt("quick", Depth.EVERYTHING, 0.1, is_probation=True)
IN_FULL: Route = (
    _Attempt("slow", Depth.EVERYTHING, 1.0),
    _Attempt("slow", Depth.NO_PDFS, 0.1),
    _Attempt("slow", Depth.NO_ATTACHMENTS, 0.2),
    _Attempt("slow", Depth.PLAIN_TEXT, 0.2),
    _Attempt("slow", Depth.HEADERS, 0.1),
)
USUAL: Route = (_BATCHED, _ON_PROBATION, *IN_FULL)
WHOLE_OR_NOTHING: Route = USUAL[:3]
AFTER_A_BATCH: Route = USUAL[1:]
FOR_OCR = _all_in("ocr", IN_FULL[0])
FOR_VERIFYING = _all_in("verifying", *WHOLE_OR_NOTHING)
FOR_LEARNING = _all_in("learning", _SCANNED, *IN_FULL)
HURRIED: Route = (
    _Attempt("hurried", Depth.PLAIN_TEXT, 0.3, is_batched=True, own_share=0.2),
    _Attempt("hurried", Depth.PLAIN_TEXT, 0.2, is_probation=True),
    _Attempt("hurried", Depth.HEADERS, 0.1),
)


class Pool(Generic[C]):
    """For one event loop. `on_death` is told why a worker has to be replaced."""

    def __init__(
        self, context: C, config: Config, on_death: Callable[[str], None] = lambda _: None
    ) -> None:
        self._config = config
        lane, size = partial(_Lane, partial(Worker, context), on_death), config.worker_count
        self._lanes = {
            "quick": lane(size, keeps_workers=True),
            "ocr": lane(size, keeps_workers=True),
            "slow": lane(max(size // 2, 1)),
            "hurried": lane(1),
            "verifying": lane(size, is_smallest_first=True),
            "learning": lane(1),
        }

    @property
    def is_idle(self) -> bool:
        return self._lanes["quick"].is_idle

    def start(self) -> None:
        """Fork the usual workers now, and not when they are first needed."""
        self._lanes["quick"].fill()

    def close(self) -> None:
        """End the idle workers. Work that is under way is finished first by the others."""
        for lane in self._lanes.values():
            lane.close()

    async def run(
        self,
        job: Job[C, T],
        submission: Submission,
        seconds: float | None = None,
        route: Route = USUAL,
        is_urgent: bool = False,
    ) -> T:
        """The job's result for one message, from the deepest reading that fits its budget.

        Raises WorkerError if even its headers give none, or LateError after `seconds`.
        """
        loop, failure, had_company = asyncio.get_running_loop(), "", True
        try:
            async with asyncio.timeout(seconds):
                for attempt in route:
                    if attempt.is_probation and not had_company:
                        continue
                    work, stall = (
                        _Work(job, self._config.limits, attempt),
                        seconds and seconds * _STALL,
                    )
                    request = _Request(work, submission, stall, loop.create_future())
                    # A message that has waited its turn in a lane does not queue there again.
                    has_waited = attempt is not route[0] and attempt is not IN_FULL[0]
                    self._lanes[attempt.lane].add(request, is_urgent or has_waited)
                    try:
                        return cast(T, await request.answer)
                    except FilterdError as error:
                        failure = str(error)
                        had_company = request.had_company
                    except asyncio.CancelledError:
                        self._lanes[attempt.lane].withdraw(request)
                        raise
        except TimeoutError:
            raise LateError(f"no result within {seconds:g} s") from None
        raise WorkerError(failure)

    async def call(self, function: Callable[[C], T]) -> T:
        """`function(context)` in a worker. Any mail that it reads, it reads by `run_batch`."""
        answer = asyncio.get_running_loop().create_future()
        self._lanes["quick"].add(_Request(partial(_call, function), None, None, answer))
        return cast(T, await answer)


def run_batch(job: Job[C, T], context: C, limits: Limits, submissions: list[Submission]) -> list[T]:
    """Inside a `call`. If the worker dies of it, the caller has each message `run` by itself."""
    return cast(list[T], _Work(job, limits, _SCANNED).run(context, submissions))


def run_once(job: Job[C, T], context: C, config: Config, submission: Submission) -> T:
    """For a command that has one message, and no event loop."""
    pool = Pool(context, config)
    try:
        return asyncio.run(pool.run(job, submission, route=IN_FULL))
    finally:
        pool.close()


class _Work(NamedTuple):
    job: Job[Any, Any]
    limits: Limits
    attempt: _Attempt

    def run(self, context: object, submissions: list[Submission]) -> list[Any]:
        size = sum(len(submission.raw) for submission in submissions)
        with budget(self.limits, size, self.attempt.share, self.attempt.own_share):
            return self.job(context, submissions, depth=self.attempt.depth)

    def run_apart(self, emptied: list[Submission], context: object, raws: list[bytes]) -> list[Any]:
        """In the worker, where the bytes arrive apart from the rest of their submissions."""
        pairs = zip(emptied, raws, strict=True)
        return self.run(context, [replace(submission, raw=raw) for submission, raw in pairs])


def _call(function: Callable[[Any], Any], context: object, raws: list[bytes]) -> list[Any]:
    return [function(context)]


@dataclass(slots=True, eq=False)
class _Request:
    work: _Work | Task
    submission: Submission | None
    stall_seconds: float | None
    answer: asyncio.Future[Any]
    had_company: bool = False

    @property
    def size(self) -> int:
        return len(self.submission.raw) if self.submission else 0

    @property
    def is_batched(self) -> bool:
        return isinstance(self.work, _Work) and self.work.attempt.is_batched


class _Lane:
    def __init__(
        self,
        fork: Callable[[], Worker],
        on_death: Callable[[str], None],
        size: int,
        keeps_workers: bool = False,
        is_smallest_first: bool = False,
    ) -> None:
        self._fork, self._on_death = fork, on_death
        self._size, self._keeps_workers = size, keeps_workers
        self._is_smallest_first = is_smallest_first
        self._waiting: deque[_Request] = deque()
        self._idle: deque[Worker] = deque()
        self._serving: set[asyncio.Task[Any] | None] = set()
        self._running = 0

    @property
    def is_idle(self) -> bool:
        return not self._serving

    def fill(self) -> None:
        self._idle.extend(self._fork() for _ in range(self._size))

    def close(self) -> None:
        self._keeps_workers = False
        while self._idle:
            self._idle.pop().kill()

    def add(self, request: _Request, is_urgent: bool = False) -> None:
        if self._is_smallest_first:
            insort(self._waiting, request, key=attrgetter("size"))
        else:
            (self._waiting.appendleft if is_urgent else self._waiting.append)(request)
        if len(self._serving) < self._size:
            self._serving.add(asyncio.create_task(self._serve()))

    def withdraw(self, request: _Request) -> None:
        """Or it would keep its message in memory for as long as urgent ones keep coming."""
        with suppress(ValueError):  # it is being worked on
            self._waiting.remove(request)

    async def _serve(self) -> None:
        """Keep one worker busy until nothing is waiting."""
        try:
            while batch := await self._gathered_batch():
                try:
                    results = await self._run(batch)
                except (FilterdError, OSError) as error:  # the latter if it cannot fork
                    typed = (
                        error if isinstance(error, FilterdError) else WorkerError(cause_of(error))
                    )
                    results = [typed] * len(batch)
                for request, result in zip(batch, results, strict=True):
                    request.had_company = len(batch) > 1
                    _answer(request.answer, result)
        finally:
            self._serving.discard(asyncio.current_task())
            if not self._keeps_workers:
                self.close()

    async def _run(self, batch: list[_Request]) -> list[Any]:
        work, submissions = batch[0].work, [r.submission for r in batch if r.submission]
        if isinstance(work, _Work):
            work = partial(
                work.run_apart, [replace(submission, raw=b"") for submission in submissions]
            )
        worker = self._take_worker()
        self._running += 1
        try:
            raws = [submission.raw for submission in submissions]
            return cast(list[Any], await worker.run(work, raws, batch[0].stall_seconds))
        except WorkerDiedError as error:
            self._on_death(str(error))
            raise
        except asyncio.CancelledError:
            worker.kill()
            raise
        finally:
            self._running -= 1
            if worker.is_alive:
                self._idle.append(worker)

    def _take_worker(self) -> Worker:
        while self._idle:
            if (worker := self._idle.pop()).is_alive:
                return worker
            self._on_death(worker.kill())
        return self._fork()

    async def _gathered_batch(self) -> list[_Request]:
        """Each batch has an overhead of about one message's cost."""
        is_small = 0 < len(self._waiting) < _FEW and self._waiting[0].is_batched
        if is_small and self._running:
            await asyncio.sleep(_GATHERING_SECONDS)
        return self._next_batch()

    def _next_batch(self) -> list[_Request]:
        """The first request, and those near the front that can share its worker."""
        batch: list[_Request] = []
        passed: list[_Request] = []
        size = 0
        while self._waiting and max(len(batch), len(passed)) < BATCH_MESSAGES:
            request = self._waiting.popleft()
            if request.answer.done():  # its caller has given up
                continue
            if batch and (size + request.size > BATCH_BYTES or request.work != batch[0].work):
                passed.append(request)
            else:
                batch.append(request)
                size += request.size
                if not request.is_batched:
                    break
        self._waiting.extendleft(reversed(passed))
        return batch


def _answer(answer: asyncio.Future[Any], result: object) -> None:
    if answer.done():
        return
    if isinstance(result, FilterdError):
        answer.set_exception(result)
    else:
        answer.set_result(result)
