"""One connection from a mail server, which keeps each message while we say what to do with it.

If the connection ends without our word, the mail server applies its own default, so dropping a
client never loses mail. The only reply that takes a message away comes after it is on our disk.
"""

import asyncio
from dataclasses import dataclass, field

from filterd.decision import Decision, Splitting
from filterd.errors import FilterdError
from filterd.frontends.milter import wire
from filterd.frontends.milter.content import Content
from filterd.frontends.milter.wire import Command, Dialect
from filterd.frontends.stream_server import Client, ProtocolError, StreamServer
from filterd.runtime.admission import MessageBuffer
from filterd.runtime.outcome import Outcome
from filterd.submission import Envelope, Origin, Submission, split_path

# The mail server says nothing while its own client thinks or uploads. Hanging up on it then would
# fail every attempt of a slow sender.
IDLE_PERIODS_FOR_SENDER = 12

_ARGUMENT_BYTES = 4096
_LONGEST_NAME = 300
_MACROS = {b"i": "queue_id", b"auth_authen": "login"}
_ENDINGS = {
    "deliver": ("delivered", wire.CONTINUE),
    "quarantine": ("quarantined", wire.DISCARD),
    "reject": ("rejected", wire.smtp_reply("550 5.7.1 Message refused as spam")),
    "defer": (
        "deferred",
        wire.smtp_reply("451 4.7.1 Message could not be checked, try again later"),
    ),
}
_NO_ROOM = wire.smtp_reply("452 4.3.1 Too much mail at once, try again later")
_TOO_MANY_RECIPIENTS = wire.smtp_reply("452 4.5.3 Too many recipients")


class MilterServer(StreamServer):
    name = "milter"

    async def converse(self, client: Client) -> None:
        await _Session(self, client).run()


@dataclass
class _Transaction:
    mail_from: str
    buffer: MessageBuffer
    rcpt_to: list[str] = field(default_factory=list)
    content: Content | None = None


class _Session:
    _dialect: Dialect

    def __init__(self, server: MilterServer, client: Client) -> None:
        self._server, self._daemon, self._client = server, server.daemon, client
        self._splitter = wire.Splitter()
        self._transaction: _Transaction | None = None
        self._origin = Origin()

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
                command, payload = self._splitter.take() or await self._next_packet(
                    self._silence_allowed
                )
                if command is Command.QUIT:
                    return
                reply = await self._answer(command, payload)
                if self._dialect.awaits_reply(command):
                    await self._client.send(reply)
        finally:
            self._end_transaction()

    @property
    def _silence_allowed(self) -> float:
        if not (self._transaction and self._transaction.content):
            return self._client.idle_seconds * IDLE_PERIODS_FOR_SENDER
        if self._transaction.buffer.is_trickling:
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
                self._note_macros(wire.macros(payload))
            case Command.CONNECT:
                self._origin = Origin(wire.client_address(payload))
            case Command.HELO:
                self._origin = self._origin._replace(helo=_text(payload))
            case Command.MAIL:
                self._drop_transaction()
                buffer = MessageBuffer(self._daemon.admission)
                self._transaction = _Transaction(_argument(payload), buffer)
            case Command.RCPT:
                transaction, recipient = self._open_transaction(), _argument(payload)
                if len(transaction.rcpt_to) >= self._daemon.config.limits.recipients:
                    return _TOO_MANY_RECIPIENTS
                if not transaction.buffer.reserve(recipient):
                    return _NO_ROOM
                transaction.rcpt_to.append(recipient)
            case Command.END_OF_MESSAGE:
                self._content().add_body(payload)
                reply = await self._finish(self._open_transaction(), self._content())
                self._end_transaction()
                return reply
            case Command.ABORT:
                self._end_transaction()
            case Command.NEXT_CLIENT:
                self._end_transaction()
                self._origin = Origin()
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
        transaction.content = transaction.content or Content(
            transaction.buffer, self._daemon.config.own_authserv_id
        )
        return transaction.content

    def _end_transaction(self) -> None:
        self._drop_transaction()
        self._origin = Origin(self._origin.client, self._origin.helo)

    def _drop_transaction(self) -> None:
        """The macros stay, as those of a new transaction come before its MAIL."""
        if self._transaction:
            self._transaction.buffer.release()
        self._transaction = None

    def _note_macros(self, macros: dict[bytes, bytes]) -> None:
        for macro, name in _MACROS.items():
            if macro in macros:
                self._origin = self._origin._replace(**{name: _text(macros[macro])})  # type: ignore[arg-type]

    async def _finish(self, transaction: _Transaction, content: Content) -> bytes:
        pipeline, buffer = self._daemon.pipeline, transaction.buffer
        config, envelope = (
            pipeline.config,
            Envelope(transaction.mail_from, tuple(transaction.rcpt_to)),
        )
        submission = Submission(
            buffer.take(),
            envelope.added_to(self._origin),
            has_own_received=False,
            relays=config.trusted_relays,
            is_in_transit=True,
        )
        if buffer.refusal == "busy":
            error = FilterdError(buffer.refusal)
            decisions = [Decision("defer", config.required_points, error=error)]
        elif buffer.refusal:  # it is still whole at the mail server, and only goes unscored
            decisions = [pipeline.unscanned(submission, FilterdError(buffer.refusal))]
        else:
            how: Splitting = (
                "by quarantining" if self._dialect.can_delete_recipients else "not at all"
            )
            decisions = await pipeline.decide_apart(submission, envelope, True, how)
        for decision in decisions:
            result, _ = _ENDINGS[decision.action]
            pipeline.record(Outcome(self._server.name, submission, decision, result))
        *held, last = sorted(decisions, key=lambda it: it.action == "deliver")
        edits = [
            wire.delete_recipient(split_path(to, 0)[0])
            for decision in held
            for to in envelope.only_for(decision.recipients).rcpt_to
        ]
        if last.action == "deliver":
            edits += content.edits(last, self._dialect)
        return b"".join(edits) + _ENDINGS[last.action][1]


def _text(value: bytes) -> str | None:
    return value[:_LONGEST_NAME].partition(b"\0")[0].decode(errors="replace") or None


def _argument(payload: bytes) -> str:
    """What followed "MAIL FROM:" or "RCPT TO:"."""
    if len(payload) > _ARGUMENT_BYTES:
        raise ProtocolError(f"an address with its parameters has over {_ARGUMENT_BYTES} bytes")
    return b" ".join(wire.strings(payload)).decode(errors="surrogateescape")
