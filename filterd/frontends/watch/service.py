"""The watcher as one of a daemon's services: starting, rescanning, reloading and stopping."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from prometheus_client import Gauge

from filterd.config import Config
from filterd.errors import FilterdError
from filterd.frontends.watch.context import Context, Options
from filterd.frontends.watch.discovery import Discovery, check_patterns
from filterd.frontends.watch.events import Events, open_events
from filterd.frontends.watch.problems import Problems
from filterd.frontends.watch.rota import Rota
from filterd.mailboxes.maildir_layout import check_folder_name
from filterd.runtime.daemon import Daemon
from filterd.state.ledger import Ledger

log = logging.getLogger(__name__)

_MAILDIRS = Gauge("filterd_watch_maildirs", "Maildirs being watched")
_START_SECONDS = 15  # a large server is ready by then, and finishes its first survey after
_ONCE_PATIENCE_SECONDS = 3
_TIDYING_SECONDS = 86_400


class Watcher:
    def __init__(self, daemon: Daemon, options: Options | None = None) -> None:
        _check(daemon.config)
        self.problems = Problems()
        self._daemon, self._options = daemon, options or Options()
        self._discovery = Discovery()
        self._rescan_now = asyncio.Event()
        self._tidied = -math.inf

    async def start(self) -> None:
        daemon, options = self._daemon, self._options
        self._ledger = Ledger(daemon.config.state_directory, scratch=options.dry_run)
        self._events = None if options.once else self._open_events()
        loop = asyncio.get_running_loop()
        self._rota = Rota(Context(daemon, options, loop, self._ledger, self._events, self.problems))
        await self._rescan()
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                await self._rota.surveyed()
        self._task = asyncio.create_task(self._finish() if options.once else self._keep_scanning())

    def prepare(self, config: Config) -> Callable[[], None]:
        _check(config)
        if config.state_directory != self._daemon.config.state_directory:
            raise FilterdError("the watcher's state_dir changes only with a restart")

        def apply() -> None:
            for turn in self._rota.turns.values():
                turn.hint(None)
            self._rescan_now.set()

        return apply

    async def stop(self) -> None:
        self._task.cancel()
        await self._rota.close()
        if self._events:
            self._events.close()
        self._ledger.close()

    def _open_events(self) -> Events | None:
        try:
            return open_events()
        except OSError as error:
            log.warning("maildirs are only rescanned, as there are no events: %s", error.strerror)
            return None

    async def _keep_scanning(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._daemon.config.watch.rescan_seconds):
                    await self._rescan_now.wait()
            self._rescan_now.clear()
            with self.problems.contained():
                await self._rescan()

    async def _rescan(self) -> None:
        if time.monotonic() - self._tidied > _TIDYING_SECONDS:
            self._tidied = time.monotonic()
            self.problems.reported.clear()  # so that those which remain are logged again
            await asyncio.to_thread(self._ledger.forget_missing_maildirs)
        patterns, before = self._daemon.config.watch.maildirs, len(self._rota.turns)
        locations = await asyncio.to_thread(self._discovery.find, patterns, self.problems)
        turns = [turn for location, turn in self._rota.turns.items() if location in locations]
        for turn in await asyncio.to_thread(lambda: [x for x in turns if not x.is_current]):
            turn.hint(None)
        await self._rota.assign(locations)
        _MAILDIRS.set(len(locations))
        if len(locations) != before:
            log.info("watching %d maildir%s", len(locations), "" if len(locations) == 1 else "s")

    async def _finish(self) -> None:
        while True:
            await self._rota.idle()
            soonest = min(
                (turn.next_survey for turn in self._rota.turns.values()), default=math.inf
            )
            if soonest > time.time() + _ONCE_PATIENCE_SECONDS:
                return self._daemon.stop()
            await asyncio.sleep(max(soonest - time.time(), 0) + 0.01)


def _check(config: Config) -> None:
    check_patterns(config.watch.maildirs)
    if config.watch.junk_folder is not None:
        check_folder_name(config.watch.junk_folder)
