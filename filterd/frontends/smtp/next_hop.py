"""Connections to the next hop. Commands go out as they came, and replies come back as they were."""

import asyncio
import re
import secrets
import socket
import ssl
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from filterd.config import Lmtp, Relaying
from filterd.errors import ConfigError, FilterdError, socket_fault
from filterd.runtime.deadline import Deadline

HOST_NAME = socket.gethostname()
BANNER = f"ESMTP filterd {secrets.token_hex(4)}"  # by which we would know ourselves

_REPLY_LINE = re.compile(rb"[2-5]\d\d(?:[ -].*)?", re.DOTALL)
# uvloop raises RuntimeError for a closed socket.
_CONNECTION_ERRORS = (OSError, EOFError, RuntimeError, asyncio.LimitOverrunError)
_GREETINGS: dict[str, tuple[str, ...]] = {"proxy": ("EHLO", "HELO"), "lmtp": ("LHLO",)}
_MOST_REPLY_LINES = 100
_MOST_IDLE = 32
_IDLE_SECONDS = 2.0  # each idle connection keeps one of the next hop's processes from other mail


class NextHopError(FilterdError):
    """The connection is no more use. Always temporary."""


class NextHopTimeoutError(NextHopError):
    pass


class NextHopTlsError(NextHopError):
    pass


class Reply(NamedTuple):
    code: int
    text: bytes  # whole, but for the last line end

    @property
    def is_positive(self) -> bool:
        return self.code // 100 == 2

    def __str__(self) -> str:
        return " ".join(self.text.decode(errors="replace").split())


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, seconds: float):
        self._reader, self._writer, self._seconds = reader, writer, seconds
        self.extensions: dict[str, list[str]] = {}
        self.was_refused = self.is_lmtp = False
        self._deadline = Deadline(self._give_up)

    async def command(self, line: str) -> Reply:
        return await self.exchange([line.encode(errors="surrogateescape") + b"\r\n"])

    async def exchange(self, pieces: Iterable[bytes], waits: int = 1) -> Reply:
        """The reply may take `waits` times as long as any other step."""
        lines: list[bytes] = []
        try:
            for piece in pieces:
                self._writer.write(piece)
                if self._writer.transport.get_write_buffer_size():
                    self._deadline.set(self._seconds)
                    await self._writer.drain()
            self._deadline.set(self._seconds * waits)
            while not lines or lines[-1][3:4] == b"-":
                line = (await self._reader.readuntil()).rstrip(b"\r\n").replace(b"\r", b" ")
                if not _REPLY_LINE.fullmatch(line) or len(lines) > _MOST_REPLY_LINES:
                    raise NextHopError("its reply is not SMTP")
                lines.append(line)
        except _CONNECTION_ERRORS as error:
            raise _translated(self._reader.exception() or error) from error
        finally:
            self._deadline.clear()
        reply = Reply(int(lines[-1][:3]), b"\r\n".join(lines))
        if reply.code == 421:
            raise NextHopError(f"it is closing: {reply}")
        self.was_refused |= reply.code >= 400
        return reply

    async def greet(self, verbs: Sequence[str], tls: ssl.SSLContext | None, host: str) -> None:
        banner = await self.exchange(())
        if BANNER.encode() in banner.text:
            raise NextHopError("it is this very proxy")
        if banner.code != 220:
            raise NextHopError(f"it greets with {banner}")
        await self._hello(verbs)
        if tls:
            if "STARTTLS" not in self.extensions or (await self.command("STARTTLS")).code != 220:
                raise NextHopTlsError("it does not offer STARTTLS, which relay_tls asks for")
            async with _guarded(self._seconds):
                await start_tls(self._reader, self._writer, tls, host)
            await self._hello(verbs)

    async def _hello(self, verbs: Sequence[str]) -> None:
        for verb in verbs:
            self.is_lmtp, reply = verb == "LHLO", await self.command(f"{verb} {HOST_NAME}")
            if reply.code < 500:
                break
        if not reply.is_positive:
            raise NextHopError(f"it answers {verb} with {reply}")
        lines = (line[4:].decode("latin-1").upper().split() for line in reply.text.splitlines()[1:])
        self.extensions = {words[0]: words[1:] for words in lines if words}

    def quit(self) -> None:
        if not self._writer.is_closing():
            self._writer.write(b"QUIT\r\n")
        self._writer.close()
        self._deadline.cancel()

    def abort(self) -> None:
        """Hang up. In mid-message that is the only way to take it back."""
        self._writer.transport.abort()
        self._deadline.cancel()

    def _give_up(self) -> None:
        self._reader.set_exception(TimeoutError())
        self.abort()


