"""The names of maildir files: UNIQUE[,FIELD=VALUE...][:2,FLAGS]."""

import re
from typing import NamedTuple, Self

from filterd.mailboxes.folders import flags_of

# mbsync and offlineimap note a message's UID, which means another message in any other folder.
_SYNC_FIELDS = re.compile(r",(?:U|FMD5)=[^,]*")
_INFO_MARKS = (":2,", ";2,", "!2,")


class FileName(NamedTuple):
    unique: str
    fields: str = ""  # each with its leading comma
    mark: str = ""  # what comes before the flags
    flags: str = ""  # capitals are the standard flags, and small letters are keywords

    @classmethod
    def parse(cls, name: str) -> Self:
        flags = flags_of(name)
        rest = name.removesuffix(flags)
        if not rest.endswith(_INFO_MARKS):
            rest, mark, flags = name, "", ""
        else:
            rest, mark = rest[:-3], rest[-3:]
        unique, comma, fields = rest.partition(",")
        return cls(unique, comma + fields, mark, flags)

    def __str__(self) -> str:
        return "".join(self)

    @property
    def is_synced(self) -> bool:
        return bool(_SYNC_FIELDS.search(self.fields))

    @property
    def size(self) -> int | None:
        """What S= says, which for a compressed file is the size of the message within."""
        found = re.search(r",S=([0-9]{1,18})(?![0-9])", self.fields)
        return int(found[1]) if found else None

    def without_uid(self) -> Self:
        return self._replace(fields=_SYNC_FIELDS.sub("", self.fields))

    def for_new_file(self, unique: str, content: bytes) -> Self:
        """With the same flags. Dovecot drops a client if S= or W= is wrong."""
        size_with_crlf = len(content) + content.count(b"\n") - content.count(b"\r\n")
        return self._replace(unique=unique, fields=f",S={len(content)},W={size_with_crlf}")
