"""Facts for the sender: what agrees, and what is proved.

A pass proves a name and not honesty, since anyone can register a domain and sign with it. So the
most credit takes a domain that was known before, writing in its own name.
"""

import re
from collections.abc import Iterator

from filterd.checks.domains import Domain, domain_of, registered
from filterd.checks.facts.author import Author
from filterd.checks.facts.links import Links
from filterd.checks.facts.names import is_in_other_script, name_fits
from filterd.checks.facts.sender import is_newsletter, is_unproved_brand
from filterd.checks.known_names import KnownNames
from filterd.identity import Identity
from filterd.mail.message import Message

_ROBOT = re.compile(r"reply|alert|notif|service|support|account|info|news|order")
# Thousands have a mailbox there, and a stolen one writes as its help desk.
_CAMPUS = re.compile(r"\.(?:edu|(?:edu|ac)\.[a-z]{2})$")
_SHARES = re.compile(r"\bforms?\b|shar(?:e|ing)|invit|calendar|comment")
_ON_BEHALF = re.compile(r"\b(?:via|über|on behalf|through)\b", re.IGNORECASE)


def credit_facts(
    author: Author,
    domain: Domain,
    links: Links,
    identity: Identity,
    known: KnownNames,
    found: list[str],
) -> Iterator[str]:
    """`found` holds the message's other facts."""
    standing = known.standing(domain)
    if standing.is_free_mail or identity.dmarc_failed:
        return
    if is_unproved_brand(domain, identity, known) and not links.are_mostly_own:
        return
    passes_on_words = not writes_own_words(author.message, found, known)
    if standing.is_established and not passes_on_words:
        yield from _established(author, links, identity)
    # That a domain is called after its owner counts for a campaign, and not for a letter.
    is_named = author.name_fits and (links.buttons or not author.is_person)
    if is_named or links.own or links.buttons:
        agreements = list(_agreements(author, is_named, domain, links, identity))
        yield from agreements[:1] if passes_on_words else agreements
        if is_newsletter(author, links):
            yield "NEWSLETTER"


def writes_own_words(message: Message, facts: list[str], known: KnownNames) -> bool:
    """And not a user's, as a platform does, for whose mail its good name cannot vouch."""
    if not (domain := domain_of(message.sender_address)):
        return True
    standing, name = known.standing(domain), message.sender_name[:200]
    user, _, service = name.partition(" (")
    return not (
        standing.is_platform
        or standing.is_free_host
        or "REPLY_TO_ELSEWHERE" in facts
        or _ON_BEHALF.search(name)
        or _SHARES.search(message.sender_address.rpartition("@")[0][:64])
        or (name_fits(service, domain) and not name_fits(user, domain))
    )


def _established(author: Author, links: Links, identity: Identity) -> Iterator[str]:
    is_named = author.name_fits
    if not author.name:
        is_named = bool(_ROBOT.search(author.message.sender_address.rpartition("@")[0][:64]))
    elif is_in_other_script(author.name):
        is_named = links.are_mostly_own
    # A stolen account, or a user of the service, must send its readers somewhere else.
    leads_away = links.unknown and (links.are_few or 4 * links.unknown > links.total)
    if not identity.proved:
        if is_named and links.own and not links.unknown and not identity.is_refuted:
            yield "LINKS_HOME"
    elif is_named and not (leads_away or _CAMPUS.search(identity.proved)):
        yield "SENDER_VERIFIED"
    elif (is_named or author.is_person or author.is_in_text) and not links.are_all_unknown:
        yield "SENDER_ESTABLISHED"


def _agreements(
    author: Author, is_named: bool, domain: Domain, links: Links, identity: Identity
) -> Iterator[str]:
    signed_by = set(map(registered, identity.signers))
    is_signed = identity.proved is not None and domain.name in signed_by
    signs = is_named + author.is_in_text + (links.own > 0)
    agrees = signs >= 2 and (author.is_in_text or is_signed)
    if agrees:
        yield "SENDER_AGREES"
    if agrees and is_signed:
        yield "SENDER_SIGNS"
    has_two_signers = is_signed and len(signed_by) > 1 and "list-id" not in author.message.fields
    if agrees and is_signed and (has_two_signers or domain.host != domain.name):
        yield "SENDER_SERVICE"
