"""One account's thread: connecting, working through the queue, and waiting for news."""

import asyncio
import logging
import math
import select
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress
from functools import partial

from filterd.config import Account
from filterd.errors import FilterdError, cause_of
from filterd.frontends.filing.context import Context
from filterd.frontends.imap.batch import ImapBatch
from filterd.frontends.imap.moves import Mover
from filterd.frontends.imap.survey import Survey
from filterd.mailboxes.imap.connection import Connection, ImapError, LoginError, RefusedError
from filterd.mailboxes.imap.folders import INBOX
from filterd.mailboxes.imap.secret import SecretError, stored_secret
from filterd.state.imap_ledger import AccountRecords, ImapLedger

log = logging.getLogger(__name__)

_SMALLEST_BATCH, _LARGEST_BATCH = 128, 1000
_POLLS_BETWEEN_SURVEYS = 20  # of every folder
_TIDYING_SECONDS = 86_400
_FIRST_PAUSE, _LOGIN_PAUSE, _LONGEST_PAUSE = 0.1, 60, 900  # in seconds
_FAILURES_BORNE = 5  # in a row, before they count as trouble
_ONCE_WAIT_SECONDS, _ONCE_PAUSE_SECONDS, _BUSY_SECONDS = 3, 60, 0.2


class WatchedAccount:
    def __init__(self, account: Account, context: Context, ledger: ImapLedger) -> None:
        self.account = account
        self.trouble: str | None = None
        self.surveyed, self.ended = asyncio.Event(), asyncio.Event()
        self._context, self._ledger = context, ledger
        self._records = AccountRecords(ledger, account.name)
        self._wants_read_mail = context.options.existing
        self._failures, self._tidied = 0, time.monotonic()
        self._is_stopping = False
        self._stop_receiver, self._stop_sender = socket.socketpair()
        threading.Thread(target=self._run, name="imap", daemon=True).start()

    def stop(self) -> None:
        self._is_stopping = True
        self._stop_sender.close()

    def _run(self) -> None:
        try:
            while not self._is_stopping:
                try:
                    return self._converse()
                except Exception as error:  # not even a fault of ours may end the watch
                    if (pause := self._pause_after(error)) is None:
                        return None
                self._wait(pause)
            return None
        finally:
            self._stop_receiver.close()
            self._tell(self.surveyed, self.ended)

    def _converse(self) -> None:
        with ExitStack() as stack:
            connection = stack.enter_context(closing(self._connect()))
            survey = Survey(connection, self.account, self._records, self._context.problems)
            listener = self._listener(stack) if "IDLE" in connection.capabilities else None
            surveyed = -math.inf
            while not self._is_stopping:
                seconds = self._context.daemon.config.imap.poll_seconds
                with self._ledger.claim(self.account.name) as is_ours:
                    if is_ours:
                        is_due = time.monotonic() - surveyed > seconds * _POLLS_BETWEEN_SURVEYS
                        surveyed = time.monotonic() if is_due else surveyed
                        self._visit(survey, is_due)
                due = self._records.next_due() if is_ours else time.time() + _BUSY_SECONDS
                left = math.inf if due is None else max(due - time.time(), 0)
                if self._context.options.once and left > _ONCE_WAIT_SECONDS:
                    return
                self._wait(min(seconds, left), listener)
                if listener and not self._is_stopping:
                    listener.stop_idling()
                    listener.start_idling()

    def _connect(self) -> Connection:
        return Connection(self.account, partial(stored_secret, self.account))

    def _listener(self, stack: ExitStack) -> Connection | None:
        """A second connection, which idles while the first works, so that no news is missed."""
        if self._context.options.once:
            return None
        try:
            listener = stack.enter_context(closing(self._connect()))
        except ImapError as error:
            if not (isinstance(error, LoginError) or error.pause_seconds):
                raise
            log.warning("%s is polled, as it takes no second login: %s", self.account.name, error)
            return None
        listener.open(INBOX)
        listener.start_idling()
        return listener

    def _visit(self, survey: Survey, is_thorough: bool) -> None:
        records, problems = self._records, self._context.problems
        survey.everything() if is_thorough else survey.inbox_and_junk()
        if self._wants_read_mail:
            survey.queue_read_mail()
            self._wants_read_mail = False
        self._tell(self.surveyed)
        if is_thorough and not self._context.options.dry_run:
            try:
                Mover(survey).finish_earlier()
            except RefusedError as error:
                problems.report(FilterdError(f"{self.account.name}: not moved: {error}"))
        records.recheck_postponed()
        # Each batch opens the inbox, which can take a server as long as the inbox is large.
        most = min(max(survey.inbox_size // 100, _SMALLEST_BATCH), _LARGEST_BATCH)
        while not self._is_stopping and (taken := records.take(most)):
            folder, queued = taken
            if folder not in survey.places:  # another process has seen more than we have
                return survey.everything()
            try:
                ImapBatch(self._context, survey, folder).run(queued)
            except RefusedError as error:
                if len(queued) == 1:
                    problems.report(FilterdError(f"{self.account.name}: {folder}: {error}"))
            self._failures = 0
            if len(queued) == most:  # new mail does not wait behind a backlog
                survey.look_at(INBOX)
        is_time = time.monotonic() - self._tidied > _TIDYING_SECONDS or self._context.options.once
        if is_time and not self._is_stopping:
            self._tidied = time.monotonic()
            for folder in survey.places:
                survey.find_departures(folder)
            records.prune()
        if self.trouble:
            log.info("%s works again", self.account.name)
        self._failures, self.trouble = 0, None
        return None

    def _pause_after(self, error: Exception) -> float | None:
        """None to give up."""
        if self._is_stopping:
            return None
        self._failures += 1
        is_lasting = isinstance(error, LoginError | SecretError)
        pause = (_LOGIN_PAUSE if is_lasting else _FIRST_PAUSE) * 2 ** min(self._failures - 1, 20)
        asked = error.pause_seconds if isinstance(error, ImapError) else 0
        pause = max(min(pause, _LONGEST_PAUSE if is_lasting else _LONGEST_PAUSE / 10), asked)
        cause = f"{self.account.name}: {cause_of(error)}"
        if is_lasting or self._failures >= _FAILURES_BORNE or pause > _ONCE_PAUSE_SECONDS:
            self.trouble = cause
            self._context.problems.report(FilterdError(cause))
            self._tell(self.surveyed)
            return None if self._context.options.once else pause
        log.warning("%s; trying again in %.1f s", cause, pause)
        return float(pause)

    def _wait(self, seconds: float, listener: Connection | None = None) -> None:
        poll = select.poll()
        poll.register(self._stop_receiver, select.POLLIN)
        if listener:
            poll.register(listener, select.POLLIN)
        poll.poll(1000 * seconds)

    def _tell(self, *events: asyncio.Event) -> None:
        for event in events:
            with suppress(RuntimeError):  # the loop has closed
                self._context.loop.call_soon_threadsafe(event.set)
