"""Mail files that are stored compressed."""

import gzip
import io
import zlib
from typing import IO

from filterd.errors import FilterdError

GZIP_MAGIC = b"\x1f\x8b"
# What Dovecot's plugins may store besides gzip: bzip2, xz, zstd, lz4, and encrypted mail.
UNREADABLE_MAGIC = (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"Dovecot-LZ4", b"CRYPTED\x03\x07")


class Gunzipped(io.RawIOBase):
    """What a gzip stream holds. Damage is an error that names `path`."""

    def __init__(self, packed: IO[bytes], path: str) -> None:
        self._file, self._path = gzip.GzipFile(fileobj=packed, mode="rb"), path

    def read(self, size: int = -1) -> bytes:
        try:
            return self._file.read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise FilterdError(f"{self._path}: damaged gzip file: {error}") from error
