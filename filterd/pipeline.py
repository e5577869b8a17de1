"""The one way from a Submission to a Decision."""

import asyncio
import json
import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from filterd.checks.authentication_results import written
from filterd.classifier import Classifier
from filterd.decision import Decision, decide, unscanned
from filterd.errors import (
    DamagedError,
    DatabaseError,
    FilterdError,
    FormatError,
    LateError,
    QuarantineError,
    WorkerError,
    cause_of,
)
from filterd.files import make_private_folder
from filterd.mail.headers import FieldParser, header_block
from filterd.policy import GTUBE
from filterd.runtime import metrics
from filterd.runtime.automatic_learning import AutomaticLearning
from filterd.runtime.learning import Learning
from filterd.runtime.pool import HURRIED, Pool
from filterd.scoring.fusion import NOT_LAID_OUT
from filterd.state.quarantine import Quarantine
from filterd.submission import Envelope, Submission
from filterd.users import is_maildir
from filterd.verdict import Reason, Verdict

if TYPE_CHECKING:
    from filterd.runtime.online import Online

log = logging.getLogger(__name__)

_PROBE = Submission(b"Content-Type: text/html\n\n<p>%b</p>" % GTUBE.encode())
_PROBE_SECONDS = 3
_TIME_TO_HURRY = 0.25  # of the deadline
_HURRIED = Reason("HURRIED", 0.0, "the filter was overloaded, so only its plain text was read")
_STATUS = FieldParser("x-spam-status")


