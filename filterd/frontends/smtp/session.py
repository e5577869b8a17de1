"""One client's SMTP or LMTP session.

All the commands that carry mail are our own, because aiosmtpd's rewrite addresses, and refuse long
lines and DSN.
"""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any

from filterd.addresses import in_networks
from filterd.frontends.smtp.connection import ClientConnection
from filterd.frontends.smtp.data import DataDecoder
from filterd.frontends.smtp.delivery import NEXT_HOP_FAILED, Delivery, origin_of
from filterd.frontends.smtp.next_hop import HOST_NAME, NextHopError, Reply
from filterd.frontends.smtp.transaction import Transaction
from filterd.runtime.admission import MessageBuffer
from filterd.runtime.outcome import refusal
from filterd.submission import split_path

if TYPE_CHECKING:
    from filterd.frontends.smtp.server import ProxyServer

log = logging.getLogger(__name__)

_COMMANDS = "STARTTLS XFORWARD MAIL RCPT DATA RSET NOOP VRFY QUIT".split()
_FORWARDED = "NAME ADDR PORT PROTO HELO IDENT SOURCE".split()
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


class Session(ClientConnection):
    commands: tuple[str, ...] = ("HELO", "EHLO", *_COMMANDS)
    extensions: tuple[str, ...] = ("8BITMIME", "SMTPUTF8", "DSN")

    def __init__(self, server: "ProxyServer") -> None:
        super().__init__(server.daemon.admission)
        self._server, self._daemon = server, server.daemon
        self._is_greeted = False
        self._forwarded: dict[str, str] = {}
        self._transaction: Transaction | None = None
        self._buffer = MessageBuffer(self.admission)

    async def serve(self, converse: Callable[[], Awaitable[None]]) -> None:
        if refusal := self.admission.enter(self.peer, self._server.settings):
            log.warning(
                "%s refused a connection from %s: %s", self._server.name, self.peer, refusal
            )
            self.hang_up(_REFUSALS[refusal])
            return
        try:
            with self._server.serving(self):
                await converse()
        finally:
            self.admission.leave()
            self._buffer.release()
            if self._transaction:
                self._transaction.abort()

    def close_if_idle(self) -> None:
        if not self._transaction and not self.is_our_turn:
            self.hang_up(b"421 4.3.2 Shutting down; try again later")

    async def smtp_HELO(self, hostname: str | None) -> None:
        await self._greet(hostname, [])

    async def smtp_EHLO(self, hostname: str | None) -> None:
        size = f"SIZE {self._daemon.config.limits.message_bytes}"
        offers = ["PIPELINING", size, *self.extensions]
        if self._server.tls and not self.is_encrypted:
            offers.append("STARTTLS")
        if self._may_forward():
            offers.append(" ".join(["XFORWARD", *_FORWARDED]))
        await self._greet(hostname, offers)

    async def _greet(self, hostname: str | None, offers: list[str]) -> None:
        if not hostname:
            return await self.say(b"501 5.5.4 Give a host name")
        await self._reset()
        self._is_greeted = True
        *lines, last = HOST_NAME, *offers
        reply = "".join(f"250-{line}\r\n" for line in lines) + f"250 {last}"
        return await self.say(reply.encode())

    async def smtp_STARTTLS(self, arg: str | None) -> None:
        if not self._server.tls or self.is_encrypted or self._transaction:
            return await self.say(b"454 4.7.0 TLS is not available")
        await self.say(b"220 2.0.0 Ready for TLS")
        self._is_greeted, self._forwarded = False, {}
        return await self.encrypt(self._server.tls)

    def _may_forward(self) -> bool:
        networks = self._server.settings.xforward_networks
        return in_networks(self.peer or "127.0.0.1", networks)

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        pairs = [word.partition("=") for word in (arg or "").split()]
        attributes = {name.upper(): value for name, _, value in pairs}
        if not self._may_forward():
            await self.say(b"550 5.7.0 This client may not use XFORWARD")
        elif self._transaction:
            await self.say(_OUT_OF_ORDER)
        elif not arg or _CONTROL.search(arg) or attributes.keys() - _FORWARDED:
            await self.say(b"501 5.5.4 Unknown XFORWARD attribute")
        else:
            self._forwarded |= attributes
            await self.say(_OK)

    async def smtp_MAIL(self, arg: str | None) -> None:
        if self._transaction or not self._is_greeted:
            return await self.say(_OUT_OF_ORDER)
        if not arg or arg[:5].upper() != "FROM:" or _CONTROL.search(arg):
            return await self.say(b"501 5.5.4 Write MAIL FROM:<address>")
        sizes = filter(None, map(_SIZE.fullmatch, split_path(arg, 5)[1]))
        if any(int(size[1]) > self._daemon.config.limits.message_bytes for size in sizes):
            return await self.say(_TOO_LARGE)
        self._buffer = MessageBuffer(self.admission)
        self._transaction = transaction = Transaction(self._server.next_hop, self._forwarded)
        reply = await self._ask(transaction, transaction.mail(arg))
        if not reply.startswith(b"2"):
            await self._reset()
        return await self._answer(reply, may_wait=True)

    async def smtp_RCPT(self, arg: str | None) -> None:
        if not (transaction := self._transaction):
            return await self.say(_OUT_OF_ORDER)
        if not arg or arg[:3].upper() != "TO:" or _CONTROL.search(arg):
            return await self.say(b"501 5.5.4 Write RCPT TO:<address>")
        if len(transaction.accepted) >= self._daemon.config.limits.recipients:
            return await self.say(b"452 4.5.3 Too many recipients")
        if not self._buffer.reserve(arg):
            return await self.say(_NO_ROOM)
        return await self._answer(
            await self._ask(transaction, transaction.rcpt(arg)), may_wait=True
        )

    async def _ask(self, transaction: Transaction, step: Awaitable[Reply]) -> bytes:
        self.is_our_turn = True
        try:
            return (await step).text
        except NextHopError as error:
            log.warning("next hop %s: %s", self._server.next_hop.address, error)
            self._server.next_hop.is_suspect = True
            transaction.abort()
            return NEXT_HOP_FAILED

    async def smtp_DATA(self, arg: str | None) -> None:
        if not (transaction := self._transaction) or not transaction.accepted:
            return await self.say(_OUT_OF_ORDER)
        await self.say(b"354 End the message with <CR><LF>.<CR><LF>")
        buffer = self._buffer
        await self._receive(buffer)
        if buffer.refusal:
            origin = origin_of(transaction.forwarded, transaction.envelope)
            self._daemon.pipeline.record(refusal(self._server.name, origin, buffer.refusal))
            await self._reset()
            reply = _TOO_LARGE if buffer.refusal == "too large" else _NO_ROOM
            return await self._answer(self._for_all(reply, transaction))
        self._transaction, self._forwarded, self.is_our_turn = None, {}, True
        self._buffer = MessageBuffer(self.admission)
        # A task of its own, so that the client hanging up cannot stop it halfway.
        delivering = self._deliver(Delivery(self._daemon.pipeline, transaction, buffer.take()))
        delivery = self._server.finish(delivering)
        delivery.add_done_callback(lambda _: (buffer.release(), transaction.abort()))  # type: ignore[func-returns-value]
        return await self._answer(await asyncio.shield(delivery))

    def _deliver(self, delivery: Delivery) -> Coroutine[Any, Any, bytes]:
        return delivery.by_smtp()

    def _for_all(self, reply: bytes, transaction: Transaction) -> bytes:
        return reply

    async def _receive(self, buffer: MessageBuffer) -> None:
        decoder = DataDecoder()
        while decoder.rest is None:
            chunk = await self.read()
            if not chunk or buffer.is_trickling:
                raise EOFError
            buffer.add(decoder.feed(chunk))
        self.unread(decoder.rest)

    async def smtp_RSET(self, arg: str | None) -> None:
        await self._reset()
        await self._answer(_OK)

    async def smtp_VRFY(self, arg: str | None) -> None:
        await self.say(b"252 2.0.0 Send the message and see")

    async def smtp_QUIT(self, arg: str | None) -> None:
        await self._reset()
        self.hang_up(b"221 2.0.0 Bye")
        raise asyncio.CancelledError

    async def _reset(self) -> None:
        transaction, self._transaction, self._forwarded = self._transaction, None, {}
        self._buffer.release()
        if transaction:
            await transaction.reset()

    async def _answer(self, reply: bytes, may_wait: bool = False) -> None:
        self.is_our_turn = False
        self.note_activity()
        await self.say(reply, may_wait)
        if self._server.is_stopping:
            self.close_if_idle()


class LmtpSession(Session):
    """RFC 2033: another greeting, and after the final dot a reply for each recipient."""

    commands = ("LHLO", *_COMMANDS)
    # Without DSN, so that the mail server goes on sending the notices that Dovecot does not.
    extensions = ("8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES")

    smtp_LHLO = Session.smtp_EHLO

    def _deliver(self, delivery: Delivery) -> Coroutine[Any, Any, bytes]:
        return delivery.by_lmtp()

    def _for_all(self, reply: bytes, transaction: Transaction) -> bytes:
        return b"\r\n".join([reply] * len(transaction.accepted))
