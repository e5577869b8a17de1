"""Apple Mail's .emlx files: a line with a count of bytes, the message, and a property list."""

import re

from filterd.errors import FilterdError
from filterd.mail import headers, limits
from filterd.mailboxes.streams import Readable, read_whole, too_large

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
    if (content := read_whole(opening, rest, count + _MOST_PLIST_BYTES)) is None:
        raise FilterdError(f"{source}: damaged .emlx file: the message is over {count} bytes long")
    end = count
    if len(content) < count or not _is_plist_or_nothing(content[count:].lstrip()):
        # An editor, or a copy that changed the line ends, leaves the count wrong.
        end = content.rfind(b"<?xml ")
        if end < 0 or not content.rstrip().endswith(b"</plist>"):
            raise FilterdError(f"{source}: damaged .emlx file: it is cut short, or has been edited")
    return content[:end], _is_deleted(content[end:].lstrip())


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
