"""What every load client is built on. It takes little CPU from the server being measured."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar, cast

T = TypeVar("T")

CONNECTIONS = 20  # as many as Postfix opens to one destination
LOAD_SECONDS = 60  # the longest that any load goes on
_REPLY_SECONDS = 30  # beyond that


class Line(asyncio.Protocol):
    """A connection to loopback, on which the client and the server take turns."""

    def __init__(self) -> None:
        self._heard, self._is_closed = b"", False
        self._news: asyncio.Future[None] | None = None

    @classmethod
    async def to(cls, port: int) -> "Line":
        return (await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port))[1]

    async def ask(self, words: bytes, is_whole: Callable[[bytes], object] | None = None) -> bytes:
        """The reply, once it `is_whole`, or else once the server has hung up."""
        self.tell(words)
        while not (is_whole(self._heard) if is_whole else self._is_closed):
            if self._is_closed:
                raise ConnectionError(f"the server hung up after {self._heard!r}")
            self._news = asyncio.get_running_loop().create_future()
            await self._news
        reply, self._heard = self._heard, b""
        return reply

    def tell(self, words: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(words)

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._heard += data
        if self._news and not self._news.done():
            self._news.set_result(None)

    def connection_lost(self, _: Exception | None) -> None:
        self._is_closed = True
        self.data_received(b"")


async def share_out(
    messages: Sequence[T], connections: int, send_all: Callable[[Iterator[T]], Awaitable[None]]
) -> int:
    """Each connection takes the next message as soon as it is free. Returns how many were sent."""
    left = iter(messages)
    async with asyncio.timeout(LOAD_SECONDS + _REPLY_SECONDS):
        await asyncio.gather(*(send_all(until_time_is_up(left)) for _ in range(connections)))
    return len(messages) - sum(1 for _ in left)


async def ask_each(port: int, requests: Sequence[bytes], connections: int) -> list[bytes]:
    """The replies, in any order, from a server that takes one request for each connection."""
    replies = []

    async def send_all(share: Iterator[bytes]) -> None:
        for request in share:
            with closing(await Line.to(port)) as line:
                replies.append(await line.ask(request))

    await share_out(requests, connections, send_all)
    return replies


def until_time_is_up(messages: Iterable[T]) -> Iterator[T]:
    deadline = time.monotonic() + LOAD_SECONDS
    for message in messages:
        yield message
        if time.monotonic() > deadline:
            return


def with_crlf(raw: bytes) -> bytes:
    return b"".join(line + b"\r\n" for line in raw.splitlines())
