"""The quarantine, as mail that is being filtered uses it: from an event loop, and never raising."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from filterd.config import Config
from filterd.decision import Decision
from filterd.errors import (
    DamagedError,
    DatabaseError,
    FilterdError,
    FormatError,
    QuarantineError,
    cause_of,
)
from filterd.files import make_private_folder
from filterd.mail.headers import FieldParser, header_block
from filterd.runtime.learning import Learning
from filterd.submission import Envelope, Submission
from filterd.users import is_maildir

if TYPE_CHECKING:  # loaded at its first use, as `pipe` seldom needs it
    from filterd.state.quarantine import Quarantine

log = logging.getLogger(__name__)

_STATUS = FieldParser("x-spam-status")


class Holding:
    def __init__(self, config: Config, learning: Learning) -> None:
        self._config, self._learning = config, learning

    @cached_property
    def quarantine(self) -> "Quarantine":
        from filterd.state.quarantine import Quarantine

        return Quarantine(self._config)

    def prepare(self) -> None:
        """An empty quarantine shows its commands that they have the right state directory."""
        try:
            if not self.quarantine.is_shared:
                make_private_folder(self.quarantine.folder.path)
        except OSError as error:
            log.warning("cannot quarantine: %s", cause_of(error))

    async def share_files(self) -> None:
        try:
            await asyncio.to_thread(self.quarantine.share_files)
        except (FilterdError, OSError) as error:
            log.warning("quarantined files are not yet in the database: %s", cause_of(error))

    async def hold(
        self, submission: Submission, envelope: Envelope, decision: Decision
    ) -> Decision:
        """The decision with its ID in the quarantine, or what to do instead."""
        assert decision.verdict
        try:
            envelope = self.addressed(submission, envelope)
            if decision.recipients:
                envelope = envelope.only_for(decision.recipients)
            add = self.quarantine.add
            entry = await asyncio.to_thread(add, submission, envelope, decision.verdict)
        except (FilterdError, OSError) as error:
            failure = QuarantineError(f"cannot quarantine: {cause_of(error)}")
            # A database that is down must not stop the mail. A full disk would stop it anyway.
            is_down = isinstance(error, DatabaseError | DamagedError | FormatError)
            is_passed = is_down and self._config.actions.on_failure == "pass"
            return replace(decision, action="deliver" if is_passed else "defer", error=failure)
        return replace(decision, quarantine_id=entry.id)

    async def withdraw(self, decisions: list[Decision]) -> None:
        """Take a message out of the quarantine again, as its sender has to keep it after all."""
        from filterd.state.quarantine_index import Search

        for name in filter(None, (it.quarantine_id for it in decisions)):
            with suppress(FilterdError, OSError):  # which leaves a duplicate at worst
                await asyncio.to_thread(self.quarantine.discard, name, Search())

    def addressed(self, submission: Submission, envelope: Envelope) -> Envelope:
        """Mail for a maildir is found under its user too, and its release teaches them."""
        if not envelope.maildir:
            return envelope
        users = self._learning.recall.users_of(submission)
        return replace(envelope, rcpt_to=tuple(f"<{it}>" for it in users if not is_maildir(it)))

    async def was_released(self, submission: Submission) -> bool:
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
