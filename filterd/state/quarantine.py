"""The quarantine: its stored messages, their index, and a note of those that were released."""

import logging
import os
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filterd.config import Config
from filterd.errors import DamagedError, FilterdError, cause_of
from filterd.state import quarantine_index
from filterd.state.database import Schema
from filterd.state.fingerprints import sent_hash
from filterd.state.link import Link
from filterd.state.quarantine_index import Index, Search
from filterd.state.quarantine_storage import (
    PARTS_TABLE,
    Folder,
    MissingError,
    Storage,
    Stored,
    Table,
)
from filterd.state.quarantined import ID, Quarantined
from filterd.submission import Envelope, Submission, address_in
from filterd.users import Users
from filterd.verdict import Verdict

log = logging.getLogger(__name__)

SCHEMA = Schema(
    "quarantine",
    1,
    (
        *quarantine_index.TABLES,
        *PARTS_TABLE,
        "CREATE TABLE releases (hash BIGINT PRIMARY KEY, time DOUBLE PRECISION NOT NULL)",
    ),
    ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = on"),
)

_WAIT_SECONDS = 5
_AT_ONCE = 500
_RELEASE_SECONDS = 35 * 86_400


class Quarantine:
    """Its calls block, so daemons make them in a thread."""

    def __init__(self, config: Config) -> None:
        self.folder = Folder(config.state_directory / "quarantine")
        url, directory = config.database, config.state_directory
        is_read_only = not url and os.path.isdir(directory) and not os.access(directory, os.W_OK)  # noqa: PTH112
        self._link = Link(config, SCHEMA, _WAIT_SECONDS, "memory" if is_read_only else None)
        self._index = Index(users := Users(config))
        self.storage: Storage = Table(self._link, str(url)) if url else self.folder
        self.is_for = users.is_for

    @property
    def is_shared(self) -> bool:
        return self.storage is not self.folder

    def close(self) -> None:
        self._link.close()

    def add(self, submission: Submission, envelope: Envelope, verdict: Verdict) -> Quarantined:
        entry = Quarantined.new(submission, envelope, verdict, time.time())
        self.write(entry, submission.raw)
        return entry

    def write(self, entry: Quarantined, raw: bytes) -> None:
        """Returns once the message is on disk."""
        self.storage.write(entry.id, Stored(entry.heading, raw))
        with (
            suppress(FilterdError, OSError),
            self._link.writing() as database,
        ):  # a search catches up
            self._index.put(database, {entry.id: entry})

    def names(self, search: Search | None = None, ids: Sequence[str] = ()) -> list[str]:
        """Of those that match, oldest first. Or of the given IDs, which must exist."""
        self.share_files()
        if ids:
            found = self.storage.headings([name for name in ids if ID.fullmatch(name)])
            if missing := [name for name in ids if name not in found]:
                raise MissingError(missing[0], self.storage.place)
        if not search:
            return list(dict.fromkeys(ids)) or sorted(self.storage.names())
        try:
            matching = self._matching(search)
        except DamagedError as error:
            if self.is_shared:
                raise
            log.warning("%s; it is being rebuilt", error)
            self._link.close()
            for suffix in ("-wal", "-shm", ""):
                Path(f"{self._link.path}{suffix}").unlink(missing_ok=True)
            matching = self._matching(search)
        return (
            [name for name in dict.fromkeys(ids) if name in matching] if ids else sorted(matching)
        )

    def entries(
        self, names: Sequence[str], on_error: Callable[[FilterdError], None]
    ) -> Iterator[Quarantined]:
        """One whose message is cut short is given, and reported too."""
        for first in range(0, len(names), _AT_ONCE):
            headings = self.storage.headings(some := names[first : first + _AT_ONCE])
            for name in filter(headings.__contains__, some):
                try:
                    if isinstance(found := headings[name], OSError):
                        raise found
                    yield (entry := self.entry_in(name, found[0]))
                    self._check_size(entry, found[1])
                except (FilterdError, OSError) as error:
                    on_error(FilterdError(cause_of(error)))

    @contextmanager
    def open(self, name: str) -> Iterator[Stored]:
        """Locked, so that two releases at once cannot deliver it twice."""
        if not ID.fullmatch(name):
            raise MissingError(name, self.storage.place)
        with self.storage.open(name) as stored:
            yield stored

    def entry_in(self, name: str, heading: bytes) -> Quarantined:
        return Quarantined.from_heading(name, heading, f"{self.storage.place}/{name}")

    def repair(self, name: str, copy: Stored) -> bool:
        """Whether the message was damaged, and is now the copy."""
        with suppress(MissingError), self.open(name) as stored:
            try:
                self.whole_entry(name, stored)
            except DamagedError:
                self._unindex(name)
                self.write(self.whole_entry(name, copy), copy.raw)
                return True
        return False

    def whole_entry(self, name: str, stored: Stored) -> Quarantined:
        """Raises DamagedError unless the message is whole too."""
        self._check_size(entry := self.entry_in(name, stored.heading), len(stored.raw))
        if entry.crc32 not in (None, zlib.crc32(stored.raw)):
            raise DamagedError(
                f"{self.storage.place}/{entry.id} is damaged: its bytes have changed"
            )
        return entry

    def _check_size(self, entry: Quarantined, size: int) -> None:
        if size != entry.size:
            place = f"{self.storage.place}/{entry.id}"
            raise DamagedError(f"{place} is damaged: it has {size} of {entry.size} bytes")

    def discard(self, name: str, search: Search) -> tuple[Quarantined | None, list[str]] | None:
        """For the recipients that the search names. Gives its entry, unless that is damaged, and
        them. None if another command was quicker."""
        with suppress(MissingError), self.open(name) as (heading, raw):
            try:
                entry = self.entry_in(name, heading)
            except DamagedError:
                if search:  # nobody can tell whose it is
                    raise
                self.delete(name)
                return None, []
            rcpt_to = entry.envelope.rcpt_to
            chosen = [to for to in rcpt_to if self.is_for(search.recipient, address_in(to))]
            self.drop_recipients(entry, raw, chosen)
            return entry, list(map(address_in, chosen))
        return None

    def drop_recipients(self, entry: Quarantined, raw: bytes, rcpt_to: Collection[str]) -> None:
        """Inside `open`. The message goes with its last recipient, or if it is for a maildir."""
        left = tuple(to for to in entry.envelope.rcpt_to if to not in rcpt_to)
        if not left or entry.envelope.maildir:
            self.delete(entry.id)
        elif rcpt_to:
            self._unindex(entry.id)
            self.write(replace(entry, envelope=replace(entry.envelope, rcpt_to=left)), raw)

    def delete(self, name: str) -> None:
        """Inside `open`."""
        self.storage.delete(name)
        self._unindex(name)

    def note_release(self, raw: bytes) -> None:
        with self._link.writing() as database:
            database.run("DELETE FROM releases WHERE time < ?", time.time() - _RELEASE_SECONDS)
            database.run(
                "INSERT INTO releases VALUES (?, ?)"
                " ON CONFLICT (hash) DO UPDATE SET time = excluded.time",
                *(sent_hash(raw), time.time()),
            )

    def was_released(self, raw: bytes) -> bool:
        query = "SELECT 1 FROM releases WHERE hash = ? AND time >= ?"
        with self._link.reading() as database:
            since = time.time() - _RELEASE_SECONDS
            return bool(database and database.run(query, sent_hash(raw), since))

    def share_files(self) -> None:
        """Move what this host holds in files into the shared database, if there is one."""
        for name in self.folder.names() if self.is_shared else ():
            with suppress(MissingError), self.folder.open(name) as stored:
                self.storage.write(name, stored)
                self.folder.delete(name)

    def update_index(self) -> None:
        with self._link.writing() as database:
            # In this order, since a message is stored before it is indexed.
            indexed, stored = self._index.names(database, Search()), set(self.storage.names())
            if gone := indexed - stored:
                self._index.remove(database, gone)
            new = sorted(stored - indexed)
            for first in range(0, len(new), _AT_ONCE):
                some = new[first : first + _AT_ONCE]
                entries = {entry.id: entry for entry in self.entries(some, lambda _: None)}
                self._index.put(database, dict.fromkeys(some) | entries)

    def _matching(self, search: Search) -> set[str]:
        self.update_index()
        with self._link.writing() as database:
            return self._index.names(database, search)

    def _unindex(self, name: str) -> None:
        with suppress(FilterdError, OSError), self._link.writing() as database:
            self._index.remove(database, [name])
