"""The text of DATA on the wire (RFC 5321 4.5.2), in pieces of any size. No I/O here.

Only CRLF.CRLF ends a message. Bare line ends are made CRLF once, on the way in, so the scorer, the
header splicing and the next hop all see the same lines, and a dot after one is merely text.
"""

from collections.abc import Iterable, Iterator

_END = b"\r\n.\r\n"
_PIECE = 1 << 18


class DataDecoder:
    def __init__(self) -> None:
        # The command's own line end counts as the start of a line, and is then left out.
        self._held, self._to_skip = b"\r\n", 2
        self.rest: bytes | None = None
        """Once the message has ended, what followed it."""

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        if (end := data.find(_END)) >= 0:
            ready, self.rest = data[: end + 2], data[end + len(_END) :]
        else:
            undecided = next(size for size in (4, 3, 2, 1, 0) if data.endswith(_END[:size]))
            ready, self._held = data[: len(data) - undecided], data[len(data) - undecided :]
        settled = with_crlf(ready.replace(b"\r\n.", b"\r\n"))
        if settled and self._to_skip:
            settled, self._to_skip = settled[self._to_skip :], 0
        return settled


def with_crlf(text: bytes) -> bytes:
    if text.count(b"\r\n") == text.count(b"\n") == text.count(b"\r"):
        return text
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")


def encode_data(parts: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """The wire form, final dot included, of a message whose line ends are all CRLF."""
    pending, at_line_start = b"", True
    for part in parts:
        for start in range(0, len(part), _PIECE):
            piece = bytes(part[start : start + _PIECE])
            leading_dot = b"." if at_line_start and piece.startswith(b".") else b""
            at_line_start = piece.endswith(b"\n")
            if len(pending) >= _PIECE:
                yield pending
                pending = b""
            pending += leading_dot + piece.replace(b"\n.", b"\n..")
    yield pending + (_END[2:] if at_line_start else _END)
