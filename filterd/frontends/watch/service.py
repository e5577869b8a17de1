"""The watcher as one of a daemon's services: starting, rescanning, reloading and stopping."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from filterd.config import Config
from filterd.errors import ConfigError, DamagedError, DatabaseError, FilterdError, cause_of
from filterd.frontends.daemon import Daemon
from filterd.frontends.filing.context import Options, Problems
from filterd.frontends.watch.context import Context
from filterd.frontends.watch.events import Events, open_events
from filterd.frontends.watch.scheduler import Scheduler
from filterd.mailboxes.discovery import Discovery, check_patterns
from filterd.mailboxes.maildir_layout import check_folder_name
from filterd.runtime import metrics
from filterd.state.ledger import Ledger

log = logging.getLogger(__name__)

_START_SECONDS = 15  # a large server is ready by then, and finishes its first survey after
_ONCE_WAIT_SECONDS = 3
_CHECK_SECONDS, _STUCK_SECONDS = 5, 45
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
        if daemon.config.watch.action == "quarantine" and not options.dry_run:
            daemon.pipeline.holding.prepare()
        self._events = None if options.once else self._open_events()
        loop = asyncio.get_running_loop()
        self._context = Context(
            "watch", daemon, options, loop, self.problems, ledger=self._ledger, events=self._events
        )
        self._scheduler = Scheduler(self._context)
        await self._rescan()
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                await self._scheduler.surveyed()
        self._task = asyncio.create_task(self._finish() if options.once else self._keep_scanning())

    def prepare(self, config: Config) -> Callable[[], None]:
        _check(config)
        if config.state_directory != self._daemon.config.state_directory:
            raise ConfigError("the watcher's state_dir changes only with a restart")

        def apply() -> None:
            for maildir in self._scheduler.maildirs.values():
                maildir.hint(None)
            self._rescan_now.set()

        return apply

    async def trouble(self) -> str | None:
        """One maildir's own problems are only logged. This is for what stops them all."""
        try:
            await asyncio.wait_for(asyncio.to_thread(self._ledger.check), _CHECK_SECONDS)
        except TimeoutError:
            return f"{self._ledger.path} does not answer"
        except (FilterdError, OSError) as error:
            return cause_of(error)
        failures = [maildir.failure for maildir in self._scheduler.maildirs.values()]
        if failures and all(failures) and failures[0]:
            return f"no maildir can be filtered: {cause_of(failures[0])}"
        if of_state := [it for it in failures if isinstance(it, DatabaseError | DamagedError)]:
            return cause_of(of_state[0])
        if not failures:
            return "there is no maildir to watch"
        if self._task.done() or self._scheduler.stuck_seconds > _STUCK_SECONDS:
            return "the watcher is stuck"
        return None

    async def stop(self) -> None:
        self._task.cancel()
        await self._scheduler.close()
        await self._context.finish_lessons()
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
        patterns, before = self._daemon.config.watch.maildirs, len(self._scheduler.maildirs)
        locations = await asyncio.to_thread(self._discovery.find, patterns, self.problems.report)
        known = [
            maildir
            for location, maildir in self._scheduler.maildirs.items()
            if location in locations
        ]
        for maildir in await asyncio.to_thread(lambda: [x for x in known if not x.is_current]):
            maildir.hint(None)
        await self._scheduler.assign(locations)
        metrics.WATCHED_MAILDIRS.set(len(locations))
        if len(locations) != before:
            log.info("watching %d maildir%s", len(locations), "" if len(locations) == 1 else "s")

    async def _finish(self) -> None:
        while True:
            await self._scheduler.idle()
            await self._context.finish_lessons()
            soonest = min(
                (maildir.next_survey for maildir in self._scheduler.maildirs.values()),
                default=math.inf,
            )
            if soonest > time.time() + _ONCE_WAIT_SECONDS:
                return self._daemon.stop()
            await asyncio.sleep(max(soonest - time.time(), 0) + 0.01)


def _check(config: Config) -> None:
    check_patterns(config.watch.maildirs)
    if config.watch.junk_folder is not None:
        check_folder_name(config.watch.junk_folder)
