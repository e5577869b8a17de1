"""Mail files that are stored compressed, by a person or by Dovecot."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from filterd.errors import FilterdError
from filterd.mailboxes.streams import Pieces, Readable

_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_MOST_LZ4_BLOCK_BYTES = 1 << 20  # Dovecot's own limit
_METHODS = {
    b"\x1f\x8b": "gzip",
    **{b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)},
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    _DOVECOT_LZ4: "Dovecot lz4",
}
COMPRESSED = tuple(_METHODS)


def method_of(opening: bytes) -> str | None:
    return next((name for magic, name in _METHODS.items() if opening.startswith(magic)), None)


@contextmanager
def naming_damage(source: str, kind: str) -> Iterator[None]:
    """Each library has exceptions of its own for bad input, and lets others through."""
    try:
        yield
    except (FilterdError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise FilterdError(f"{source}: damaged {kind} file: {error}") from error


class Unpacking:
    """A library's stream. Damage is an error that names `source`, and `charge` counts the bytes."""

    def __init__(
        self, stream: Readable, source: str, kind: str, charge: Callable[[int], None]
    ) -> None:
        self._stream, self._source, self._kind, self._charge = stream, source, kind, charge

    def read(self, size: int) -> bytes:
        with naming_damage(self._source, self._kind):
            data = self._stream.read(size)
        self._charge(len(data))
        return data


def decompressed(
    packed: Readable, method: str, source: str, charge: Callable[[int], None] = lambda _: None
) -> Readable:
    return Unpacking(_open(packed, method), source, method, charge)


def _open(packed: Any, method: str) -> Readable:
    if method == "gzip":
        import gzip

        return gzip.GzipFile(fileobj=packed, mode="rb")
    if method == "bzip2":
        import bz2

        return bz2.BZ2File(packed)
    if method == "xz":
        import lzma

        return lzma.LZMAFile(packed)
    if method == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        return zstd.ZstdFile(packed)
    if method == "lz4":
        import lz4.frame

        frames: Readable = lz4.frame.LZ4FrameFile(packed)
        return frames
    blocks = filter(None, _dovecot_lz4_blocks(packed))
    return Pieces(b"", lambda: next(blocks, b""))


def _dovecot_lz4_blocks(packed: Readable) -> Iterator[bytes]:
    """After the magic come the size of the largest block, and then each block behind its length."""
    import lz4.block

    largest = int.from_bytes(packed.read(len(_DOVECOT_LZ4) + 4)[len(_DOVECOT_LZ4) :])
    if not 0 < largest <= _MOST_LZ4_BLOCK_BYTES:
        raise ValueError("impossible block size")
    while prefix := packed.read(4):
        length = int.from_bytes(prefix)
        if (
            not 0 < length <= 2 * _MOST_LZ4_BLOCK_BYTES
            or len(block := packed.read(length)) < length
        ):
            raise ValueError("a block is cut short")
        yield lz4.block.decompress(block, uncompressed_size=largest)
