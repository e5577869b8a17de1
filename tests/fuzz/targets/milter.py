"""A stream of milter packets."""

from contextlib import suppress

from filterd.frontends.milter import wire
from filterd.frontends.stream_server import ProtocolError
from tests.frontends.clients import offer

WORDS = [
    wire.packet(b"D", b"M{auth_authen}\0bob\0"),
    wire.packet(b"C", b"host\x004\x00\x19192.0.2.1\0"),
    wire.packet(b"M", b"<a@example.org>\0SIZE=1\0"),
    wire.packet(b"L", b"Subject\0hello\0"),
    wire.packet(b"B", b"text\r\n"),
    wire.packet(b"E"),
    b"\0",
    b"\0\3\xff\xff",
]
SEEDS = [offer() + b"".join(WORDS[:6])]

_CHUNK = 1 << 16
_PARSERS = {
    wire.Command.NEGOTIATE: wire.Dialect.choose,
    wire.Command.MACROS: wire.macros,
    wire.Command.CONNECT: wire.client_address,
    wire.Command.MAIL: wire.strings,
    wire.Command.HEADER: wire.Dialect(6, 0).read_header,
}


def run(data: bytes) -> None:
    splitter = wire.Splitter()
    with suppress(ProtocolError):
        for start in range(0, len(data), _CHUNK):
            splitter.feed(data[start : start + _CHUNK])
            for command, payload in iter(splitter.take, None):
                if parse := _PARSERS.get(command):
                    parse(payload)
