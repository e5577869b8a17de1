"""Dealing with some of a maildir's arrivals: read them, learn from them, judge them."""

import json
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from filterd.decision import Decision
from filterd.errors import FilterdError, WorkerError
from filterd.frontends.watch.context import Context
from filterd.frontends.watch.disposal import Disposal
from filterd.frontends.watch.filing import Arrival, Filing
from filterd.frontends.watch.survey import Survey
from filterd.learning.lessons import Label
from filterd.mailboxes.maildir import Entry, Maildir
from filterd.runtime import metrics
from filterd.runtime.outcome import Outcome
from filterd.state.fingerprints import BYTES_NEEDED, Fingerprint
from filterd.state.ledger import Records, State
from filterd.submission import Submission
from filterd.verdict import Verdict

log = logging.getLogger(__name__)

_BATCH_MESSAGES, _BATCH_BYTES = 256, 8 << 20
_SETTLING_SECONDS = 1  # for the second half of a move that is a copy and a delete
_RESULTS = {"move": "moved", "tag": "tagged", "quarantine": "quarantined"}


class Batch:
    def __init__(
        self, context: Context, maildir: Maildir, records: Records, survey: Survey
    ) -> None:
        self.next_survey = math.inf  # the time at which there is reason for one
        self.failure: OSError | None = None  # of the disk, in dealing with spam
        self._context, self._maildir = context, maildir
        self._records, self._survey = records, survey
        self._config, self._root = context.daemon.config, maildir.location.root
        self._disposal = Disposal(maildir, records, self._config.watch.junk_folder)

    def run(self) -> None:
        survey, existing = self._survey, self._context.options.existing
        filing = Filing(self._records, survey.places, survey.started, survey.surveyed, existing)
        steps = [(arrival, filing.step_for(arrival)) for arrival in self._read()]
        with self._records.transaction():
            for arrival, step in steps:
                if step.action == "note":
                    self._note(arrival, step.state)
                elif step.action == "wait":
                    survey.postpone(arrival.entry)
                    self._survey_at(step.until)
        if self._context.is_learning and self._config.learning.from_outgoing:
            for arrival in (a for a, _ in steps if a.is_sent and a.content.is_readable):
                self._context.note_sent(self._submission(arrival))
        for state in (State.JUNK, State.RESCUED):
            if filed := [a for a, step in steps if step.action == "learn" and step.state is state]:
                self._learn(filed, state)
        if new := [arrival for arrival, step in steps if step.action == "judge"]:
            self._judge(new)
        if self._disposal.has_made_junk:
            self._survey_at(0)

    def _read(self) -> Iterator[Arrival]:
        entries, size = iter(self._survey.take(_BATCH_MESSAGES)), 0
        most = max(self._config.limits.message_bytes, BYTES_NEEDED)
        for entry in entries:
            with self._handling(entry):
                content = self._maildir.read(entry, most)
                fingerprint = Fingerprint.of(entry.name, content.status, content.raw)
                row = self._records.row(entry.folder, fingerprint.name)
                size += len(content.raw)
                # An empty file is still being written, and another watcher may have been here.
                if not content.raw:
                    self._survey.postpone(entry)
                elif not (row and row.is_present):
                    yield Arrival(entry, content, fingerprint, self._records.recall(fingerprint))
            if size > _BATCH_BYTES:
                break
        self._survey.put_back(entries)

    def _note(self, arrival: Arrival, state: State) -> None:
        if arrival.known and arrival.known.state < state:
            self._records.restate(arrival.fingerprint, state)
        self._records.add(arrival.entry.folder, arrival.fingerprint, state)

    def _learn(self, arrivals: list[Arrival], state: State) -> None:
        """The ledger comes last: after a crash the lesson is repeated, which changes nothing."""
        label: Label = "spam" if state is State.JUNK else "ham"
        lessons = [self._submission(arrival) for arrival in arrivals if arrival.content.is_readable]
        is_learning = self._context.is_learning
        if lessons and is_learning:
            try:
                is_taken = self._context.learn(lessons, label)
            except FilterdError as error:
                self._context.problems.report(FilterdError(f"{self._root}: not learned: {error}"))
                is_taken = False
            if not is_taken:
                for arrival in arrivals:
                    self._survey.postpone(arrival.entry)
                return
        with self._records.transaction():
            for arrival in arrivals:
                self._records.restate(arrival.fingerprint, state)
                self._records.add(arrival.entry.folder, arrival.fingerprint, state)
        if lessons and is_learning:
            metrics.WATCH_LESSONS.labels(label).inc(len(lessons))
            log.info(
                "watch learned=%s messages=%d maildir=%s",
                label,
                len(lessons),
                json.dumps(self._root),
            )
        self._survey_at(time.time() + _SETTLING_SECONDS)

    def _judge(self, arrivals: list[Arrival]) -> None:
        submissions = list(map(self._submission, arrivals))
        readable = [
            it for it, a in zip(submissions, arrivals, strict=True) if a.content.is_readable
        ]
        if self._context.is_learning:
            self._context.note_owner(readable)
        decisions, kept = iter(self._context.decide(readable)), []
        pipeline = self._context.daemon.pipeline
        unreadable = Decision("deliver", self._config.required_points)
        for arrival, submission in zip(arrivals, submissions, strict=True):
            decision = next(decisions) if arrival.content.is_readable else unreadable
            with self._handling(arrival.entry):
                if isinstance(decision.error, WorkerError):
                    raise FilterdError(
                        f"{self._root}/{arrival.entry}: not scored yet: {decision.error}"
                    )
                verdict, result = decision.verdict, "kept"
                if verdict and (decision.is_spam or arrival.is_unfinished):
                    result, name = self._dispose(arrival, submission, verdict, decision)
                    decision = replace(decision, quarantine_id=name)
                if result not in _RESULTS.values():
                    kept.append(arrival)
                details = {"file": arrival.entry.name}
                pipeline.record(Outcome("watch", submission, decision, result, details))
        with self._records.transaction():
            for arrival in kept:
                size = str(arrival.content.status.st_size)
                self._records.add(arrival.entry.folder, arrival.fingerprint, State.KEPT, size)

    def _submission(self, arrival: Arrival) -> Submission:
        return Submission(
            arrival.content.raw, maildir=self._root, relays=self._config.trusted_relays
        )

    def _dispose(
        self, arrival: Arrival, submission: Submission, verdict: Verdict, decision: Decision
    ) -> tuple[str, str | None]:
        """What was done, and its ID in the quarantine."""
        action, name = self._config.watch.action, None
        if action == "quarantine" and not decision.may_quarantine:
            action = "move"
        if self._context.options.dry_run:
            return f"would-{action}", None
        try:
            if action == "move":
                self._disposal.move(arrival)
            elif action == "tag":
                self._disposal.tag(arrival, verdict)
            else:
                name = self._disposal.quarantine(
                    arrival, submission, verdict, self._context.daemon.pipeline
                )
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                self.failure = error
            raise
        return _RESULTS[action], name

    @contextmanager
    def _handling(self, entry: Entry) -> Iterator[None]:
        try:
            yield
        except (FilterdError, OSError) as error:
            if not isinstance(error, FileNotFoundError) or self._is_still_there(entry):
                self._context.problems.report(error)
                self._survey.postpone(entry)
            elif not self._context.events:  # or else one will bring its new name
                self._survey_at(0)

    def _is_still_there(self, entry: Entry) -> bool:
        try:
            return self._maildir.status(entry) is not None
        except OSError:
            return False

    def _survey_at(self, when: float) -> None:
        self.next_survey = min(self.next_survey, when)
