"""Fetching some of an account's queue, and acting on the verdicts for the new mail."""

import time
from dataclasses import replace

from filterd.decision import Decision
from filterd.errors import FilterdError, WorkerError
from filterd.frontends.filing.batch import Batch
from filterd.frontends.filing.context import Context
from filterd.frontends.filing.steps import Filing
from filterd.frontends.imap.arrival import ImapArrival, identify
from filterd.frontends.imap.moves import Mover
from filterd.frontends.imap.survey import Survey
from filterd.mailboxes.imap.connection import ImapError, RefusedError
from filterd.mailboxes.imap.folders import INBOX
from filterd.mailboxes.imap.reading import shares_of
from filterd.runtime.outcome import Outcome
from filterd.state.imap_ledger import Queued
from filterd.state.ledger import Row, State
from filterd.submission import Submission

_RETRY_SECONDS, _JUDGED_AT_ONCE = 60, 128
# Mail from before the first start has no row. If it comes into Junk, somebody has put it there.
_FROM_BEFORE = Row(INBOX, State.UNJUDGED, "", is_present=False, is_same_file=True)


class ImapBatch(Batch[ImapArrival]):
    kind = "account"

    def __init__(self, context: Context, survey: Survey, folder: str) -> None:
        super().__init__(context, survey.records, survey.account.name)
        self._survey, self._folder = survey, folder
        self._validity = survey.marks[folder].validity

    def run(self, queued: list[Queued]) -> None:
        survey, surveyed = self._survey, time.time()
        started = survey.records.started or surveyed
        arrivals = {it.uid: it for it in self._arrivals(queued, started)}
        existing = self._context.options.existing
        filing = Filing(survey.records, survey.places, started, surveyed, existing)
        for share in shares_of({uid: it.size for uid, it in arrivals.items()}, _JUDGED_AT_ONCE):
            self.deal_with([arrivals[uid] for uid in share], filing)

    def _arrivals(self, queued: list[Queued], started: float) -> list[ImapArrival]:
        survey, records, folder = self._survey, self._survey.records, self._folder
        found = identify(survey.connection, folder, self._validity, [it.uid for it in queued])
        is_junk, new = survey.places[folder] == "junk", []
        with records.transaction():
            for uid, since, is_stock in queued:
                summary, fingerprint = found.get(uid) or (None, None)
                if (
                    not (summary and fingerprint)
                    or summary.is_deleted
                    or records.row(folder, fingerprint.name)
                    or records.renumber(folder, fingerprint)
                ):
                    records.done(folder, [uid])
                elif is_stock and is_junk and not records.recall(fingerprint):
                    records.add(folder, fingerprint, State.JUNK)
                else:
                    new.append((uid, since, summary, fingerprint))
        if not is_junk:
            survey.confirm(copy for *_, it in new for copy in records.junk_copies(it))
        is_sent = survey.folders.all[folder].role == "sent"
        return [
            ImapArrival(
                folder,
                fingerprint,
                records.recall(fingerprint)
                or (_FROM_BEFORE if is_junk and summary.delivered < started - 1 else None),
                head=summary.fields,
                is_read="\\seen" in summary.flags,
                has_flags=bool(summary.flags - {"\\recent"}),
                is_synced=False,
                delivered=summary.delivered,
                appeared=since,
                uid=uid,
                size=summary.size,
                is_newly_sent=is_sent and summary.delivered >= started - 1,
                has_twin=records.has_twin(fingerprint),
            )
            for uid, since, summary, fingerprint in new
        ]

    def _submissions(self, arrivals: list[ImapArrival]) -> list[Submission]:
        return list(self._fetch(arrivals).values())

    def _fetch(self, arrivals: list[ImapArrival]) -> dict[int, Submission]:
        if not arrivals:
            return {}
        connection, config, user = self._survey.connection, self._config, self._survey.account.owner
        connection.reopen(self._folder, self._validity)
        bodies = connection.bodies(
            {it.uid: it.size for it in arrivals}, config.limits.message_bytes
        )
        for uid in connection.summaries([it.uid for it in arrivals if it.uid not in bodies]):
            cause = f"{self._mailbox}: {self._folder}: the server lists UID {uid} but withholds it"
            self._context.problems.report(FilterdError(cause))
        relays = config.trusted_relays
        return {uid: Submission(raw, user=user, relays=relays) for uid, raw in bodies.items()}

    def _postpone(self, arrival: ImapArrival, until: float | None = None) -> None:
        due = until or time.time() + _RETRY_SECONDS
        self._survey.records.postpone(self._folder, arrival.uid, due)

    def _judge(self, arrivals: list[ImapArrival]) -> None:
        """The ledger comes first, so that no verdict is given twice."""
        records, mover = self._survey.records, Mover(self._survey)
        submissions, is_dry_run = self._fetch(arrivals), self._context.options.dry_run
        decisions = self._context.decide(list(submissions.values()))
        decided = dict(zip(submissions, decisions, strict=True))
        kept, spam = list[ImapArrival](), list[ImapArrival]()
        for arrival in (it for it in arrivals if it.uid in decided):  # or it is tried again
            if isinstance(error := decided[arrival.uid].error, WorkerError):
                cause = f"{self._mailbox}: UID {arrival.uid} is not scored yet: {error}"
                self._context.problems.report(FilterdError(cause))
                self._postpone(arrival)
            else:
                (spam if decided[arrival.uid].is_spam and not is_dry_run else kept).append(arrival)
        moves = mover.plan([it.fingerprint for it in spam])
        with records.transaction():
            for arrival in kept:
                records.add(INBOX, arrival.fingerprint, State.KEPT)
            for move in moves:
                records.begin_move(INBOX, move)
        for uid in (it.uid for it in kept):
            result = "would-move" if decided[uid].is_spam else "kept"
            self._record(uid, submissions[uid], decided[uid], result)
        failure = None
        try:
            if moves:
                mover.move(moves)
        except ImapError as error:
            failure = error
        for uid in (it.uid for it in spam):
            decision = replace(decided[uid], error=failure)
            self._record(uid, submissions[uid], decision, "deferred" if failure else "moved")
        if isinstance(failure, RefusedError):
            self._context.problems.report(FilterdError(f"{self._mailbox}: not moved: {failure}"))
        elif failure:
            raise failure

    def _record(self, uid: int, submission: Submission, decision: Decision, result: str) -> None:
        outcome = Outcome("imap", submission, decision, result, {"uid": uid})
        self._context.daemon.pipeline.record(outcome)
