"""One request and one reply on each connection. The client keeps the mail and acts on the reply."""

import asyncio
import json
import logging
import os
import zlib

from filterd.errors import FilterdError
from filterd.frontends.spamd import replies
from filterd.frontends.spamd.request import Request
from filterd.frontends.stream_server import CHUNK_BYTES, Client, ProtocolError, StreamServer
from filterd.runtime.admission import MessageBuffer
from filterd.runtime.outcome import Outcome, refusal
from filterd.submission import Origin, Submission

log = logging.getLogger(__name__)

_LINGER_SECONDS = 2
_TOO_LARGE = os.EX_DATAERR, "the message is over limits.message_bytes"
_NO_ROOM = os.EX_TEMPFAIL, "limits.buffered_bytes is reached, try again later"


class _RefusedError(Exception):
    def __init__(self, code: int, cause: str) -> None:
        self.code, self.cause = code, cause


class SpamdServer(StreamServer):
    name = "spamd"
    busy_reply = replies.failure(os.EX_TEMPFAIL, "too many connections, try again later")

    async def converse(self, client: Client) -> None:
        try:
            await self._answer(client)
        except ProtocolError as error:
            log.warning("%s refused %s: %s", self.name, client, error)
            await client.send(replies.failure(os.EX_PROTOCOL, str(error)))
        except _RefusedError as error:
            self.daemon.pipeline.record(refusal(self.name, Origin(), error.cause, peer=client))
            await client.send(replies.failure(error.code, error.cause))
        client.is_working = False
        if not self.is_stopping:
            await client.discard_input(_LINGER_SECONDS)

    async def _answer(self, client: Client) -> None:
        if not (opening := await client.receive()):
            return  # a check that the port is open
        client.is_working = True
        request, rest = await _read_request(client, opening)
        if request.method == "SKIP":
            return
        if request.method == "PING":
            await client.send(replies.PONG)
            return
        if request.method == "TELL" and not self.daemon.config.spamd.allow_tell:
            raise _RefusedError(os.EX_NOPERM, "TELL needs spamd.allow_tell")
        if (request.length or 0) > self.daemon.config.limits.message_bytes:
            raise _RefusedError(*_TOO_LARGE)
        buffer = MessageBuffer(self.daemon.admission)
        try:
            await _read_message(client, request, rest, buffer)
            carry_out = self._tell if request.method == "TELL" else self._scan
            relays = self.daemon.config.trusted_relays
            submission = Submission(
                buffer.take(), user=request.user, relays=relays, is_in_transit=True
            )
            await _send_reply(client, await carry_out(request, submission, client), buffer)
        finally:
            buffer.release()

    async def _scan(
        self, request: Request, submission: Submission, client: Client
    ) -> replies.Pieces:
        if request.method == "HEADERS" and b"\0" in submission.raw:
            # Given headers, spamc blanks its copy of the body from the first NUL on. Refused, it
            # keeps the message whole.
            raise _RefusedError(os.EX_DATAERR, "a message with a NUL byte needs PROCESS")
        # The client has thresholds of its own, which we are not told.
        decision = await self.daemon.pipeline.decide(submission, is_thorough=True)
        result = "deferred" if decision.action == "defer" else "answered"
        details = {"command": request.method, "peer": client}
        self.daemon.pipeline.record(Outcome(self.name, submission, decision, result, details))
        if decision.action == "defer":
            return [replies.failure(os.EX_TEMPFAIL, "scoring failed, try again later")]
        return replies.to_scan(request, submission.raw, decision)

    async def _tell(
        self, request: Request, submission: Submission, client: Client
    ) -> replies.Pieces:
        if not (request.learn_as or request.forget):
            return [replies.success()]
        try:
            (result,) = await self.daemon.pipeline.learning.learn([submission], request.learn_as)
        except FilterdError as error:
            log.error("%s could not learn: %s", self.name, error)
            return [replies.failure(os.EX_TEMPFAIL, "learning failed, try again later")]
        told = request.learn_as or "forget"
        user = f" user={json.dumps(request.user)}" if request.user else ""
        log.info('%s told=%s outcome=%s peer="%s"%s', self.name, told, result, client, user)
        if result in ("known", "unknown"):  # spamc then says that it was already learned
            return [replies.success()]
        return [replies.success("DidRemove: local" if request.forget else "DidSet: local")]


async def _read_request(client: Client, data: bytes) -> tuple[Request, bytes]:
    async with asyncio.timeout(client.idle_seconds):
        while not (parsed := Request.parse(data)):
            if not (chunk := await client.receive()):
                raise ProtocolError("the request is cut short")
            data += chunk
    return parsed


async def _read_message(
    client: Client, request: Request, chunk: bytes, buffer: MessageBuffer
) -> None:
    inflater = zlib.decompressobj() if request.is_compressed else None
    received = 0
    while True:
        if request.length is not None:
            chunk = chunk[: request.length - received]
        received += len(chunk)
        if inflater:
            await _inflate(inflater, chunk, buffer)
        else:
            buffer.add(chunk)
        if buffer.refusal:
            raise _RefusedError(*_NO_ROOM if buffer.refusal == "busy" else _TOO_LARGE)
        if buffer.is_trickling:
            raise TimeoutError
        if received == request.length or not (chunk := await client.receive()):
            break
    if received < (request.length or 0) or (inflater and not inflater.eof):
        raise ProtocolError("the message is cut short")


async def _inflate(inflater: "zlib._Decompress", chunk: bytes, buffer: MessageBuffer) -> None:
    """In steps, as one chunk can grow a thousandfold."""
    try:
        while not buffer.refusal and (piece := inflater.decompress(chunk, CHUNK_BYTES)):
            buffer.add(piece)
            chunk = b"" if inflater.eof else inflater.unconsumed_tail
            await asyncio.sleep(0)
    except zlib.error:
        raise ProtocolError("the compressed message is damaged") from None
    if inflater.unused_data:
        raise ProtocolError("something follows the compressed message")


async def _send_reply(client: Client, pieces: replies.Pieces, buffer: MessageBuffer) -> None:
    if sum(map(len, pieces)) <= CHUNK_BYTES:
        pieces = [b"".join(pieces)]
    for piece in pieces:
        for start in range(0, len(piece), CHUNK_BYTES):
            await client.send(memoryview(piece)[start : start + CHUNK_BYTES])
            if buffer.is_trickling:  # a slow reader holds as much memory as a slow writer
                raise TimeoutError
