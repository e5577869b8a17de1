"""The two full-text indexes, SQLite's FTS5 and PostgreSQL's GIN, which share no SQL."""

from typing import Any, NamedTuple

from filterd.state.database import Database, Dialect
from filterd.state.history.terms import Terms

_COLUMNS = "time DOUBLE PRECISION, position BIGINT, verdict TEXT, outcome TEXT, content TEXT"
_BLOCK_BITS = 13
_RECENT_ROWS = 30_000
_FEW_MATCHES = 2000


class Range(NamedTuple):
    """Of IDs and times, ends included."""

    first: int
    last: int
    since: float
    until: float


WITHIN = "id BETWEEN ? AND ? AND time BETWEEN ? AND ?"


class Fts5:
    tables = (
        f"CREATE TABLE history (id INTEGER PRIMARY KEY, {_COLUMNS}, terms TEXT)",
        "CREATE VIRTUAL TABLE history_terms USING fts5(terms, content = history,"
        " content_rowid = id, detail = none, columnsize = 0, tokenize = \"ascii tokenchars '_'\")",
    )
    matches = "id IN (SELECT rowid FROM history_terms WHERE history_terms MATCH ?)"

    def insert(self, database: Database, rows: list[tuple[Any, ...]]) -> None:
        database.run_many("INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        database.run(
            "INSERT INTO history_terms (rowid, terms) SELECT id, terms FROM history WHERE id >= ?",
            rows[0][0],
        )

    def delete(self, database: Database, condition: str, *values: object) -> None:
        database.run(
            "INSERT INTO history_terms (history_terms, rowid, terms)"
            f" SELECT 'delete', id, terms FROM history WHERE {condition}",
            *values,
        )
        database.run(f"DELETE FROM history WHERE {condition}", *values)

    def written(self, terms: Terms) -> str:
        return " AND ".join(f"({' OR '.join(each)})" for each in terms)

    def latest(self, database: Database, terms: Terms, within: Range, most: int) -> list[Any]:
        return database.run(
            "SELECT id, content FROM history_terms CROSS JOIN history ON id = history_terms.rowid"
            " WHERE history_terms MATCH ? AND history_terms.rowid BETWEEN ? AND ?"
            " AND time BETWEEN ? AND ? ORDER BY history_terms.rowid DESC LIMIT ?",
            *(self.written(terms), *within, most),
        )


class Gin:
    """It gives its matches in no order, and a common word has a million. So each row also has a
    term for its block of IDs, and blocks are searched from the latest until there are enough.
    A rare match would have every block searched, which takes ten times as long as one search."""

    tables = (
        f"CREATE TABLE history (id BIGINT PRIMARY KEY, {_COLUMNS}, terms tsvector)",
        "ALTER TABLE history ALTER COLUMN terms SET STATISTICS 0",
        "CREATE INDEX history_terms ON history USING gin (terms)"
        " WITH (gin_pending_list_limit = 512)",
    )
    matches = "terms @@ ?::text::tsquery"

    def insert(self, database: Database, rows: list[tuple[Any, ...]]) -> None:
        database.run_many(
            "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?::text::tsvector)",
            ((*row[:-1], f"{row[-1]} block_{row[0] >> _BLOCK_BITS}") for row in rows),
        )

    def delete(self, database: Database, condition: str, *values: object) -> None:
        database.run(f"DELETE FROM history WHERE {condition}", *values)

    def written(self, terms: Terms) -> str:
        return " & ".join(f"({' | '.join(each)})" for each in terms)

    def latest(self, database: Database, terms: Terms, within: Range, most: int) -> list[Any]:
        recent = within._replace(first=max(within.first, within.last - _RECENT_ROWS))
        rows = self._by_block(database, terms, recent, most)
        if len(rows) == most or recent == within:
            return rows
        # MATERIALIZED keeps the planner from reading the whole table in the hope of early matches.
        found = database.run(
            f"WITH matching AS MATERIALIZED (SELECT id FROM history WHERE {self.matches})"
            " SELECT id FROM matching LIMIT ?",
            *(self.written(terms), _FEW_MATCHES),
        )
        if len(found) == _FEW_MATCHES:
            return self._by_block(database, terms, within, most)
        return database.run(
            f"SELECT id, content FROM history WHERE id = ANY (?::bigint[]) AND {WITHIN}"
            " ORDER BY id DESC LIMIT ?",
            *([number for (number,) in found], *within, most),
        )

    def _by_block(self, database: Database, terms: Terms, within: Range, most: int) -> list[Any]:
        # OFFSET keeps the planner from reading the rows in their order instead of by the index.
        rows = database.run(
            "SELECT id, content FROM history WHERE id = ANY (ARRAY("
            " SELECT id FROM generate_series(?::bigint, ?::bigint, -1) AS block, LATERAL ("
            "  SELECT id FROM (SELECT id, time FROM history"
            "   WHERE terms @@ (?::text || ' & block_' || block)::tsquery OFFSET 0) AS matching"
            f"  WHERE {WITHIN} ORDER BY id DESC LIMIT ?) AS latest LIMIT ?))",
            *(within.last >> _BLOCK_BITS, within.first >> _BLOCK_BITS, self.written(terms)),
            *(*within, most, most),
        )
        return sorted(rows, reverse=True)


INDEXES: dict[Dialect, Fts5 | Gin] = {"sqlite": Fts5(), "postgresql": Gin()}
