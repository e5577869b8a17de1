"""What is done with spam. Each action notes its intent first, so that a crash can be made good.

A move is one rename. Tagging and quarantining store the new copy before they remove the old: a
crash between the two leaves a duplicate until the next start, and never a loss.
"""

from dataclasses import replace
from functools import cached_property

from filterd.errors import FilterdError
from filterd.frontends.watch.arrival import FileArrival
from filterd.mail.splice import with_verdict_headers
from filterd.mailboxes.directory import Ownership
from filterd.mailboxes.maildir import Entry, Maildir, with_fresh_name
from filterd.mailboxes.maildir_layout import junk_among, name_for_new
from filterd.pipeline import Pipeline
from filterd.state.fingerprints import name_hash
from filterd.state.ledger import Records, State
from filterd.state.quarantined import Quarantined
from filterd.submission import Envelope, Submission
from filterd.verdict import Verdict


class Disposal:
    """For one batch. Each action raises FileNotFoundError if a client got to the file first."""

    def __init__(self, maildir: Maildir, records: Records, junk_name: str | None) -> None:
        self.has_made_junk = False
        self._maildir, self._records, self._junk_name = maildir, records, junk_name

    def move(self, arrival: FileArrival) -> None:
        entry, fingerprint, records = arrival.entry, arrival.fingerprint, self._records
        target = self._maildir.destination(entry, self._junk)
        if (namesake := records.row(target.folder, fingerprint.name)) and namesake.is_present:
            target = with_fresh_name(target)
        junk_identity = self._maildir.identity_of(target.folder)
        ctime = str(arrival.content.status.st_ctime_ns)
        records.expect(entry.folder, fingerprint, State.MOVING, ctime)
        try:
            self._maildir.move(entry, target)
        except OSError:
            records.forget(entry.folder, fingerprint.name)
            raise
        with records.transaction():
            records.forget(entry.folder, fingerprint.name)
            moved = fingerprint._replace(name=name_hash(target.name))
            records.add(target.folder, moved, State.JUNK, junk_identity)

    def tag(self, arrival: FileArrival, verdict: Verdict) -> None:
        """As a new file: Dovecot remembers the size and headers that go with a name."""
        entry, fingerprint, status = arrival.entry, arrival.fingerprint, arrival.content.status
        self._check_replaceable(arrival)
        tagged = with_verdict_headers(arrival.content.raw, verdict.headers())
        unique = f"{int(status.st_mtime)}.R{fingerprint.inode % 2**64:016x}.filterd"
        copy = entry._replace(name=entry.name.for_new_file(unique, tagged))
        with self._records.transaction():
            self._records.expect(entry.folder, fingerprint, State.REPLACING)
            copy_fingerprint = fingerprint._replace(name=name_hash(copy.name), inode=0)
            self._records.expect(entry.folder, copy_fingerprint, State.KEPT)
        if not (arrival.is_unfinished and self._maildir.find(entry.folder, unique)):
            self._maildir.deliver(copy, tagged, Ownership.of(status), status.st_mtime_ns)
        flags = (removed := self._remove(arrival)).name.flags
        with self._records.transaction():
            self._records.forget(entry.folder, fingerprint.name)
            self._records.add(entry.folder, copy_fingerprint, State.KEPT)
        if flags != entry.name.flags and (found := self._maildir.find(entry.folder, unique)):
            name = found.name._replace(mark=removed.name.mark, flags=flags)
            self._maildir.move(found, removed._replace(name=name))

    def quarantine(
        self, arrival: FileArrival, submission: Submission, verdict: Verdict, pipeline: Pipeline
    ) -> str:
        """Gives its ID there."""
        entry, (raw, status, _) = arrival.entry, arrival.content
        self._check_replaceable(arrival)
        root, inbox = self._maildir.location
        envelope = Envelope(maildir=f"{root}/{inbox}".rstrip("/"), file_name=str(entry.name))
        stored = Quarantined.new(
            submission, pipeline.holding.addressed(submission, envelope), verdict, status.st_mtime
        )
        if arrival.is_unfinished and arrival.known and arrival.known.note:
            stored = replace(stored, id=arrival.known.note.split()[0])
        note = " ".join(map(str, (stored.id, *Ownership.of(status))))
        self._records.expect(entry.folder, arrival.fingerprint, State.REPLACING, note)
        pipeline.holding.quarantine.write(stored, raw)
        self._remove(arrival)
        self._records.expect(entry.folder, arrival.fingerprint, State.QUARANTINED, note)
        return stored.id

    @cached_property
    def _junk(self) -> str:
        folders = self._maildir.folders()
        if not (junk := junk_among(folders, self._junk_name)):
            junk = name_for_new(self._junk_name or "Junk", self._maildir.location, folders)
            self._maildir.create_folder(junk)
            self.has_made_junk = True
        return junk

    def _check_replaceable(self, arrival: FileArrival) -> None:
        if not arrival.content.is_whole:
            path = f"{self._maildir.location.root}/{arrival.entry}"
            raise FilterdError(f"{path} is spam, but larger than limits.message_bytes")
        if not self._maildir.status(arrival.entry):
            raise FileNotFoundError

    def _remove(self, arrival: FileArrival) -> Entry:
        """Remove the original, under whatever name a client has given it by now."""
        entry, read = arrival.entry, arrival.content.status
        while True:
            if status := self._maildir.status(entry):
                if (status.st_ino, status.st_size) != (read.st_ino, read.st_size):
                    path = f"{self._maildir.location.root}/{entry}"
                    raise FilterdError(f"{path} changed while it was being judged")
                if self._maildir.remove(entry):
                    return entry
            if not (renamed := self._maildir.find(entry.folder, entry.name.unique)):
                return entry
            entry = renamed


def ownership_in(note: str) -> Ownership | None:
    """That of a quarantined file."""
    numbers = [int(word) for word in note.split()[1:]]
    return Ownership(*numbers) if numbers else None
