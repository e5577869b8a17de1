"""The allow and block lists that the postmaster and the users keep in the console."""

import logging
import time
from collections.abc import Iterable
from typing import NamedTuple

from filterd.addresses import Listing
from filterd.config import Config
from filterd.errors import FilterdError, cause_of
from filterd.state.database import Schema
from filterd.state.freshness import Freshness
from filterd.state.link import Link
from filterd.users import SITE, Users

log = logging.getLogger(__name__)

SCHEMA = Schema(
    "lists",
    1,
    (
        "CREATE TABLE sender_lists (owner TEXT, sender TEXT, listing TEXT NOT NULL,"
        " time DOUBLE PRECISION NOT NULL, PRIMARY KEY (owner, sender))",
    ),
)
MOST_FOR_USER, MOST_FOR_SITE = 1000, 20_000

_WAIT_SECONDS = 1


class FullError(FilterdError):
    pass


class Entry(NamedTuple):
    owner: str  # a user, or the site
    sender: str
    listing: Listing
    time: float


class SenderLists:
    """`by_owner` is what scoring goes by. Trouble with the database leaves it as it was."""

    def __init__(self, config: Config) -> None:
        self.by_owner: dict[str, dict[str, Listing]] = {}
        self.is_unreadable = False
        self._link, self._users = Link(config, SCHEMA, _WAIT_SECONDS), Users(config)
        self._freshness = Freshness(self._link.path, bool(config.database))
        self._summary: object = None

    @property
    def is_due(self) -> bool:
        return self._freshness.is_due(self.is_unreadable)

    def close(self) -> None:
        self._link.close()

    def refresh(self) -> None:
        if not self.is_due:
            return
        try:
            with self._freshness.reading(), self._link.reading() as database:
                summary = database and database.run("SELECT count(*), max(time) FROM sender_lists")
                if summary != self._summary:
                    self.by_owner, self._summary = self._grouped(self.entries()), summary
            self.is_unreadable = False
        except (FilterdError, OSError) as error:
            if not self.is_unreadable:
                log.error("%s; changes to allow and block lists do not apply", cause_of(error))
            self.is_unreadable = True

    def entries(self, owner: str | None = None) -> list[Entry]:
        """Of everyone, or of one owner under any of their names. The latest come last."""
        query = "SELECT * FROM sender_lists"
        with self._link.reading() as database:
            if not database:
                return []
            if owner is None:
                rows = database.run(query)
            else:
                rows = list(database.run_among(f"{query} WHERE owner IN (...)", self._names(owner)))
        return sorted(map(Entry._make, rows), key=lambda entry: entry.time)

    def put(self, owner: str, sender: str, listing: Listing) -> None:
        most = MOST_FOR_SITE if owner == SITE else MOST_FOR_USER
        with self._link.writing() as database, database.transaction():
            ((latest,),) = database.run("SELECT coalesce(max(time), 0) FROM sender_lists")
            self.remove(owner, sender)
            ((count,),) = database.run("SELECT count(*) FROM sender_lists WHERE owner = ?", owner)
            if count >= most:
                raise FullError(f"the lists are full at {most:,} entries: remove some first")
            self.take_over([Entry(owner, sender, listing, max(time.time(), latest + 0.001))])

    def remove(self, owner: str, sender: str) -> None:
        with self._link.writing() as database:
            rows = ((name, sender) for name in self._names(owner))
            database.run_many("DELETE FROM sender_lists WHERE owner = ? AND sender = ?", rows)

    def take_over(self, entries: Iterable[Entry]) -> None:
        """Where there is an entry already, that one stands."""
        with self._link.writing() as database:
            insert = "INSERT INTO sender_lists VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
            database.run_many(insert, entries)

    def _names(self, owner: str) -> set[str]:
        return {SITE} if owner == SITE else self._users.names_of(owner)

    def _grouped(self, entries: list[Entry]) -> dict[str, dict[str, Listing]]:
        by_owner: dict[str, dict[str, Listing]] = {}
        for owner, sender, listing, _ in entries:
            by_owner.setdefault(self._users.by_alias(owner), {})[sender] = listing
        return by_owner
