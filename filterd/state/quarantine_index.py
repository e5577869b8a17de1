"""Finding quarantined messages without reading them all.

The stored messages are the truth. The index only follows them, so it can be rebuilt at any time.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from filterd.mail.field_values import parse_mailbox
from filterd.state.database import Database
from filterd.state.quarantined import Quarantined
from filterd.users import BOUNCES, Users

TABLES = (
    "CREATE TABLE quarantine_index (id TEXT PRIMARY KEY, arrived DOUBLE PRECISION)",
    "CREATE INDEX quarantine_by_arrival ON quarantine_index (arrived)",
    "CREATE TABLE quarantine_names (name TEXT, id TEXT, PRIMARY KEY (name, id))",
    "CREATE INDEX quarantine_names_by_id ON quarantine_names (id)",
)


@dataclass(frozen=True)
class Search:
    """A recipient or sender is a whole address or a domain: ann@ must not find joann@'s mail."""

    recipient: str | None = None
    sender: str | None = None
    since: float | None = None
    before: float | None = None

    def __bool__(self) -> bool:
        return self != Search()


class Index:
    def __init__(self, users: Users) -> None:
        self._users = users

    def put(self, database: Database, entries: Mapping[str, Quarantined | None]) -> None:
        """None is for one whose heading is damaged. Every search finds that, so it is noticed."""
        with database.transaction(is_exclusive=False):
            database.run_many(
                "INSERT INTO quarantine_index VALUES (?, ?) ON CONFLICT DO NOTHING",
                ((name, entry and entry.arrived) for name, entry in entries.items()),
            )
            database.run_many(
                "INSERT INTO quarantine_names VALUES (?, ?) ON CONFLICT DO NOTHING",
                ((key, it.id) for it in entries.values() if it for key in self._keys(it)),
            )

    def remove(self, database: Database, names: Iterable[str]) -> None:
        rows = [(name,) for name in names]
        with database.transaction(is_exclusive=False):
            for table in ("quarantine_index", "quarantine_names"):
                database.run_many(f"DELETE FROM {table} WHERE id = ?", rows)

    def names(self, database: Database, search: Search) -> set[str]:
        conditions: list[str] = []
        values: list[object] = []
        for condition, time in (("arrived >= ?", search.since), ("arrived < ?", search.before)):
            if time is not None:
                conditions.append(condition)
                values.append(time)
        for role, wanted in (("to", search.recipient), ("from", search.sender)):
            if wanted is not None:
                keys = [f"{role} {name}" for name in self._users.searched_as(wanted)]
                listed = f"SELECT id FROM quarantine_names WHERE name IN ({_places(keys)})"
                conditions.append(f"id IN ({listed})")
                values += keys
        query = "SELECT id FROM quarantine_index"
        if conditions:
            query += f" WHERE {' AND '.join(conditions)} UNION ALL {query} WHERE arrived IS NULL"
        return {name for (name,) in database.run(query, *values)}

    def _keys(self, entry: Quarantined) -> list[str]:
        envelope, found_under = entry.envelope, self._users.found_under
        author = parse_mailbox(entry.author.encode(errors="replace"))[1]
        recipients = {*envelope.recipients, *envelope.addressees}
        keys = {f"to {name}" for it in recipients for name in found_under(it)}
        keys |= {f"from {name}" for it in (envelope.sender, author) for name in found_under(it)}
        # Mail that was taken from a maildir has no envelope sender, but is no bounce.
        if not (envelope.sender or envelope.maildir):
            keys.add(f"from {BOUNCES}")
        return sorted(keys - {"to ", "from "})


def _places(values: list[str]) -> str:
    return ",".join("?" * len(values))
