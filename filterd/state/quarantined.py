"""A quarantined message as it is stored: a line of JSON, and then the message's exact bytes."""

import json
import re
import secrets
import time
import zlib
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Final, Literal, Self

from filterd.errors import DamagedError, FormatError
from filterd.identity import Failure, Identity
from filterd.schema import Between, SchemaError, build
from filterd.submission import Envelope, Origin, Submission
from filterd.verdict import Verdict

FORMAT: Final = 2
ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{10}")

_ID_TIME = "%Y%m%d-%H%M%S"
_EVER = (-1e10, 1e11)  # the times that can be shown as dates


@dataclass(frozen=True)
class Arrival:
    """What was known of its sender, and cannot be read from its bytes. A release learns by it."""

    client: str | None
    helo: str | None
    proved: str | None
    signers: tuple[str, ...]
    failure: Failure | None
    is_refuted: bool


@dataclass(frozen=True)
class Quarantined:
    """The first line. The names of its fields are part of the format."""

    format: Literal[1, 2]
    id: str
    arrived: Annotated[float, Between(*_EVER)]  # earlier than its ID, for old mail in a maildir
    size: int
    envelope: Envelope
    score: float
    points: float
    reasons: tuple[str, ...]
    author: str
    subject: str
    arrival: Arrival | None = None  # since format 2
    crc32: int | None = None  # of the message's bytes, since format 2

    @classmethod
    def new(
        cls, submission: Submission, envelope: Envelope, verdict: Verdict, arrived: float
    ) -> Self:
        now = datetime.now(UTC)  # its microseconds keep one second's IDs in order
        name = f"{now:{_ID_TIME}}-{now.microsecond:05x}{secrets.randbits(20):05x}"
        arrived = min(max(arrived, _EVER[0]), _EVER[1])  # a user can give a file any time
        found = (verdict.score, verdict.points, tuple(map(str, verdict.reasons)))
        (client, helo, *_), identity = submission.origin, verdict.identity
        signers = tuple(sorted(identity.signers))
        arrival = Arrival(
            client, helo, identity.proved, signers, identity.failure, identity.is_refuted
        )
        shown = (verdict.sender, verdict.subject)
        size, crc32 = len(submission.raw), zlib.crc32(submission.raw)
        return cls(FORMAT, name, arrived, size, envelope, *found, *shown, arrival, crc32)

    @classmethod
    def from_heading(cls, name: str, line: bytes, place: str) -> Self:
        """`place` says where it is stored, for errors."""
        try:
            heading = json.loads(line)
            found = heading.get("format") if isinstance(heading, dict) else None
            if isinstance(found, int) and found > FORMAT:
                raise FormatError(place, found, FORMAT)
            # The ID is the name it is stored by, whatever the line says, so no other is touched.
            entry = build(cls, heading)
            return entry if entry.id == name else replace(entry, id=name)
        except (ValueError, RecursionError, SchemaError) as error:
            raise DamagedError(f"{place} is damaged: {error}") from error

    def submission(self, raw: bytes) -> Submission:
        """As it was when it arrived, as far as that is known."""
        if not (it := self.arrival):
            return Submission(raw)
        identity = Identity(it.proved, frozenset(it.signers), it.failure, is_refuted=it.is_refuted)
        origin = Origin() if self.envelope.maildir else Origin(it.client, it.helo)
        return Submission(raw, origin, identity=identity)

    @property
    def heading(self) -> bytes:
        return json.dumps(asdict(self) | {"format": FORMAT}).encode() + b"\n"


def is_older(name: str, days: float) -> bool:
    """Whether the message with this ID has been in the quarantine for that long."""
    limit = time.strftime(_ID_TIME, time.gmtime(max(time.time() - days * 86_400, 0)))
    return name[: len(limit)] <= limit
