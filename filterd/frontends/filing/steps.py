"""What it means when a message turns up in a folder: new mail, a user's word, or nothing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from filterd.mail.headers import FieldParser, header_block
from filterd.mailboxes.folders import role_of
from filterd.state.fingerprints import Fingerprint
from filterd.state.ledger import Records, Row, State

# Putting mail in a neutral folder, such as Trash, says nothing about it.
Place = Literal["inbox", "junk", "ordinary", "neutral"]

# Junk comes first, so that its lessons apply to the mail that came with it.
URGENCY: dict[Place, int] = {"junk": 0, "inbox": 1, "ordinary": 2, "neutral": 3}

# How long a copy of junk waits for its original to leave Junk, which makes it a rescue.
_COPY_SECONDS, _REPEAT_SECONDS, _LOCAL_REPEAT_SECONDS = 600, 2, 0.03
_BACKDATED_SECONDS = 60
_BY_UPLOADERS = ("x-tuid", "x-offlineimap")
_BY_FILTERS = ("x-spam", "x-spam-flag", "x-spam-status", "x-bogosity")
FIELDS = ("received", "delivered-to", *_BY_UPLOADERS, *_BY_FILTERS)
_RECEIVED, _UPLOADED = FieldParser("received"), FieldParser(*_BY_UPLOADERS)
_DELIVERED = FieldParser("delivered-to")
_VERDICTS = FieldParser(*_BY_FILTERS)


@dataclass(frozen=True)
class Arrival(ABC):
    folder: str
    fingerprint: Fingerprint
    known: Row | None
    head: bytes  # at least the FIELDS of its header
    is_read: bool
    has_flags: bool
    is_synced: bool  # it was brought from a server, where it may have been for long
    delivered: float
    appeared: float  # in this folder, or when it was first seen there

    @property
    @abstractmethod
    def is_in_sent(self) -> bool: ...

    @property
    @abstractmethod
    def is_untouched(self) -> bool:
        """Since it was noted as MOVING."""

    @property
    def is_backdated(self) -> bool:
        return self.appeared - self.delivered > _BACKDATED_SECONDS

    def has_field(self, fields: FieldParser, *openings: bytes) -> bool:
        """With `openings`, one whose value starts with any of them."""
        values = (value for _, value in fields.in_order(header_block(self.head)))
        return any(value.lower().startswith(openings or b"") for value in values)

    @property
    def is_sent(self) -> bool:
        """Whether the user has just written it. What has been received, they have not."""
        return not self.known and self.is_in_sent and not self.has_field(_DELIVERED)

    @property
    def is_unfinished(self) -> bool:
        """Whether we were stopped while tagging or quarantining it."""
        return bool(self.known and self.known.is_same_file and self.known.state is State.REPLACING)

    @property
    def is_client_copy(self) -> bool:
        """For content that we know: whether a mail program wrote this file, not a new delivery."""
        is_handled = self.has_flags or self.is_backdated
        is_synced = self.is_synced or self.has_field(_UPLOADED)
        return is_synced or (is_handled and self.has_field(_RECEIVED))


class Step(NamedTuple):
    action: Literal["judge", "learn", "note", "wait"]
    state: State = State.UNJUDGED  # what the message becomes when it is learned or noted
    until: float = 0.0


class Filing(NamedTuple):
    records: Records
    places: dict[str, Place]
    started: float  # when the mailbox was first surveyed
    surveyed: float  # when all departures were last recorded
    judges_read_mail: bool

    def step_for(self, arrival: Arrival) -> Step:
        place, known = self.places[arrival.folder], arrival.known
        if place == "junk":
            return Step("learn" if self._is_reported(arrival) else "note", State.JUNK)
        if known is None:
            return self._first_meeting(arrival)
        if place == "neutral":
            if known.state is State.JUNK and not self._is_unclear(arrival.folder):
                return self._still_junk(known)
            return Step("note", State.JUNK if known.state is State.MOVING else known.state)
        if known.state is State.JUNK:
            return self._out_of_junk(arrival, known)
        if known.state is State.MOVING and known.is_same_file:
            # We were killed around the move. If the file has been touched, it may be a rescue.
            return Step("judge") if arrival.is_untouched else Step("note", State.RESCUED)
        if known.state is State.RESCUED or (known.is_same_file and known.state <= State.KEPT):
            return Step("note", known.state)
        if known.state is State.KEPT and arrival.is_client_copy:
            return Step("note", State.KEPT)
        return self._first_meeting(arrival)

    def _first_meeting(self, arrival: Arrival) -> Step:
        is_old = arrival.is_synced or arrival.delivered < self.started
        is_wanted = self.judges_read_mail or arrival.is_unfinished
        is_spared = arrival.is_read and is_old and not is_wanted
        is_in_inbox = self.places[arrival.folder] == "inbox"
        return Step("judge" if is_in_inbox and not is_spared else "note")

    def _is_reported(self, arrival: Arrival) -> bool:
        """Whether a person put it in Junk. Learning from a filter would repeat its mistakes."""
        if known := arrival.known:
            is_folder_renamed = known.folder not in self.places
            return known.state not in (State.JUNK, State.MOVING) and not is_folder_renamed
        return arrival.is_read and not arrival.has_field(_VERDICTS, b"yes", b"spam")

    def _is_unclear(self, folder: str) -> bool:
        """Older ledgers list all mail in such a folder as junk, so leaving it is no lesson."""
        return self.places.get(folder) != "junk" and role_of(Path(folder)) == "unclear"

    def _still_junk(self, known: Row) -> Step:
        """For junk that has moved without being rescued."""
        return Step("note", State.UNJUDGED if self._is_unclear(known.folder) else State.JUNK)

    def _out_of_junk(self, arrival: Arrival, known: Row) -> Step:
        rescue = Step("note" if self._is_unclear(known.folder) else "learn", State.RESCUED)
        is_in_inbox = self.places[arrival.folder] == "inbox"
        if known.folder not in self.places:  # the whole folder was renamed or deleted
            is_new = not (known.is_same_file or arrival.is_client_copy)
            return self._first_meeting(arrival) if is_new else self._still_junk(known)
        if known.is_same_file and (is_in_inbox or not known.is_present):
            return rescue
        # The same content may also be a second delivery, or a backup such as a Gmail label.
        is_relayed = arrival.has_field(_RECEIVED)
        is_copy = arrival.is_client_copy or not is_in_inbox
        if is_copy:
            junk = [f for f, place in self.places.items() if place == "junk" or self._is_unclear(f)]
            has_left = not self.records.is_junk_in(junk, arrival.fingerprint)
        else:
            has_left = self.records.has_junk_departed(arrival.fingerprint, arrival.delivered)
        if has_left:
            return rescue
        repeat_seconds = _REPEAT_SECONDS if is_relayed else _LOCAL_REPEAT_SECONDS
        until = arrival.appeared + (_COPY_SECONDS if is_copy else repeat_seconds)
        if self.surveyed < until:
            return Step("wait", until=until)
        if not is_in_inbox:
            return self._still_junk(known)
        return rescue if is_copy and is_relayed else Step("judge")
