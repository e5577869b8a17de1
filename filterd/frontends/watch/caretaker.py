"""One maildir's visits. They run in a thread, one at a time, and are short so all get a turn."""

import math
import time
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from filterd.frontends.watch.batch import Batch
from filterd.frontends.watch.context import Context
from filterd.frontends.watch.events import Hint
from filterd.frontends.watch.records import Records
from filterd.frontends.watch.survey import Survey
from filterd.mailboxes.maildir import Maildir
from filterd.mailboxes.maildir_layout import Location

_BUSY_SECONDS = 0.2


class Outlook(NamedTuple):
    has_more: bool = False
    next_survey: float = math.inf  # a time


class Caretaker:
    def __init__(self, location: Location, context: Context, hint: Hint) -> None:
        self.location = location
        self._context, self._hint = context, hint
        self._records = Records(context.ledger, location.root)
        self.survey = Survey(location, self._records, context.problems)
        self._failures: Counter[int] = Counter()
        self._is_pruned = False

    def visit(self, hints: Collection[str], wants_survey: bool) -> Outlook:
        try:
            with self._context.ledger.claim(self.location.root) as is_ours:
                if not is_ours:
                    return Outlook(next_survey=time.time() + _BUSY_SECONDS)
                with Maildir(self.location) as maildir:
                    return self._work(maildir, hints, wants_survey)
        except Exception:
            self.survey.distrust()  # what was taken up and not recorded must be found again
            raise

    def watch(self, directories: Collection[str]) -> None:
        if self._context.events:
            with self._context.problems.contained():
                self._context.events.watch(self.location.root, directories, self._hint)

    def _work(self, maildir: Maildir, hints: Collection[str], wants_survey: bool) -> Outlook:
        survey, junk_name = self.survey, self._context.daemon.config.watch.junk_folder
        is_first = not survey.surveyed
        if not survey.hinted(maildir, hints) or wants_survey or is_first:
            survey.everything(maildir, junk_name, self.watch)
            self._is_pruned = False
        if is_first and self._context.options.existing:
            self._records.forget_unjudged(self.location.inbox)
            survey.distrust()
            survey.everything(maildir, junk_name, self.watch)
        next_survey = math.inf
        if survey.has_arrivals and not is_first:  # at a start, every maildir is surveyed first
            batch = Batch(self._context, maildir, self._records, survey, self._failures)
            batch.run()
            next_survey = batch.next_survey
        if not (survey.has_arrivals or self._is_pruned):
            self._records.prune()
            self._is_pruned = True
        return Outlook(survey.has_arrivals, next_survey)
