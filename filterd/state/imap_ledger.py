"""The IMAP watcher's ledger: the maildir watcher's rows, a mark for each folder, and a queue.

A row's `name` is the message's UID, under a hash of its folder and UIDVALIDITY. The queue keeps a
first start's backlog out of memory, and lets it go on where it was stopped.
"""

import os
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from filterd.state.fingerprints import Fingerprint, folder_hash
from filterd.state.ledger import Ledger, Records, Row, State

_TABLES = (
    "CREATE TABLE marks (maildir INTEGER, folder BLOB, validity INTEGER NOT NULL,"
    " next_uid INTEGER NOT NULL, PRIMARY KEY (maildir, folder)) WITHOUT ROWID",
    "CREATE TABLE queue (maildir INTEGER, folder BLOB, uid INTEGER, urgency INTEGER, since REAL,"
    " is_stock INTEGER, tries INTEGER DEFAULT 0, due REAL DEFAULT 0,"
    " PRIMARY KEY (maildir, folder, uid)) WITHOUT ROWID",
    "CREATE INDEX in_turn ON queue (maildir, tries, urgency, folder, uid DESC)",
    "CREATE INDEX by_move ON files (maildir) WHERE note LIKE 'moving %'",
)
_UIDS = 2**32
_IN_FOLDER = "maildir = ? AND folder = ?"
_TRIES_TOGETHER, _TRIES_AT_ONCE, _RETRY_SECONDS = 3, 8, 600


class ImapLedger(Ledger):
    file = "imap/ledger.sqlite"
    schema = Ledger.schema._replace(statements=(*Ledger.schema.statements, *_TABLES))


class Mark(NamedTuple):
    validity: int
    next_uid: int  # all below it are dealt with or queued


class Queued(NamedTuple):
    uid: int
    since: float
    is_stock: bool  # it was there when its folder was first seen


class Move(NamedTuple):
    """One that was begun. Any copy of it in Junk has a name from `first_in_junk` on."""

    fingerprint: Fingerprint
    first_in_junk: int


def name_of(folder: str, validity: int, uid: int) -> int:
    return folder_hash(folder, validity) * _UIDS + uid


def uid_in(name: int, folder: str, validity: int) -> int | None:
    """None if it is from another folder, or from before this one was renumbered."""
    return name % _UIDS if name // _UIDS == folder_hash(folder, validity) else None


