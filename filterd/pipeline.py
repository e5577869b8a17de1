"""The one way from a Submission to a Decision, and from a user's word to a lesson."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from filterd.checks.network import CHECKS, Check
from filterd.classifier import Classifier
from filterd.decision import Decision, decide, unscanned
from filterd.errors import FilterdError, LateError, QuarantineError, WorkerError, cause_of
from filterd.files import make_private_folder
from filterd.learning.lessons import Label
from filterd.policy import GTUBE
from filterd.runtime import metrics
from filterd.runtime.pool import FOR_LEARNING, HURRIED, Pool
from filterd.scoring.fusion import NOT_LAID_OUT
from filterd.state.quarantine import Quarantine
from filterd.submission import Envelope, Submission
from filterd.verdict import Reason, Verdict

log = logging.getLogger(__name__)

_CHECK_SECONDS = 5  # a check that takes longer, or half of the deadline, counts for nothing
_LEARNING_SECONDS = 300
_PROBE = Submission(b"Content-Type: text/html\n\n<p>%b</p>" % GTUBE.encode())
_PROBE_SECONDS = 3
_TIME_TO_HURRY = 0.25  # of the deadline
_HURRIED = Reason("HURRIED", 0.0, "the filter was overloaded, so only its plain text was read")


class Pipeline:
    """One config, one model and their workers. A reload makes a new one."""

    def __init__(
        self,
        classifier: Classifier,
        on_worker_death: Callable[[str], None] = lambda _: None,
        checks: Sequence[Check] = CHECKS,
    ) -> None:
        self.config = classifier.config
        self.pool = Pool(classifier, self.config, on_worker_death)
        self.quarantine = Quarantine(self.config.state_directory)
        self._checks, self._learned = checks, classifier.learned.site
        self._learning = asyncio.Lock()
        self._last_scored = -math.inf

    @property
    def lacks_lessons(self) -> bool:
        """Whether the site's learned state cannot be read, so that mail is filtered without it."""
        self._learned.model()
        return self._learned.is_unreadable

    def prepare_quarantine(self) -> None:
        """An empty quarantine shows its commands that they have the right state directory."""
        try:
            make_private_folder(self.quarantine.folder)
        except OSError as error:
            log.warning("cannot quarantine: %s", cause_of(error))

    async def decide(
        self, submission: Submission, envelope: Envelope | None = None, may_reject: bool = False
    ) -> Decision:
        """Never raises. A front end that can leave mail with us gives the `envelope` to release by.

        A decision to quarantine is returned only once the message is on disk.
        """
        try:
            verdict = await self._judge(submission)
        except WorkerError as error:
            log.warning("scoring failed: %s", error)
            return unscanned(error, self.config)
        decision = decide(verdict, self.config, envelope is not None, may_reject)
        if decision.action != "quarantine" or not envelope:
            return decision
        try:
            entry = await asyncio.to_thread(self.quarantine.add, submission.raw, envelope, verdict)
        except (FilterdError, OSError) as error:
            failure = QuarantineError(f"cannot quarantine: {cause_of(error)}")
            return replace(decision, action="defer", error=failure)
        return replace(decision, quarantine_id=entry.id)

    async def learn(self, submissions: Sequence[Submission], label: Label | None) -> Counter[str]:
        """With no label, forget them. They must all be of one maildir, or of none."""
        read = partial(Classifier.lessons, label=label or "ham")
        change = Classifier.learn if label else Classifier.forget
        async with self._learning:  # in order, as a later lesson may correct an earlier one
            lessons = await asyncio.gather(
                *(self.pool.run(read, it, _LEARNING_SECONDS, FOR_LEARNING) for it in submissions)
            )
            store = partial(change, lessons=lessons, maildir=submissions[0].maildir)
            return await self.pool.call(store, "learning", _LEARNING_SECONDS)

    async def trouble(self) -> str | None:
        """Why mail is not being scored, if it is not. With no recent mail, it tries some."""
        if time.monotonic() - self._last_scored < _PROBE_SECONDS:
            return None
        try:
            verdict = await self.pool.run(Classifier.classify, _PROBE, _PROBE_SECONDS)
        except WorkerError as error:
            return f"scoring fails: {error}"
        return (
            None if verdict.is_spam and verdict.is_complete else "scoring misreads a test message"
        )

    async def _judge(self, submission: Submission) -> Verdict:
        """The checks wait on the event loop while a worker reads and scores."""
        started = time.monotonic()
        checking = [asyncio.create_task(self._check(check, submission)) for check in self._checks]
        try:
            verdict = await self._score(submission)
        except BaseException:
            for task in checking:
                task.cancel()
            raise
        finally:
            metrics.SCORING_SECONDS.observe(time.monotonic() - started)
        if verdict.is_complete:
            self._last_scored = time.monotonic()
        for task in checking:
            verdict = verdict.plus(await task)
        return verdict

    async def _score(self, submission: Submission) -> Verdict:
        usual = self.config.actions.deadline_seconds * (1 - _TIME_TO_HURRY)
        try:
            return await self.pool.run(Classifier.classify, submission, usual)
        except LateError:
            left = self.config.actions.deadline_seconds - usual
            verdict = await self.pool.run(Classifier.classify, submission, left, HURRIED)
        # A flood is not this message's fault, but a text that cannot be read at all is.
        reasons = [reason for reason in verdict.reasons if reason != NOT_LAID_OUT]
        return replace(verdict, reasons=reasons).plus([_HURRIED])

    async def _check(self, check: Check, submission: Submission) -> Sequence[Reason]:
        try:
            async with asyncio.timeout(
                min(_CHECK_SECONDS, self.config.actions.deadline_seconds / 2)
            ):
                return await check(submission, self.config)
        except Exception as error:  # no check may cost the message its verdict
            log.warning("the check %s failed: %s", check.__name__, cause_of(error))
            return ()
