"""A light next hop that shows what it is given, and can be told to misbehave once."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import cast

from benchmarks.speed.servers import SINK_PORT

STEPS = (b"MAIL", b"RCPT", b"DATA", b".")
FAULTS = ("451 no", "554 no", "421 no", "stall", "hang up")
_USUAL = {b"EHLO": b"250-sink\r\n250 8BITMIME\r\n", b"DATA": b"354 go\r\n", b"QUIT": b"221 bye\r\n"}


class Sink:
    def __init__(self, on_accepting: Callable[[bytes], object]) -> None:
        self.on_accepting = on_accepting  # given all that followed DATA, with the final dot
        self.coming_faults: dict[bytes, str] = {}  # by the step that each waits for
        self.faults: Counter[str] = Counter()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        server = await loop.create_server(
            lambda: _Conversation(self), "127.0.0.1", SINK_PORT, backlog=1024
        )
        try:
            yield
        finally:
            server.close()


class _Conversation(asyncio.Protocol):
    def __init__(self, sink: Sink) -> None:
        self._sink, self._heard = sink, b""
        self._is_in_data = self._is_deaf = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.write(b"220 sink\r\n")

    def data_received(self, data: bytes) -> None:
        self._heard += data
        while not self._is_deaf:
            said, end, rest = self._heard.partition(b"\r\n.\r\n" if self._is_in_data else b"\r\n")
            if not end:
                return
            step, self._heard = b"." if self._is_in_data else said[:4], rest
            if fault := self._sink.coming_faults.pop(step, None):
                self._misbehave(fault)
            else:
                if self._is_in_data:
                    self._sink.on_accepting(said + end)
                self._transport.write(_USUAL.get(step, b"250 Ok\r\n"))
            self._is_in_data = step == b"DATA" and not fault

    def _misbehave(self, fault: str) -> None:
        self._sink.faults[fault] += 1
        self._is_deaf = fault in ("stall", "hang up")
        if fault == "hang up":
            self._transport.abort()
        elif fault != "stall":
            self._transport.write(fault.encode() + b"\r\n")
