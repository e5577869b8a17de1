"""Reading and writing mbox files as streams.

Reading copes with mboxo, mboxrd and mboxcl2 without being told which: a Content-Length is believed
when it lands on a separator, and otherwise a "From " line separates only if it looks the part.
Writing is always mboxrd, the one form that can be undone exactly.
"""

import io
import math
import re
import time
from collections.abc import Iterator
from typing import IO, NamedTuple, Self

from filterd.mail import headers, limits
from filterd.mailboxes.streams import CHUNK, Readable

DEFAULT_SEPARATOR = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"

_LOOKAHEAD = 2048  # a separator line and the start of the next
# Each repeat is possessive, or else looks for a fixed word within a short, fixed distance.
_FIELD = rb"(?=>?From |[!-9;-~]{1,100}+[ \t]*+:)"
_CTIME = (
    rb"\S(?=.{0,600}+\n).{0,300} (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \w{3} ++\d\d?+ \d\d:\d\d"
    rb".{0,20} \d{4}.{0,60}+"
)
_SENDER = rb"(?:(?=[^\s@]{0,200}+@)\S{1,401}+|-|MAILER-DAEMON|\S++ at \S++|\S++(?= ++\w{3},? ))"
_OTHER_DATE = _SENDER + rb" (?=.{0,60}\d:\d\d)(?=.{0,60}\d{4}).{0,80}+"
# The usual form is enough by itself. Any other needs a header to follow.
_SEPARATOR = re.compile(rb"From (?:%b\n|(?:%b|-?\s?)\n%b)" % (_CTIME, _OTHER_DATE, _FIELD))
_UNDATED_SEPARATOR = re.compile(rb"From \S{0,300}+ ?\r?\n" + _FIELD)
# Not through the header parser, as this runs on the read buffer for every message, without a copy.
_CONTENT_LENGTH = re.compile(rb"\nContent-[Ll]ength:[ \t]*+(\d{1,12}+)\s")
_DELIVERED = re.compile(
    rb"\nFrom %b\n(?:(?:[!-9;-~]{1,100}+:|[ \t]).*+\n){0,20}?" % _CTIME
    + rb"(?i:return-path|received|delivered-to):"
)
_NEWLINES = re.compile(rb"(?:\r?\n){0,2}")
_QUOTED_FROM = re.compile(rb"^>(?=>*+From )", re.MULTILINE)
_MAYBE_QUOTED = re.compile(rb">From ")  # faster than `in`
_ANY_FROM = re.compile(rb"^(?=>*+From )", re.MULTILINE)


class Entry(NamedTuple):
    separator: bytes
    raw: bytes
    is_too_large: bool = False  # and then `raw` is empty


def starts_mbox(opening: bytes) -> bool:
    start = headers.message_start(opening)
    return bool(_SEPARATOR.match(opening, start) or _UNDATED_SEPARATOR.match(opening, start))


def has_separator(text: bytes) -> bool:
    return bool(_SEPARATOR.search(text))


def is_undated(opening: bytes) -> bool:
    """Whether this file's separators have no date, so that we cannot ask for one."""
    return not _SEPARATOR.match(opening, headers.message_start(opening))


def as_entry(raw: bytes) -> Entry:
    """For one message, which some programs store behind its "From " line."""
    if not (raw.startswith(b"From ") and starts_mbox(top := raw[:_LOOKAHEAD])):
        return Entry(DEFAULT_SEPARATOR, raw)
    line, newline, rest = raw.partition(b"\n")
    # Among others with dates, a line without one would not separate.
    return Entry(DEFAULT_SEPARATOR if is_undated(top) else line + newline, rest)


def separator_at(when: float) -> bytes:
    return f"From MAILER-DAEMON {time.asctime(time.gmtime(when))}\n".encode()


def write_entry(file: IO[bytes], separator: bytes, raw: bytes) -> None:
    """The format has no way to hold a last line with no line end, so such a line gains one."""
    newline = b"\r\n" if separator.endswith(b"\r\n") else b"\n"
    ending = newline if raw.endswith(b"\n") or not raw else newline * 2
    quoted = _replaced(_ANY_FROM, b">", raw) if b"From " in raw else raw
    file.writelines((separator, quoted, ending))


def _replaced(line_start: re.Pattern[bytes], replacement: bytes, raw: bytes) -> bytes:
    """Some lines at a time, as sub() takes over a hundred bytes for each match."""
    result, start = io.BytesIO(), 0
    while start < len(raw):
        end = raw.find(b"\n", start + CHUNK) + 1 or len(raw)
        result.write(line_start.sub(replacement, raw[start:end]))
        start = end
    return result.getvalue()


