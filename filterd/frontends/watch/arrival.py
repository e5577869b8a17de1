"""A file that has turned up in a maildir."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filterd.frontends.filing.steps import Arrival
from filterd.mailboxes.folders import role_of
from filterd.mailboxes.maildir import Content, Entry
from filterd.state.fingerprints import Fingerprint
from filterd.state.ledger import Row


@dataclass(frozen=True)
class FileArrival(Arrival):
    entry: Entry
    content: Content

    @classmethod
    def of(
        cls, entry: Entry, content: Content, fingerprint: Fingerprint, known: Row | None
    ) -> Self:
        return cls(
            entry.folder,
            fingerprint,
            known,
            head=content.raw,
            is_read="S" in entry.name.flags,
            has_flags=bool(entry.name.flags),
            is_synced=entry.name.is_synced,
            delivered=content.status.st_mtime,
            appeared=content.status.st_ctime,
            entry=entry,
            content=content,
        )

    @property
    def is_in_sent(self) -> bool:
        return role_of(Path(self.folder)) == "sent"

    @property
    def is_untouched(self) -> bool:
        return bool(self.known and self.known.note == str(self.content.status.st_ctime_ns))
