"""Learned state: one SQLite file, which gives crash safety and orders concurrent writers.

It holds the examples as hashes, never as text, and the weights fitted to them. It refers to no
model bundle, so it outlives an upgrade.
"""

import logging
import os
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from filterd.errors import FilterdError
from filterd.files import inherit_owner, make_private_folder
from filterd.learning.features import SIZE, Example
from filterd.learning.lessons import Lesson
from filterd.learning.model import LocalModel, fit

log = logging.getLogger(__name__)

FORMAT = 1
FILE_NAME = "learned.sqlite"

_SECONDS_BETWEEN_LOOKS = 0.5
_WRITER_PATIENCE = 300
_SCHEMA = (
    "CREATE TABLE examples (id INTEGER PRIMARY KEY, key BLOB UNIQUE NOT NULL, sign INT NOT NULL,"
    " margin REAL NOT NULL, features BLOB NOT NULL, strength REAL NOT NULL DEFAULT 0)",
    "CREATE TABLE own_traits (feature INTEGER PRIMARY KEY)",
    "CREATE TABLE model (weights BLOB NOT NULL)",
    "INSERT INTO model VALUES (x'')",
    f"PRAGMA user_version = {FORMAT}",
)


class LearnedState:
    def __init__(self, directory: Path) -> None:
        self.path = directory / FILE_NAME
        self._model = LocalModel()
        self._stamp: tuple[int, ...] | None = None
        self._looked = -_SECONDS_BETWEEN_LOOKS
        self._has_loaded = False

    def model(self) -> LocalModel:
        """The newest weights. After the first call, a bad file leaves the last good ones."""
        if time.monotonic() - self._looked >= _SECONDS_BETWEEN_LOOKS:
            self._looked = time.monotonic()
            try:
                self._reload()
            except (FilterdError, OSError) as error:
                if not self._has_loaded:
                    raise
                if "locked" not in str(error):
                    log.warning("%s", error)
            self._has_loaded = True
        return self._model

    def teach(
        self, lessons: Iterable[Lesson], anchors: Sequence[Example], most: int
    ) -> Counter[str]:
        """Counts the "new", "corrected" and "known" lessons. The oldest past `most` go."""
        outcomes: Counter[str] = Counter()
        with self._transaction() as database:
            if not database.execute("SELECT 1 FROM examples").fetchone():
                for anchor in anchors:
                    _put(database, anchor)
            for lesson in lessons:
                outcomes[_put(database, lesson.example)] += 1
                for correspondent in lesson.correspondents:
                    _put(database, correspondent)
                own = ((feature,) for feature in lesson.own_traits.tolist())
                database.executemany("INSERT OR IGNORE INTO own_traits VALUES (?)", own)
            _drop_oldest(database, most)
        return outcomes

    def forget(self, lessons: Iterable[Lesson]) -> Counter[str]:
        """Counts the lessons that were "forgotten" and "unknown"."""
        outcomes: Counter[str] = Counter()
        with self._transaction() as database:
            for lesson in lessons:
                deleted = [
                    database.execute("DELETE FROM examples WHERE key = ?", (example.key,)).rowcount
                    for example in (lesson.example, *lesson.correspondents)
                ]
                outcomes["forgotten" if deleted[0] else "unknown"] += 1
        return outcomes

    def _reload(self) -> None:
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            self._model, self._stamp = LocalModel(), None
            return
        stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        if stamp != self._stamp:
            with self._connect(0.05 if self._has_loaded else _WRITER_PATIENCE) as database:
                stored = b""
                if self._is_set_up(database):
                    (stored,) = database.execute("SELECT weights FROM model").fetchone()
                self._model, self._stamp = LocalModel.from_bytes(stored), stamp

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Changes to the examples, committed together with the weights that follow from them."""
        make_private_folder(self.path.parent)
        if not self.path.exists():
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            inherit_owner(self.path)
        with self._connect(_WRITER_PATIENCE) as database:
            database.execute("PRAGMA cache_spill = off")  # or readers are locked out until the end
            database.execute("BEGIN IMMEDIATE")
            for statement in () if self._is_set_up(database) else _SCHEMA:
                database.execute(statement)
            changes = database.total_changes
            yield database
            if database.total_changes > changes:
                _refit(database)
            database.execute("COMMIT")
        self._looked, self._stamp = -_SECONDS_BETWEEN_LOOKS, None

    @contextmanager
    def _connect(self, patience: float) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(self.path, timeout=patience, isolation_level=None)
            ) as database:
                yield database
        except sqlite3.Error as error:
            raise FilterdError(f"learned state {self.path}: {error}") from error

    def _is_set_up(self, database: sqlite3.Connection) -> bool:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version not in (0, FORMAT):
            raise FilterdError(
                f"learned state {self.path} has format {version}, "
                f"and this filterd reads format {FORMAT}"
            )
        return bool(version)


def _put(database: sqlite3.Connection, example: Example) -> str:
    known = database.execute("SELECT sign FROM examples WHERE key = ?", (example.key,)).fetchone()
    if known == (example.sign,):
        return "known"
    database.execute(
        "REPLACE INTO examples (key, sign, margin, features) VALUES (?, ?, ?, ?)",
        (example.key, example.sign, example.margin, example.features.astype("<u4").tobytes()),
    )
    return "corrected" if known else "new"


def _drop_oldest(database: sqlite3.Connection, most: int) -> None:
    """From the commoner kind first, so that a flood of spam cannot push out all the ham."""
    database.execute(
        "DELETE FROM examples WHERE id IN (SELECT id FROM examples WHERE margin > 0"
        " ORDER BY row_number() OVER (PARTITION BY sign ORDER BY id DESC) LIMIT -1 OFFSET ?)",
        (most,),
    )


def _refit(database: sqlite3.Connection) -> None:
    is_own = np.zeros(SIZE, bool)
    is_own[[feature for (feature,) in database.execute("SELECT feature FROM own_traits")]] = True
    ids, examples, before = [], [], []
    rows = database.execute("SELECT id, key, sign, margin, features, strength FROM examples")
    for row_id, key, sign, margin, stored, strength in rows:
        features = np.frombuffer(stored, "<u4")
        if len(features := features[~is_own.take(features)]):
            ids.append(row_id)
            examples.append(Example(key, sign, margin, features))
            before.append(strength)
    strengths = np.array(before)
    database.execute("UPDATE model SET weights = ?", (fit(examples, strengths).to_bytes(),))
    changed = [(strengths[row], ids[row]) for row in np.flatnonzero(strengths != before)]
    database.executemany("UPDATE examples SET strength = ? WHERE id = ?", changed)