class Pipeline:
    """One config, one model and their workers. A reload makes a new one."""

    def __init__(
        self,
        classifier: Classifier,
        on_worker_death: Callable[[str], None] = lambda _: None,
        is_dry_run: bool = False,
    ) -> None:
        classifier.learned.may_convert = not is_dry_run
        self.config = classifier.config
        self.pool = Pool(classifier, self.config, on_worker_death)
        self.quarantine = Quarantine(self.config)
        self.learning = Learning(classifier, self.pool)
        self._classifier = classifier
        self._automatic = AutomaticLearning(self.config, self.learning)
        self._online: Online | None = None
        self._last_scored = -math.inf
        self._under_way, self._is_closed = 0, False

    @property
    def lacks_dns(self) -> bool:
        return bool(self._online and self._online.resolver.is_down)

    def start(self) -> None:
        """For a daemon: load what mail will need, and only then fork the workers."""
        if self.config.dns.enabled is not False:
            self._connected()
        self.pool.start()

    def close(self) -> None:
        """Mail that is under way is still judged."""
        self.pool.close()
        self._is_closed = True
        self._close_resolver()

    def prepare_quarantine(self) -> None:
        """An empty quarantine shows its commands that they have the right state directory."""
        try:
            if not self.quarantine.is_shared:
                make_private_folder(self.quarantine.folder.path)
        except OSError as error:
            log.warning("cannot quarantine: %s", cause_of(error))

    async def share_quarantine(self) -> None:
        try:
            await asyncio.to_thread(self.quarantine.share_files)
        except (FilterdError, OSError) as error:
            log.warning("quarantined files are not yet in the database: %s", cause_of(error))

    async def decide(
        self, submission: Submission, envelope: Envelope | None = None, may_reject: bool = False
    ) -> Decision:
        """Never raises. A front end that can leave mail with us gives the `envelope` to release by.

        A decision to quarantine is returned only once the message is on disk.
        """
        is_outgoing = submission.is_outgoing(self.config)
        try:
            verdict, results, submission = await self._judge(submission, is_outgoing)
        except WorkerError as error:
            log.warning("scoring failed: %s", error)
            return self.unscanned(submission, error)
        if not is_outgoing:
            verdict = self._automatic.from_traps(submission, verdict)
        elif verdict.is_spam:
            _note_outgoing_spam(submission, verdict)
        else:
            self._automatic.from_outgoing(submission)
        if verdict.is_spam and await self._was_released(submission):
            verdict = verdict.plus(
                [Reason("RELEASED", -verdict.points, "it was released from the quarantine")]
            )
        if is_outgoing and self.config.actions.outgoing == "pass":
            decision = Decision("deliver", self.config.required_points, verdict, is_exempt=True)
        else:
            decision = decide(verdict, self.config, envelope is not None, may_reject)
        if self._asks_dns(submission):
            decision = replace(
                decision, own_authserv_id=self.config.own_authserv_id, results=results
            )
        if decision.action != "quarantine" or not envelope:
            return decision
        try:
            envelope = self.addressed(submission, envelope)
            entry = await asyncio.to_thread(self.quarantine.add, submission, envelope, verdict)
        except (FilterdError, OSError) as error:
            failure = QuarantineError(f"cannot quarantine: {cause_of(error)}")
            # A database that is down must not stop the mail. A full disk would stop it anyway.
            is_down = isinstance(error, DatabaseError | DamagedError | FormatError)
            is_passed = is_down and self.config.actions.on_failure == "pass"
            return replace(decision, action="deliver" if is_passed else "defer", error=failure)
        return replace(decision, quarantine_id=entry.id)

    def addressed(self, submission: Submission, envelope: Envelope) -> Envelope:
        """Mail for a maildir is found under its user too, and its release teaches them."""
        if not envelope.maildir:
            return envelope
        users = self.learning.recall.users_of(submission)
        return replace(envelope, rcpt_to=tuple(f"<{it}>" for it in users if not is_maildir(it)))

    def unscanned(self, submission: Submission, error: FilterdError) -> Decision:
        config = self.config
        return replace(
            unscanned(error, config),
            is_exempt=config.actions.outgoing == "pass" and submission.is_outgoing(config),
            own_authserv_id=config.own_authserv_id if self._asks_dns(submission) else None,
        )

    async def trouble(self) -> str | None:
        """Why mail is not being scored, if it is not. With no recent mail, it tries some."""
        if time.monotonic() - self._last_scored < _PROBE_SECONDS:
            return None
        try:
            verdict, *_ = await self.pool.run(Classifier.assess, _PROBE, _PROBE_SECONDS)
        except WorkerError as error:
            return f"scoring fails: {error}"
        return (
            None if verdict.is_spam and verdict.is_complete else "scoring misreads a test message"
        )

    async def _was_released(self, submission: Submission) -> bool:
        """For a front end that comes after the quarantine. Anyone can write the header."""
        if submission.reported.recipients:
            return False
        marks = _STATUS.in_order(header_block(submission.raw))
        if not any(b"RELEASED" in value for _, value in marks):
            return False
        try:
            return await asyncio.to_thread(self.quarantine.was_released, submission.raw)
        except (FilterdError, OSError) as error:
            log.warning("cannot tell whether a message was released: %s", cause_of(error))
            return False

    def _asks_dns(self, submission: Submission) -> bool:
        """After delivery, a look-up could tell a sender who is reading."""
        enabled = self.config.dns.enabled
        return submission.is_in_transit if enabled == "auto" else enabled

    async def _judge(
        self, submission: Submission, is_outgoing: bool
    ) -> tuple[Verdict, tuple[str, str] | None, Submission]:
        """If it verified the sender: with its Authentication-Results, and what they proved."""
        await self.learning.refresh()
        started, results = time.monotonic(), None
        score = partial(self._score, started=started)
        self._under_way += 1
        try:
            if is_outgoing or not self._asks_dns(submission):
                verdict = await score(submission)
            else:
                verdict, verification, submission = await self._connected().judge(submission, score)
                results = written(self.config.own_authserv_id, verification.results)
        finally:
            self._under_way -= 1
            self._close_resolver()
            metrics.SCORING_SECONDS.observe(time.monotonic() - started)
        if verdict.is_complete:
            self._last_scored = time.monotonic()
        return verdict, results, submission

    def _connected(self) -> "Online":
        if not self._online:
            from filterd.runtime.online import Online  # a pipe seldom needs its libraries

            self._online = Online(self.config, self.pool, metrics.count_query)
        return self._online

    def _close_resolver(self) -> None:
        if self._online and self._is_closed and not self._under_way:
            self._online.resolver.close()
            self._online = None

    async def _score(self, submission: Submission, started: float) -> Verdict:
        left = self.config.actions.deadline_seconds * _TIME_TO_HURRY
        usual = self.config.actions.deadline_seconds - left - (time.monotonic() - started)
        job = self._classifier.assessing
        try:
            assessment = await self.pool.run(job, submission, usual)
        except LateError:
            assessment = await self.pool.run(job, submission, left, HURRIED)
            # A flood is not this message's fault, but a text that cannot be read at all is.
            reasons = [reason for reason in assessment.verdict.reasons if reason != NOT_LAID_OUT]
            verdict = replace(assessment.verdict, reasons=reasons).plus([_HURRIED])
            assessment = assessment._replace(verdict=verdict)
        return assessment.concluded(await self.learning.findings(submission, assessment))


def _note_outgoing_spam(submission: Submission, verdict: Verdict) -> None:
    """A stolen password or an infected machine, as likely as not."""
    login, client = submission.origin.login, submission.origin.client
    metrics.OUTGOING_SPAM.labels(login or "").inc()
    who = f"login={json.dumps(login)} client={json.dumps(client)}"
    log.warning("outgoing spam %s points=%s", who, verdict.shown_points)
