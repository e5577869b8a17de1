"""What became of a message. Every daemon reports it here, for the log, metrics and history."""

import logging
import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from json.encoder import encode_basestring_ascii
from typing import NamedTuple

from filterd.decision import Decision
from filterd.errors import FilterdError
from filterd.identity import Identity
from filterd.mail.headers import FieldParser, header_block
from filterd.mail.mime import decode_field
from filterd.runtime import metrics
from filterd.state.history.rows import Row, shortened
from filterd.submission import Origin, Submission
from filterd.verdict import REQUIRED_POINTS, Reason, Verdict

log = logging.getLogger(__name__)

_SHOWN = ("from", "subject", "message-id")
_FIELDS = FieldParser(*_SHOWN)
_HOST = socket.gethostname()
_SPARED = "it was not tagged, as it is good mail for another recipient of the same copy"
_LONGEST_VALUE, _LONGEST_RECIPIENTS = 300, 4000
_OUTAGE_MESSAGES, _OUTAGE_SECONDS = 3, 60


class Outcome(NamedTuple):
    frontend: str
    submission: Submission
    decision: Decision
    result: str  # what the front end did, in one word: "delivered", "moved"
    details: Mapping[str, object] = {}  # the front end's own, and never from the message's content
    reply: str | None = None  # the next hop's. It may quote the message, so it is not logged

    @property
    def recipients(self) -> tuple[str, ...]:
        return self.decision.recipients or self.submission.origin.recipients

    @property
    def heading(self) -> tuple[str, ...]:
        """Its From, Subject and Message-ID."""
        if verdict := self.decision.verdict:
            return verdict.sender, verdict.subject, verdict.message_id
        fields = _FIELDS.by_name(header_block(self.submission.raw))
        return tuple(decode_field(fields[name][0]) if name in fields else "" for name in _SHOWN)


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


def announce(outcome: Outcome) -> None:
    verdict = outcome.decision.verdict
    label = verdict.label if verdict else "unscanned"
    metrics.messages(outcome.frontend, label, outcome.result).inc()
    OUTAGE.note(outcome)
    words = [f"{outcome.frontend} verdict={label} outcome={outcome.result}"]
    if verdict:
        words.append(f"points={verdict.shown_points} tests={','.join(verdict.tests)}")
    words += (_pair(name, value) for name, value in _facts(outcome).items() if value is not None)
    log.info("%s", " ".join(words))


def refusal(frontend: str, origin: Origin, cause: str, **details: object) -> Outcome:
    """For a message that passed a limit on its way in, and so never reached the pipeline."""
    decision = Decision("defer", REQUIRED_POINTS, error=FilterdError(cause))
    return Outcome(frontend, Submission(b"", origin), decision, "refused", details)


def history_rows(outcome: Outcome, recipients: Sequence[str]) -> list[Row]:
    """One for each verdict, where recipients with different ones have shared a copy."""
    decision, own = outcome.decision, dict(outcome.decision.own_verdicts)
    if not own:
        return [history_row(outcome, recipients)]
    groups: dict[object, tuple[Verdict | None, list[str]]] = {}
    for recipient in recipients:
        verdict = own.get(recipient, decision.verdict)
        key = verdict and (verdict.rules, verdict.label, *verdict.tests)
        groups.setdefault(key, (verdict, []))[1].append(recipient)
    rows = []
    for verdict, some in groups.values():
        row = history_row(outcome._replace(decision=replace(decision, verdict=verdict)), some)
        is_spared = verdict and verdict.is_spam and not (decision.is_spam or decision.is_exempt)
        rows.append(row._replace(detail=row.detail or _SPARED) if is_spared else row)
    return rows


def history_row(outcome: Outcome, recipients: Sequence[str]) -> Row:
    submission, decision = outcome.submission, outcome.decision
    origin, verdict, (author, subject, message_id) = (
        submission.origin,
        decision.verdict,
        outcome.heading,
    )
    identity = verdict.identity if verdict else Identity()
    failure = outcome.details.get("detail") if outcome.result == "deferred" else None
    return Row(
        time.time(),
        outcome.frontend,
        outcome.result,
        verdict.label if verdict else "unscanned",
        verdict.points if verdict else None,
        verdict.required_points if verdict else decision.required_points,
        tuple(Reason(name, round(it, 2), text) for name, it, text in verdict.reasons)
        if verdict
        else (),
        verdict.rules if verdict else (),
        origin.sender and _cut(origin.sender),
        tuple(map(_cut, recipients)),
        *shortened(author, subject),
        _cut(message_id),
        _cut(origin.client),
        _cut(origin.helo),
        _cut(origin.login),
        _cut(origin.queue_id),
        proved=identity.proved or "",
        signers=tuple(sorted(identity.signers)),
        failure=identity.failure or "",
        maildir=submission.maildir or "",
        size=len(submission.raw),
        quarantine_id=decision.quarantine_id or "",
        reply=_cut(outcome.reply),
        detail=_cut(decision.error or (failure if isinstance(failure, str) else None)),
        host=_HOST,
    )


def _cut(value: object) -> str:
    return str(value)[:_LONGEST_VALUE] if value else ""


def _facts(outcome: Outcome) -> dict[str, object]:
    submission, decision = outcome.submission, outcome.decision
    origin = submission.origin
    return {
        "client": origin.client,
        "helo": origin.helo,
        "login": origin.login,
        "queue_id": origin.queue_id,
        "sender": origin.sender,
        "recipients": len(outcome.recipients) or None,
        "to": ",".join(outcome.recipients) or None,
        "user": submission.user,
        "message_id": outcome.heading[2] or None,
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
