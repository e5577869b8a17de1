"""A load client that talks to a milter as Postfix does, macros and all."""

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from benchmarks.speed.load import Line, share_out, with_crlf
from tests.frontends.clients import offer, packet

Turns = list[bytes]  # the milter answers each before the next is sent

# From mfdef.h: the flag by which a milter declines each event, and the one by which it is silent.
_FLAGS = {
    b"C": (0x1, 0x1000),
    b"H": (0x2, 0x2000),
    b"M": (0x4, 0x4000),
    b"R": (0x8, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
    b"E": (0, 0),
}
_KEEPS_LEADING_SPACE, _CHUNK_BYTES = 0x100000, 65535
_LAST_WORDS = b"Oacdrsty"  # any other packet is an edit, and more follows
_GREETING = (
    (b"C", b"j\0mx.example.org\0", b"client.example.com\0" + b"4\0\0" + b"198.51.100.7\0"),
    (b"H", b"", b"client.example.com\0"),
)


async def negotiated(port: int) -> int:
    """The flags that the milter chooses, on which the packets depend."""
    with closing(await Line.to(port)) as line:
        flags = await _negotiate(line)
        line.tell(packet(b"Q"))
    return flags


def on_the_wire(raws: Iterable[bytes], flags: int) -> list[Turns]:
    """Made beforehand, to keep the work out of the timing."""
    return [_turns(_events(raw, number, flags), flags) for number, raw in enumerate(raws)]


async def flood(port: int, messages: Sequence[Turns], connections: int) -> int:
    """Over reused connections. Returns how many were sent."""

    async def send_all(share: Iterator[Turns]) -> None:
        with closing(await Line.to(port)) as line:
            *answered, rest = _turns(_GREETING, await _negotiate(line))
            await _take_turns(line, answered)
            for *answered, after in share:
                await _take_turns(line, [rest + answered[0], *answered[1:]])
                rest = after + packet(b"A")
            line.tell(rest + packet(b"Q"))

    return await share_out(messages, connections, send_all)


async def _negotiate(line: Line) -> int:
    return int.from_bytes(_last_word(await line.ask(offer(), _last_word))[9:13])


async def _take_turns(line: Line, turns: Turns) -> None:
    for turn in turns:
        word = _last_word(await line.ask(turn, _last_word))
        if word.startswith((b"t", b"y4")) or (word != b"c" and turn is not turns[-1]):
            raise ConnectionError(f"the milter did not judge a whole message, and said {word!r}")


def _last_word(heard: bytes) -> bytes:
    """Empty until it has come."""
    at = 0
    while at + 4 < len(heard):
        start, at = at + 4, at + 4 + struct.unpack_from("!I", heard, at)[0]
        if at <= len(heard) and heard[start] in _LAST_WORDS:
            return heard[start:at]
    return b""


def _events(raw: bytes, number: int, flags: int) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Each as its letter, its macros and its payload."""
    queued = b"i\0%010X\0" % number
    yield b"M", b"{mail_addr}\0alex@example.com\0", b"<alex@example.com>\0BODY=8BITMIME\0"
    yield b"R", b"{rcpt_addr}\0sam@example.org\0", b"<sam@example.org>\0"
    yield b"T", queued, b""
    head, _, body = with_crlf(raw).partition(b"\r\n\r\n")
    for field in re.split(rb"\r\n(?![ \t])", head.replace(b"\0", b"")):
        name, _, value = field.replace(b"\r\n", b"\n").partition(b":")
        value = value if flags & _KEEPS_LEADING_SPACE else value.removeprefix(b" ")
        yield b"L", queued, b"%b\0%b\0" % (name, value)
    yield b"N", queued, b""
    for start in range(0, len(body), _CHUNK_BYTES):
        yield b"B", queued, body[start : start + _CHUNK_BYTES]
    yield b"E", queued, b""


def _turns(events: Iterable[tuple[bytes, bytes, bytes]], flags: int) -> Turns:
    """The last is what is left over, and gets no answer."""
    turns = [b""]
    for letter, macros, payload in events:
        is_declined, is_silent = (flags & flag for flag in _FLAGS[letter])
        turns[-1] += packet(b"D", letter + macros)
        if not is_declined:
            turns[-1] += packet(letter, payload)
            if not is_silent:
                turns.append(b"")
    return turns
