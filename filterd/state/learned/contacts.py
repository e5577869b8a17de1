"""Stored contacts, and the credit that they give."""

import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from filterd.learning.contacts import Contact, Kind
from filterd.state.database import Database
from filterd.verdict import Reason

_DAY = 86_400
_DAYS_REMEMBERED: dict[Kind, int] = {"correspondent": 730, "kept": 730, "reply": 90, "thread": 90}
_LEAST_SPAN_OF_KEPT = 7 * _DAY  # so that one burst, opened and never tidied away, earns nothing
_CREDITS: dict[Kind, Reason] = {
    "correspondent": Reason("CORRESPONDENT", -5, "a user has written to this verified sender"),
    "reply": Reason("REPLY_TO_OWN_MAIL", -5, "it answers mail that a user sent to this sender"),
    "kept": Reason("KEPT_SENDER", -3, "this verified sender's mail has long been kept"),
    # List archives show Message-IDs to anyone.
    "thread": Reason("IN_OWN_THREAD", -2, "it refers to mail that a user sent"),
}
CREDIT_TESTS = frozenset(reason.name for reason in _CREDITS.values())


class Sighting(NamedTuple):
    """A row of the table."""

    key: int
    kind: Kind
    owner: str
    earliest: float
    latest: float


def seen(contacts: Iterable[Contact], owner: str, when: float) -> list[Sighting]:
    return [Sighting(*contact, owner, when, when) for contact in contacts]


def remember(database: Database, sightings: Collection[Sighting]) -> None:
    database.run_many(
        "INSERT INTO contacts VALUES (?, ?, ?, ?, ?) ON CONFLICT (key, kind, owner) DO UPDATE SET"
        " earliest = CASE WHEN excluded.earliest < contacts.earliest"
        " THEN excluded.earliest ELSE contacts.earliest END,"
        " latest = CASE WHEN excluded.latest > contacts.latest"
        " THEN excluded.latest ELSE contacts.latest END",
        sightings,
    )
    for kind, days in _DAYS_REMEMBERED.items() if sightings else ():
        oldest = time.time() - days * _DAY
        database.run("DELETE FROM contacts WHERE kind = ? AND latest < ?", kind, oldest)


def forget(database: Database, contacts: Iterable[Contact], owner: str) -> None:
    delete = "DELETE FROM contacts WHERE key = ? AND kind = ? AND owner = ?"
    database.run_many(delete, ((*contact, owner) for contact in contacts))


def look_up(database: Database, keys: Collection[int]) -> dict[int, list[Sighting]]:
    found: dict[int, list[Sighting]] = {}
    for row in map(
        Sighting._make, database.run_among("SELECT * FROM contacts WHERE key IN (...)", keys)
    ):
        if row.latest > time.time() - _DAYS_REMEMBERED.get(row.kind, 0) * _DAY:
            found.setdefault(row.key, []).append(row)
    return found


def credit(sightings: Iterable[Sighting], user: str | None, excusable: float) -> Reason | None:
    """The largest. Whom one user writes to counts for all, but what they keep only for them."""
    kinds = {
        it.kind
        for it in sightings
        if it.kind != "kept"
        or (it.owner == user and it.latest - it.earliest >= _LEAST_SPAN_OF_KEPT)
    }
    kind = next((it for it in _CREDITS if it in kinds), None)
    if kind in ("correspondent", "kept"):  # only these are of a proved sender
        return _CREDITS[kind]._replace(points=_CREDITS[kind].points - excusable)
    return _CREDITS[kind] if kind else None
