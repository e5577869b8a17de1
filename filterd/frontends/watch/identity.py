"""Three ways to know a message again after a mail program has moved it. Each is a 64-bit hash."""

import hashlib
import os
import re
from typing import NamedTuple, Self

from filterd.mail import mime
from filterd.mailboxes.maildir_names import FileName

BYTES_NEEDED = 1 << 20

_BODY_BYTES = 1 << 16
# No mail program changes these. Received tells two deliveries of the same spam apart.
_LASTING_FIELD = re.compile(
    rb"^(?:received|delivered-to|message-id|date|from|to|subject):.*+(?:\n[ \t].*+)*+",
    re.IGNORECASE | re.MULTILINE,
)


class Identity(NamedTuple):
    name: int  # survives a rename
    inode: int  # survives a hard link under a new name, as Dovecot makes
    content: int  # survives a copy, as mutt or a trip through an IMAP server makes

    @classmethod
    def of(cls, name: FileName, status: os.stat_result, raw: bytes) -> Self:
        content = content_hash(raw)
        inode = _hash(b"%d %d %d" % (status.st_ino, status.st_mtime_ns, content))
        return cls(name_hash(name), inode, content)


def name_hash(name: FileName) -> int:
    return _hash(name.unique.encode(errors="surrogateescape"))


def header_block(raw: bytes) -> bytes:
    return raw[: mime.header_end(raw, 0, min(len(raw), BYTES_NEEDED))[0]]


def content_hash(raw: bytes) -> int:
    head = header_block(raw)
    fields = b"".join(_LASTING_FIELD.findall(head))
    body = raw[len(head) : len(head) + 3 * _BODY_BYTES]
    return _hash(_without_spaces(fields) + b"\n" + _without_spaces(body)[:_BODY_BYTES])


def _without_spaces(text: bytes) -> bytes:
    return text.translate(None, b" \t\r\n")


def _hash(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], signed=True)
