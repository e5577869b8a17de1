"""The milter protocol's packets, versions 2 to 6, with no I/O.

A packet is a 32-bit length, a one-letter command or reply, and a payload of 32-bit numbers and
NUL-terminated strings. The mail server opens by offering what it can do, and we choose from that.
"""

import struct
from dataclasses import dataclass
from enum import Enum
from typing import Self

from filterd.addresses import ip_address_in
from filterd.frontends.stream_server import ProtocolError

# Body chunks have 64 KiB, and Postfix cuts a header at 100 KiB.
PACKET_BYTES = 1 << 18

_NUMBER = struct.Struct("!I")
_OPTIONS = struct.Struct("!III")
_OLDEST_VERSION, _NEWEST_VERSION = 2, 6
_ADD_AND_CHANGE_HEADERS = 0x01 | 0x10
_DELETE_RECIPIENTS = 0x08


class Command(Enum):
    ABORT = ord("A")
    BODY = ord("B")
    CONNECT = ord("C")
    MACROS = ord("D")
    END_OF_MESSAGE = ord("E")
    HELO = ord("H")
    NEXT_CLIENT = ord("K")
    HEADER = ord("L")
    MAIL = ord("M")
    END_OF_HEADERS = ord("N")
    NEGOTIATE = ord("O")
    QUIT = ord("Q")
    RCPT = ord("R")
    DATA = ord("T")
    UNKNOWN_SMTP = ord("U")


_SKIP_UNKNOWN_SMTP = 0x100
_KEEP_LEADING_SPACE = 0x100000
_NO_REPLY_TO = {
    Command.CONNECT: 0x1000,
    Command.HELO: 0x2000,
    Command.HEADER: 0x80,
    Command.END_OF_HEADERS: 0x40000,
    Command.BODY: 0x80000,
}
_NEVER_ANSWERED = frozenset({Command.ABORT, Command.MACROS, Command.NEXT_CLIENT, Command.QUIT})
_WANTED = _SKIP_UNKNOWN_SMTP | _KEEP_LEADING_SPACE | sum(_NO_REPLY_TO.values())


def packet(letter: bytes, payload: bytes = b"") -> bytes:
    return _NUMBER.pack(len(payload) + 1) + letter + payload


CONTINUE, DISCARD = packet(b"c"), packet(b"d")


def smtp_reply(line: str) -> bytes:
    return packet(b"y", line.encode() + b"\0")


def delete_recipient(path: str) -> bytes:
    return packet(b"-", path.encode(errors="surrogateescape") + b"\0")


def strings(payload: bytes) -> list[bytes]:
    if not payload.endswith(b"\0"):
        raise ProtocolError("a string has no end")
    return payload[:-1].split(b"\0")


def macros(payload: bytes) -> dict[bytes, bytes]:
    """By name, without the braces that some mail servers put around it."""
    words = payload[1:].split(b"\0")  # the first byte is the command that they come with
    return {name.strip(b"{}"): value for name, value in zip(words[::2], words[1::2], strict=False)}


def client_address(payload: bytes) -> str | None:
    """From CONNECT: a host name, a letter for the family, a 16-bit port, and the address."""
    rest = payload.partition(b"\0")[2]
    is_internet = rest.startswith((b"4", b"6"))
    return ip_address_in(rest[3:].rstrip(b"\0").decode("latin-1")) if is_internet else None


class Splitter:
    """Cuts a stream into packets."""

    def __init__(self) -> None:
        self._data = bytearray()

    @property
    def is_empty(self) -> bool:
        return not self._data

    def feed(self, chunk: bytes) -> None:
        self._data += chunk

    def take(self) -> tuple[Command, bytes] | None:
        """The next packet, if all of it has come."""
        if len(self._data) < _NUMBER.size:
            return None
        (length,) = _NUMBER.unpack_from(self._data)
        if not 0 < length <= PACKET_BYTES:
            raise ProtocolError(f"not the milter protocol, or a packet over {PACKET_BYTES} bytes")
        if len(self._data) < (end := _NUMBER.size + length):
            return None
        try:
            command = Command(self._data[_NUMBER.size])
        except ValueError:
            raise ProtocolError("an unknown command") from None
        payload = bytes(self._data[_NUMBER.size + 1 : end])
        del self._data[:end]
        return command, payload


@dataclass(frozen=True)
class Dialect:
    """What was agreed with the mail server.

    Header values go in and out of here as a message holds them: all that follows the colon.
    """

    version: int
    options: int
    can_delete_recipients: bool = False

    @classmethod
    def choose(cls, offer: bytes) -> Self:
        if len(offer) < _OPTIONS.size:
            raise ProtocolError("its offer is cut short")
        version, actions, options = _OPTIONS.unpack_from(offer)
        if version < _OLDEST_VERSION:
            raise ProtocolError(f"protocol version {version} is too old")
        if ~actions & _ADD_AND_CHANGE_HEADERS:
            raise ProtocolError("it does not let a milter add and change headers")
        return cls(
            min(version, _NEWEST_VERSION), options & _WANTED, bool(actions & _DELETE_RECIPIENTS)
        )

    @property
    def agreement(self) -> bytes:
        actions = _ADD_AND_CHANGE_HEADERS | _DELETE_RECIPIENTS * self.can_delete_recipients
        return packet(b"O", _OPTIONS.pack(self.version, actions, self.options))

    def awaits_reply(self, command: Command) -> bool:
        return not (self.options & _NO_REPLY_TO.get(command, 0) or command in _NEVER_ANSWERED)

    def read_header(self, payload: bytes) -> tuple[bytes, bytes]:
        if len(parts := strings(payload)) != 2:
            raise ProtocolError("a header is not a name and a value")
        name, value = parts
        return name, value if self.options & _KEEP_LEADING_SPACE else b" " + value

    def insert_on_top(self, name: bytes, value: bytes) -> bytes:
        return self._edit(b"i", 0, name, value)

    def change(self, name: bytes, occurrence: int, value: bytes) -> bytes:
        """Occurrences count from 1. An empty value deletes the header."""
        return self._edit(b"m", occurrence, name, value)

    def _edit(self, letter: bytes, index: int, name: bytes, value: bytes) -> bytes:
        if not self.options & _KEEP_LEADING_SPACE:
            value = value.removeprefix(b" ")
        return packet(letter, b"%b%b\0%b\0" % (_NUMBER.pack(index), name, value))
