"""A load client for SMTP and LMTP."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, closing
from typing import NamedTuple

import uvloop

from benchmarks.speed.load import Line, share_out, until_time_is_up, with_crlf

_LAST_LINE = re.compile(rb"(?m)^\d{3}(?: .*)?\r\n")


class Wired(NamedTuple):
    commands: bytes  # up to DATA
    data: bytes


class RefusedError(ConnectionError):
    def __init__(self, reply: bytes) -> None:
        super().__init__(f"the server answered {reply!r}")
        self.is_final = reply.startswith(b"5")


def on_the_wire(raw: bytes, sender: str = "alex@example.com", xforward: str = "") -> Wired:
    """A message as SMTP carries it. Made beforehand, to keep the work out of the timing."""
    return Wired(envelope(sender, "sam@example.org", xforward), as_data(raw))


def envelope(sender: str, recipient: str, xforward: str) -> bytes:
    commands = f"XFORWARD {xforward}\r\n" if xforward else ""
    commands += f"MAIL FROM:<{sender}> BODY=8BITMIME\r\nRCPT TO:<{recipient}>\r\nDATA\r\n"
    return commands.encode()


def as_data(raw: bytes) -> bytes:
    return re.sub(rb"(?m)^\.", b"..", with_crlf(raw)) + b".\r\n"


def flood(port: int, messages: Sequence[Wired], connections: int, hello: bytes = b"EHLO") -> int:
    """Send as fast as they are accepted, over reused connections. Returns how many were sent."""
    return uvloop.run(flooding(port, messages, connections, hello))


async def flooding(
    port: int, messages: Sequence[Wired], connections: int, hello: bytes = b"EHLO"
) -> int:
    async def send_all(share: Iterator[Wired]) -> None:
        async with connected(port, hello) as line:
            for message in share:
                await send(line, message)

    return await share_out(messages, connections, send_all)


async def trickle(
    ports: Sequence[int], messages: Sequence[Wired], pause: float
) -> list[list[float]]:
    """For each port, the seconds from connecting until each message was accepted."""
    seconds: list[list[float]] = [[] for _ in ports]
    for message in until_time_is_up(messages):
        for port, own in zip(ports, seconds, strict=True):
            started = time.perf_counter()
            async with connected(port) as line:
                await send(line, message)
                own.append(time.perf_counter() - started)
            await asyncio.sleep(pause)
    return seconds


@asynccontextmanager
async def connected(port: int, hello: bytes = b"EHLO") -> AsyncIterator[Line]:
    with closing(await Line.to(port)) as line:
        await _say(line, b"", b"220")
        await _say(line, hello + b" client.example.com\r\n", b"250")
        yield line
        line.tell(b"QUIT\r\n")


async def send(line: Line, message: Wired) -> None:
    accepted = [b"250"] * (message.commands.count(b"\n") - 1)
    await _say(line, message.commands, *accepted, b"354")  # pipelined, as Postfix does
    await _say(line, message.data, b"250")


async def _say(line: Line, words: bytes, *expected: bytes) -> None:
    heard = await line.ask(words, lambda it: len(_LAST_LINE.findall(it)) >= len(expected))
    for reply, code in zip(_LAST_LINE.findall(heard), expected, strict=False):
        if not reply.startswith(code):
            raise RefusedError(reply)