class Reader:
    """Yields the entries that start before the offset `stop`."""

    def __init__(
        self,
        opening: bytes,
        rest: Readable,
        undated: bool,
        offset: int = 0,
        stop: float = math.inf,
    ) -> None:
        self._buffer, self._rest = bytearray(opening), rest
        self._is_undated, self._stop = undated, stop
        self.offset = offset
        self._delivered = (0, 0)  # where the last delivered message's opening was found

    @classmethod
    def from_top(cls, opening: bytes, rest: Readable) -> Self:
        """For a stream whose `opening`, already read, passes `starts_mbox`."""
        return cls(opening[headers.message_start(opening) :], rest, is_undated(opening))

    def skip_to_separator(self) -> None:
        self._drop(self._next_separator(0, self._stop - self.offset))

    def __iter__(self) -> Iterator[Entry]:
        buffer = self._buffer
        while self.offset < self._stop and self._fill(1):
            self._fill(_LOOKAHEAD)
            start = buffer.find(b"\n") + 1 or len(buffer)
            end = following = self._next_separator(start - 1, start + limits.MESSAGE_BYTES + 3)
            if end - start > limits.MESSAGE_BYTES + 2:  # with the blank line that follows
                yield Entry(bytes(buffer[:start]), b"", is_too_large=True)
                self._drop_to_separator(end - 1)
                continue
            if counted := self._counted_end(start, following):
                end, following = counted
            else:
                end -= self._blank_line_before(start, end)
            with memoryview(buffer) as view:
                separator, raw = bytes(view[:start]), bytes(view[start:end])
            self._drop(following)
            if not counted and _MAYBE_QUOTED.search(raw):
                raw = _replaced(_QUOTED_FROM, b"", raw)
            yield Entry(separator, raw)

    def _drop_to_separator(self, position: int) -> None:
        while True:
            self._drop(position)
            position = self._next_separator(0, CHUNK)
            if position == len(self._buffer) or self._starts_entry(position):
                return self._drop(position)

    def _starts_entry(self, at: int) -> bool:
        return self._buffer[at - 1] == ord("\n") and self._is_separator(at)

    def _drop(self, size: int) -> None:
        del self._buffer[:size]
        self.offset += size

    def _fill(self, size: int) -> bool:
        """Read until the buffer holds `size` bytes. False if the stream ends first."""
        while len(self._buffer) < size:
            if not (chunk := self._rest.read(CHUNK)):
                return False
            self._buffer += chunk
        return True

    def _is_separator(self, at: int) -> bool:
        self._fill(at + _LOOKAHEAD)
        if _SEPARATOR.match(self._buffer, at, at + _LOOKAHEAD):
            return True
        return self._is_undated and bool(
            _UNDATED_SEPARATOR.match(self._buffer, at, at + _LOOKAHEAD)
        )

    def _next_separator(self, position: int, give_up: float = math.inf) -> int:
        while position < give_up:
            found = self._buffer.find(b"\nFrom ", position)
            if found < 0:
                position = max(position, len(self._buffer) - 5)
                if not self._fill(len(self._buffer) + 1):
                    return len(self._buffer)
            elif self._is_separator(found + 1):
                return found + 1
            else:
                position = found + 1
        return position

    def _counted_end(self, start: int, next_separator: int) -> tuple[int, int] | None:
        """Where the message ends and the next starts, if its Content-Length can be believed."""
        head_end, body = headers.header_end(self._buffer, start, next_separator)
        length = _CONTENT_LENGTH.search(self._buffer, start - 1, head_end)
        if not length or int(length[1]) > limits.MESSAGE_BYTES:
            return None
        end = body + int(length[1])
        self._fill(end + _LOOKAHEAD)
        newlines = _NEWLINES.match(self._buffer, end)
        if end > len(self._buffer) or not newlines:
            return None
        following = newlines.end()
        if following == len(self._buffer) or self._starts_entry(following):
            if end > next_separator and self._covers_delivered_mail(next_separator, end):
                return None
            # A count that takes in the blank line before the separator is one too many.
            return (end, following) if following > end or end > next_separator else None
        return None

    def _covers_delivered_mail(self, separator: int, end: int) -> bool:
        """A sender can write any count, and in a large file some land on a separator by chance.

        That would merge messages, so it loses to a separator with a server's headers after it.
        """
        start, stop = (offset - self.offset for offset in self._delivered)
        if start >= separator - 1:  # many counts may reach for it, and it is searched for once
            return stop <= end
        if found := _DELIVERED.search(self._buffer, separator - 1, end):
            self._delivered = (self.offset + found.start(), self.offset + found.end())
        return bool(found)

    def _blank_line_before(self, start: int, end: int) -> int:
        if self._buffer.endswith(b"\n\r\n", start - 1, end):
            return 2
        return int(self._buffer.endswith(b"\n\n", start - 1, end))
