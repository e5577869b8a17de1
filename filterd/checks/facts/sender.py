"""Facts about who a message says it is from."""

import re
from collections.abc import Iterator

from filterd.checks.domains import Domain, Popularity, domain_of, is_gibberish, registered
from filterd.checks.facts.catalogue import FACTS
from filterd.checks.facts.links import Links
from filterd.checks.facts.names import (
    imitates_brand,
    is_brand_alone,
    is_own,
    is_throwaway,
    is_unlike,
    name_fits,
    names_brand,
    related,
    text_names,
)
from filterd.identity import Identity
from filterd.mail import mime
from filterd.mail.folding import squeezed
from filterd.mail.message import Message

_NAMED_SITE = re.compile(
    r"(?<![\w.-])(?:[a-z0-9-]{1,63}+\.){1,6}(?:com|net|org|(?:com?\.)[a-z]{2})\b"
    r"|(?<=\w@)(?:[a-z0-9-]{1,63}+\.){1,6}[a-z]{2,24}+"  # after an @, any suffix is meant as one
)
_REPLY = re.compile(r"\s*+(?:\[[^\]]*+\]\s*+)?re\s?:", re.IGNORECASE)
_FEW_LINKS, _MANY_LINKS = 5, 13
_GRAVE = 1  # a fault that is expected to weigh this much rules out any credit for agreement
_QUOTES = re.compile(r"^\s?>|^From:|wrote:|-----", re.MULTILINE)


def header_facts(message: Message, sender: Domain | None, identity: Identity) -> Iterator[str]:
    if identity.failure in ("policy", "dmarc"):
        yield "DMARC_FAILED"
    if identity.failure == "other":
        yield "AUTH_FAILED"
    recipients = b" ".join([*message.fields.get("to", ()), *message.fields.get("cc", ())]).lower()
    if "@" in message.subject:
        quoted = mime.parse_addresses(message.subject.encode(errors="replace"))
        if any(address.encode() in recipients for address in quoted):
            yield "ADDRESS_IN_SUBJECT"
    if b"disclosed" in recipients and b"@" not in recipients:
        yield "RECIPIENTS_HIDDEN"
    if _is_false_reply(message):
        yield "FALSE_REPLY"
    reply_to = message.address("reply-to")
    # Mailing lists point replies at themselves, or move the author there.
    if reply_to.encode() in recipients or message.sender_address.encode() in recipients:
        return
    if sender and reply_to != message.sender_address and (reply := domain_of(reply_to)):
        if reply.is_free_mail:
            yield "REPLY_TO_FREE_MAIL"
        elif not related(reply, sender) and not name_fits(message.sender_name, reply):
            yield "REPLY_TO_ELSEWHERE"


def _is_false_reply(message: Message) -> bool:
    # Where even the Message-ID is gone, headers were trimmed, and their absence shows nothing.
    return (
        bool(_REPLY.match(message.subject))
        and message.fields.keys() & {"message-id", "in-reply-to", "references"} == {"message-id"}
        and not _QUOTES.search(message.body, 0, 3000)
    )


def sender_facts(
    message: Message,
    sender: Domain,
    links: Links,
    identity: Identity,
    popularity: Popularity,
    found: list[str],
) -> list[str]:
    """`found` holds the message's other facts."""
    is_reputable = not (is_throwaway(sender, popularity) or imitates_brand(sender, popularity))
    if " via " in message.sender_name and "list-id" in message.fields and is_reputable:
        return []  # a list put its own address there, which says nothing of the author
    name = message.sender_name
    name = (name if name.isascii() and len(name) <= 100 else squeezed(name))[:100]
    by_name = name_fits(name, sender)
    facts = list(_pretences(name, by_name, sender, popularity))
    # A shop's mail through another firm's domain has many links, and phishing few.
    if (
        facts
        and links.destinations <= _FEW_LINKS
        and _impersonates(name, by_name, sender, popularity)
    ):
        facts.append("BRAND_IMPERSONATED")
    if is_unlike(name, message.sender_address, sender):
        facts.append("ADDRESS_UNLIKE_NAME")
    if sender.is_free_mail:
        return facts
    if identity.proved and popularity.is_established(sender):
        facts.append("SENDER_VERIFIED")
    own_links = sum(n for domain, n in links.domains.items() if is_own(domain, sender, popularity))
    if not (by_name or own_links or links.buttons):
        return facts
    by_text = text_names(message, sender)
    if (
        facts == ["THROWAWAY_DOMAIN"]
        and by_name
        and by_text
        and _is_own_shop(sender, links, own_links)
    ):
        return []
    # Small businesses send through platforms, under their own name and the platform's domain.
    is_newsletter = (
        links.buttons
        and links.destinations >= _MANY_LINKS
        and (by_name or by_text or (len(name) > 3 and name.lower() in message.body[-1500:].lower()))
    )
    # Brands are what forgers forge, so an unverified one must send its readers to itself.
    is_doubtful = popularity.is_brand(sender.label) and not identity.proved
    if links.buttons and not (by_name or by_text or is_newsletter):
        facts.append("DOMAIN_UNRELATED")
        facts += ["LURE"] * (links.destinations <= _FEW_LINKS)
    elif links.buttons and is_doubtful and not own_links:
        facts.append("BRAND_LINKS_AWAY")
    if identity.dmarc_failed or (is_doubtful and 2 * own_links <= links.total):
        return facts
    if not any(FACTS[fact].expected >= _GRAVE for fact in found + facts):
        facts += _agreements(
            message, sender, identity, by_name + by_text + (own_links > 0), by_text
        )
        facts += ["NEWSLETTER"] * is_newsletter
    return facts


def _is_own_shop(sender: Domain, links: Links, own_links: int) -> bool:
    """A new suffix is no fault in a domain that its owner names and links to, nor a credit."""
    return own_links == links.total and not (sender.is_rented or is_gibberish(sender.label))


def _agreements(
    message: Message, sender: Domain, identity: Identity, signs: int, by_text: bool
) -> Iterator[str]:
    """`signs` is how many of the name, the text and the links point to the sender's domain."""
    signed_by = set(map(registered, identity.signers))
    is_signed = identity.proved is not None and sender.name in signed_by
    agrees = signs >= 2 and (by_text or is_signed)
    if agrees:
        yield "SENDER_AGREES"
    if agrees and is_signed:
        yield "SENDER_SIGNS"
    has_two_signers = is_signed and len(signed_by) > 1 and "list-id" not in message.fields
    if has_two_signers or (agrees and is_signed and sender.host != sender.name):
        yield "SENDER_SERVICE"


def _pretences(name: str, fits: bool, sender: Domain, popularity: Popularity) -> Iterator[str]:
    if imitates_brand(sender, popularity):
        yield "LOOK_ALIKE_DOMAIN"
    if is_throwaway(sender, popularity):
        yield "THROWAWAY_DOMAIN"
    if not fits:
        if (shown := _NAMED_SITE.search(name.lower())) and domain_of(shown[0]):
            yield "NAME_IS_OTHER_DOMAIN"
        elif names_brand(name, popularity):
            yield "BRAND_ELSEWHERE"


def _impersonates(name: str, fits: bool, sender: Domain, popularity: Popularity) -> bool:
    """A well-known service may send for a brand, and a brand has domains that nobody visits."""
    return (
        (not fits or imitates_brand(sender, popularity))
        and (sender.is_free_mail or not popularity.is_established(sender))
        and is_brand_alone(name, popularity)
    )
