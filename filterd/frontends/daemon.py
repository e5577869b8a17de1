"""What every daemon has: a pipeline, limits, metrics, a health check and signals."""

import asyncio
import gc
import itertools
import logging
import os
import resource
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

import uvloop

from filterd.classifier import Classifier
from filterd.config import Config
from filterd.errors import cause_of
from filterd.pipeline import Pipeline
from filterd.runtime import metrics
from filterd.runtime.admission import Admission, listen
from filterd.runtime.devices import load_classifier
from filterd.runtime.outcome import OUTAGE
from filterd.runtime.worker import OBJECTS_BETWEEN_COLLECTIONS

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 80  # within systemd's 90
_REFRESH_SECONDS = 2
_REFRESHES_BETWEEN_TRIMS = 300


class Service(Protocol):
    """A front end. Its constructor takes the daemon, and raises ConfigError on a bad config."""

    async def start(self) -> None: ...

    def prepare(self, config: Config) -> Callable[[], None]:
        """Check a reloaded config, raising ConfigError if it is bad. The result applies it."""
        ...

    async def trouble(self) -> str | None:
        """Why it is not filtering mail, if it is not."""
        ...

    async def stop(self) -> None:
        """Take no new work, and return when what is in flight has finished."""
        ...


class Daemon:
    """`config` and `pipeline` change on a reload, so read them afresh for each message."""

    pipeline: Pipeline

    def __init__(self, load_config: Callable[[], Config], is_dry_run: bool = False) -> None:
        self._load_config, self._is_dry_run = load_config, is_dry_run
        self.config = load_config()
        self.admission = Admission(self.config.limits)
        self._services: list[Service] = []
        self._wants_stop, self._wants_reload = asyncio.Event(), asyncio.Event()
        self._is_serving = False

    def run(self, services: Sequence[Callable[["Daemon"], Service]]) -> None:
        """Serve until SIGTERM, SIGINT or `stop`."""
        self._services = [service(self) for service in services]
        _raise_file_limit()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        uvloop.run(self._serve())

    def stop(self) -> None:
        self._wants_stop.set()

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self.stop)
        loop.add_signal_handler(signal.SIGHUP, self._wants_reload.set)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])  # held back while starting
        self.pipeline = _started(load_classifier(self.config), self._is_dry_run)
        try:
            await self._start()
            chores = [asyncio.create_task(it) for it in (self._keep_reloading(), self._keep_up())]
            await self._wants_stop.wait()
            for chore in chores:
                chore.cancel()
            self._is_serving = False
            _notify_systemd("STOPPING=1")
            with suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await asyncio.gather(*(service.stop() for service in self._services))
                    await self.pipeline.learning.finish()
        finally:
            self.pipeline.close()

    async def _start(self) -> None:
        await self.pipeline.learning.refresh()
        if address := self.config.metrics.listen:
            metrics.CONNECTIONS.set_function(lambda: self.admission.connections)
            metrics.BUFFERED_BYTES.set_function(lambda: self.admission.buffered_bytes)
            metrics.LEARNED_STATE_UNREADABLE.set_function(
                lambda: self.pipeline.learning.recall.is_unreadable
            )
            metrics.DNS_DOWN.set_function(lambda: self.pipeline.lacks_dns)
            await listen("metrics", address, lambda: metrics.http_protocol(self.trouble))
        for service in self._services:
            await service.start()
        self._is_serving = True
        _notify_systemd("READY=1")
        log.info("ready")

    async def trouble(self) -> str | None:
        if not self._is_serving:
            return "starting or stopping"
        asked = (service.trouble() for service in self._services)
        causes = [*await asyncio.gather(self.pipeline.trouble(), *asked)]
        if self.admission.connections >= self.config.limits.connections:
            causes.append("limits.connections is reached")
        return "; ".join(filter(None, (*causes, OUTAGE.trouble()))) or None

    async def _keep_up(self) -> None:
        """With the state, so that the next message need not, and the metrics tell of trouble."""
        if not self._is_dry_run:
            await self.pipeline.holding.share_files()
        for round_number in itertools.count():
            if self.pipeline.history and not round_number % _REFRESHES_BETWEEN_TRIMS:
                self.pipeline.history.wake()
            await asyncio.sleep(_REFRESH_SECONDS)
            await self.pipeline.learning.refresh()

    async def _keep_reloading(self) -> None:
        while await self._wants_reload.wait():
            self._wants_reload.clear()
            await self._reload()

    async def _reload(self) -> None:
        gc.collect()  # the model before the last, which may be waiting in a cycle
        try:
            config = await asyncio.to_thread(self._load_config)
            changes = [service.prepare(config) for service in self._services]
            pipeline = _started(await asyncio.to_thread(load_classifier, config), self._is_dry_run)
            await pipeline.succeed(self.pipeline)
        except Exception as error:  # whatever it was, the old settings still work
            metrics.RELOADS.labels("failed").inc()
            log.error("not reloaded, going on as before: %s", cause_of(error))
            return
        for name in (*config.listeners, "metrics"):
            old, new = vars(getattr(self.config, name)), vars(getattr(config, name))
            for key in (
                key for key in ("listen", "enabled", "url") if old.get(key) != new.get(key)
            ):
                log.warning("%s.%s changes only with a restart", name, key)
        self.pipeline.close()
        self.config, self.admission.limits, self.pipeline = config, config.limits, pipeline
        for apply in changes:
            apply()
        metrics.RELOADS.labels("done").inc()
        log.info("reloaded")


def _started(classifier: Classifier, is_dry_run: bool) -> Pipeline:
    pipeline, config = Pipeline(classifier, _note_death, is_dry_run), classifier.config
    if config.all_values_of("quarantine_points"):
        pipeline.holding.prepare()
    pipeline.start()
    return pipeline


def _note_death(cause: str) -> None:
    log.warning("replacing a worker: %s", cause)
    metrics.WORKER_RESTARTS.inc()


def _raise_file_limit() -> None:
    """Each connection takes two descriptors, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))


def _notify_systemd(state: str) -> None:
    if path := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(state.encode(), "\0" + path[1:] if path[0] == "@" else path)
