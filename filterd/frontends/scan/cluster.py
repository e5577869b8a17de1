"""Workers on a Dask cluster. They read the mail from shared storage, under the same paths."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import cast

import distributed

from filterd.classifier import Classifier
from filterd.config import Config
from filterd.errors import FilterdError
from filterd.frontends.scan.runner import LocalRunner
from filterd.frontends.scan.units import Keep, Scanned, T, Unit
from filterd.runtime.pool import Job
from filterd.scoring.bundle import Manifest

_CONNECT_SECONDS = 5
_SECONDS_WITHOUT_WORKERS = 120
_LOST = (OSError, distributed.KilledWorker, distributed.CancelledError)

_of_this_thread = threading.local()


@dataclass(frozen=True)
class _Setup:
    """What a worker needs to judge exactly as the client would."""

    version: str
    config: Config
    manifest: Manifest
    folder: str


class Cluster:
    def __init__(self, address: str, classifier: Classifier) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address = address
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise FilterdError(f"no Dask scheduler answers at {address}") from error
        config = classifier.config
        model = config.model and config.model.resolve()
        config = replace(config, model=model, workers=1, database=None)  # they need no password
        setup = _Setup(version("filterd"), config, classifier.manifest, str(Path.cwd()))
        # As a task, not scattered data, so that it is made again if its worker dies.
        self._setup = self._client.submit(lambda: setup, pure=False)
        self.window = 4 * max(sum(self._client.nthreads().values()), 4)

    def submit(self, job: Job[Classifier, T], keep: Keep, unit: Unit) -> Callable[[], Scanned[T]]:
        future = self._client.submit(_work, self._setup, job, keep, _Parcel(unit), pure=False)

        def result() -> Scanned[T]:
            try:
                while True:
                    try:
                        return cast(Scanned[T], future.result(_SECONDS_WITHOUT_WORKERS))
                    except TimeoutError:
                        if not self._client.nthreads():
                            raise FilterdError(f"{self._address} has no workers") from None
            except (*_LOST, ImportError) as error:
                raise FilterdError(f"the cluster at {self._address} failed: {error}") from error

        return result

    def close(self) -> None:
        self._client.close()


class _Parcel:
    """Keeps Dask from searching a unit's lists and tuples for tasks."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit


def _work(setup: _Setup, job: Job[Classifier, T], keep: Keep, parcel: _Parcel) -> Scanned[T]:
    if getattr(_of_this_thread, "setup", None) != setup:
        classifier = Classifier(setup.config)
        if (version("filterd"), classifier.manifest) != (setup.version, setup.manifest):
            raise FilterdError("a worker has another version of filterd or of the model")
        _of_this_thread.setup, _of_this_thread.classifier = setup, classifier
    # In a process forked from Dask's, so that each message has its budget here too.
    with closing(LocalRunner(_of_this_thread.classifier, setup.folder)) as runner:
        return runner.submit(job, keep, parcel.unit)()
