"""What became of each message: a row for every outcome, and counts by the quarter of an hour.

Rows are numbered as they are stored. Each has the bytes stored up to it, so the oldest can be
dropped without adding anything up.
"""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import accumulate

from filterd.config import Config
from filterd.errors import FilterdError, cause_of
from filterd.state.database import Database, Schema
from filterd.state.history.dialects import INDEXES, WITHIN, Range
from filterd.state.history.rows import QUARANTINE, Query, Row
from filterd.state.history.terms import Indexer
from filterd.state.link import Link
from filterd.users import Users

log = logging.getLogger(__name__)

SCHEMA = Schema(
    "history",
    1,
    (
        "CREATE TABLE history_totals (slot BIGINT, verdict TEXT, outcome TEXT, count BIGINT,"
        " first_id BIGINT, last_id BIGINT, PRIMARY KEY (slot, verdict, outcome))",
    ),
    ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = on"),
    {dialect: index.tables for dialect, index in INDEXES.items()},
)

_SLOT_SECONDS = 900  # every time zone's days and hours begin on one
_WAIT_SECONDS = 10
_AT_ONCE = 2000
_BYTES_ON_DISK = 1.5  # for each of a row's own, with the index


class History:
    """Its calls block."""

    def __init__(self, config: Config) -> None:
        self._settings, self._link = config.history, Link(config, SCHEMA, _WAIT_SECONDS)
        self._indexer = Indexer(Users(config))

    def close(self) -> None:
        self._link.close()

    def add(self, rows: Sequence[Row]) -> None:
        if not (rows and self._settings.enabled):
            return
        texts = [(row.as_stored, self._indexer.of_row(row)) for row in rows]
        sizes = accumulate(int(_BYTES_ON_DISK * sum(map(len, it))) for it in texts)
        with self._link.writing() as database, database.transaction():
            last, position = _latest(database)
            numbered = list(enumerate(rows, last + 1))
            stored = [
                (number, row.time, position + size, row.verdict, row.outcome, *text)
                for (number, row), size, text in zip(numbered, sizes, texts, strict=True)
            ]
            INDEXES[database.dialect].insert(database, stored)
            _count(database, numbered)

    def trim(self) -> bool:
        """Drop some of what is too old or too much. Gives whether there may be more."""
        limit = time.time() - self._settings.keep_days * 86_400
        oldest = "SELECT id FROM history ORDER BY id LIMIT ?"
        unwanted = f"id IN ({oldest}) AND (time < ? OR position <= ?)"
        with self._link.reading() as database:
            if not database:
                return False
            values = (_AT_ONCE, limit, _latest(database)[1] - self._settings.max_bytes)
            if not database.run(f"SELECT 1 FROM history WHERE {unwanted} LIMIT 1", *values):
                return False
        with self._link.writing() as database, database.transaction():
            INDEXES[database.dialect].delete(database, unwanted, *values)
            database.run("DELETE FROM history_totals WHERE slot < ?", _slot(limit))
        return True

    def latest(self, query: Query, most: int, below: int | None = None) -> dict[int, Row]:
        """The latest first, by their numbers, which are all `below` one of an earlier answer."""
        terms = self._indexer.of_query(query)
        with self._link.reading() as database:
            if not database:
                return {}
            within = _range(database, query)
            within = within._replace(last=min(within.last, below - 1)) if below else within
            if terms:
                rows = INDEXES[database.dialect].latest(database, terms, within, most)
            else:
                select = f"SELECT id, content FROM history WHERE {WITHIN} ORDER BY id DESC LIMIT ?"
                rows = database.run(select, *within, most)
            return {number: Row.from_stored(text, database.name) for number, text in rows}

    def all(self, query: Query) -> Iterator[Row]:
        below, most = None, 100
        while rows := self.latest(query, most, below):
            yield from rows.values()
            below, most = min(rows), _AT_ONCE

    def row(self, number: int) -> Row | None:
        return self.latest(Query(), 1, number + 1).get(number)

    def totals(self, query: Query) -> Counter[tuple[str, str]]:
        """By verdict and outcome."""
        terms = self._indexer.of_query(query)
        with self._link.reading() as database:
            if not database:
                return Counter()
            index, condition, values = INDEXES[database.dialect], WITHIN, [*_range(database, query)]
            if terms:
                condition += f" AND {index.matches}"
            rows = database.run(
                f"SELECT verdict, outcome, count(*) FROM history WHERE {condition} GROUP BY 1, 2",
                *values,
                *[index.written(terms)] * bool(terms),
            )
        return Counter({(verdict, outcome): count for verdict, outcome, count in rows})

    def traffic(self, since: float) -> list[tuple[int, str, str, int]]:
        """The start of each quarter of an hour, a verdict, an outcome, and how many had them."""
        select = "SELECT slot * ?, verdict, outcome, count FROM history_totals"
        with self._link.reading() as database:
            if not database:
                return []
            return database.run(
                f"{select} WHERE slot >= ? AND count > 0", _SLOT_SECONDS, _slot(since)
            )


def note_fates(config: Config, rows: Sequence[Row]) -> None:
    """What is done is done, whether or not the history can be told."""
    try:
        with closing(History(config)) as history:
            for first in range(0, len(rows), _AT_ONCE):
                history.add(rows[first : first + _AT_ONCE])
    except (FilterdError, OSError) as error:
        log.warning("the history is not stored: %s", cause_of(error))


def _slot(when: float) -> int:
    return int(when // _SLOT_SECONDS)


def _latest(database: Database) -> tuple[int, int]:
    rows = database.run("SELECT id, position FROM history ORDER BY id DESC LIMIT 1")
    return rows[0] if rows else (0, 0)


def _count(database: Database, numbered: list[tuple[int, Row]]) -> None:
    totals: dict[tuple[int, str, str], list[int]] = {}
    for number, row in numbered:
        total = totals.setdefault((_slot(row.time), row.verdict, row.outcome), [0, number, 0])
        total[0] += row.frontend != QUARANTINE
        total[2] = number
    database.run_many(
        "INSERT INTO history_totals VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (slot, verdict, outcome)"
        " DO UPDATE SET count = history_totals.count + excluded.count, last_id = excluded.last_id",
        ((*key, *total) for key, total in totals.items()),
    )


def _range(database: Database, query: Query) -> Range:
    """Hosts store their rows a little out of order, so the totals say where a time's rows lie."""
    since, until = query.since or 0.0, math.nextafter(query.before or 1e12, 0)
    if query.since is None and query.before is None:
        ends = database.run("SELECT (SELECT min(id) FROM history), (SELECT max(id) FROM history)")
    else:
        select = "SELECT min(first_id), max(last_id) FROM history_totals WHERE slot BETWEEN ? AND ?"
        ends = database.run(select, _slot(since), _slot(until))
    return Range(ends[0][0] or 0, ends[0][1] or 0, since, until)
