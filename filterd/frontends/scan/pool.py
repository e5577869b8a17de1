"""Workers on this machine, forked so that they share the loaded model."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Protocol

from filterd.classifier import Classifier
from filterd.errors import FilterdError
from filterd.frontends.scan.units import Job, Keep, Outcome, T, Unit, work

_KILLED = "a worker process was killed, perhaps for lack of memory"

_classifier: Classifier


class Runner(Protocol):
    @property
    def window(self) -> int:
        """How many units to keep under way."""
        ...

    def submit(self, job: Job[T], keep: Keep, unit: Unit) -> Callable[[], Outcome[T]]:
        """Calling the result waits for the outcome."""
        ...

    def close(self) -> None: ...


class InProcess:
    window = 0

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def submit(self, job: Job[T], keep: Keep, unit: Unit) -> Callable[[], Outcome[T]]:
        return lambda: work(self._classifier, job, keep, unit)

    def close(self) -> None:
        pass


class LocalPool:
    def __init__(self, classifier: Classifier) -> None:
        workers, fork = classifier.config.worker_count, multiprocessing.get_context("fork")
        self.window = 4 * workers
        self._pool = ProcessPoolExecutor(workers, fork, _adopt, (classifier,))

    def submit(self, job: Job[T], keep: Keep, unit: Unit) -> Callable[[], Outcome[T]]:
        try:
            future = self._pool.submit(_work, job, keep, unit)
        except BrokenProcessPool as error:
            raise FilterdError(_KILLED) from error

        def outcome() -> Outcome[T]:
            if isinstance(future.exception(), BrokenProcessPool):
                raise FilterdError(_KILLED)
            return future.result()

        return outcome

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _adopt(classifier: Classifier) -> None:
    global _classifier
    _classifier = classifier
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(job: Job[T], keep: Keep, unit: Unit) -> Outcome[T]:
    return work(_classifier, job, keep, unit)
