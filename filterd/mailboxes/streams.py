"""The byte streams that mail is read through, one inside another."""

import codecs
import io
from collections.abc import Callable
from typing import IO, Protocol

from filterd.errors import FilterdError
from filterd.mail import limits

CHUNK = 1 << 18

# Real mail shrinks to a tenth or so, and a bomb to a thousandth.
_MOST_EXPANSION = 500
_FREE_BYTES = 160 << 20


class Readable(Protocol):
    def read(self, size: int, /) -> bytes:
        """Fewer than `size` bytes only at the end."""
        ...


class BombError(FilterdError):
    """Nothing more is read from the file, however deep inside it this was found."""


class Pieces:
    """An opening, and then whatever `more` returns until that is empty."""

    def __init__(self, opening: bytes, more: Callable[[], bytes]) -> None:
        self._buffer, self._more, self._position = bytearray(opening), more, 0

    def read(self, size: int) -> bytes:
        while len(self._buffer) < size and (piece := self._more()):
            self._buffer += piece
        with memoryview(self._buffer) as view:
            data = bytes(view[:size])
        del self._buffer[:size]
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        """Only forwards, which is enough for tarfile."""
        if position < self._position:
            raise ValueError("an offset leads backwards")
        while self._position < position and self.read(min(position - self._position, CHUNK)):
            pass


def rejoined(opening: bytes, rest: Readable) -> Pieces:
    return Pieces(opening, lambda: rest.read(CHUNK))


def with_cr_as_newline(stream: Readable) -> Pieces:
    return Pieces(b"", lambda: stream.read(CHUNK).replace(b"\r", b"\n"))


def utf16_as_utf8(stream: Readable) -> Pieces:
    texts = codecs.iterdecode(iter(lambda: stream.read(CHUNK), b""), "utf-16", "replace")
    return Pieces(b"", lambda: next(texts, "").encode())


def read_whole(opening: bytes, rest: Readable, most: int) -> bytes | None:
    """None if there are more than `most` bytes."""
    whole = io.BytesIO()  # unlike joining pieces, this needs the memory only once
    whole.write(opening)
    while whole.tell() <= most and (piece := rest.read(min(CHUNK, most + 1 - whole.tell()))):
        whole.write(piece)
    return whole.getvalue() if whole.tell() <= most else None


def too_large(source: str) -> FilterdError:
    return FilterdError(
        f"{source}: a message of more than {limits.MESSAGE_BYTES >> 20} MB is not read"
    )


class MeteredFile:
    """A file that may give only so many unpacked bytes for each byte that is read from it."""

    def __init__(self, file: IO[bytes], path: str, already_read: int) -> None:
        self._file, self._path = file, path
        self._packed, self._unpacked = already_read, 0
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self._packed += len(data)
        return data

    def charge(self, unpacked: int) -> None:
        self._unpacked += unpacked
        if self._unpacked > max(_FREE_BYTES, self._packed * _MOST_EXPANSION):
            raise BombError(
                f"{self._path}: it unpacks to over {_MOST_EXPANSION} times its size, like a "
                "decompression bomb: if it is real mail, unpack it first"
            )
