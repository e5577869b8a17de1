"""Allow and block lists: the config's, and those that the postmaster and users keep."""

from collections.abc import Mapping

from filterd.addresses import Listing, names_for
from filterd.assessment import Senders
from filterd.config import Config
from filterd.identity import Identity
from filterd.mail import limits, mime
from filterd.mail.message import Message
from filterd.users import SITE
from filterd.verdict import Reason

StoredLists = Mapping[str, Mapping[str, Listing]]  # by owner, and then by sender

BLOCKED = Reason("BLOCKED", 500, "the sender is on the block list")
ALLOWED = Reason("ALLOWED", -500, "the sender is on the allow list")

_BY_USER = {
    BLOCKED: BLOCKED._replace(description="the sender is on a recipient's block list"),
    ALLOWED: ALLOWED._replace(description="the sender is on a recipient's allow list"),
}


def senders_of(message: Message) -> Senders:
    fields, shown = message.fields.get("from", []), message.sender_address
    found = dict.fromkeys([shown, *(it for field in fields for it in mime.parse_addresses(field))])
    is_plain = (
        len(fields) == len(found) == 1
        and len(fields[0]) < limits.FIELD_BYTES
        and shown in fields[0].decode(errors="replace").lower()
    )
    return Senders(tuple(it for it in found if "@" in it), is_plain)


class Lists:
    def __init__(self, config: Config) -> None:
        self._configured: dict[str, Listing] = {it.sender: it.allowance for it in config.allow}
        self._configured |= {it.sender: "block" for it in config.block}

    def reason_for(
        self,
        senders: Senders,
        identity: Identity,
        is_impostor: bool,
        stored: StoredLists,
        user: str | None,
    ) -> Reason | None:
        """By the entry that names the sender most closely. Of equals, the user's comes first."""
        own = stored.get(user) if user else None
        tables = [it for it in (own, self._configured, stored.get(SITE)) if it]
        for name in (it for sender in senders.addresses if tables for it in names_for(sender)):
            for table in (it for it in tables if name in it):
                # One click on a forgery must not open the door to the next.
                may_be_unproved = not identity.dmarc_failed and (
                    table is self._configured or not is_impostor
                )
                if (listing := table[name]) == "block":
                    reason = BLOCKED
                elif senders.is_plain and (
                    identity.proved or (listing != "allow" and may_be_unproved)
                ):
                    reason = ALLOWED
                else:
                    continue
                return _BY_USER[reason] if table is own else reason
        return None
