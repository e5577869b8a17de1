"""What every daemon has: a config and a model, workers, limits, logs, metrics and signals."""

import asyncio
import json
import logging
import os
import resource
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

import uvloop

from filterd.classifier import Classifier
from filterd.config import Config
from filterd.errors import FilterdError
from filterd.runtime import metrics
from filterd.runtime.admission import Admission, listen
from filterd.runtime.devices import load_classifier
from filterd.runtime.workers import ScoringError, Workers
from filterd.state.quarantine import Quarantine
from filterd.verdict import Verdict

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 80  # within systemd's 90


class Service(Protocol):
    """A way in. Its constructor takes the daemon, and raises FilterdError if the config is bad."""

    async def start(self) -> None: ...

    def prepare(self, config: Config) -> Callable[[], None]:
        """Check a reloaded config, raising FilterdError if it is bad. The result applies it."""
        ...

    async def stop(self) -> None:
        """Take no new work, and return when what is in flight has finished."""
        ...


class Daemon:
    """`config` and `workers` change on a reload, so read them afresh for each message."""

    workers: Workers

    def __init__(self, load_config: Callable[[], Config]) -> None:
        self._load_config = load_config
        self.config = load_config()
        self.admission = Admission(self.config.limits)
        self._services: list[Service] = []
        self._signals: asyncio.Queue[int] = asyncio.Queue()
        self._is_serving = False

    @property
    def quarantine(self) -> Quarantine:
        return Quarantine(self.config.state_directory)

    def run(self, services: Sequence[Callable[["Daemon"], Service]]) -> None:
        """Serve until SIGTERM, SIGINT or `stop`."""
        self._services = [service(self) for service in services]
        _raise_file_limit()
        uvloop.run(self._serve())

    def stop(self) -> None:
        self._signals.put_nowait(signal.SIGTERM)

    async def score(self, raw: bytes) -> Verdict | None:
        """None if scoring fails or passes its deadline."""
        started = time.perf_counter()
        try:
            seconds = self.config.actions.deadline_seconds
            return (await self.workers.run(Classifier.classify, [raw], seconds))[0]
        except ScoringError as error:
            log.warning("scoring failed: %s", error)
            return None
        finally:
            metrics.SCORING_SECONDS.observe(time.perf_counter() - started)

    def record(self, server: str, verdict: Verdict | None, outcome: str, **details: object) -> None:
        """Count a message and log its one line. Details must not come from its content."""
        label = verdict.label if verdict else "unscanned"
        metrics.MESSAGES.labels(server, label, outcome).inc()
        line = f"{server} verdict={label} outcome={outcome}"
        if verdict:
            tests = ",".join(reason.name for reason in verdict.reasons)
            line += f" points={verdict.shown_points} tests={tests}"
        for name, value in details.items():
            line += f" {name}={json.dumps(value if isinstance(value, int) else str(value)[:300])}"
        log.info("%s", line)

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, self._signals.put_nowait, number)
        self.workers = Workers(load_classifier(self.config))
        try:
            await self._start()
            while await self._signals.get() == signal.SIGHUP:
                await self._reload()
            self._is_serving = False
            _notify_systemd("STOPPING=1")
            with suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await asyncio.gather(*(service.stop() for service in self._services))
        finally:
            await self.workers.close()

    async def _start(self) -> None:
        if address := self.config.metrics.listen:
            metrics.CONNECTIONS.set_function(lambda: self.admission.connections)
            metrics.BUFFERED_BYTES.set_function(lambda: self.admission.buffered_bytes)
            await listen("metrics", address, lambda: metrics.http_protocol(self._is_healthy))
        for service in self._services:
            await service.start()
        self._is_serving = True
        _notify_systemd("READY=1")
        log.info("ready")

    def _is_healthy(self) -> bool:
        return self._is_serving and self.workers.is_healthy

    async def _reload(self) -> None:
        try:
            config = self._load_config()
            changes = [service.prepare(config) for service in self._services]
            workers = Workers(await asyncio.to_thread(load_classifier, config))
        except (FilterdError, OSError) as error:
            metrics.RELOADS.labels("failed").inc()
            log.error("not reloaded, going on as before: %s", error)
            return
        for name in ("proxy", "milter", "spamd", "metrics"):
            if getattr(config, name).listen != getattr(self.config, name).listen:
                log.warning("%s.listen changes only with a restart", name)
        self.config, self.admission.limits = config, config.limits
        self.workers, old_workers = workers, self.workers
        for apply in changes:
            apply()
        await old_workers.close()
        metrics.RELOADS.labels("done").inc()
        log.info("reloaded")


def _raise_file_limit() -> None:
    """Each connection takes two descriptors, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))


def _notify_systemd(state: str) -> None:
    if path := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(state.encode(), "\0" + path[1:] if path[0] == "@" else path)
