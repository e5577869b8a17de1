"""Dealing with some of a maildir's arrivals: read them, learn from them, judge them."""

import json
import logging
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import prometheus_client

from filterd.errors import FilterdError
from filterd.frontends.watch import learners
from filterd.frontends.watch.context import Context
from filterd.frontends.watch.disposal import Disposal
from filterd.frontends.watch.filing import Arrival, Filing
from filterd.frontends.watch.identity import BYTES_NEEDED, Identity
from filterd.frontends.watch.records import Records, State
from filterd.frontends.watch.survey import Survey
from filterd.learning.lessons import Label
from filterd.mailboxes.maildir import Entry, Maildir
from filterd.runtime.workers import ScoringError
from filterd.verdict import Verdict

log = logging.getLogger(__name__)

_LESSONS = prometheus_client.Counter(
    "filterd_watch_lessons", "Messages taught by filing", ["label"]
)
_BATCH_MESSAGES, _BATCH_BYTES = 256, 8 << 20
_TEACHING_SECONDS = 300
_SETTLING_SECONDS = 1  # for the second half of a move that is a copy and a delete
_SCORING_ATTEMPTS = 3
_OUTCOMES = {"move": "moved", "tag": "tagged", "quarantine": "quarantined"}


class Batch:
    def __init__(
        self,
        context: Context,
        maildir: Maildir,
        records: Records,
        survey: Survey,
        failures: Counter[int],
    ) -> None:
        self.next_survey = math.inf  # the time at which there is reason for one
        self._context, self._maildir = context, maildir
        self._records, self._survey = records, survey
        self._failures = failures  # of scoring, by the hash of a file's name
        self._config, self._root = context.daemon.config, maildir.location.root
        self._learner = learners.learner_directory(self._config.state_directory, self._root)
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
        for state in (State.JUNK, State.RESCUED):
            if filed := [a for a, step in steps if step.action == "teach" and step.state is state]:
                self._teach(filed, state)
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
                identity = Identity.of(entry.name, content.status, content.raw)
                row = self._records.row(entry.folder, identity.name)
                size += len(content.raw)
                # An empty file is still being written, and another watcher may have been here.
                if not content.raw:
                    self._survey.postpone(entry)
                elif not (row and row.is_present):
                    yield Arrival(entry, content, identity, self._records.recall(identity))
            if size > _BATCH_BYTES:
                break
        self._survey.put_back(entries)

    def _note(self, arrival: Arrival, state: State) -> None:
        if arrival.known and arrival.known.state < state:
            self._records.restate(arrival.identity, state)
        self._records.add(arrival.entry.folder, arrival.identity, state)

    def _teach(self, arrivals: list[Arrival], state: State) -> None:
        """The ledger comes last: after a crash the lesson is repeated, which changes nothing."""
        label: Label = "spam" if state is State.JUNK else "ham"
        raws = [arrival.content.raw for arrival in arrivals if arrival.content.is_readable]
        is_learning = self._config.watch.learn and not self._context.options.dry_run
        if raws and is_learning:
            try:
                job = partial(learners.teach, self._learner, label)
                self._context.run(job, raws, _TEACHING_SECONDS)
            except ScoringError as error:
                self._context.problems.report(FilterdError(f"{self._root}: not learned: {error}"))
                for arrival in arrivals:
                    self._survey.postpone(arrival.entry)
                return
        with self._records.transaction():
            for arrival in arrivals:
                self._records.restate(arrival.identity, state)
                self._records.add(arrival.entry.folder, arrival.identity, state)
        if raws and is_learning:
            _LESSONS.labels(label).inc(len(raws))
            log.info(
                "watch learned=%s messages=%d maildir=%s", label, len(raws), json.dumps(self._root)
            )
        self._survey_at(time.time() + _SETTLING_SECONDS)

    def _judge(self, arrivals: list[Arrival]) -> None:
        raws = [arrival.content.raw for arrival in arrivals if arrival.content.is_readable]
        results = iter(self._context.score(partial(learners.classify, self._learner), raws))
        kept = []
        for arrival in arrivals:
            with self._handling(arrival.entry):
                result = next(results) if arrival.content.is_readable else None
                verdict = self._verdict_in(result, arrival)
                outcome = "kept"
                if verdict and (verdict.is_spam or arrival.is_unfinished):
                    outcome = self._dispose(arrival, verdict)
                if outcome not in _OUTCOMES.values():
                    kept.append(arrival)
                file = arrival.entry.name
                self._context.daemon.record(
                    "watch", verdict, outcome, maildir=self._root, file=file
                )
        with self._records.transaction():
            for arrival in kept:
                size = str(arrival.content.status.st_size)
                self._records.add(arrival.entry.folder, arrival.identity, State.KEPT, size)

    def _verdict_in(
        self, result: Verdict | ScoringError | None, arrival: Arrival
    ) -> Verdict | None:
        name = arrival.identity.name
        if isinstance(result, ScoringError):
            self._failures[name] += 1
            if self._failures[name] < _SCORING_ATTEMPTS:
                raise FilterdError(f"{self._root}/{arrival.entry}: not scored yet: {result}")
        self._failures.pop(name, None)
        return result if isinstance(result, Verdict) else None

    def _dispose(self, arrival: Arrival, verdict: Verdict) -> str:
        action = self._config.watch.action
        if self._context.options.dry_run:
            return f"would-{action}"
        if action == "move":
            self._disposal.move(arrival)
        elif action == "tag":
            self._disposal.tag(arrival, verdict)
        else:
            self._disposal.hold(arrival, verdict, self._context.daemon.quarantine)
        return _OUTCOMES[action]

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
