"""Reading some of a maildir's arrivals, and acting on the verdicts for the new ones."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from filterd.decision import Decision
from filterd.errors import FilterdError, WorkerError
from filterd.frontends.filing.batch import Batch
from filterd.frontends.filing.steps import Filing
from filterd.frontends.watch.arrival import FileArrival
from filterd.frontends.watch.context import Context
from filterd.frontends.watch.disposal import Disposal
from filterd.frontends.watch.survey import Survey
from filterd.mailboxes.maildir import Entry, Maildir
from filterd.runtime.outcome import Outcome
from filterd.state.fingerprints import BYTES_NEEDED, Fingerprint
from filterd.state.ledger import Records, State
from filterd.submission import Submission
from filterd.verdict import Verdict

_BATCH_MESSAGES, _BATCH_BYTES = 256, 8 << 20
_SETTLING_SECONDS = 1  # for the second half of a move that is a copy and a delete
_RESULTS = {"move": "moved", "tag": "tagged", "quarantine": "quarantined"}


class FileBatch(Batch[FileArrival]):
    kind = "maildir"
    _context: Context

    def __init__(
        self, context: Context, maildir: Maildir, records: Records, survey: Survey
    ) -> None:
        self.next_survey = math.inf  # the time at which there is reason for one
        self.failure: OSError | None = None  # of the disk, in dealing with spam
        super().__init__(context, records, maildir.location.root)
        self._maildir, self._survey, self._root = maildir, survey, maildir.location.root
        self._identity_of = cache(maildir.identity_of)
        self._disposal = Disposal(maildir, records, self._config.watch.junk_folder)

    def run(self) -> None:
        survey, existing = self._survey, self._context.options.existing
        filing = Filing(self._records, survey.places, survey.started, survey.surveyed, existing)
        self.deal_with(list(self._read()), filing)
        if self._disposal.has_made_junk:
            self._survey_at(0)

    def _read(self) -> Iterator[FileArrival]:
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
                    known = self._records.recall(fingerprint)
                    identity = self._identity_of(entry.folder)
                    if known and known.folder != entry.folder and known.note == identity:
                        known = known.in_renamed_folder()
                    yield FileArrival.of(entry, content, fingerprint, known)
            if size > _BATCH_BYTES:
                break
        self._survey.put_back(entries)

    def _remark(self, arrival: FileArrival, state: State) -> str:
        return self._identity_of(arrival.folder) if state is State.JUNK else ""

    def _submissions(self, arrivals: list[FileArrival]) -> list[Submission]:
        return [self._submission(it) for it in arrivals if it.content.is_readable]

    def _postpone(self, arrival: FileArrival, until: float | None = None) -> None:
        self._survey.postpone(arrival.entry)
        self._survey_at(until or math.inf)

    def _learn(self, arrivals: list[FileArrival], state: State) -> bool:
        if is_done := super()._learn(arrivals, state):
            self._survey_at(time.time() + _SETTLING_SECONDS)
        return is_done

    def _judge(self, arrivals: list[FileArrival]) -> None:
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

    def _submission(self, arrival: FileArrival) -> Submission:
        return Submission(
            arrival.content.raw, maildir=self._root, relays=self._config.trusted_relays
        )

    def _dispose(
        self, arrival: FileArrival, submission: Submission, verdict: Verdict, decision: Decision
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
