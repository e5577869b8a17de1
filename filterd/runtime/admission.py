"""Who may connect, and how much they may make us hold. Every server shares these limits."""

import asyncio
import errno
import logging
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from filterd.addresses import LOOPBACK, Address, in_networks
from filterd.config import Limits, Listener
from filterd.errors import ConfigError, FilterdError, socket_fault

log = logging.getLogger(__name__)

_SMALL_MESSAGE, _SMALL_ENVELOPE = 1 << 20, 1 << 14
_SLOWEST_BYTES_PER_SECOND = 500


class Admission:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.connections = 0
        self.buffered_bytes = 0

    def enter(self, peer: str | None, listener: Listener) -> Literal["stranger", "busy"] | None:
        """Why a client is refused. If it is not, `leave` must follow."""
        if is_stranger(peer, listener):
            return "stranger"
        if self.connections >= self.limits.connections:
            return "busy"
        self.connections += 1
        return None

    def leave(self) -> None:
        self.connections -= 1


class MessageBuffer:
    """One incoming message and its envelope. Past a limit, it drops its data and remembers why."""

    def __init__(self, admission: Admission) -> None:
        self._admission, self._limits = admission, admission.limits
        self._data = bytearray()
        self._data_bytes = self._envelope_bytes = self._received = 0
        self._started: float | None = None
        self.refusal: Literal["too large", "busy"] | None = None

    def reserve(self, recipient: str) -> bool:
        """Whether there is room to remember one more recipient."""
        size = sys.getsizeof(recipient)
        if has_room := self._has_room(size, self._envelope_bytes + size > _SMALL_ENVELOPE):
            self._envelope_bytes += size
            self._admission.buffered_bytes += size
        return has_room

    def add(self, chunk: bytes) -> None:
        self._started = self._started or time.monotonic()
        self._received += len(chunk)
        if self._received > self._limits.message_bytes:
            self.refusal = "too large"
        # Not counting its own envelope, or a message of the largest size might never fit.
        elif not self._has_room(len(chunk) - self._envelope_bytes, self._received > _SMALL_MESSAGE):
            self.refusal = self.refusal or "busy"
        if self.refusal:
            self._drop_data()
        else:
            self._data += chunk
            self._data_bytes += len(chunk)
            self._admission.buffered_bytes += len(chunk)

    @property
    def is_trickling(self) -> bool:
        """Whether it comes so slowly, or for so long, that the client should be dropped."""
        earned = min(self._received, self._limits.message_bytes) / _SLOWEST_BYTES_PER_SECOND
        elapsed = time.monotonic() - self._started if self._started else 0
        return elapsed > 10 * self._limits.idle_seconds + earned

    def take(self) -> bytes:
        """The message. It counts against the limit until `release`."""
        raw, self._data = bytes(self._data), bytearray()
        return raw

    def release(self) -> None:
        self._drop_data()
        self._admission.buffered_bytes -= self._envelope_bytes
        self._envelope_bytes = 0

    def _has_room(self, size: int, is_large: bool) -> bool:
        room = self._limits.buffered_bytes
        if is_large:  # it must leave room for the usual ones
            room = max(room * 3 // 4, self._limits.message_bytes)
        return self._admission.buffered_bytes + size <= room

    def _drop_data(self) -> None:
        self._admission.buffered_bytes -= self._data_bytes
        self._data, self._data_bytes = bytearray(), 0


def is_stranger(peer: str | None, listener: Listener) -> bool:
    return peer is not None and not in_networks(peer, listener.client_networks or LOOPBACK)


def peer_of(transport: asyncio.BaseTransport) -> str | None:
    """The client's IP address. None on a Unix socket, where file permissions decide."""
    peer = transport.get_extra_info("peername")
    if isinstance(peer, tuple):
        return str(peer[0])
    return None if transport.get_extra_info("socket").family == socket.AF_UNIX else "unknown"


def check_listener(name: str, listener: Listener) -> None:
    if not listener.listen.is_local and not listener.client_networks:
        raise ConfigError(
            f"{name}.listen is {listener.listen}, which other machines can reach: "
            f"name those that may connect in {name}.client_networks"
        )


async def listen(
    name: str, address: Address, protocol: Callable[[], asyncio.BaseProtocol], serves: bool = True
) -> asyncio.Server:
    """One that does not serve only holds its sockets, for a library to take over."""
    loop, options = asyncio.get_running_loop(), dict[str, Any](backlog=1024, start_serving=serves)
    try:
        if address.port is None:
            _check_unused(address.host)
            server = await loop.create_unix_server(protocol, address.host, **options)
            Path(address.host).chmod(0o660)
        else:
            server = await loop.create_server(protocol, address.host, address.port, **options)
            address = Address(*server.sockets[0].getsockname()[:2])
    except OSError as error:
        raise FilterdError(f"{name} cannot listen on {address}: {socket_fault(error)}") from error
    log.info("%s listening on %s", name, address)
    return server


def _check_unused(path: str) -> None:
    """asyncio replaces a socket file even when another process is serving it."""
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(path) == 0:
            raise OSError(errno.EADDRINUSE, "Address already in use")
