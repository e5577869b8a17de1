"""The head of a spamd request."""

from contextlib import suppress

from filterd.frontends.spamd.request import Request
from filterd.frontends.stream_server import ProtocolError

SEEDS = [
    b"CHECK SPAMC/1.5\r\nContent-length: 4\r\nUser: bob@example.test\r\nCompress: zlib\r\n\r\nmail",
    b"TELL SPAMC/1.3\r\nSet: local\r\nMessage-class: spam\r\n\r\nmail",
    b"PING SPAMC/1.2\r\n",
]
WORDS = [b"\r\n", b"\n", b":", b" ", b"9", b"A", b"\xb2", b"a:\n", b"Remove: local\r\n"]


def run(data: bytes) -> None:
    with suppress(ProtocolError):
        if parsed := Request.parse(data):
            assert data.endswith(parsed[1])
