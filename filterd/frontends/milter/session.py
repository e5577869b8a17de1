"""One connection from a mail server, which keeps each message while we say what to do with it.

If the connection ends without our word, the mail server applies its own default, so dropping a
client never loses mail. The only reply that takes a message away comes after it is on our disk.
"""

import asyncio
import logging
from dataclasses import dataclass, field

from filterd.decision import decide
from filterd.errors import FilterdError
from filterd.frontends.milter import wire
from filterd.frontends.milter.content import Content
from filterd.frontends.milter.wire import Command, Dialect
from filterd.frontends.stream_server import Client, ProtocolError, StreamServer
from filterd.runtime.admission import MessageBuffer
from filterd.state.quarantine import Envelope
from filterd.verdict import Verdict

log = logging.getLogger(__name__)

# The mail server says nothing while its own client thinks or uploads. Hanging up on it then would
# fail every attempt of a slow sender.
IDLE_PERIODS_FOR_SENDER = 12

_ARGUMENT_BYTES = 4096
_REJECT = wire.smtp_reply("550 5.7.1 Message refused as spam")
_DEFER = wire.smtp_reply("451 4.7.1 Message could not be checked, try again later")
_TOO_MANY_RECIPIENTS = wire.smtp_reply("452 4.5.3 Too many recipients")


class MilterServer(StreamServer):
    name = "milter"

    async def converse(self, client: Client) -> None:
        await _Session(self, client).run()


@dataclass
class _Transaction:
    mail_from: str
    rcpt_to: list[str] = field(default_factory=list)
    content: Content | None = None


class _Session:
    _dialect: Dialect

    def __init__(self, server: MilterServer, client: Client) -> None:
        self._server, self._daemon, self._client = server, server.daemon, client
        self._splitter = wire.Splitter()
        self._transaction: _Transaction | None = None
        self._queue_id = b""  # Sendmail gives it before the transaction begins

    async def run(self) -> None:
        command, payload = await self._next_packet(self._client.idle_seconds)
        if command is Command.QUIT:
            return
        if command is not Command.NEGOTIATE:
            raise ProtocolError("it did not begin by negotiating")
        self._dialect = Dialect.choose(payload)
        await self._client.send(self._dialect.agreement)
        try:
            while self._transaction or not self._server.is_stopping:
                self._client.is_working = self._transaction is not None
                command, payload = self._splitter.take() or await self._next_packet(self._patience)
                if command is Command.QUIT:
                    return
                reply = await self._answer(command, payload)
                if self._dialect.awaits_reply(command):
                    await self._client.send(reply)
        finally:
            self._end_transaction()

    @property
    def _patience(self) -> float:
        if not (self._transaction and self._transaction.content):
            return self._client.idle_seconds * IDLE_PERIODS_FOR_SENDER
        if self._transaction.content.buffer.is_trickling:
            raise TimeoutError
        return self._client.idle_seconds

    async def _next_packet(self, seconds_to_begin: float) -> tuple[Command, bytes]:
        if self._splitter.is_empty:
            self._splitter.feed(await self._client.receive(seconds_to_begin))
        async with asyncio.timeout(self._client.idle_seconds):
            while not (packet := self._splitter.take()):
                if not (chunk := await self._client.receive()):
                    return Command.QUIT, b""
                self._splitter.feed(chunk)
        return packet

    async def _answer(self, command: Command, payload: bytes) -> bytes:
        match command:
            case Command.HEADER:
                self._content().add_header(*self._dialect.read_header(payload))
            case Command.BODY | Command.END_OF_HEADERS:
                self._content().add_body(payload)
            case Command.MACROS:
                self._queue_id = wire.macros(payload).get(b"i", self._queue_id)
            case Command.MAIL:
                self._end_transaction()
                self._transaction = _Transaction(_argument(payload))
            case Command.RCPT:
                recipients = self._open_transaction().rcpt_to
                if len(recipients) >= self._daemon.config.limits.recipients:
                    return _TOO_MANY_RECIPIENTS
                recipients.append(_argument(payload))
            case Command.END_OF_MESSAGE:
                self._content().add_body(payload)
                reply = await self._judge(self._open_transaction(), self._content())
                self._end_transaction()
                return reply
            case Command.ABORT | Command.NEXT_CLIENT:
                self._end_transaction()
            case Command.NEGOTIATE:
                self._end_transaction()
                self._dialect = Dialect.choose(payload)
                return self._dialect.agreement
        return wire.CONTINUE

    def _open_transaction(self) -> _Transaction:
        if not self._transaction:
            raise ProtocolError("part of a message came before its sender")
        return self._transaction

    def _content(self) -> Content:
        transaction = self._open_transaction()
        transaction.content = transaction.content or Content(MessageBuffer(self._daemon.admission))
        return transaction.content

    def _end_transaction(self) -> None:
        if self._transaction and self._transaction.content:
            self._transaction.content.buffer.release()
        self._transaction = None

    async def _judge(self, transaction: _Transaction, content: Content) -> bytes:
        raw, refusal = content.buffer.take(), content.buffer.refusal
        # A message that is too large is still whole at the mail server, and only goes unscored.
        verdict = None if refusal else await self._daemon.score(raw)
        decision = decide(verdict, self._daemon.config.actions)
        envelope = Envelope(transaction.mail_from, tuple(transaction.rcpt_to))
        details: dict[str, object] = {
            "queue_id": self._queue_id.decode(errors="replace"),
            "sender": envelope.sender,
            "recipients": len(envelope.rcpt_to),
            **({"detail": refusal} if refusal else {"bytes": len(raw)}),
        }
        outcome, reply = "deferred", _DEFER
        match "defer" if refusal == "busy" else decision.action:
            case "deliver":
                edits = b"".join(content.edits(decision, self._dialect))
                outcome, reply = "delivered", edits + wire.CONTINUE
            case "reject":
                outcome, reply = "rejected", _REJECT
            case "quarantine" if verdict:
                if held_as := await self._hold(raw, envelope, verdict):
                    outcome, reply = "quarantined", wire.DISCARD
                    details["detail"] = held_as
        self._daemon.record(self._server.name, verdict, outcome, **details)
        return reply

    async def _hold(self, raw: bytes, envelope: Envelope, verdict: Verdict) -> str | None:
        try:
            held = await asyncio.to_thread(self._daemon.quarantine.hold, raw, envelope, verdict)
        except (FilterdError, OSError) as error:
            log.error("cannot quarantine: %s", error)
            return None
        return held.id


def _argument(payload: bytes) -> str:
    """What followed "MAIL FROM:" or "RCPT TO:"."""
    if len(payload) > _ARGUMENT_BYTES:
        raise ProtocolError(f"an address with its parameters has over {_ARGUMENT_BYTES} bytes")
    return b" ".join(wire.strings(payload)).decode(errors="surrogateescape")
