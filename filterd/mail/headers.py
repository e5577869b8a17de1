"""The one parser of header blocks (RFC 5322 2.2): where a block ends, and the fields in it."""

import re
from collections.abc import Iterator
from functools import cached_property

from filterd.mail import limits

Fields = dict[str, list[bytes]]

STARTS_WITH_FIELD = re.compile(rb"[!-9;-~]{1,200}[ \t]*:|From ")

_BLANK_LINE = re.compile(rb"\n\r?\n")
_LEADING_BLANKS = re.compile(rb"(?:\xef\xbb\xbf)?(?:[\r\n]+(?=[A-Za-z-]+: |From ))?")


def message_start(raw: bytes) -> int:
    """Where the headers begin, past a byte order mark or blank lines that an editor left."""
    blanks = _LEADING_BLANKS.match(raw)
    return blanks.end() if blanks else 0


def header_end(raw: bytes | bytearray, start: int, end: int) -> tuple[int, int]:
    """Where the header block ends and where the body starts. Junk lines do not end the block."""
    if raw.startswith((b"\n", b"\r\n"), start, end):
        return start, raw.index(b"\n", start) + 1
    blank = _BLANK_LINE.search(raw, start, end)
    return (blank.start() + 1, blank.end()) if blank else (end, end)


def header_block(raw: bytes, most: int = limits.HEAD_BYTES) -> bytes:
    """A message's own headers, as far as they lie in its first `most` bytes."""
    start = message_start(raw)
    return raw[start : header_end(raw, start, min(len(raw), most))[0]]


class FieldParser:
    """Finds the fields with some lower-case names in a header block, and skips the rest unread."""

    def __init__(self, *names: str) -> None:
        self._names = {name.encode(): name for name in names}
        # Opening with a fixed byte, and then a look at the initial, makes the search much faster.
        initials = "".join({name[0] for name in names})
        self._grammar = (
            rf"(?=[{initials}])({'|'.join(names)})[ \t]*+:(.*+(?:\n[ \t].*+)*+)".encode()
        )
        self._field = re.compile(b"\n" + self._grammar, re.IGNORECASE)

    def in_order(self, head: bytes) -> Iterator[tuple[str, bytes]]:
        """Each name and unfolded value, from the top."""
        return map(self._unfolded, self._field.finditer(b"\n" + head))

    def by_name(self, head: bytes) -> Fields:
        """Each name has a limit of its own, so a flood of one cannot hide another."""
        fields: Fields = {}
        for name, value in self.in_order(head):
            if name not in fields:
                fields[name] = [value]
            elif len(values := fields[name]) < limits.FIELDS:
                values.append(value)
        return fields

    def as_written(self, head: bytes) -> list[bytes]:
        """Each whole field, from its name to its last line feed, which is left out."""
        return [field[0][1:] for field in self._field.finditer(b"\n" + head)]

    def value_start(self, head: bytes) -> int | None:
        """The offset that follows the first such field's colon."""
        field = self._field.search(b"\n" + head)
        return field.start(2) - 1 if field else None

    def removed_from(self, head: bytes) -> bytes:
        """The block without these fields, and otherwise byte for byte the same."""
        return self._lines.sub(b"", head)

    def _unfolded(self, field: re.Match[bytes]) -> tuple[str, bytes]:
        name, value = field.groups()
        # translate() would delete both line ends at once, but takes far longer on so few bytes.
        value = value[: limits.FIELD_BYTES].replace(b"\n", b"").replace(b"\r", b"")
        return self._names[name.lower()], value.strip()

    @cached_property
    def _lines(self) -> re.Pattern[bytes]:
        return re.compile(b"^%b\n?" % self._grammar, re.IGNORECASE | re.MULTILINE)
