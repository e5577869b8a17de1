"""Worker processes that score for a daemon, so that its event loop never waits on a message.

A free worker takes everything that is waiting as one batch: a lone message goes at once, and
batches form by themselves under load. Workers are forked from the daemon, and share its model. One
that dies or overruns is replaced, and the messages it held are each tried once more alone, so that
a message which kills workers fails by itself.
"""

import asyncio
import gc
import logging
import os
import pickle
import signal
import socket
import struct
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from filterd.classifier import Classifier
from filterd.errors import FilterdError
from filterd.frontends.scan.units import Job
from filterd.runtime import metrics

log = logging.getLogger(__name__)

T = TypeVar("T")

_BATCH_MESSAGES, _BATCH_BYTES = 64, 2 << 20
_LENGTH = struct.Struct("!Q")


class ScoringError(FilterdError):
    pass


@dataclass
class _Request:
    job: Job[Any]
    raws: list[bytes]
    answer: asyncio.Future[list[Any]]
    deadline: float
    is_retry: bool = False


class Workers:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._waiting: deque[_Request] = deque()
        self._arrived = asyncio.Event()
        self._is_closing = False
        self._tasks = [
            asyncio.create_task(self._keep_working(_Worker(classifier)))
            for _ in range(classifier.config.worker_count)
        ]

    @property
    def is_healthy(self) -> bool:
        return not any(task.done() for task in self._tasks)

    async def run(self, job: Job[T], raws: list[bytes], seconds: float) -> list[T]:
        """`job(classifier, raws)` in a worker, or ScoringError. It gives one result for each raw.

        The job must be picklable. Calls with the very same job object may share a batch.
        """
        loop = asyncio.get_running_loop()
        request = _Request(job, raws, loop.create_future(), loop.time() + seconds)
        self._waiting.append(request)
        self._arrived.set()
        try:
            async with asyncio.timeout_at(request.deadline):
                return await request.answer
        except TimeoutError:
            raise ScoringError(f"no result within {seconds:g} s") from None
        finally:
            request.raws = []  # it may still sit in the queue

    async def close(self) -> None:
        """Finish what is waiting, and end the processes."""
        self._is_closing = True
        self._arrived.set()
        await asyncio.gather(*self._tasks)

    async def _keep_working(self, first: "_Worker") -> None:
        worker: _Worker | None = first
        try:
            while batch := await self._next_batch():
                sizes = [len(request.raws) for request in batch]
                raws = [raw for request in batch for raw in request.raws]
                try:
                    worker = worker or _Worker(self._classifier)
                    async with asyncio.timeout_at(max(request.deadline for request in batch)):
                        results = await worker.run(batch[0].job, raws)
                except (OSError, EOFError) as error:  # TimeoutError is an OSError
                    results = "a worker died" if not isinstance(error, TimeoutError) else "too slow"
                    log.warning("replacing a worker: %s", results)
                    metrics.WORKER_RESTARTS.inc()
                    if worker:
                        worker.kill()
                    worker = None
                self._settle(batch, sizes, results)
                del batch, raws  # or an idle worker would keep its last messages in memory
        finally:
            if worker:
                worker.kill()

    async def _next_batch(self) -> list[_Request]:
        batch: list[_Request] = []
        count = size = 0
        while not batch:
            while not self._waiting:
                if self._is_closing:
                    return []
                self._arrived.clear()
                await self._arrived.wait()
            while self._waiting and count < _BATCH_MESSAGES:
                request = self._waiting[0]
                if not request.answer.done():
                    count, size = count + len(request.raws), size + sum(map(len, request.raws))
                    apart = batch and (request.job is not batch[0].job or size > _BATCH_BYTES)
                    if apart or (batch and (request.is_retry or batch[0].is_retry)):
                        break
                    batch.append(request)
                self._waiting.popleft()
        return batch

    def _settle(self, batch: list[_Request], sizes: list[int], results: list[Any] | str) -> None:
        for request, size in zip(batch, sizes, strict=True):
            if isinstance(results, list):
                own, results = results[:size], results[size:]
                if not request.answer.done():
                    request.answer.set_result(own)
            elif request.is_retry and not request.answer.done():
                request.answer.set_exception(ScoringError(results))
            else:
                request.is_retry = True
                self._waiting.appendleft(request)
                self._arrived.set()


class _Worker:
    def __init__(self, classifier: Classifier) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._pid = os.fork()
            if not self._pid:
                _work(classifier, theirs)
        self._socket.setblocking(False)

    async def run(self, job: Job[Any], raws: list[bytes]) -> list[Any] | str:
        """The results, or why there are none."""
        loop = asyncio.get_running_loop()
        heading = pickle.dumps((job, [len(raw) for raw in raws]))
        pieces = [_LENGTH.pack(len(heading)), heading, *raws]
        is_small = sum(map(len, raws)) <= _BATCH_BYTES
        for piece in [b"".join(pieces)] if is_small else pieces:
            await loop.sock_sendall(self._socket, piece)
        reply = bytearray()
        while (
            len(reply) < _LENGTH.size or len(reply) < _LENGTH.size + _LENGTH.unpack_from(reply)[0]
        ):
            if not (chunk := await loop.sock_recv(self._socket, 1 << 16)):
                raise EOFError
            reply += chunk
        results: list[Any] | str = pickle.loads(reply[_LENGTH.size :])
        return results

    def kill(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        self._socket.close()


def _work(classifier: Classifier, channel: socket.socket) -> NoReturn:
    try:
        gc.freeze()  # the daemon's objects must not be finalized here, nor their pages copied
        signal.set_wakeup_fd(-1)
        for name in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(name, signal.SIG_IGN)  # the daemon still needs us while it drains
        # Copies of the daemon's connections would keep them open after it has closed them.
        os.closerange(3, channel.fileno())
        os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        with channel.makefile("rb") as requests:
            while length := requests.read(_LENGTH.size):
                job, sizes = pickle.loads(requests.read(*_LENGTH.unpack(length)))
                reply = pickle.dumps(_attempt(job, classifier, list(map(requests.read, sizes))))
                channel.sendall(_LENGTH.pack(len(reply)) + reply)
    finally:
        os._exit(0)


def _attempt(job: Job[T], classifier: Classifier, raws: list[bytes]) -> list[T] | str:
    try:
        return job(classifier, raws)
    except (FilterdError, OSError) as error:
        return str(error)
    except Exception as error:
        return type(error).__name__  # its text might quote the message
