"""Dealing with some of a mailbox's arrivals: note them, learn from them, have them judged."""

import json
import logging
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from filterd.errors import FilterdError
from filterd.frontends.filing.context import Context
from filterd.frontends.filing.steps import Arrival, Filing
from filterd.learning.lessons import Label
from filterd.runtime import metrics
from filterd.state.ledger import Records, State
from filterd.submission import Submission

log = logging.getLogger(__name__)

A = TypeVar("A", bound=Arrival)


class Batch(ABC, Generic[A]):
    kind: str  # of mailbox, for the log

    def __init__(self, context: Context, records: Records, mailbox: str) -> None:
        self._context, self._records, self._mailbox = context, records, mailbox
        self._config = context.daemon.config

    def deal_with(self, arrivals: list[A], filing: Filing) -> None:
        steps = [(arrival, filing.step_for(arrival)) for arrival in arrivals]
        if self._context.is_learning and self._config.learning.from_outgoing:
            for submission in self._submissions([it for it in arrivals if it.is_sent]):
                self._context.note_sent(submission)
        with self._records.transaction():
            for arrival, step in steps:
                if step.action == "note":
                    is_news = bool(arrival.known and arrival.known.state < step.state)
                    self._note(arrival, step.state, is_news)
                elif step.action == "wait":
                    self._postpone(arrival, step.until)
        for state in (State.JUNK, State.RESCUED):
            if filed := [a for a, step in steps if step.action == "learn" and step.state is state]:
                self._learn(filed, state)
        if new := [arrival for arrival, step in steps if step.action == "judge"]:
            self._judge(new)

    @abstractmethod
    def _submissions(self, arrivals: list[A]) -> list[Submission]:
        """Of those that can be read."""

    @abstractmethod
    def _postpone(self, arrival: A, until: float | None = None) -> None:
        """With no time, until whatever has failed is next tried."""

    @abstractmethod
    def _judge(self, arrivals: list[A]) -> None: ...

    def _note(self, arrival: A, state: State, is_for_every_copy: bool) -> None:
        if is_for_every_copy:
            self._records.restate(arrival.fingerprint, state)
        self._records.add(arrival.folder, arrival.fingerprint, state, self._remark(arrival, state))

    def _remark(self, arrival: A, state: State) -> str:
        """The note for its row."""
        return ""

    def _learn(self, arrivals: list[A], state: State) -> bool:
        """The ledger comes last: after a crash the lesson is repeated, which changes nothing."""
        label: Label = "spam" if state is State.JUNK else "ham"
        context = self._context
        if lessons := self._submissions(arrivals) if context.is_learning else []:
            try:
                is_taken = context.learn(lessons, label)
            except FilterdError as error:
                context.problems.report(FilterdError(f"{self._mailbox}: not learned: {error}"))
                is_taken = False
            if not is_taken:
                for arrival in arrivals:
                    self._postpone(arrival)
                return False
        with self._records.transaction():
            for arrival in arrivals:
                self._note(arrival, state, is_for_every_copy=True)
        if lessons:
            metrics.WATCH_LESSONS.labels(label).inc(len(lessons))
            where = f"{self.kind}={json.dumps(self._mailbox)}"
            log.info("%s learned=%s messages=%d %s", context.frontend, label, len(lessons), where)
        return True
