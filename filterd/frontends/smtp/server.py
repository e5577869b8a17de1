"""The listener of the SMTP or LMTP proxy, and its life from start to stop."""

import asyncio
import socket
import ssl
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from filterd.addresses import Address
from filterd.config import Config, Relaying
from filterd.errors import ConfigError
from filterd.frontends.daemon import Daemon
from filterd.frontends.smtp.next_hop import NextHop, NextHopError
from filterd.frontends.smtp.session import LmtpSession, Session
from filterd.runtime.admission import check_listener, listen

_PROBE_SECONDS = 3


class ProxyServer:
    name, session = "proxy", Session

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.check(daemon.config)
        self.next_hop, self.tls = NextHop(self.settings), _server_tls(self.name, self.settings)
        self.is_stopping = False
        self._sessions: set[Session] = set()
        self._deliveries: set[asyncio.Task[bytes]] = set()

    @property
    def settings(self) -> Relaying:
        return self.settings_in(self.daemon.config)

    @classmethod
    def settings_in(cls, config: Config) -> Relaying:
        return config.proxy

    @classmethod
    def check(cls, config: Config) -> None:
        settings = cls.settings_in(config)
        check_listener(cls.name, settings)
        if _leads_to(settings.relay, settings.listen):
            raise ConfigError(f"{cls.name}.relay is {settings.relay}, which is the proxy itself")
        rejects = settings is config.proxy and config.all_values_of("reject_points")
        if rejects and not config.proxy.before_queue:
            raise ConfigError(
                "actions.reject_points needs proxy.before_queue: after the queue, refusing spam "
                "sends a bounce to whoever's address it forged"
            )
        _server_tls(cls.name, settings)

    async def start(self) -> None:
        self._listener = await listen(self.name, self.settings.listen, lambda: self.session(self))

    def prepare(self, config: Config) -> Callable[[], None]:
        self.check(config)
        settings = self.settings_in(config)
        next_hop, tls = NextHop(settings), _server_tls(self.name, settings)

        def apply() -> None:
            self.next_hop.close()
            self.next_hop, self.tls = next_hop, tls

        return apply

    async def trouble(self) -> str | None:
        next_hop = self.next_hop
        if next_hop.is_suspect:
            try:
                await asyncio.wait_for(next_hop.probe(), _PROBE_SECONDS)
            except (NextHopError, TimeoutError) as error:
                return f"next hop {next_hop.address}: {str(error) or 'no answer'}"
            next_hop.is_suspect = False
        return None

    async def stop(self) -> None:
        self.is_stopping = True
        self._listener.close()
        while self._sessions or self._deliveries:
            for session in list(self._sessions):
                session.close_if_idle()
            await asyncio.sleep(0.02)
        self.next_hop.close()

    @contextmanager
    def serving(self, session: Session) -> Iterator[None]:
        self._sessions.add(session)
        try:
            yield
        finally:
            self._sessions.remove(session)

    def finish(self, delivery: Coroutine[Any, Any, bytes]) -> asyncio.Task[bytes]:
        """Run it to its end, even if its client goes or the daemon is stopping."""
        task = asyncio.create_task(delivery)
        self._deliveries.add(task)
        task.add_done_callback(self._deliveries.discard)
        return task


class LmtpServer(ProxyServer):
    name, session = "lmtp", LmtpSession

    @classmethod
    def settings_in(cls, config: Config) -> Relaying:
        return config.lmtp


def _leads_to(relay: Address, listener: Address) -> bool:
    """As far as addresses tell. The greeting catches the rest, on each connection."""
    if relay.port != listener.port or relay.port is None:
        return relay == listener
    ours, theirs = _resolved(listener), _resolved(relay)
    everywhere = {"0.0.0.0", "::"}
    return bool(ours & theirs or theirs & everywhere or (ours & everywhere and relay.is_local))


def _resolved(address: Address) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(address.host, address.port)}
    except OSError:
        return set()


def _server_tls(name: str, settings: Relaying) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        if settings.tls_key:
            raise ConfigError(f"{name}.tls_key needs {name}.tls_certificate")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    except OSError as error:
        raise ConfigError(f"{name}.tls_certificate: {settings.tls_certificate}: {error}") from error
    return context
