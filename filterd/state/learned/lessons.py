"""One owner's lessons, changed within a transaction, together with the weights that follow."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import numpy as np

from filterd.learning.features import SIZE, SIZE_IN_FORMAT_1
from filterd.learning.fitting import Anchors, Examples, Numbers, fit
from filterd.learning.lessons import least_margins, sign_of
from filterd.learning.model import LocalModel, Sparse, Values
from filterd.state.database import Database
from filterd.state.learned.models import Models
from filterd.state.learned.tables import COLUMNS, Row, after, decoding
from filterd.users import SITE

# Fitted again with new lessons, so that the time does not grow with all that was ever learned.
_LATEST, _LATEST_FOR_EACH_NEW = 150, 4
_LEAST_ROOM_FOR_CHANGES = 1 << 20
_USERS_BYTES = 2 << 20


class Fitter:
    """What all changes share, and is costly to make."""

    def __init__(self, anchors: Callable[[], Anchors], most_lessons: int) -> None:
        self._load_anchors, self.most_lessons = anchors, most_lessons
        self.models = Models(_USERS_BYTES)

    @cached_property
    def anchors(self) -> Anchors:
        return self._load_anchors()

    @cached_property
    def scratch(self) -> Values:
        return np.zeros(SIZE, np.float32)


class Lessons:
    def __init__(self, database: Database, fitter: Fitter, owner: str) -> None:
        self._database, self._fitter, self._owner = database, fitter, owner
        self.votes: set[tuple[int, int]] = set()  # the senders and wordings that have changed
        query = (
            "SELECT revision, ham, spam, room_for_changes, anchors, anchor_strengths FROM owners"
            " WHERE owner = ?"
        )
        (stored,) = database.run(query, owner) or [(0, 0, 0, 0, 0, b"")]
        self._revision, ham, spam, self._room, self._checksum, self._anchor_strengths = stored
        self._counts = Counter({-1: ham, 1: spam})
        self._removed: list[Row] = []
        self._repeated: set[bytes] = set()
        self._added = 0

    def __len__(self) -> int:
        return self._counts.total()

    @property
    def model(self) -> LocalModel:
        """As it was before this change."""
        return self._fitter.models.load(self._database, self._owner, self._revision)

    def add(self, rows: Sequence[Row], is_correction: bool = True) -> Counter[str]:
        """Counts the "new", "corrected" and "known". Only a correction overrules what is there."""
        stored = {row.key: row for row in self._with_keys({row.key for row in rows})}
        outcomes, new = Counter[str](), dict[bytes, Row]()
        for row in rows:
            known = new.get(row.key) or stored.get(row.key)
            is_same = known and sign_of(known.label) == sign_of(row.label)
            if known and (not is_correction or (is_same and not _is_outdone(known, row))):
                outcomes["known"] += 1
                if is_correction:  # later lessons may have undone it
                    self._repeated.add(row.key)
            else:
                outcomes["new" if not known else "known" if is_same else "corrected"] += 1
                new[row.key] = row
        self._delete([stored[key] for key in new if key in stored])
        latest = "SELECT coalesce(max(number), 0) FROM lessons WHERE owner = ?"
        first = after(self._database.run(latest, self._owner)[0][0])
        numbered = enumerate(new.values(), first)
        self._insert([row._replace(number=number, strength=0.0) for number, row in numbered])
        return outcomes

    def remove(self, keys: Collection[bytes]) -> int:
        self._delete(rows := self._with_keys(keys))
        return len(rows)

    def clear(self) -> None:
        query = "SELECT DISTINCT sender, wording FROM lessons WHERE owner = ?"
        self.votes.update(map(tuple, self._database.run(query, self._owner)))
        for table in ("lessons", "weights", "owners"):
            self._database.run(f"DELETE FROM {table} WHERE owner = ?", self._owner)
        self._counts.clear()

    def take_over(
        self, rows: Sequence[Row], weights: Sparse, anchors: int, anchor_strengths: bytes
    ) -> None:
        """Lessons from elsewhere. If there are none here, their model stays just as it was."""
        if len(self):
            self.add(rows, is_correction=False)
            self.finish()
        elif rows:
            self._insert(rows)
            self._checksum, self._anchor_strengths = anchors, anchor_strengths
            self._store(weights, is_whole=True)

    def finish(self) -> None:
        self._drop_oldest()
        if self._removed and not len(self):
            self.clear()
        elif self._added or self._removed or self._repeated:
            with decoding(self._database):
                self._refit()

    def _select(self, rest: str, *values: object) -> list[Row]:
        query = f"SELECT {COLUMNS} FROM lessons WHERE owner = ? {rest}"
        return list(map(Row._make, self._database.run(query, self._owner, *values)))

    def _with_keys(self, keys: Collection[bytes]) -> list[Row]:
        query = f"SELECT {COLUMNS} FROM lessons WHERE owner = ? AND key IN (...)"
        return list(map(Row._make, self._database.run_among(query, keys, self._owner)))

    def _insert(self, rows: Sequence[Row]) -> None:
        insert = f"INSERT INTO lessons (owner, {COLUMNS}) VALUES (?{', ?' * len(Row._fields)})"
        self._database.run_many(insert, ((self._owner, *row) for row in rows))
        self._counts.update(sign_of(row.label) for row in rows)
        self.votes.update((row.sender, row.wording) for row in rows)
        self._added += len(rows)

    def _delete(self, rows: list[Row]) -> None:
        delete = "DELETE FROM lessons WHERE owner = ? AND key = ?"
        self._database.run_many(delete, ((self._owner, row.key) for row in rows))
        self._counts.subtract(sign_of(row.label) for row in rows)
        self.votes.update((row.sender, row.wording) for row in rows)
        self._removed += rows

    def _drop_oldest(self) -> None:
        """From the commoner kind first, so that a flood of spam cannot push out all the ham."""
        most, (ham, spam) = self._fitter.most_lessons, (self._counts[-1], self._counts[1])
        kept_spam = min(spam, max(most // 2, most - ham))
        for comparison, surplus in (("=", spam - kept_spam), ("<>", ham + kept_spam - most)):
            if surplus > 0:
                oldest = f"AND label {comparison} 'spam' ORDER BY number LIMIT ?"
                self._delete(self._select(oldest, surplus))

    def _refit(self) -> None:
        anchors, weights = self._fitter.anchors, self._fitter.scratch
        count = self._added + max(_LATEST, _LATEST_FOR_EACH_NEW * self._added)
        is_whole = count + len(self._repeated) >= len(self) or self._checksum != anchors.checksum
        rows = self._select("ORDER BY number DESC LIMIT ?", len(self) if is_whole else count)
        rows += self._with_keys(self._repeated - {row.key for row in rows})
        examples = _examples(rows).followed_by(anchors.examples)
        least = least_margins(self._counts[-1], self._counts[1])
        margins, before = np.zeros((2, len(examples.lengths)))
        margins[: len(rows)] = [max(row.margin, least[row.label]) for row in rows]
        before[: len(rows)] = [row.strength for row in rows]
        if self._checksum == anchors.checksum:
            before[len(rows) :] = np.frombuffer(self._anchor_strengths, "<f4")

        # The weights as they stand: from these examples if they are all, or else as stored.
        if is_whole:
            start, unfitted = LocalModel(), examples.weighted(before)
        else:
            removed = [row for row in self._removed if row.strength]
            start = self.model
            unfitted = _examples(removed).weighted(-np.array([row.strength for row in removed]))
        start.copy_into(weights, examples.features)
        np.add.at(weights, *unfitted)
        strengths = before.copy()
        fit(examples, margins, strengths, weights)

        if not (self._added or self._removed or (strengths != before).any()):
            return
        self._checksum = anchors.checksum
        self._store_strengths(rows, strengths := strengths.astype("<f4").astype(float))
        parts = (
            [examples.weighted(strengths)]
            if is_whole
            else [examples.weighted(strengths - before), unfitted]
        )
        self._store(Sparse.summed(parts), is_whole)

    def _store_strengths(self, rows: list[Row], strengths: Numbers) -> None:
        self._anchor_strengths = strengths[len(rows) :].astype("<f4").tobytes()
        pairs = zip(rows, strengths.tolist(), strict=False)
        self._database.run_many(
            "UPDATE lessons SET strength = ? WHERE owner = ? AND key = ?",
            (
                (strength, self._owner, row.key)
                for row, strength in pairs
                if strength != row.strength
            ),
        )

    def _store(self, change: Sparse, is_whole: bool) -> None:
        database, owner, models = self._database, self._owner, self._fitter.models
        model = LocalModel(owner == SITE) if is_whole else self.model
        models.drop(owner)  # until it is in step with its revision again
        model.add(change)
        stored = change.to_bytes()
        self._room -= len(stored)
        if is_whole or self._room < 0:  # the changes would take longer to read than their sum
            stored = stored if is_whole else model.as_sparse().to_bytes()
            self._room, self._revision = max(len(stored), _LEAST_ROOM_FOR_CHANGES), 0
            database.run("DELETE FROM weights WHERE owner = ?", owner)
        revision = after(database.run("SELECT coalesce(max(revision), 0) FROM owners")[0][0])
        database.run(
            "INSERT INTO weights VALUES (?, ?, ?, ?)", owner, revision, self._revision, stored
        )
        database.run("DELETE FROM owners WHERE owner = ?", owner)
        database.run(
            "INSERT INTO owners VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(owner, revision, self._counts[-1], self._counts[1], self._room),
            *(self._checksum, self._anchor_strengths),
        )
        self._revision = revision
        models.keep(owner, revision, model)


def _examples(rows: list[Row]) -> Examples:
    features = [np.frombuffer(row.features, "<u4") for row in rows]
    return Examples.of(features, [sign_of(row.label) for row in rows])


def _is_outdone(known: Row, row: Row) -> bool:
    """Whether to be told the same again says more than the first time did."""
    is_of_format_1 = int.from_bytes(known.features[-4:], "little") < SIZE_IN_FORMAT_1
    is_now_told = known.source != "told" and row.source == "told"
    return is_of_format_1 or is_now_told or row.margin > known.margin + 1
