"""What has been learned, as it bears on a message. Trouble here never stops the filtering."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from filterd.config import Config
from filterd.errors import DamagedError, DatabaseBusyError, FilterdError, cause_of
from filterd.learning.lessons import Likeness
from filterd.learning.model import LocalModel, Opinion
from filterd.state.database import Database
from filterd.state.freshness import Freshness
from filterd.state.learned import contacts
from filterd.state.learned.models import Models
from filterd.state.link import Link
from filterd.submission import Submission
from filterd.users import SITE, Addressee, Users, is_maildir
from filterd.verdict import Reason

log = logging.getLogger(__name__)

_USERS_BYTES = 12 << 20
_SECONDS_BETWEEN_COMPLAINTS = 600


class Question(NamedTuple):
    likeness: Likeness
    users: Sequence[str | None]  # whom it is for


Findings = list[list[Reason]]  # for each of a question's users


class _Known(NamedTuple):
    models: dict[str, LocalModel]
    contacts: dict[int, list[contacts.Sighting]]


class Recall:
    """`refresh` and `findings` block, and are for one thread at a time. The rest is for any."""

    def __init__(self, config: Config, link: Link, prepared: Callable[[], Link]) -> None:
        """`link` is to what is stored. `prepared` gives the one to read by, and may block."""
        self.is_unreadable = False
        self.link, self._prepared, self._users = link, prepared, Users(config)
        self._freshness = Freshness(link.path, bool(config.database))
        self._models = Models(_USERS_BYTES)
        self._revisions: dict[str, int] = {}
        self._maildirs: dict[str, str] = {}
        self._has_contacts = False
        self._summary: object = None
        self._complained = -math.inf

    @property
    def has_any(self) -> bool:
        return bool(self._revisions) or self._has_contacts

    @property
    def is_due(self) -> bool:
        """Whether `refresh` may find something new."""
        return self._freshness.is_due(self.is_unreadable)

    def expect_change(self) -> None:
        self._freshness.expect_change()

    def refresh(self) -> None:
        if self.is_due:
            with self._contained(), self._freshness.reading():
                self.link = self._prepared()
                with self.link.reading() as database:
                    self._read_owners(database)
                self.is_unreadable = False

    def addressee_named(self, name: str | None) -> Addressee:
        return Addressee(name, self.user_named(name)) if name else Addressee()

    def addressees_of(self, submission: Submission) -> list[Addressee]:
        """At least one, who may not be known."""
        if submission.user:
            return [self.addressee_named(submission.user)]
        recipients = dict.fromkeys(submission.origin.recipients)
        if not submission.maildir:
            return [Addressee(it, self._users.of_address(it)) for it in recipients] or [Addressee()]
        name = self.user_named(submission.maildir)
        if is_maildir(name) and name not in self._revisions:
            name = self._users.owner_among(submission.maildir, recipients) or name
        return [Addressee(next(iter(recipients)) if len(recipients) == 1 else None, name)]

    def users_of(self, submission: Submission) -> list[str]:
        """Whose lessons apply."""
        return list(dict.fromkeys(it.user for it in self.addressees_of(submission) if it.user))

    def is_unbound(self, submission: Submission) -> bool:
        """Whether it shows whose maildir it is in, which so far has lessons under its path."""
        if not submission.maildir or not is_maildir(name := self.user_named(submission.maildir)):
            return False
        recipients = submission.origin.recipients if name in self._revisions else ()
        return bool(self._users.owner_among(submission.maildir, recipients))

    def user_named(self, name: str) -> str:
        """By an address, or the path of a maildir."""
        user = self._users.of(name)
        return self._users.of(self._maildirs[user]) if user in self._maildirs else user

    def findings(self, questions: Sequence[Question]) -> list[Findings]:
        known = self._in_memory(questions)
        with self._contained():
            if not self.is_unreadable and self.needs_database(questions):
                with self.link.reading() as database:
                    if database:
                        self._fetch(database, questions, known)
        return [_findings(question, known) for question in questions]

    def findings_from_memory(self, question: Question) -> Findings:
        return _findings(question, self._in_memory([question]))

    def needs_database(self, questions: Sequence[Question]) -> bool:
        if self._has_contacts and any(question.likeness.contact_keys for question in questions):
            return True
        return not all(self._models.cached(*it) for it in self._owners_in(questions).items())

    def _owners_in(self, questions: Sequence[Question]) -> dict[str, int]:
        named = (user for question in questions for user in question.users if user)
        revisions = self._revisions
        return {owner: revisions[owner] for owner in (SITE, *named) if owner in revisions}

    def _in_memory(self, questions: Sequence[Question]) -> _Known:
        cached = ((owner, self._models.cached(owner)) for owner in self._owners_in(questions))
        return _Known({owner: model for owner, model in cached if model}, {})

    def _fetch(self, database: Database, questions: Sequence[Question], known: _Known) -> None:
        if self._has_contacts:
            keys = {key for question in questions for key in question.likeness.contact_keys}
            known.contacts.update(contacts.look_up(database, keys))
        for owner in self._owners_in(questions):
            try:
                known.models[owner] = self._load(database, owner)
            except DamagedError as error:  # which costs no other user their lessons
                self._complain(error, owner)

    def _load(self, database: Database, owner: str) -> LocalModel:
        model = self._models.load(database, owner, self._revisions[owner])
        self._revisions[owner] = self._models.revision_of(owner)
        return model

    def _read_owners(self, database: Database | None) -> None:
        if not database:
            self._revisions, self._maildirs, self._has_contacts = {}, {}, False
            self._summary = None
            return
        bound = "FROM maildirs WHERE owner IS NOT NULL"
        (summary,) = database.run(
            f"SELECT count(*), max(revision), (SELECT count(*) {bound}),"
            " EXISTS (SELECT 1 FROM contacts) FROM owners"
        )
        if summary != self._summary:
            self._maildirs = dict(database.run(f"SELECT maildir, owner {bound}"))
            self._revisions = dict(database.run("SELECT owner, revision FROM owners"))
            self._has_contacts, self._summary = bool(summary[-1]), summary
        if SITE in self._revisions:
            self._load(database, SITE)

    @contextmanager
    def _contained(self) -> Iterator[None]:
        try:
            yield
        except (FilterdError, OSError) as error:
            if isinstance(error, DatabaseBusyError) and self._summary:
                return  # a long lesson is being stored
            self.is_unreadable = True
            self._complain(error, SITE)

    def _complain(self, error: Exception, owner: str) -> None:
        if time.monotonic() - self._complained >= _SECONDS_BETWEEN_COMPLAINTS:
            self._complained = time.monotonic()
            effect = (
                "with older lessons" if self._models.cached(owner) else "without what was learned"
            )
            whose = "" if owner == SITE else f" for {owner}"
            log.error("%s; filtering goes on %s%s", cause_of(error), effect, whose)


def _findings(question: Question, known: _Known) -> Findings:
    likeness = question.likeness
    sightings = [it for key in likeness.contact_keys for it in known.contacts.get(key, ())]

    def opinion_of(owner: str | None) -> Opinion:
        model = known.models.get(owner) if owner is not None else None
        return model.opinion(likeness) if model else Opinion()

    def findings_for(user: str | None) -> list[Reason]:
        own, found = opinion_of(user), []
        is_overruled = own.of_sender * site.points < 0
        if (points := own.points + site.points * (not is_overruled)) > 0:
            found.append(Reason("LEARNED_SPAM", points, "it is like spam that was learned"))
        elif points < 0:
            found.append(Reason("LEARNED_HAM", points, "it is like ham that was learned"))
        # To have answered a sender does not outweigh having reported them.
        is_reported = (own.of_sender or site.of_sender) > 0
        if (
            sightings
            and not is_reported
            and (credit := contacts.credit(sightings, user, likeness.excusable))
        ):
            found.append(credit)
        return found

    site = opinion_of(SITE)
    return list(map(findings_for, question.users))
