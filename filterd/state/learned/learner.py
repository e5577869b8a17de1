"""Every change to what is learned. Each is one transaction, so a crash leaves all of it or none."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from filterd.config import Config
from filterd.errors import DamagedError
from filterd.learning.fitting import Anchors
from filterd.learning.lessons import Lesson, correcting_margin
from filterd.learning.model import LocalModel, Sparse
from filterd.scoring.bundle import Bundle
from filterd.state.database import Database
from filterd.state.learned import contacts
from filterd.state.learned.agreement import follow_votes
from filterd.state.learned.lessons import Fitter, Lessons
from filterd.state.learned.tables import COLUMNS, Row, Source
from filterd.state.link import Link
from filterd.users import SITE, Users, as_stored, is_maildir


class Learner:
    """Its calls block, and take turns."""

    def __init__(self, config: Config, link: Link) -> None:
        self.link, self._settings, self._users = link, config.learning, Users(config)
        self._fitter = Fitter(
            lambda: Anchors.of(Bundle(config.model)), config.learning.max_messages
        )

    def learn(self, owner: str, lessons: Sequence[Lesson], source: Source = "told") -> Counter[str]:
        """Counts those that were "new", "corrected" and "known"."""
        with self._changing(owner) as (database, own):
            # A user's model comes on top of the site's, so it must outweigh that too.
            beneath = LocalModel() if owner == SITE else self._lessons(database, SITE).model
            rows = [_row(lesson, beneath, source, owner != SITE) for lesson in lessons]
            if self._settings.from_outgoing:
                met = {contact for lesson in lessons for contact in lesson.contacts}
                contacts.remember(database, contacts.seen(met, owner, time.time()))
            return own.add(rows, is_correction=source != "trap")

    def forget(self, owner: str, lessons: Sequence[Lesson]) -> Counter[str]:
        """Counts those that were "forgotten" and "unknown"."""
        with self._changing(owner) as (database, own):
            contacts.forget(database, (it for lesson in lessons for it in lesson.contacts), owner)
            count = own.remove({lesson.key for lesson in lessons})
        return +Counter(forgotten=count, unknown=len(lessons) - count)

    def forget_all(self, owner: str) -> int:
        with self._changing(owner) as (database, own):
            count = len(own)
            own.clear()
            database.run("DELETE FROM contacts WHERE owner = ?", owner)
        return count

    def remember(self, sightings: Collection[contacts.Sighting]) -> None:
        with self.transaction() as database:
            contacts.remember(database, sightings)

    def owner_of(self, name: str | None, lessons: Iterable[Lesson] = ()) -> str:
        """By an address, the path of a maildir that `lessons` are from, or None for the site."""
        if not name:
            return SITE
        if not is_maildir(name):
            return self._users.of_address(name)
        return self.owner_of_maildir(name, (to for it in lessons for to in it.recipients))

    def owner_of_maildir(self, maildir: str, recipients: Iterable[str] = ()) -> str:
        """Once a message in a maildir has shown whose that is, it stays theirs."""
        if not is_maildir(name := self._users.of_maildir(maildir)):
            return name
        with self.transaction() as database:
            query = "SELECT owner FROM maildirs WHERE maildir = ? AND owner IS NOT NULL"
            for (owner,) in database.run(query, name):
                return self._users.of(owner)
            if owner := self._users.owner_among(maildir, recipients):
                self._set(database, maildir, "owner", owner)
                self.hand_over(name, owner)
            return owner or name

    def kept_until(self, maildir: str) -> float:
        """The time of delivery up to which its kept mail has been looked at."""
        with self.link.reading() as database:
            query = "SELECT kept_until FROM maildirs WHERE maildir = ?"
            rows = database.run(query, as_stored(maildir)) if database else []
        return (rows[0][0] if rows else None) or 0.0

    def note_kept(
        self, maildir: str, sightings: Collection[contacts.Sighting], until: float
    ) -> None:
        with self.transaction() as database:
            contacts.remember(database, sightings)
            self._set(database, maildir, "kept_until", until)

    def take_over(
        self,
        owner: str,
        rows: Sequence[Row],
        weights: Sparse,
        anchors: int = 0,
        anchor_strengths: bytes = b"",
    ) -> None:
        """Lessons from another place. Where the two disagree, those that are here stand."""
        with self.transaction() as database:
            self._lessons(database, owner).take_over(rows, weights, anchors, anchor_strengths)

    def hand_over(self, old: str, new: str) -> None:
        """All that was learned under one name, which has turned out to be another's."""
        with self._changing(old) as (database, own):
            self.take_over(new, rows_of(database, old), own.model.as_sparse())
            own.clear()
            rows = database.run("SELECT * FROM contacts WHERE owner = ?", old)
            database.run("DELETE FROM contacts WHERE owner = ?", old)
            contacts.remember(
                database, [contacts.Sighting._make(it)._replace(owner=new) for it in rows]
            )

    @contextmanager
    def transaction(self) -> Iterator[Database]:
        with self.link.writing() as database, database.transaction():
            if not database.is_set_up:  # or another release has changed its format meanwhile
                raise DamagedError(f"{database.name} has been emptied")
            yield database

    @contextmanager
    def _changing(self, owner: str) -> Iterator[tuple[Database, Lessons]]:
        with self.transaction() as database:
            yield database, (own := self._lessons(database, owner))
            own.finish()
            if owner != SITE and own.votes:
                self.follow_votes(own.votes)

    def follow_votes(self, votes: Collection[tuple[int, int]]) -> None:
        with self.transaction() as database:
            site = self._lessons(database, SITE)
            follow_votes(database, site, votes, self._settings.agreeing_users)
            site.finish()

    def _lessons(self, database: Database, owner: str) -> Lessons:
        return Lessons(database, self._fitter, owner)

    def _set(self, database: Database, maildir: str, column: str, value: object) -> None:
        database.run(
            f"INSERT INTO maildirs (maildir, {column}) VALUES (?, ?)"
            f" ON CONFLICT (maildir) DO UPDATE SET {column} = excluded.{column}",
            *(as_stored(maildir), value),
        )


def rows_of(database: Database, owner: str) -> list[Row]:
    query = f"SELECT {COLUMNS} FROM lessons WHERE owner = ? ORDER BY number"
    return list(map(Row._make, database.run(query, owner)))


def _row(lesson: Lesson, beneath: LocalModel, source: Source, is_vote: bool) -> Row:
    likeness = lesson.likeness
    excess = lesson.excess + (beneath.opinion(likeness).points if beneath.size else 0)
    margin = float(correcting_margin(lesson.label, excess))
    vote = (likeness.sender.key, lesson.wording) if is_vote else (0, 0)
    features = likeness.features.astype("<u4").tobytes()
    return Row(lesson.key, 0, lesson.label, margin, 0.0, source, *vote, 0, features)
