"""Evidence beyond words: facts about the sender, the links and the build of a message.

Each fact is something found, never something absent, so mail that has little to show is judged by
its words alone. Agreement speaks for a message only if nothing grave speaks against it.
"""

from collections.abc import Sequence

from filterd.checks.facts.author import author_of
from filterd.checks.facts.catalogue import FACTS, has_adverse, has_grave
from filterd.checks.facts.credit import credit_facts, writes_own_words
from filterd.checks.facts.headers import header_facts
from filterd.checks.facts.links import link_facts, survey
from filterd.checks.facts.sender import sender_facts
from filterd.checks.facts.structure import structure_facts
from filterd.checks.known_names import KnownNames
from filterd.identity import Identity
from filterd.mail.message import Message

__all__ = ["FACTS", "find_facts", "has_adverse", "has_grave", "may_be_excused"]


def find_facts(
    message: Message, in_pictures: Sequence[str], identity: Identity, known: KnownNames
) -> list[str]:
    """Links `in_pictures` can only count against it, or a QR code would buy credit."""
    facts = _facts(message, message.qr_links, identity, known)
    if not in_pictures:
        return facts
    with_them = _facts(message, [*message.qr_links, *in_pictures], identity, known)
    either = dict.fromkeys(facts + with_them)
    return [it for it in either if has_adverse([it]) or (it in facts and it in with_them)]


def _facts(
    message: Message, qr_links: Sequence[str], identity: Identity, known: KnownNames
) -> list[str]:
    author = author_of(message, known)
    links = survey(message, qr_links, author, known)
    facts = [
        *structure_facts(message, author, links),
        *link_facts(message, author, links, qr_links, known),
        *header_facts(message, author, links, identity, known),
    ]
    if author.domain and not author.is_list:
        facts += sender_facts(author, author.domain, links, identity, known)
        if not has_grave(facts):
            facts += credit_facts(author, author.domain, links, identity, known, facts)
    if links.are_several and not ("NEWSLETTER" in facts or has_grave(facts)):
        facts.append("MANY_LINKS")
    return facts


def may_be_excused(message: Message, facts: list[str], known: KnownNames) -> bool:
    """Whether knowing its sender would say anything for its wording."""
    return not has_grave(facts) and writes_own_words(message, facts, known)
