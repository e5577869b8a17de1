"""Facts about a message's header: what verification gave, and who it is from and to."""

import re
from collections.abc import Iterator

from filterd.checks.domains import domain_of
from filterd.checks.facts.author import Author
from filterd.checks.facts.links import Links
from filterd.checks.facts.names import name_fits, related
from filterd.checks.known_names import KnownNames
from filterd.identity import Identity
from filterd.mail import mime
from filterd.mail.message import Message

_REPLY = re.compile(r"\s*+(?:\[[^\]]*+\]\s*+)?re\s?:", re.IGNORECASE)
_QUOTES = re.compile(r"^\s?>|^From:|wrote:|-----", re.MULTILINE)
_FAILURES = {"policy": "DMARC_FAILED", "dmarc": "DMARC_FAILED", "other": "AUTH_FAILED"}
# Programs on the site's own machines write so, and a bounce may have no address at all.
_MACHINE = re.compile(
    r"\b(?:root|cron|daemon|postmaster|www-data|nobody|mail delivery)\b"
    r"|[@.](?:localhost|localdomain|local|lan|home|internal|intranet|corp|test|example|invalid)\b",
    re.IGNORECASE,
)
_LONGEST_NOTE = 100  # characters
_ALL_QUOTED = re.compile(rb'\s*+"[^"@]*+@[^"]*+"\s*+')


def header_facts(
    message: Message, author: Author, links: Links, identity: Identity, known: KnownNames
) -> Iterator[str]:
    if identity.failure:
        yield _FAILURES[identity.failure]
    elif identity.is_refuted and not identity.dmarc_failed:  # or else forwarding has excused it
        yield "SENDER_UNVERIFIED"
    if _is_from_malformed(message, author, links, identity):
        yield "FROM_MALFORMED"
    recipients = b" ".join([*message.fields.get("to", ()), *message.fields.get("cc", ())]).lower()
    is_program = _MACHINE.match(message.sender_address) and not links.buttons
    # A calendar names whose it is, in brackets.
    if "@" in message.subject and not (message.subject.endswith(")") or is_program):
        quoted = mime.parse_addresses(message.subject.encode(errors="replace"))
        if any(address.encode() in recipients for address in quoted):
            yield "ADDRESS_IN_SUBJECT"
    if b"disclosed" in recipients and b"@" not in recipients:
        yield "RECIPIENTS_HIDDEN"
    if _is_sent_to_self(message, recipients) and not is_program:
        yield "SENT_TO_SELF"
    if _is_false_reply(message):
        yield "FALSE_REPLY"
    yield from _reply_facts(message, author, recipients, identity, known)


def _is_from_malformed(message: Message, author: Author, links: Links, identity: Identity) -> bool:
    fields = message.fields.get("from")
    if not fields:  # where headers were trimmed, its absence shows nothing
        return identity.is_refuted
    if _ALL_QUOTED.fullmatch(fields[0]):
        return True
    if author.domain:
        return False
    if _MACHINE.search(message.header("from")[:300]) and not (identity.is_refuted and links.lures):
        return False
    # Printers and scripts have made-up names too, but want neither a click nor an answer.
    wants_reply = domain_of(message.address("reply-to"))
    return bool(
        (links.buttons and links.total)
        or wants_reply
        or (identity.is_refuted and not message.sender_address)
    )


def _is_sent_to_self(message: Message, recipients: bytes) -> bool:
    """As a circular with blind copies is. A note to oneself is short, and a list's is its own."""
    return (
        recipients.count(b"@") == 1
        and len(message.body) > _LONGEST_NOTE
        and " via " not in message.sender_name
        and mime.parse_addresses(recipients) == [message.sender_address]
        and message.sender_address.replace("@", ".") not in message.header("list-id").lower()
    )


def _is_false_reply(message: Message) -> bool:
    # Where even the Message-ID is gone, headers were trimmed, and their absence shows nothing.
    return (
        bool(_REPLY.match(message.subject))
        and message.fields.keys() & {"message-id", "in-reply-to", "references"} == {"message-id"}
        and not _QUOTES.search(message.body, 0, 3000)
    )


def _reply_facts(
    message: Message, author: Author, recipients: bytes, identity: Identity, known: KnownNames
) -> Iterator[str]:
    reply_to, sender = message.address("reply-to"), author.domain
    if not (sender and reply_to != message.sender_address and (reply := domain_of(reply_to))):
        return
    # Mailing lists point replies at themselves, or move the author there.
    if reply_to.encode() in recipients or message.sender_address.encode() in recipients:
        return
    # A site's contact form points them at its visitor.
    is_own_site = f"@{sender.name}".encode() in recipients and not known.is_free_mail(sender)
    if is_own_site and not identity.failure and (identity.proved or not author.is_person):
        return
    # And so does a known service, for its users. That only costs it its credit.
    standing = known.standing(sender)
    is_service = standing.is_platform or (standing.is_well_known and not standing.is_free_mail)
    is_for_user = is_service and identity.proved and not related(reply, sender)
    if known.is_free_mail(reply) and not is_for_user:
        yield "REPLY_TO_FREE_MAIL"
    elif not related(reply, sender) and not name_fits(author.name, reply):
        yield "REPLY_TO_ELSEWHERE"
