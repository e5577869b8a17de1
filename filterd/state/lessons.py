"""Learned state: one SQLite file, which gives crash safety and orders concurrent writers.

It holds the examples as hashes, never as text, and the weights fitted to them. It refers to no
model bundle, so it outlives an upgrade.
"""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from filterd.errors import DamagedError, DatabaseBusyError, FilterdError, cause_of
from filterd.learning.features import SIZE, Example
from filterd.learning.lessons import Lesson
from filterd.learning.model import LocalModel, fit
from filterd.state.database import Database, Schema

log = logging.getLogger(__name__)

FILE_NAME = "learned.sqlite"

_SCHEMA = Schema(
    1,
    (
        "CREATE TABLE examples (id INTEGER PRIMARY KEY, key BLOB UNIQUE NOT NULL,"
        " sign INT NOT NULL, margin REAL NOT NULL, features BLOB NOT NULL,"
        " strength REAL NOT NULL DEFAULT 0)",
        "CREATE TABLE own_traits (feature INTEGER PRIMARY KEY)",
        "CREATE TABLE model (weights BLOB NOT NULL)",
        "INSERT INTO model VALUES (x'')",
    ),
    pragmas=("cache_spill = off",),  # or readers are locked out for the whole transaction
)
_WRITER_WAIT_SECONDS = 300
_FIRST_READ_WAIT_SECONDS, _READ_WAIT_SECONDS = 2, 0.05
_RETRY_SECONDS = 0.5
_SECONDS_BETWEEN_COMPLAINTS = 600
_MODELS_IN_MEMORY = 8  # of maildirs, in each worker, at 8 MB each


class LearnedState:
    def __init__(self, directory: Path) -> None:
        self.path = directory / FILE_NAME
        self.is_unreadable = False
        self._model = LocalModel()
        self._stamp: tuple[int, ...] | None = None
        self._failed = self._complained = -math.inf

    def model(self) -> LocalModel:
        """The newest weights that could be read, if any. Never raises: mail is filtered anyway."""
        if time.monotonic() - self._failed >= _RETRY_SECONDS:
            try:
                self.reload()
                self.is_unreadable = False
            except (FilterdError, OSError) as error:
                self._failed = time.monotonic()
                if not (self._stamp and isinstance(error, DatabaseBusyError)):
                    self.is_unreadable = True
                    self._complain(error)
        return self._model

    def reload(self) -> None:
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            self._model, self._stamp = LocalModel(), None
            return
        stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        if stamp != self._stamp:
            is_first = not self._stamp and self._failed < 0
            wait = _FIRST_READ_WAIT_SECONDS if is_first else _READ_WAIT_SECONDS
            with Database(self.path, _SCHEMA, "read", wait) as database, self._decoding():
                rows = database.run("SELECT weights FROM model") if database.is_set_up else [(b"",)]
                self._model, self._stamp = LocalModel.from_bytes(rows[0][0]), stamp

    def learn(
        self, lessons: Iterable[Lesson], anchors: Iterable[Example], most: int
    ) -> Counter[str]:
        """Counts the "new", "corrected" and "known" lessons. The oldest past `most` go."""
        outcomes: Counter[str] = Counter()
        with self._transaction() as database:
            if not database.run("SELECT 1 FROM examples LIMIT 1"):
                for anchor in anchors:
                    _put(database, anchor)
            for lesson in lessons:
                outcomes[_put(database, lesson.example)] += 1
                for correspondent in lesson.correspondents:
                    _put(database, correspondent)
                for feature in lesson.own_traits.tolist():
                    database.run("INSERT OR IGNORE INTO own_traits VALUES (?)", feature)
            _drop_oldest(database, most)
        return outcomes

    def forget(self, lessons: Iterable[Lesson]) -> Counter[str]:
        """Counts the lessons that were "forgotten" and "unknown"."""
        outcomes: Counter[str] = Counter()
        with self._transaction() as database:
            for lesson in lessons:
                is_known = database.run("SELECT 1 FROM examples WHERE key = ?", lesson.example.key)
                outcomes["forgotten" if is_known else "unknown"] += 1
                for example in (lesson.example, *lesson.correspondents):
                    database.run("DELETE FROM examples WHERE key = ?", example.key)
        return outcomes

    @contextmanager
    def _transaction(self) -> Iterator[Database]:
        """Changes to the examples, committed together with the weights that follow from them."""
        database = Database(self.path, _SCHEMA, "write", _WRITER_WAIT_SECONDS)
        with database, database.transaction():
            before = database.changes
            yield database
            if database.changes > before:
                with self._decoding():
                    _refit(database)
        self._failed, self._stamp = -math.inf, None

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        """SQLite checks its own structure, but not the numbers in it."""
        try:
            yield
        except (ValueError, IndexError, TypeError) as error:
            raise DamagedError(f"{self.path} is damaged: its numbers are not valid") from error

    def _complain(self, error: Exception) -> None:
        if time.monotonic() - self._complained >= _SECONDS_BETWEEN_COMPLAINTS:
            self._complained = time.monotonic()
            effect = "without what was learned" if self._model.is_empty else "with older lessons"
            log.error("%s; filtering goes on %s", cause_of(error), effect)


class LearnedStates:
    """The site's, and each maildir's own, which adds to it."""

    def __init__(self, state_directory: Path) -> None:
        self.site = LearnedState(state_directory)
        self._directory = state_directory
        self._own = lru_cache(_MODELS_IN_MEMORY)(LearnedState)

    def of(self, maildir: str | None) -> LearnedState:
        return self._own(maildir_state(self._directory, maildir)) if maildir else self.site


def maildir_state(state_directory: Path, maildir: str) -> Path:
    """A state directory like any other, which `filterd learn --state-dir` can be given."""
    return state_directory / "maildirs" / maildir.lstrip("/")


def _put(database: Database, example: Example) -> str:
    known = database.run("SELECT sign FROM examples WHERE key = ?", example.key)
    if known == [(example.sign,)]:
        return "known"
    database.run(
        "REPLACE INTO examples (key, sign, margin, features) VALUES (?, ?, ?, ?)",
        *(example.key, example.sign, example.margin, example.features.astype("<u4").tobytes()),
    )
    return "corrected" if known else "new"


def _drop_oldest(database: Database, most: int) -> None:
    """From the commoner kind first, so that a flood of spam cannot push out all the ham."""
    database.run(
        "DELETE FROM examples WHERE id IN (SELECT id FROM examples WHERE margin > 0"
        " ORDER BY row_number() OVER (PARTITION BY sign ORDER BY id DESC) LIMIT -1 OFFSET ?)",
        most,
    )


def _refit(database: Database) -> None:
    is_own = np.zeros(SIZE, bool)
    is_own[[feature for (feature,) in database.run("SELECT feature FROM own_traits")]] = True
    ids, examples, before = [], [], []
    rows = database.run("SELECT id, key, sign, margin, features, strength FROM examples")
    for row_id, key, sign, margin, stored, strength in rows:
        features = np.frombuffer(stored, "<u4")
        if len(features := features[~is_own.take(features)]):
            ids.append(row_id)
            examples.append(Example(key, sign, margin, features))
            before.append(strength)
    strengths = np.array(before)
    database.run("UPDATE model SET weights = ?", fit(examples, strengths).to_bytes())
    changed = [(strengths[row], ids[row]) for row in np.flatnonzero(strengths != before)]
    database.run_many("UPDATE examples SET strength = ? WHERE id = ?", changed)
