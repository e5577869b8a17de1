"""Contacts: the people whom users write to, the mail that they sent, and senders whom they keep.

Each is a hash. A sender's is that of the bare address, which only a genuine sender can show.
"""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from filterd.checks.domains import registered
from filterd.learning.senders import Sender, key_of
from filterd.mail import mime
from filterd.mail.headers import FieldParser, header_block
from filterd.mail.message import Message

Kind = Literal["correspondent", "reply", "thread", "kept"]

_MOST_RECIPIENTS = 20  # more is a circular, whose author need not know them
_MOST_REFERENCES = 5
_ID = re.compile(rb"<([^<>\s]{8,250}+)>")
_FIELDS = FieldParser("from", "to", "cc", "message-id", "auto-submitted", "precedence", "list-id")


class Contact(NamedTuple):
    key: int
    kind: Kind


def contacts_in_sent(raw: bytes, recipients: Iterable[str] = ()) -> list[Contact]:
    """`recipients` are those of its envelope, if that is known."""
    fields = _FIELDS.by_name(header_block(raw))

    def addresses(*names: str) -> set[str]:
        values = (value for name in names for value in fields.get(name, ()))
        return {address for value in values for address in mime.parse_addresses(value)}

    # A holiday notice or a forward goes to spammers too.
    is_automatic = fields.get("auto-submitted", [b"no"])[0].lower() != b"no"
    if is_automatic or "precedence" in fields or "list-id" in fields:
        return []
    others = ({it.lower() for it in recipients} or addresses("to", "cc")) - addresses("from")
    if len(others) > _MOST_RECIPIENTS:
        return []
    contacts = {Contact(key_of(address), "correspondent") for address in others}
    for name in _ID.findall(fields.get("message-id", [b""])[0])[:1]:
        contacts.add(Contact(_thread_key(name), "thread"))
        contacts.update(Contact(_thread_key(name, address), "reply") for address in others)
    return sorted(contacts)


def contact_keys(message: Message, sender: Sender) -> tuple[int, ...]:
    """Those under which a message's sender, or what it replies to, would be known."""
    if sender.has_failed:
        return ()
    keys = [sender.key] if sender.is_genuine else []
    values = (*message.fields.get("references", ())[:1], *message.fields.get("in-reply-to", ())[:1])
    for name in set(_ID.findall(b" ".join(values))[-_MOST_REFERENCES:]):
        keys += (_thread_key(name), _thread_key(name, sender.address))
    return tuple(keys)


def _thread_key(message_id: bytes, address: str | None = None) -> int:
    """By domain, since mail to sales@ is answered by a person."""
    return key_of(f"{message_id!r} {address and registered(address)}")
