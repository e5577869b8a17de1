"""One message's way through the next hop, from MAIL to the final dot."""

import re

from filterd.frontends.smtp.data import encode_data, with_crlf
from filterd.frontends.smtp.next_hop import (
    Connection,
    NextHop,
    NextHopError,
    NextHopTimeoutError,
    Reply,
)
from filterd.runtime.deadline import Deadline
from filterd.submission import Envelope, split_path

# Parameters that only inform, with the extension that each belongs to.
_OPTIONAL = {"SIZE": "SIZE", "BODY": "8BITMIME", "AUTH": "AUTH"}
_OPTIONAL |= dict.fromkeys(("RET", "ENVID", "NOTIFY", "ORCPT"), "DSN")
# Dovecot 2.3 lacks it, and stores such mail as it is. There is no later hop to be warned.
_OPTIONAL_IN_LMTP = _OPTIONAL | {"SMTPUTF8": "SMTPUTF8"}
_UNKNOWN_PARAMETER = (500, 501, 502, 504, 555)
_LONGEST_COMMAND = 510
_SENDER_WAIT_SECONDS = 3
# Giving up after the final dot can make a duplicate. RFC 5321 4.5.3.2.6 asks for ten minutes.
_FINAL_DOT_WAITS = 10
_PREFIX = re.compile(r"(?:FROM|TO):", re.IGNORECASE)


class Transaction:
    """Any step may raise NextHopError, after which the transaction can only be aborted."""

    def __init__(self, next_hop: NextHop, forwarded: dict[str, str]) -> None:
        self._next_hop, self.forwarded = next_hop, forwarded
        self._connection: Connection | None = None
        self._mail = ""
        self._sender_deadline = Deadline(self._park)
        self._is_parked = False
        self.accepted: list[str] = []

    @property
    def envelope(self) -> Envelope:
        mail_from, *rcpt_to = (_PREFIX.sub("", text, 1) for text in (self._mail, *self.accepted))
        return Envelope(mail_from, tuple(rcpt_to), str(self._next_hop.address))

    async def mail(self, argument: str) -> Reply:
        self._mail = argument
        reply = await self._start()
        self._sender_deadline.set(_SENDER_WAIT_SECONDS)
        return reply

    async def _start(self) -> Reply:
        if idle := self._next_hop.take_idle():
            self._connection = idle
            try:
                return await self._begin(idle)
            except NextHopError as error:
                self.abort()  # it may have been closed while it lay idle
                if isinstance(error, NextHopTimeoutError):
                    raise
        self._connection = await self._next_hop.connect()
        return await self._begin(self._connection)

    async def rcpt(self, argument: str) -> Reply:
        await self._resumed()
        reply = await self._pass_on("RCPT", argument)
        if reply.is_positive:
            self.accepted.append(argument)
        self._sender_deadline.set(_SENDER_WAIT_SECONDS)
        return reply

    async def data(self, head: bytes, rest: memoryview) -> list[Reply | NextHopError]:
        """The next hop's last word for each recipient. This ends the transaction, and never raises.

        In SMTP that is one reply for all. In LMTP those that came before a failure stand.
        """
        answers: list[Reply | NextHopError] = []
        try:
            connection = await self._resumed()
            if (reply := await connection.command("DATA")).code < 400:
                if reply.code != 354:
                    raise NextHopError(f"it answers DATA with {reply}")
                # An empty message has no line end for ours to follow.
                pieces = encode_data((with_crlf(head), rest))
                reply = _final(await connection.exchange(pieces, _FINAL_DOT_WAITS))
                for _ in self.accepted[1:] if connection.is_lmtp else ():  # RFC 2033 4.2
                    answers.append(reply)
                    reply = _final(await connection.exchange((), _FINAL_DOT_WAITS))
        except NextHopError as error:
            self.abort()
            return answers + [error] * (len(self.accepted) - len(answers))
        self._give_back()
        return answers + [reply] * (len(self.accepted) - len(answers))

    async def start_over(self, accepted: list[str]) -> None:
        """For a copy that goes to only some of the recipients."""
        await self.reset()
        self.accepted, self._is_parked = accepted, True

    async def reset(self) -> None:
        """End it with nothing delivered."""
        self._sender_deadline.cancel()
        try:
            if self._connection and not self._connection.was_refused:
                await self._connection.command("RSET")
            self._give_back()
        except NextHopError:
            pass
        finally:
            self.abort()

    def abort(self) -> None:
        self._sender_deadline.cancel()
        if self._connection:
            self._connection.abort()
            self._connection = None

    def _open(self) -> Connection:
        if not self._connection:
            raise NextHopError("the connection was lost earlier in this transaction")
        return self._connection

    def _give_back(self) -> None:
        if self._connection:
            self._next_hop.give_back(self._connection)
            self._connection = None

    async def _begin(self, connection: Connection) -> Reply:
        known = connection.extensions.get("XFORWARD", ())
        commands: list[str] = []
        for attribute in (f" {n}={value}" for n, value in self.forwarded.items() if n in known):
            if not commands or len(commands[-1] + attribute) > _LONGEST_COMMAND:
                commands.append("XFORWARD")
            commands[-1] += attribute
        for command in commands:
            await connection.command(command)  # a refusal costs only detail in its log
        return await self._pass_on("MAIL", self._mail)

    async def _pass_on(self, verb: str, argument: str) -> Reply:
        connection = self._open()
        reply = await connection.command(f"{verb} {argument}")
        if reply.code in _UNKNOWN_PARAMETER:
            # We offered extensions that the next hop lacks. That must not bounce the mail.
            path, parameters = split_path(argument, argument.index(":") + 1)
            optional = _OPTIONAL_IN_LMTP if connection.is_lmtp else _OPTIONAL
            usable = [
                parameter
                for parameter in parameters
                if (extension := optional.get(parameter.partition("=")[0].upper())) is None
                or extension in connection.extensions
            ]
            if usable != parameters:
                reply = await connection.command(" ".join((verb, path, *usable)))
        if reply.code // 100 == 3:
            raise NextHopError(f"it answers {verb} with {reply}")
        return reply

    def _park(self) -> None:
        """A slow sender must not tie up the next hop, which has only so many processes."""
        if self._connection:
            self._connection.quit()
            self._connection, self._is_parked = None, True

    async def _resumed(self) -> Connection:
        self._sender_deadline.clear()
        if self._is_parked:
            self._is_parked = False
            replies = [await self._start()]
            replies += [await self._pass_on("RCPT", argument) for argument in self.accepted]
            if not all(reply.is_positive for reply in replies):
                raise NextHopError("it no longer accepts the envelope")
        return self._open()


def _final(reply: Reply) -> Reply:
    if reply.code // 100 == 3:
        raise NextHopError(f"it answers the message with {reply}")
    return reply