async def start_tls(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    context: ssl.SSLContext,
    host: str | None = None,
) -> None:
    # RFC 3207 4.2: what came before the handshake is not protected, and must not be obeyed after.
    reader._buffer.clear()  # type: ignore[attr-defined]
    await writer.start_tls(context, server_hostname=host)
    reader._transport = writer.transport  # type: ignore[attr-defined]


@asynccontextmanager
async def _guarded(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except _CONNECTION_ERRORS as error:
        raise _translated(error) from error


def _translated(error: BaseException) -> NextHopError:
    if isinstance(error, TimeoutError):
        return NextHopTimeoutError("no answer within relay_timeout_seconds")
    if isinstance(error, ssl.SSLError):
        return NextHopTlsError(f"TLS failed: {getattr(error, 'verify_message', error)}")
    cause = socket_fault(error) if isinstance(error, OSError) else None
    return NextHopError(cause or "it hung up")


class NextHop:
    """Opens connections, and keeps idle ones for a moment to be used again."""

    def __init__(self, settings: Relaying, speaks_either: bool = False) -> None:
        """One that `speaks_either` finds out whether it is to speak SMTP or LMTP."""
        section = "lmtp" if isinstance(settings, Lmtp) else "proxy"
        self._verbs = _GREETINGS[section]
        if speaks_either:
            self._verbs = (*dict.fromkeys((*self._verbs, *_GREETINGS["proxy"], "LHLO")),)
        self.address, self._seconds = settings.relay, settings.relay_timeout_seconds
        self._tls = None
        if settings.relay_tls == "always" or (
            settings.relay_tls == "auto" and not self.address.is_local
        ):
            try:
                self._tls = ssl.create_default_context(cafile=settings.relay_ca)
            except OSError as error:
                raise ConfigError(f"{section}.relay_ca: {settings.relay_ca}: {error}") from error
        self.is_suspect = False  # it has failed, and has not been probed since
        self._idle: dict[Connection, asyncio.TimerHandle] = {}

    async def connect(self) -> Connection:
        host, port = self.address.host, self.address.port
        async with _guarded(self._seconds):
            opening = (
                asyncio.open_unix_connection(host)
                if port is None
                else asyncio.open_connection(host, port)
            )
            connection = Connection(*await opening, self._seconds)
        try:
            await connection.greet(self._verbs, self._tls, "localhost" if port is None else host)
        except BaseException:
            connection.abort()
            raise
        return connection

    async def probe(self) -> set[str]:
        """The extensions that it offers. Sends no mail."""
        connection = await self.connect()
        connection.quit()
        return set(connection.extensions)

    def take_idle(self) -> Connection | None:
        if not self._idle:
            return None
        connection, expiry = self._idle.popitem()
        expiry.cancel()
        return connection

    def give_back(self, connection: Connection) -> None:
        # Servers count a connection's errors, and slow it down for everyone who uses it after.
        if connection.was_refused or len(self._idle) >= _MOST_IDLE:
            connection.quit()
        else:
            loop = asyncio.get_running_loop()
            self._idle[connection] = loop.call_later(_IDLE_SECONDS, self._expire, connection)

    def close(self) -> None:
        while connection := self.take_idle():
            connection.quit()

    def _expire(self, connection: Connection) -> None:
        del self._idle[connection]
        connection.quit()
