"""Apple Mail's .emlx files: a line with a count of bytes, the message, and a property list."""

import re

from filterd.errors import FilterdError
from filterd.mail import headers, limits
from filterd.mailboxes.streams import Readable, read_whole, rejoined, too_large

_COUNT = re.compile(rb"(\d{1,12}+)[ \t]{0,20}+\r?\n")
_MOST_PLIST_BYTES = 1 << 20
_DELETED = 1 << 1


def starts_emlx(opening: bytes) -> bool:
    count = _COUNT.match(opening)
    return bool(count and headers.STARTS_WITH_FIELD.match(opening, count.end()))


def read_emlx(opening: bytes, rest: Readable, source: str) -> tuple[bytes, bool]:
    """The message, and whether it is deleted."""
    line, _, opening = opening.partition(b"\n")
    if (count := int(line)) > limits.MESSAGE_BYTES:
        raise too_large(source)
    stream = rejoined(opening, rest)
    raw = stream.read(count)
    plist = read_whole(b"", stream, _MOST_PLIST_BYTES)
    if len(raw) < count or plist is None or not _is_plist_or_nothing(plist := plist.lstrip()):
        raise FilterdError(f"{source}: damaged .emlx file: the message is not {count} bytes long")
    return raw, _is_deleted(plist)


def lacks_attachments(source: str) -> bool:
    return source.endswith(".partial.emlx")


def _is_plist_or_nothing(text: bytes) -> bool:
    return not text or text.startswith((b"<?xml", b"<plist"))


def _is_deleted(plist: bytes) -> bool:
    import plistlib

    try:
        return bool(plistlib.loads(plist)["flags"] & _DELETED)
    except Exception:  # whatever is wrong with Apple's notes, the message is whole
        return False
