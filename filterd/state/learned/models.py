"""The models that are in memory: the site's, and those of the users who last had mail."""

import threading
from collections import OrderedDict
from typing import NamedTuple

from filterd.learning.model import LocalModel, Sparse
from filterd.state.database import Database
from filterd.state.learned.tables import decoding
from filterd.users import SITE


class _Cached(NamedTuple):
    revision: int
    model: LocalModel
    size: int


class Models:
    """Only one thread at a time may `load`. Any may ask for what is `cached`."""

    def __init__(self, most_bytes: int) -> None:
        self._cached: OrderedDict[str, _Cached] = OrderedDict()
        self._lock, self._room = threading.Lock(), most_bytes

    def cached(self, owner: str, revision: int | None = None) -> LocalModel | None:
        """At that revision, or else at any."""
        with self._lock:
            if not (found := self._cached.get(owner)) or revision not in (None, found.revision):
                return None
            self._cached.move_to_end(owner)
            return found.model

    def load(self, database: Database, owner: str, revision: int) -> LocalModel:
        """At that revision or a later one."""
        if model := self.cached(owner, revision):
            return model
        query = (
            "SELECT revision, previous, change FROM weights WHERE owner = ? AND revision > ?"
            " ORDER BY revision"
        )
        known = self._cached.get(owner)
        rows = database.run(query, owner, known.revision) if known else []
        if not (known and rows and rows[0][1] in (0, known.revision)):  # as after a restore
            rows = database.run(query, owner, 0)
        model = known.model if known and rows and rows[0][1] else LocalModel(owner == SITE)
        with decoding(database):
            if (
                revision
                and not rows
                and database.run("SELECT 1 FROM owners WHERE owner = ?", owner)
            ):
                raise ValueError("no weights")
            changes = [Sparse.from_bytes(change) for _, _, change in rows]
        for part in (changes[:1], changes[1:]):  # the first may be far larger than all the rest
            if part:
                model.add(part[0] if len(part) == 1 else Sparse.summed(part))
        self.keep(owner, rows[-1][0] if rows else revision, model)
        return model

    def revision_of(self, owner: str) -> int:
        return self._cached[owner].revision

    def keep(self, owner: str, revision: int, model: LocalModel) -> None:
        self.drop(owner)
        with self._lock:
            self._cached[owner] = _Cached(revision, model, size := model.size * (owner != SITE))
            self._room -= size
            while self._room < 0 and (oldest := self._oldest_but(owner)) is not None:
                self._room += self._cached.pop(oldest).size

    def drop(self, owner: str) -> None:
        with self._lock:
            if found := self._cached.pop(owner, None):
                self._room += found.size

    def _oldest_but(self, owner: str) -> str | None:
        return next((name for name in self._cached if name not in (SITE, owner)), None)
