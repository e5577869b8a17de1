"""The IMAP watcher as one of a daemon's services: starting, reloading and stopping."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from filterd.config import Config
from filterd.errors import ConfigError
from filterd.frontends.daemon import Daemon
from filterd.frontends.filing.context import Context, Options, Problems
from filterd.frontends.imap.account import WatchedAccount
from filterd.state.imap_ledger import ImapLedger

_START_SECONDS, _STOP_SECONDS = 15, 10


class ImapWatcher:
    def __init__(self, daemon: Daemon, options: Options | None = None) -> None:
        _check(daemon.config)
        self.problems = Problems()
        self._daemon, self._options = daemon, options or Options()
        self._watched: list[WatchedAccount] = []
        self._retired: list[WatchedAccount] = []

    async def start(self) -> None:
        daemon, options = self._daemon, self._options
        self._ledger = ImapLedger(daemon.config.state_directory, scratch=options.dry_run)
        self._context = Context("imap", daemon, options, asyncio.get_running_loop(), self.problems)
        self._follow_config()
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                await asyncio.gather(*(it.surveyed.wait() for it in self._watched))
        if options.once:
            self._finishing = asyncio.create_task(self._finish())

    def prepare(self, config: Config) -> Callable[[], None]:
        _check(config)
        if config.state_directory != self._daemon.config.state_directory:
            raise ConfigError("the IMAP watcher's state_dir changes only with a restart")
        return self._follow_config

    async def trouble(self) -> str | None:
        return "; ".join(filter(None, (it.trouble for it in self._watched))) or None

    async def stop(self) -> None:
        for watched in self._watched:
            watched.stop()
        with suppress(TimeoutError):  # to leave a silent server is as safe as to be cut off
            async with asyncio.timeout(_STOP_SECONDS):
                await asyncio.gather(*(it.ended.wait() for it in (*self._watched, *self._retired)))
            self._ledger.close()
        await self._context.finish_lessons()

    def _follow_config(self) -> None:
        """One that is in trouble starts afresh, as its password may have been put right."""
        accounts = self._daemon.config.imap.accounts
        staying = {it.account: it for it in self._watched if not it.trouble}
        self._retired = [it for it in self._retired if not it.ended.is_set()]
        for watched in self._watched:
            if watched.trouble or watched.account not in accounts:
                watched.stop()
                self._retired.append(watched)
        self.problems.reported.clear()
        self._watched = [
            staying.get(it) or WatchedAccount(it, self._context, self._ledger) for it in accounts
        ]

    async def _finish(self) -> None:
        await asyncio.gather(*(it.ended.wait() for it in self._watched))
        self._daemon.stop()


def _check(config: Config) -> None:
    if not config.imap.accounts:
        raise ConfigError("there is no account to watch: set imap.accounts in the config")
    for account in config.imap.accounts:
        if not account.has_secret:
            raise ConfigError(
                f"imap.accounts: {account.name} needs password_file or password_command"
            )
