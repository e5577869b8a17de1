"""One client's connection.

aiosmtpd reads the commands. Those that carry mail are all replaced, because its own rewrite
addresses, refuse long lines and DSN, and turn an exception into a permanent error.
"""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from aiosmtpd.smtp import SMTP

from filterd.addresses import in_networks
from filterd.frontends.smtp.data import DataDecoder
from filterd.frontends.smtp.delivery import NEXT_HOP_FAILED, deliver
from filterd.frontends.smtp.next_hop import BANNER, HOST_NAME, NextHopError, Reply, start_tls
from filterd.frontends.smtp.transaction import Transaction
from filterd.runtime.admission import MessageBuffer, peer_of
from filterd.state.quarantine import split_path

if TYPE_CHECKING:
    from filterd.frontends.smtp.server import ProxyServer

log = logging.getLogger(__name__)
logging.getLogger("mail.log").disabled = True  # aiosmtpd's, which would quote every command

_COMMANDS = "HELO EHLO STARTTLS XFORWARD MAIL RCPT DATA RSET NOOP VRFY QUIT".split()
_FORWARDED = "NAME ADDR PORT PROTO HELO IDENT SOURCE".split()
_LONGEST_COMMAND = 4096
_CONTROL = re.compile(r"[\0\r\n]")
_SIZE = re.compile(r"SIZE=(\d{1,20})", re.IGNORECASE)
_REFUSALS = {
    "stranger": b"554 5.7.1 This client may not use this server",
    "busy": b"421 4.3.2 Too many connections; try again later",
}
_TOO_LARGE = b"552 5.3.4 The message is too large"
_NO_ROOM = b"452 4.3.1 Too much mail at once; try again later"
_OUT_OF_ORDER = b"503 5.5.1 That command is out of order"
_OK = b"250 2.0.0 Ok"