class AccountRecords(Records):
    def marks(self) -> dict[str, Mark]:
        query = "SELECT folder, validity, next_uid FROM marks WHERE maildir = ?"
        return {os.fsdecode(folder): Mark(*mark) for folder, *mark in self._run(query, self._id)}

    def mark(self, folder: str, mark: Mark) -> None:
        self._run("REPLACE INTO marks VALUES (?, ?, ?, ?)", *self._in(folder), *mark)

    def abandon(self, folder: str) -> None:
        """It has gone, or has new UIDs."""
        with self.transaction():
            for table in ("marks", "queue"):
                self._run(f"DELETE FROM {table} WHERE {_IN_FOLDER}", *self._in(folder))
            self._run(
                "UPDATE files SET departed = ?, note = iif(note = '', 'abandoned', note)"
                f" WHERE {_IN_FOLDER} AND departed IS NULL",
                *(time.time(), *self._in(folder)),
            )

    def enqueue(self, folder: str, uids: Iterable[int], urgency: int, is_stock: bool) -> None:
        now, place = time.time(), self._in(folder)
        self._ledger.run_many(
            "INSERT OR IGNORE INTO queue VALUES (?, ?, ?, ?, ?, ?, 0, 0)",
            ((*place, uid, urgency, now, is_stock) for uid in uids),
        )

    def take(self, most: int) -> tuple[str, list[Queued]] | None:
        """The newest of the most urgent folder. They stay in the queue until they are `done`.

        One that the server chokes on ends up alone, last and seldom, so it holds up no other.
        """
        now, due = time.time(), "FROM queue INDEXED BY in_turn WHERE maildir = ? AND due <= ?"
        order = "ORDER BY tries, urgency, folder, uid DESC LIMIT ?"
        for folder, urgency, tries in self._run(
            f"SELECT folder, urgency, tries {due} {order}", self._id, now, 1
        ):
            rows = self._run(
                f"SELECT uid, since, is_stock {due} AND tries = ? AND urgency = ? AND folder = ?"
                f" {order}",
                *(self._id, now, tries, urgency, folder, most if tries < _TRIES_TOGETHER else 1),
            )
            self._ledger.run_many(
                f"UPDATE queue SET tries = tries + 1, due = ? WHERE {_IN_FOLDER} AND uid = ?",
                (
                    ((now + _RETRY_SECONDS) * (tries >= _TRIES_AT_ONCE), self._id, folder, uid)
                    for uid, *_ in rows
                ),
            )
            return os.fsdecode(folder), [Queued(*row) for row in reversed(rows)]
        return None

    def postpone(self, folder: str, uid: int, until: float) -> None:
        statement = f"UPDATE queue SET tries = 0, due = ? WHERE {_IN_FOLDER} AND uid = ?"
        self._run(statement, until, *self._in(folder), uid)

    def done(self, folder: str, uids: Iterable[int]) -> None:
        rows = ((*self._in(folder), uid) for uid in uids)
        self._ledger.run_many(f"DELETE FROM queue WHERE {_IN_FOLDER} AND uid = ?", rows)

    def recheck_postponed(self) -> None:
        self._run("UPDATE queue SET due = 0 WHERE maildir = ? AND due > 0 AND tries = 0", self._id)

    def next_due(self) -> float | None:
        ((due,),) = self._run("SELECT min(due) FROM queue WHERE maildir = ?", self._id)
        return None if due is None else float(due)

    def present_names(self, folder: str, above: int, most: int) -> list[int]:
        query = f"SELECT name FROM files WHERE {_IN_FOLDER} AND name > ? AND departed IS NULL"
        rows = self._run(f"{query} ORDER BY name LIMIT ?", *self._in(folder), above, most)
        return [name for (name,) in rows]

    def junk_copies(self, fingerprint: Fingerprint) -> list[tuple[str, int]]:
        """The folder and name of each that is thought to be there."""
        query = (
            "SELECT folder, name FROM files INDEXED BY by_content"
            " WHERE maildir = ? AND content = ? AND state = ? AND departed IS NULL"
        )
        rows = self._run(query, self._id, fingerprint.content, State.JUNK)
        return [(os.fsdecode(folder), name) for folder, name in rows]

    def recall(self, fingerprint: Fingerprint) -> Row | None:
        """A server's copy is just like its original, so it is a move only if that has gone."""
        if not (row := super().recall(fingerprint)) or not row.is_same_file:
            return row
        if row.state in (State.KEPT, State.RESCUED):  # for which it makes no difference
            return row
        query = (
            "SELECT folder, note FROM files INDEXED BY by_inode"
            " WHERE maildir = ? AND inode = ? AND state = ? AND departed NOT NULL LIMIT 1"
        )
        for folder, note in self._run(query, self._id, fingerprint.inode, row.state):
            row = row._replace(folder=os.fsdecode(folder), is_present=False)
            # Junk that turns up elsewhere when its whole folder has been replaced is no rescue.
            return row.in_renamed_folder() if note == "abandoned" else row
        return row._replace(is_same_file=False)

    def has_twin(self, fingerprint: Fingerprint) -> bool:
        query = "SELECT 1 FROM files INDEXED BY by_inode WHERE maildir = ? AND inode = ? LIMIT 1"
        return bool(self._run(query, self._id, fingerprint.inode))

    def add(self, folder: str, fingerprint: Fingerprint, state: State, note: str = "") -> None:
        with self.transaction():
            self._run(
                "DELETE FROM files INDEXED BY by_inode"
                " WHERE maildir = ? AND inode = ? AND departed NOT NULL",
                *(self._id, fingerprint.inode),
            )
            super().add(folder, fingerprint, state, note)
            self.done(folder, [fingerprint.name % _UIDS])

    def renumber(self, folder: str, fingerprint: Fingerprint) -> bool:
        """Whether it was in this folder under an earlier UIDVALIDITY, and now has that row."""
        earlier = self._run(
            "SELECT name FROM files INDEXED BY by_content WHERE maildir = ? AND folder = ?"
            f" AND content = ? AND name / {_UIDS} != ? AND note != 'expected' LIMIT 1",
            *(*self._in(folder), fingerprint.content, fingerprint.name // _UIDS),
        )
        for (name,) in earlier:
            self._run(
                "UPDATE OR REPLACE files SET name = ?, inode = ?, departed = NULL,"
                " note = replace(note, 'abandoned', '')"
                f" WHERE {_IN_FOLDER} AND name = ?",
                *(fingerprint.name, fingerprint.inode, *self._in(folder), name),
            )
        return bool(earlier)

    def begin_move(self, folder: str, move: Move) -> None:
        self.add(folder, move.fingerprint, State.MOVING, f"moving {move.first_in_junk}")

    def moves(self, most: int) -> list[Move]:
        rows = self._run(
            "SELECT name, inode, content, note FROM files INDEXED BY by_move"
            " WHERE maildir = ? AND note LIKE 'moving %' AND departed IS NULL LIMIT ?",
            *(self._id, most),
        )
        return [Move(Fingerprint(*hashes), int(note.split()[1])) for *hashes, note in rows]

    def end_moves(self, folder: str, junk: str, moves: Collection[Move]) -> None:
        """Their new UIDs are not known yet, but if they leave Junk unseen, that is a rescue."""
        with self.transaction():
            for fingerprint, _ in moves:
                self.forget(folder, fingerprint.name)
                self.expect(junk, fingerprint, State.JUNK, "expected")

    def _in(self, folder: str) -> tuple[int, bytes]:
        return self._id, os.fsencode(folder)
