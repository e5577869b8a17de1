"""MMDF mailboxes, where a line of four ^A stands before and after each message."""

from collections.abc import Iterator

from filterd.mail import limits
from filterd.mailboxes import mbox
from filterd.mailboxes.streams import CHUNK, Readable, too_large

DELIMITERS = (b"\1\1\1\1\n", b"\1\1\1\1\r\n")


def read_mmdf(opening: bytes, rest: Readable, source: str) -> Iterator[mbox.Entry]:
    for raw in _between_delimiters(opening, rest, source):
        if mbox.starts_mbox(raw[:4096]) and raw.startswith(b"From "):  # as mutt writes it
            line, newline, raw = raw.partition(b"\n")
            yield mbox.Entry(line + newline, raw)
        elif raw.strip(b"\1\r\n"):
            yield mbox.Entry(mbox.DEFAULT_SEPARATOR, raw)


def _between_delimiters(opening: bytes, rest: Readable, source: str) -> Iterator[bytes]:
    delimiter = b"\n" + opening[: opening.index(b"\n") + 1]
    # The buffer always starts with the line feed that ends a delimiter.
    buffer, searched = bytearray(opening[len(delimiter) - 2 :]), 0
    while True:
        found = buffer.find(delimiter, searched)
        if (len(buffer) - len(delimiter) if found < 0 else found) > limits.MESSAGE_BYTES:
            raise too_large(source)
        if found >= 0:
            yield bytes(buffer[1 : found + 1])
            del buffer[: found + len(delimiter) - 1]
            searched = 0
        elif chunk := rest.read(CHUNK):
            searched = max(0, len(buffer) - len(delimiter))
            buffer += chunk
        else:
            yield bytes(buffer[1:]).removesuffix(b"\1\1\1\1")
            return
