"""The one way from a Submission to a Decision."""

import json
import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from filterd.assessment import Assessment
from filterd.checks.authentication_results import written
from filterd.classifier import Classifier
from filterd.decision import (
    Decision,
    Ruling,
    Splitting,
    decide_for_each,
    merged,
    sharing_a_copy,
    unscanned,
)
from filterd.errors import (
    FilterdError,
    WorkerError,
)
from filterd.policy import GTUBE
from filterd.runtime.automatic_learning import AutomaticLearning
from filterd.runtime.holding import Holding
from filterd.runtime.hurrying import assess_in_time
from filterd.runtime.learning import Learning
from filterd.runtime.pool import Pool
from filterd.submission import Envelope, Submission
from filterd.verdict import Reason, Verdict

# These are loaded at their first use, as `pipe` starts for each message and seldom needs them.
if TYPE_CHECKING:
    from filterd.runtime.history import HistoryWriter
    from filterd.runtime.online import Online
    from filterd.runtime.outcome import Outcome

log = logging.getLogger(__name__)

_PROBE = Submission(b"Content-Type: text/html\n\n<p>%b</p>" % GTUBE.encode())
_PROBE_SECONDS = 3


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
        self.learning = Learning(classifier, self.pool)
        self.holding = Holding(self.config, self.learning)
        self._is_dry_run = is_dry_run
        self._time_scoring: Callable[[float], None] = lambda _: None
        self.classifier = classifier
        self._automatic = AutomaticLearning(self.config, self.learning)
        self._online: Online | None = None
        self._last_scored = -math.inf
        self._under_way, self._is_closed = 0, False

    @cached_property
    def history(self) -> "HistoryWriter | None":
        from filterd.runtime.history import HistoryWriter

        return None if self._is_dry_run else HistoryWriter(self.config)

    @property
    def lacks_dns(self) -> bool:
        return bool(self._online and self._online.resolver.is_down)

    def start(self) -> None:
        """For a daemon: load what mail will need, and only then fork the workers."""
        from filterd.runtime import metrics

        self._time_scoring = metrics.SCORING_SECONDS.observe
        _ = self.holding.quarantine, self.history  # before several threads can ask at once
        if self.config.dns.enabled is not False:
            self.online()
        self.classifier.preload()
        self.pool.start()

    def close(self) -> None:
        """Mail that is under way is still judged."""
        self.pool.close()
        if self.history:
            self.history.close()
        self._is_closed = True
        self._close_resolver()

    async def succeed(self, old: "Pipeline") -> None:
        """At a reload. This one closes if it would have to go on without the state."""
        await self.learning.refresh()
        places = {(it.database, it.state_directory) for it in (self.config, old.config)}
        loses_lessons = self.learning.recall.is_unreadable and old.learning.recall.has_any
        loses_lists = self.classifier.lists.is_unreadable and old.classifier.lists.by_owner
        if len(places) == 1 and (loses_lessons or loses_lists):
            self.close()
            raise FilterdError("the lessons and lists that are in memory cannot be read again now")
        if len(places) > 1 and self.learning.recall.is_unreadable:
            self.close()
            raise FilterdError("the state cannot be read where the new config has it")
        if self.history and old.history:
            old.history.hand_over(self.history)

    async def decide(
        self,
        submission: Submission,
        envelope: Envelope | None = None,
        may_reject: bool = False,
        is_thorough: bool = False,
    ) -> Decision:
        """One decision for all its recipients."""
        (decision,) = await self.decide_apart(
            submission, envelope, may_reject, "not at all", is_thorough
        )
        return decision

    async def decide_apart(
        self,
        submission: Submission,
        envelope: Envelope | None,
        may_reject: bool,
        how: Splitting,
        is_thorough: bool = False,
    ) -> list[Decision]:
        """Never raises. A front end that can leave mail with us gives the `envelope` to release by.

        A decision to quarantine is returned only once the message is on disk. One to reject or to
        defer is always the only one.
        """
        is_outgoing = submission.is_outgoing(self.config)
        try:
            assessment, results, submission = await self._judge(
                submission, is_outgoing, is_thorough
            )
        except WorkerError as error:
            log.warning("scoring failed: %s", error)
            return [self.unscanned(submission, error)]
        rulings = await self._rulings(submission, assessment, is_outgoing)
        decisions = decide_for_each(list(rulings.values()), is_outgoing, bool(envelope), may_reject)
        if len(decisions) > 1:
            each = zip(rulings, decisions, strict=True)
            decisions = merged([replace(it, recipients=(to,)) for to, it in each], how)
        if self._asks_dns(submission):
            own = self.config.own_authserv_id
            decisions = [replace(it, own_authserv_id=own, results=results) for it in decisions]
        for number, decision in enumerate(decisions):
            if envelope and decision.action == "quarantine":
                decisions[number] = stored = await self.holding.hold(submission, envelope, decision)
                if stored.action == "defer":
                    await self.holding.withdraw(decisions)
                    return [replace(stored, recipients=(), own_verdicts=())]
        if how == "by quarantining" and sum(it.action == "deliver" for it in decisions) > 1:
            return sharing_a_copy(decisions)  # with those for whom it could not be held
        return decisions

    async def _rulings(
        self, submission: Submission, assessment: Assessment, is_outgoing: bool
    ) -> dict[str, Ruling]:
        """By each recipient's address."""
        addressees = self.learning.recall.addressees_of(submission)
        found = await self.learning.findings(assessment, [it.user for it in addressees])
        rulings = {
            addressee.address or "": self.classifier.ruling(assessment, findings, addressee)
            for addressee, findings in zip(addressees, found, strict=True)
        }
        verdicts = [ruling.verdict for ruling in rulings.values()]
        spam = [verdict for verdict in verdicts if verdict.is_spam]
        if not is_outgoing:
            self._automatic.from_traps(submission, verdicts)
        elif len(spam) == len(verdicts):
            _note_outgoing_spam(submission, spam[0])
        else:
            self._automatic.from_outgoing(submission)
        if spam and await self.holding.was_released(submission):
            return {to: it._replace(verdict=_released(it.verdict)) for to, it in rulings.items()}
        return rulings

    def record(self, outcome: "Outcome") -> None:
        """From any thread."""
        from filterd.runtime.outcome import announce, history_rows

        announce(outcome)
        if self.history and self.config.history.enabled:
            submission, recipients = outcome.submission, outcome.recipients
            if submission.maildir:  # whatever its headers say, it is that user's
                recipients = tuple(self.learning.recall.users_of(submission))
            elif submission.user:
                recipients = (submission.user,)
            for row in history_rows(outcome, recipients):
                self.history.add(row)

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

    def _asks_dns(self, submission: Submission) -> bool:
        """After delivery, a look-up could tell a sender who is reading."""
        enabled = self.config.dns.enabled
        return submission.is_in_transit if enabled == "auto" else enabled

    async def _judge(
        self, submission: Submission, is_outgoing: bool, is_thorough: bool
    ) -> tuple[Assessment, tuple[str, str] | None, Submission]:
        """If it verified the sender: with its Authentication-Results, and what they proved."""
        await self.learning.refresh()
        started, results = time.monotonic(), None
        score = partial(assess_in_time, self.classifier, self.pool, started, is_thorough)
        self._under_way += 1
        try:
            if is_outgoing or not self._asks_dns(submission):
                assessment = await score(submission)
            else:
                judgement = await self.online().judge(submission, score)
                assessment, verification, submission = judgement
                results = written(self.config.own_authserv_id, verification.results)
        finally:
            self._under_way -= 1
            self._close_resolver()
            self._time_scoring(time.monotonic() - started)
        if assessment.verdict.is_complete:
            self._last_scored = time.monotonic()
        return assessment, results, submission

    def online(self) -> "Online":
        if not self._online:
            from filterd.runtime import metrics
            from filterd.runtime.online import Online

            self._online = Online(self.config, self.pool, metrics.count_query)
        return self._online

    def _close_resolver(self) -> None:
        if self._online and self._is_closed and not self._under_way:
            self._online.resolver.close()
            self._online = None


def _released(verdict: Verdict) -> Verdict:
    return verdict.plus(
        [Reason("RELEASED", -verdict.points, "it was released from the quarantine")]
    )


def _note_outgoing_spam(submission: Submission, verdict: Verdict) -> None:
    """A stolen password or an infected machine, as likely as not."""
    from filterd.runtime import metrics

    login, client = submission.origin.login, submission.origin.client
    metrics.OUTGOING_SPAM.labels(login or "").inc()
    who = f"login={json.dumps(login)} client={json.dumps(client)}"
    log.warning("outgoing spam %s points=%s", who, verdict.shown_points)
