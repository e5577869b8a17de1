"""What became of a message. Every daemon reports it here, for the log, metrics and health."""

import logging
import time
from collections.abc import Mapping
from json.encoder import encode_basestring_ascii
from typing import NamedTuple

from filterd.decision import Decision
from filterd.errors import FilterdError
from filterd.mail.headers import FieldParser, header_block
from filterd.mail.mime import decode_field
from filterd.runtime import metrics
from filterd.submission import Origin, Submission
from filterd.verdict import REQUIRED_POINTS

log = logging.getLogger(__name__)

_MESSAGE_ID = FieldParser("message-id")
_LONGEST_VALUE, _LONGEST_RECIPIENTS = 300, 4000
_OUTAGE_MESSAGES, _OUTAGE_SECONDS = 3, 60


class Outcome(NamedTuple):
    frontend: str
    submission: Submission
    decision: Decision
    result: str  # what the front end did, in one word: "delivered", "moved"
    details: Mapping[str, object] = {}  # the front end's own, and never from the message's content

    @property
    def message_id(self) -> str:
        if self.decision.verdict:
            return self.decision.verdict.message_id
        fields = _MESSAGE_ID.in_order(header_block(self.submission.raw))
        return next((decode_field(value) for _, value in fields), "")


class _Outage:
    """Whatever the cause and the front end, mail has stopped if all of the latest failed."""

    def __init__(self) -> None:
        self._count, self._time, self._latest = 0, 0.0, ""

    def note(self, outcome: Outcome) -> None:
        if outcome.decision.verdict and outcome.result != "deferred":
            self._count = 0
        elif outcome.result != "refused":  # which is its sender's own doing
            self._count, self._time = self._count + 1, time.monotonic()
            self._latest = str(_facts(outcome)["detail"] or "unreadable")

    def trouble(self) -> str | None:
        if self._count < _OUTAGE_MESSAGES or time.monotonic() - self._time > _OUTAGE_SECONDS:
            return None
        return f"the last {self._count} messages were deferred or unscanned: {self._latest}"


OUTAGE = _Outage()


def record(outcome: Outcome) -> None:
    verdict = outcome.decision.verdict
    label = verdict.label if verdict else "unscanned"
    metrics.messages(outcome.frontend, label, outcome.result).inc()
    OUTAGE.note(outcome)
    words = [f"{outcome.frontend} verdict={label} outcome={outcome.result}"]
    if verdict:
        words.append(f"points={verdict.shown_points} tests={','.join(verdict.tests)}")
    words += (_pair(name, value) for name, value in _facts(outcome).items() if value is not None)
    log.info("%s", " ".join(words))


def record_refusal(frontend: str, origin: Origin, cause: str, **details: object) -> None:
    """For a message that passed a limit on its way in, and so never reached the pipeline."""
    decision = Decision("defer", REQUIRED_POINTS, error=FilterdError(cause))
    record(Outcome(frontend, Submission(b"", origin), decision, "refused", details))


def _facts(outcome: Outcome) -> dict[str, object]:
    submission, decision = outcome.submission, outcome.decision
    origin = submission.origin
    return {
        "client": origin.client,
        "helo": origin.helo,
        "login": origin.login,
        "queue_id": origin.queue_id,
        "sender": origin.sender,
        "recipients": len(origin.recipients) or None,
        "to": ",".join(origin.recipients) or None,
        "user": submission.user,
        "message_id": outcome.message_id or None,
        "maildir": submission.maildir,
        "bytes": len(submission.raw) or None,
        "detail": decision.quarantine_id or decision.error,
        **outcome.details,
    }


def _pair(name: str, value: object) -> str:
    """Text is quoted as JSON, so that nothing in it can pass for another field or line."""
    if isinstance(value, int):
        return f"{name}={value}"
    longest = _LONGEST_RECIPIENTS if name == "to" else _LONGEST_VALUE
    return f"{name}={encode_basestring_ascii(str(value)[:longest])}"
