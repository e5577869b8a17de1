"""The tables of what was learned. They hold hashes, never a message's text.

A row's `owner` is a user, or the site. A model's weights are the sum of its rows in `weights`: one
that is whole, and the changes since. So a lesson writes little, and other processes read little.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from filterd.errors import DamagedError
from filterd.state.database import Database, Schema

# "told" is somebody's own word, and "released" the operator's, on behalf of several users at once.
Source = Literal["told", "released", "trap", "agreed"]

SCHEMA = Schema(
    "learned",
    2,
    (
        "CREATE TABLE owners (owner TEXT PRIMARY KEY, revision BIGINT NOT NULL,"
        " ham BIGINT NOT NULL, spam BIGINT NOT NULL, room_for_changes BIGINT NOT NULL,"
        " anchors BIGINT NOT NULL, anchor_strengths BYTEA NOT NULL)",
        "CREATE INDEX owners_by_revision ON owners (revision, owner)",
        "CREATE TABLE weights (owner TEXT, revision BIGINT, previous BIGINT NOT NULL,"
        " change BYTEA NOT NULL, PRIMARY KEY (owner, revision))",
        "CREATE TABLE lessons (owner TEXT, key BYTEA, number BIGINT NOT NULL, label TEXT NOT NULL,"
        " margin DOUBLE PRECISION NOT NULL, strength DOUBLE PRECISION NOT NULL,"
        " source TEXT NOT NULL, sender BIGINT NOT NULL, wording BIGINT NOT NULL,"
        " agreed_on BIGINT NOT NULL, features BYTEA NOT NULL, PRIMARY KEY (owner, key))",
        "CREATE INDEX lessons_in_order ON lessons (owner, number, label, source)",
        "CREATE INDEX lessons_by_sender ON lessons (sender, label, source, owner)",
        "CREATE INDEX lessons_by_wording ON lessons (wording, label, source, owner)",
        "CREATE INDEX lessons_by_agreement ON lessons (agreed_on)",
        "CREATE TABLE contacts (key BIGINT, kind TEXT, owner TEXT,"
        " earliest DOUBLE PRECISION NOT NULL, latest DOUBLE PRECISION NOT NULL,"
        " PRIMARY KEY (key, kind, owner))",
        "CREATE INDEX contacts_by_age ON contacts (kind, latest)",
        "CREATE TABLE maildirs (maildir TEXT PRIMARY KEY, owner TEXT, kept_until DOUBLE PRECISION)",
    ),
    pragmas=("cache_spill = off",),  # or readers are locked out for the whole transaction
)
TABLES = ("owners", "weights", "lessons", "contacts", "maildirs")


class Row(NamedTuple):
    """A lesson, without its owner."""

    key: bytes
    number: int  # when it was learned, in microseconds
    label: str
    margin: float
    strength: float
    source: Source
    sender: int  # this and `wording` are what users can agree on, or else 0
    wording: int
    agreed_on: int  # the sender or wording that a lesson of the site was agreed on
    features: bytes


COLUMNS = ", ".join(Row._fields)


def after(number: int) -> int:
    """The time, even if it must be later than that of a host whose clock is ahead."""
    return max(time.time_ns() // 1000, number + 1)


@contextmanager
def decoding(database: Database) -> Iterator[None]:
    """A database checks its own structure, but not the numbers in it."""
    try:
        yield
    except (ValueError, LookupError, TypeError) as error:
        raise DamagedError(f"{database.name} is damaged: its numbers are not valid") from error
