"""The console as one of a daemon's services, on its event loop."""

import asyncio
import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import uvicorn

from filterd.addresses import Address
from filterd.config import Config
from filterd.errors import FilterdError, cause_of
from filterd.frontends.daemon import Daemon
from filterd.runtime.admission import check_listener, listen
from filterd.web.console.routes import application
from filterd.web.console.site import Site, Stores

log = logging.getLogger(__name__)

_MOST_CONNECTIONS = 200
_DRAIN_SECONDS = 30


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the daemon's


class Console:
    def __init__(
        self, daemon: Daemon, filter_metrics: Address | None = None, is_alone: bool = False
    ) -> None:
        """One that `is_alone` has no filter in its process, and asks `filter_metrics` about it."""
        check_listener("web", daemon.config.web)
        self._site = Site(
            daemon, Stores(daemon.config), daemon.config.web, filter_metrics, is_alone
        )

    async def start(self) -> None:
        site = self._site
        self._listener = await listen("web", site.web.listen, asyncio.Protocol, serves=False)
        sockets = [socket.fromfd(it.fileno(), it.family, it.type) for it in self._listener.sockets]
        if site.web.listen.port == 0:
            site.web = replace(site.web, listen=Address(*sockets[0].getsockname()[:2]))
        for it in sockets:
            it.listen()  # so that a client who is told "ready" is not refused
        options = uvicorn.Config(
            application(site),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,  # a path may hold a user's link
            server_header=False,
            proxy_headers=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        self._server = _Server(options)
        self._serving = asyncio.create_task(self._server.serve(sockets))
        await self._offer_set_up()

    def prepare(self, config: Config) -> Callable[[], None]:
        check_listener("web", config.web)
        return lambda: setattr(self._site, "stores", Stores(config))

    async def trouble(self) -> str | None:
        return None  # mail is filtered whatever becomes of the console

    async def stop(self) -> None:
        self._server.should_exit = True
        await self._serving
        self._listener.close()

    async def _offer_set_up(self) -> None:
        site = self._site
        try:
            if await asyncio.to_thread(lambda: site.stores.access.has_password):
                return
        except (FilterdError, OSError) as error:
            log.error("nobody can log in to the console: %s", cause_of(error))
            return
        web = site.web
        base = f"http://{web.listen}{site.prefix}" if web.listen.port else web.base_url
        log.warning(
            "the console has no password. Set one at %s/setup/%s", base, site.offer_set_up()
        )
