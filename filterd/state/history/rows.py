"""What the history keeps of an outcome, which is never any of the body, and how it is asked for."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from filterd.errors import DamagedError
from filterd.state.quarantined import Quarantined
from filterd.verdict import Reason

VERDICTS = ("ham", "spam", "unscanned")
OUTCOMES = (
    *"delivered quarantined rejected deferred refused answered kept moved tagged".split(),
    *("released", "deleted"),
)
# In place of a front end, for what became of a message after it had been counted as traffic.
QUARANTINE = "quarantine"

_LONGEST_AUTHOR, _LONGEST_SUBJECT = 300, 500
_ENCODER = json.JSONEncoder(separators=(",", ":"))


class Row(NamedTuple):
    """The order of its fields is part of the format. Empty is "not known"."""

    time: float
    frontend: str
    outcome: str
    verdict: str
    points: float | None = None
    required_points: float | None = None
    reasons: tuple[Reason, ...] = ()
    rules: tuple[str, ...] = ()
    sender: str | None = None  # of the envelope, which is empty for a bounce
    recipients: tuple[str, ...] = ()
    author: str = ""
    subject: str = ""
    message_id: str = ""
    client: str = ""
    helo: str = ""
    login: str = ""
    queue_id: str = ""
    proved: str = ""
    signers: tuple[str, ...] = ()
    failure: str = ""
    maildir: str = ""
    size: int = 0
    quarantine_id: str = ""
    reply: str = ""  # the next hop's
    detail: str = ""  # what went wrong, or who did it
    host: str = ""

    @property
    def as_stored(self) -> str:
        return _ENCODER.encode(self)

    @classmethod
    def from_stored(cls, text: str, place: str) -> Self:
        try:
            row = cls._make(tuple(it) if type(it) is list else it for it in json.loads(text))
            return row._replace(reasons=tuple(map(Reason._make, row.reasons)))
        except (ValueError, TypeError) as error:
            raise DamagedError(f"{place} is damaged: a row of the history is not valid") from error


def shortened(author: str, subject: str) -> tuple[str, str]:
    if len(author) > _LONGEST_AUTHOR:  # the end stays, because that is where From has its address
        author = f"{author[: _LONGEST_AUTHOR // 2]}…{author[-_LONGEST_AUTHOR // 2 :]}"
    return author, subject[:_LONGEST_SUBJECT]


def fate(entry: Quarantined, outcome: str, recipients: Sequence[str], by: str) -> Row:
    """What became of a quarantined message."""
    envelope, (author, subject) = entry.envelope, shortened(entry.author, entry.subject)
    return Row(
        time.time(),
        QUARANTINE,
        outcome,
        "spam",
        entry.points,
        sender=None if envelope.maildir else envelope.sender,
        recipients=tuple(
            envelope.addressees or envelope.recipients if envelope.maildir else recipients
        ),
        author=author,
        subject=subject,
        proved=(entry.arrival and entry.arrival.proved) or "",
        maildir=envelope.maildir or "",
        size=entry.size,
        quarantine_id=entry.id,
        detail=f"by {by}",
    )


@dataclass(frozen=True)
class Query:
    """A recipient or a sender is a whole address or a domain, as in the quarantine."""

    words: str = ""
    recipient: str | None = None
    sender: str | None = None
    verdict: str | None = None
    outcome: str | None = None
    test: str | None = None  # or rule
    since: float | None = None
    before: float | None = None
    # For one user's eyes, whose words must not find out who else a message was for.
    is_private: bool = False
