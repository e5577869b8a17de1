"""A message that has turned up in a folder on the server."""

from collections.abc import Sequence
from dataclasses import dataclass

from filterd.frontends.filing.steps import FIELDS, Arrival
from filterd.mailboxes.imap.connection import Connection, Summary
from filterd.state.fingerprints import LASTING_FIELDS, Fingerprint
from filterd.state.imap_ledger import name_of

_FIELDS = tuple(dict.fromkeys((*LASTING_FIELDS, *FIELDS)))


@dataclass(frozen=True)
class ImapArrival(Arrival):
    uid: int
    size: int
    is_newly_sent: bool
    has_twin: bool  # with the same size and date, so the server has copied it

    @property
    def is_in_sent(self) -> bool:
        return self.is_newly_sent

    @property
    def is_untouched(self) -> bool:
        return False  # it has a new UID, so it has been somewhere

    @property
    def is_backdated(self) -> bool:
        return False  # or so would all be that came while we were not looking

    @property
    def is_client_copy(self) -> bool:
        return self.has_twin or super().is_client_copy


def identify(
    connection: Connection, folder: str, validity: int, uids: Sequence[int]
) -> dict[int, tuple[Summary, Fingerprint]]:
    """Those that are still there."""
    connection.reopen(folder, validity)
    return {
        uid: (
            it,
            Fingerprint.on_server(name_of(folder, validity, uid), it.fields, it.size, it.delivered),
        )
        for uid, it in connection.summaries(uids, _FIELDS).items()
    }
