"""All that relies on the private parts of aiosmtpd, which is pinned for that reason.

aiosmtpd reads command lines and calls `smtp_VERB`. This gives a subclass the rest of the connection
through methods of our own, and repairs an idle timer that would run on during DATA.
"""

import asyncio
import logging
import ssl
from collections import defaultdict
from collections.abc import Awaitable, Callable

import aiosmtpd.smtp
from aiosmtpd.smtp import SMTP

from filterd.frontends.smtp.next_hop import BANNER, HOST_NAME, start_tls
from filterd.runtime.admission import Admission, peer_of
from filterd.runtime.deadline import Deadline

log = logging.getLogger(__name__)
# aiosmtpd would quote every command, and prepares those lines even when its log is off.
logging.getLogger("mail.log").disabled = True
aiosmtpd.smtp.sanitized_log = lambda *_, **__: None

_LONGEST_COMMAND = 4096
_GROUPING_SECONDS = 0.1


class ClientConnection(SMTP):
    line_length_limit = 1 << 17  # also sets how much is read ahead
    command_size_limit = _LONGEST_COMMAND
    command_size_limits = defaultdict(lambda: _LONGEST_COMMAND)  # noqa: RUF012
    commands: tuple[str, ...]  # the verbs that are answered

    def __init__(self, admission: Admission) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(None, hostname=HOST_NAME, ident=BANNER, enable_SMTPUTF8=True, loop=loop)
        self.admission = admission
        self.peer: str | None = None
        self.is_encrypted = False
        self.is_our_turn = False  # so the client's silence is not idleness
        self._idle_deadline = Deadline(self._end_if_idle)
        self._timeout_handle = self._idle_deadline  # type: ignore[assignment]  # for it to cancel
        self._unsaid, self._unsaid_since = b"", 0.0

    async def serve(self, converse: Callable[[], Awaitable[None]]) -> None:
        """A subclass puts what comes before and after the conversation around it."""
        await converse()

    async def say(self, reply: bytes, may_wait: bool = False) -> None:
        """With `may_wait` it goes out with the next, if that command is here already (RFC 2920)."""
        now = self.loop.time()
        self._unsaid_since = self._unsaid_since if self._unsaid else now
        self._unsaid += reply + b"\r\n"
        is_pipelined = b"\n" in self._reader._buffer  # type: ignore[attr-defined]
        if not (may_wait and is_pipelined and now - self._unsaid_since < _GROUPING_SECONDS):
            replies, self._unsaid = self._unsaid, b""
            self._writer.write(replies)
            await self._writer.drain()

    async def push(self, status: str | bytes) -> None:
        """aiosmtpd's own replies, which must keep their place among ours."""
        await self.say(status.encode() if isinstance(status, str) else status)

    async def read(self) -> bytes:
        chunk = await self._reader.read(1 << 18)
        self.note_activity()
        return chunk

    def unread(self, data: bytes) -> None:
        self._reader._buffer[:0] = data  # type: ignore[attr-defined]

    async def encrypt(self, context: ssl.SSLContext) -> None:
        self.is_encrypted = True
        await start_tls(self._reader, self._writer, context)

    def note_activity(self) -> None:
        self._reset_timeout()

    def hang_up(self, reply: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(self._unsaid + reply + b"\r\n")
        # A client that reads nothing would keep a graceful close waiting for ever.
        transport = self._writer.transport
        transport.abort() if transport.get_write_buffer_size() else transport.close()
        if self._handler_coroutine:
            self._handler_coroutine.cancel()

    def __dir__(self) -> list[str]:
        """aiosmtpd finds its commands here, anew for each connection. These and no others."""
        return [f"smtp_{command}" for command in self.commands]

    async def _handle_client(self) -> None:
        if not self.transport:
            return
        self.peer = peer_of(self.transport)
        try:
            await self.serve(super()._handle_client)
        except OSError:
            pass
        finally:
            self._writer.close()

    def eof_received(self) -> bool:
        """A client that has finished sending may still be waiting for its replies."""
        self._reader.feed_eof()
        return not self.is_encrypted

    async def handle_exception(self, error: Exception) -> str:
        """aiosmtpd's own would answer 500, which bounces the mail."""
        if not isinstance(error, OSError | EOFError) and not self._writer.is_closing():
            log.error("a session failed: %s", type(error).__name__)
        self.hang_up(b"421 4.3.0 Closing the connection; try again later")
        raise asyncio.CancelledError

    def _reset_timeout(self, duration: float | None = None) -> None:
        self._idle_deadline.set(self.admission.limits.idle_seconds)

    def _end_if_idle(self) -> None:
        if self.is_our_turn:
            self._reset_timeout()
        else:
            self.hang_up(b"421 4.4.2 Idle for too long")
