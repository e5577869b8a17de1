"""Ways to know a message again after a mail program has moved it, or a server has delivered it.

Each is a 64-bit hash. The state holds them, so changing one needs a new version of its format.
"""

import hashlib
import os
from typing import NamedTuple, Self

from filterd.mail.headers import FieldParser, header_end
from filterd.mailboxes.maildir_names import FileName

BYTES_NEEDED = 1 << 20

_BODY_BYTES = 1 << 16
# No mail program changes these. Received tells two deliveries of the same spam apart.
LASTING_FIELDS = ("received", "delivered-to", "message-id", "date", "from", "to", "subject")
_LASTING = FieldParser(*LASTING_FIELDS)
_RECEIVED = FieldParser("received")
_AUTHORS = FieldParser("subject")  # a server may add or complete the other fields


class Fingerprint(NamedTuple):
    name: int  # survives a rename
    inode: int  # survives a hard link under a new name, as Dovecot makes
    content: int  # survives a copy, as mutt or a trip through an IMAP server makes

    @classmethod
    def of(cls, name: FileName, status: os.stat_result, raw: bytes) -> Self:
        content = content_hash(raw)
        inode = _hash(b"%d %d %d" % (status.st_ino, status.st_mtime_ns, content))
        return cls(name_hash(name), inode, content)

    @classmethod
    def on_server(cls, name: int, fields: bytes, size: int, delivered: float) -> Self:
        """By a few header fields. A server keeps the size and date of what it moves or copies."""
        content = content_hash(fields)
        if not _RECEIVED.by_name(fields):  # which leaves too little to tell messages apart
            content = _hash(b"%d %d" % (content, size))
        return cls(name, _hash(b"%d %d %d" % (content, size, delivered)), content)


def folder_hash(folder: str, validity: int) -> int:
    """31 bits, to go above a UID in a `name`."""
    return _hash(b"%d %b" % (validity, folder.encode(errors="surrogateescape"))) % 2**31


def name_hash(name: FileName) -> int:
    return _hash(name.unique.encode(errors="surrogateescape"))


def content_hash(raw: bytes) -> int:
    return _hash_with(_LASTING, raw)


def sent_hash(raw: bytes) -> int:
    """Of what its author wrote, so the same before and after a delivery."""
    return _hash_with(_AUTHORS, raw)


def _hash_with(parser: FieldParser, raw: bytes) -> int:
    head = raw[: header_end(raw, 0, min(len(raw), BYTES_NEEDED))[0]]
    # The hash has never covered a field with space before its colon.
    fields = b"".join(it for it in parser.as_written(head) if it[it.index(b":") - 1] not in b" \t")
    body = raw[len(head) : len(head) + 3 * _BODY_BYTES]
    return _hash(_without_spaces(fields) + b"\n" + _without_spaces(body)[:_BODY_BYTES])


def _without_spaces(text: bytes) -> bytes:
    return text.translate(None, b" \t\r\n")


def _hash(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], signed=True)
