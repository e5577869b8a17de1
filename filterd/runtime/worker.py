"""One worker process. It is forked, so it shares the loaded model, and takes tasks on a socket."""

import asyncio
import gc
import logging
import os
import pickle
import signal
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from filterd.errors import FilterdError, WorkerError, cause_of

log = logging.getLogger(__name__)

# Takes what the worker was forked with, and the messages' bytes. It must be picklable.
Task = Callable[[Any, list[bytes]], Any]

OBJECTS_BETWEEN_COLLECTIONS = 20_000  # mail makes many small objects, and hardly any cycles

_LENGTH = struct.Struct("!Q")
_JOINED_BYTES = 2 << 20  # larger messages are sent without being copied
_OUT_OF_MEMORY = 3  # an exit status
_ENDS = {
    -signal.SIGPROF: "it ran out of CPU time",
    _OUT_OF_MEMORY: "it ran out of memory",
    -signal.SIGKILL: "it was killed",
}


class WorkerDiedError(WorkerError):
    pass


class Worker:
    def __init__(self, context: object) -> None:
        self._status: int | None = None
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._pid = os.fork()
            if not self._pid:
                _work(context, theirs)
        self._socket.setblocking(False)

    @property
    def is_alive(self) -> bool:
        return self._reap(os.WNOHANG) is None

    async def run(self, task: Task, raws: Sequence[bytes], seconds: float | None) -> Any:
        """The task's result. A FilterdError is raised as it was, and any other as WorkerError."""
        try:
            async with asyncio.timeout(seconds):
                await self._send(task, raws)
                result = pickle.loads(await self._receive())
        except TimeoutError:
            self.kill()
            raise WorkerDiedError(f"it gave no answer in {seconds:g} s") from None
        except (OSError, EOFError):
            raise WorkerDiedError(self.kill()) from None
        if isinstance(result, FilterdError):
            raise result
        return result

    def kill(self) -> str:
        """How it ended, which may have been earlier."""
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)
        status = self._reap(0) or 0
        self._socket.close()
        return _ENDS.get(status, f"it crashed with status {status}")

    def _reap(self, options: int) -> int | None:
        if self._status is None:
            try:
                pid, status = os.waitpid(self._pid, options)
                self._status = os.waitstatus_to_exitcode(status) if pid else None
            except ChildProcessError:  # whoever started us left SIGCHLD ignored
                self._status = 0
        return self._status

    async def _send(self, task: Task, raws: Sequence[bytes]) -> None:
        sizes = [len(raw) for raw in raws]
        heading = pickle.dumps((task, sizes))
        pieces = [_LENGTH.pack(len(heading)), heading, *raws]
        for piece in [b"".join(pieces)] if sum(sizes) <= _JOINED_BYTES else pieces:
            await asyncio.get_running_loop().sock_sendall(self._socket, piece)

    async def _receive(self) -> memoryview:
        loop, reply, start = asyncio.get_running_loop(), bytearray(), _LENGTH.size
        while len(reply) < start or len(reply) < start + _LENGTH.unpack_from(reply)[0]:
            if not (chunk := await loop.sock_recv(self._socket, 1 << 18)):
                raise EOFError
            reply += chunk
        return memoryview(reply)[start:]


def _work(context: object, channel: socket.socket) -> NoReturn:
    status = 0
    try:
        _leave_the_parent(channel)
        with channel.makefile("rb") as requests:
            while length := requests.read(_LENGTH.size):
                task, sizes = pickle.loads(requests.read(*_LENGTH.unpack(length)))
                reply = pickle.dumps(_attempt(task, context, list(map(requests.read, sizes))))
                channel.sendall(_LENGTH.pack(len(reply)) + reply)
                del task, reply  # or an idle worker would keep its last messages in memory
    except MemoryError:
        status = _OUT_OF_MEMORY
    finally:
        os._exit(status)


def _leave_the_parent(channel: socket.socket) -> None:
    gc.freeze()  # the parent's objects must not be finalized here, nor their pages copied
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # a daemon still needs us while it drains
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    # Copies of the parent's connections would keep them open after it has closed them.
    os.closerange(3, channel.fileno())
    os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123
        score.write("500")  # if memory runs out, the kernel takes a worker and not the daemon


def _attempt(task: Task, context: object, raws: list[bytes]) -> object:
    try:
        return task(context, raws)
    except MemoryError:
        raise
    except FilterdError as error:
        return error
    except Exception as error:
        if isinstance(error, ImportError):  # a shallower reading may work, and would hide it
            log.error("a library does not load: %s", error)
        return WorkerError(cause_of(error))