class Session(SMTP):
    line_length_limit = 1 << 17  # also sets how much is read ahead
    command_size_limit = _LONGEST_COMMAND
    command_size_limits = defaultdict(lambda: _LONGEST_COMMAND)  # noqa: RUF012

    def __init__(self, server: "ProxyServer") -> None:
        loop = asyncio.get_running_loop()
        super().__init__(None, hostname=HOST_NAME, ident=BANNER, enable_SMTPUTF8=True, loop=loop)
        self._server, self._daemon = server, server.daemon
        self._peer: str | None = None
        self._is_greeted = self._is_encrypted = False
        self._forwarded: dict[str, str] = {}
        self._transaction: Transaction | None = None
        self._is_our_turn = False
        self._heard = loop.time()

    def __dir__(self) -> list[str]:
        """aiosmtpd finds its commands here, anew for each connection. These and no others."""
        return [f"smtp_{command}" for command in _COMMANDS]

    async def _handle_client(self) -> None:
        if not self.transport:
            return
        self._peer = peer_of(self.transport)
        if refusal := self._daemon.admission.enter(self._peer, self._daemon.config.proxy):
            log.warning("proxy refused a connection from %s: %s", self._peer, refusal)
            self._hang_up(_REFUSALS[refusal])
            return
        try:
            with self._server.serving(self):
                await super()._handle_client()
        except OSError:
            pass
        finally:
            self._daemon.admission.leave()
            self._writer.close()
            if self._transaction:
                self._transaction.abort()

    async def _say(self, reply: bytes) -> None:
        self._writer.write(reply + b"\r\n")
        await self._writer.drain()

    def close_if_idle(self) -> None:
        if not self._transaction and not self._is_our_turn:
            self._hang_up(b"421 4.3.2 Shutting down; try again later")

    def _hang_up(self, reply: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(reply + b"\r\n")
        # A client that reads nothing would keep a graceful close waiting for ever.
        transport = self._writer.transport
        transport.abort() if transport.get_write_buffer_size() else transport.close()
        if self._handler_coroutine:
            self._handler_coroutine.cancel()

    def eof_received(self) -> bool:
        """A client that has finished sending may still be waiting for its replies."""
        self._reader.feed_eof()
        return not self._is_encrypted

    def _reset_timeout(self, duration: float | None = None) -> None:
        self._heard = self.loop.time()
        if not self._timeout_handle:
            self._timeout_handle = self.loop.call_soon(self._check_idle)  # type: ignore[assignment]

    def _check_idle(self) -> None:
        if self._is_our_turn:
            self._heard = self.loop.time()
        left = self._heard + self._daemon.config.limits.idle_seconds - self.loop.time()
        if left > 0:
            self._timeout_handle = self.loop.call_later(left + 0.001, self._check_idle)
        else:
            self._hang_up(b"421 4.4.2 Idle for too long")

    async def handle_exception(self, error: Exception) -> str:
        if not isinstance(error, OSError | EOFError) and not self._writer.is_closing():
            log.error("proxy session failed: %s", type(error).__name__)
        self._hang_up(b"421 4.3.0 Closing the connection; try again later")
        raise asyncio.CancelledError

    async def smtp_HELO(self, hostname: str | None) -> None:
        await self._greet(hostname, [])

    async def smtp_EHLO(self, hostname: str | None) -> None:
        size = f"SIZE {self._daemon.config.limits.message_bytes}"
        offers = ["PIPELINING", size, "8BITMIME", "SMTPUTF8", "DSN"]
        if self._server.tls and not self._is_encrypted:
            offers.append("STARTTLS")
        if self._may_forward():
            offers.append(" ".join(["XFORWARD", *_FORWARDED]))
        await self._greet(hostname, offers)

    async def _greet(self, hostname: str | None, offers: list[str]) -> None:
        if not hostname:
            return await self._say(b"501 5.5.4 Give a host name")
        await self._reset()
        self._is_greeted = True
        *lines, last = HOST_NAME, *offers
        reply = "".join(f"250-{line}\r\n" for line in lines) + f"250 {last}"
        return await self._say(reply.encode())

    async def smtp_STARTTLS(self, arg: str | None) -> None:
        if not self._server.tls or self._is_encrypted or self._transaction:
            return await self._say(b"454 4.7.0 TLS is not available")
        await self._say(b"220 2.0.0 Ready for TLS")
        self._is_greeted, self._is_encrypted, self._forwarded = False, True, {}
        return await start_tls(self._reader, self._writer, self._server.tls)

    def _may_forward(self) -> bool:
        networks = self._daemon.config.proxy.xforward_networks
        return in_networks(self._peer or "127.0.0.1", networks)

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        pairs = [word.partition("=") for word in (arg or "").split()]
        attributes = {name.upper(): value for name, _, value in pairs}
        if not self._may_forward():
            await self._say(b"550 5.7.0 This client may not use XFORWARD")
        elif self._transaction:
            await self._say(_OUT_OF_ORDER)
        elif not arg or _CONTROL.search(arg) or attributes.keys() - _FORWARDED:
            await self._say(b"501 5.5.4 Unknown XFORWARD attribute")
        else:
            self._forwarded |= attributes
            await self._say(_OK)

    async def smtp_MAIL(self, arg: str | None) -> None:
        if self._transaction or not self._is_greeted:
            return await self._say(_OUT_OF_ORDER)
        if not arg or arg[:5].upper() != "FROM:" or _CONTROL.search(arg):
            return await self._say(b"501 5.5.4 Write MAIL FROM:<address>")
        sizes = filter(None, map(_SIZE.fullmatch, split_path(arg, 5)[1]))
        if any(int(size[1]) > self._daemon.config.limits.message_bytes for size in sizes):
            return await self._say(_TOO_LARGE)
        self._transaction = transaction = Transaction(self._server.next_hop, self._forwarded)
        reply = await self._ask(transaction, transaction.mail(arg))
        if not reply.startswith(b"2"):
            await self._reset()
        return await self._answer(reply)

    async def smtp_RCPT(self, arg: str | None) -> None:
        if not (transaction := self._transaction):
            return await self._say(_OUT_OF_ORDER)
        if not arg or arg[:3].upper() != "TO:" or _CONTROL.search(arg):
            return await self._say(b"501 5.5.4 Write RCPT TO:<address>")
        if len(transaction.accepted) >= self._daemon.config.limits.recipients:
            return await self._say(b"452 4.5.3 Too many recipients")
        return await self._answer(await self._ask(transaction, transaction.rcpt(arg)))

    async def _ask(self, transaction: Transaction, step: Awaitable[Reply]) -> bytes:
        self._is_our_turn = True
        try:
            return (await step).text
        except NextHopError as error:
            log.warning("next hop %s: %s", self._server.next_hop.address, error)
            transaction.abort()
            return NEXT_HOP_FAILED

    async def smtp_DATA(self, arg: str | None) -> None:
        if not (transaction := self._transaction) or not transaction.accepted:
            return await self._say(_OUT_OF_ORDER)
        await self._say(b"354 End the message with <CR><LF>.<CR><LF>")
        buffer = MessageBuffer(self._daemon.admission)
        try:
            await self._receive(buffer)
        except BaseException:
            buffer.release()
            raise
        if buffer.refusal:
            self._daemon.record("proxy", None, "refused", client=self._peer, detail=buffer.refusal)
            await self._reset()
            return await self._answer(_TOO_LARGE if buffer.refusal == "too large" else _NO_ROOM)
        client = self._forwarded.get("ADDR") or self._peer or "local"
        self._transaction, self._forwarded, self._is_our_turn = None, {}, True
        # A task of its own, so that the client hanging up cannot stop it halfway.
        delivery = self._server.finish(deliver(self._daemon, transaction, buffer.take(), client))
        delivery.add_done_callback(lambda _: (buffer.release(), transaction.abort()))  # type: ignore[func-returns-value]
        return await self._answer(await asyncio.shield(delivery))

    async def _receive(self, buffer: MessageBuffer) -> None:
        decoder = DataDecoder()
        while decoder.rest is None:
            chunk = await self._reader.read(1 << 18)
            if not chunk or buffer.is_trickling:
                raise EOFError
            self._reset_timeout()
            buffer.add(decoder.feed(chunk))
        self._reader._buffer[:0] = decoder.rest  # type: ignore[attr-defined]

    async def smtp_RSET(self, arg: str | None) -> None:
        await self._reset()
        await self._answer(_OK)

    async def smtp_VRFY(self, arg: str | None) -> None:
        await self._say(b"252 2.0.0 Send the message and see")

    async def smtp_QUIT(self, arg: str | None) -> None:
        await self._reset()
        self._hang_up(b"221 2.0.0 Bye")
        raise asyncio.CancelledError

    async def _reset(self) -> None:
        transaction, self._transaction, self._forwarded = self._transaction, None, {}
        if transaction:
            await transaction.reset()

    async def _answer(self, reply: bytes) -> None:
        self._is_our_turn = False
        self._reset_timeout()
        await self._say(reply)
        if self._server.is_stopping:
            self.close_if_idle()
