"""Weighing a message's documents against its body.

Each document is judged as if it had been the body, and the worst of these readings counts. So a
cover note excuses nothing, a harmless attachment earns nothing, and many do not add up.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from filterd.checks.domains import link_target
from filterd.checks.known_names import KnownNames
from filterd.mail import limits
from filterd.mail.attachments.document import Document, has_words
from filterd.mail.html import Link
from filterd.mail.message import Message
from filterd.scoring.evidence import ScoredDocument
from filterd.scoring.fusion import Fusion
from filterd.scoring.text import Wording
from filterd.scoring.tokens import Hashes

# A bad link is bad in any document. The other facts need the wording to be doubtful too.
_LINK_FACTS = ("LINK_", "QR_LINK")
_TOKENS_OF_A_COVER_NOTE = 50
_READINGS = 1000  # of all the documents of one message


def by_itself(document: Document) -> Message:
    # Where all of it may be hidden, as under a scan, nothing is left to judge the other way.
    sure_text = document.sure_text or None
    return Message(
        {},
        document.subject,
        body=document.text,
        sure_body=sure_text,
        other_bodies=document.other_texts,
    )


def readings(message: Message, document: Document) -> list[Message]:
    """What the text network is given. The message's heading can count against it, and never for."""
    if not has_words(document.whole_text):
        return []
    alone = by_itself(document)
    if document.subject:
        return [alone]
    return [alone, replace(alone, sender_name=message.sender_name, subject=message.subject)]


def readings_of_each(texts: int) -> int:
    """However many texts there are, each is read with and without what is in doubt."""
    return max(_READINGS // texts, 2)


def weigh(
    message: Message,
    body: Wording,
    facts: list[str],
    documents: list[ScoredDocument],
    facts_of: Callable[[Message], list[str]],
    fusion: Fusion,
    known: KnownNames,
) -> tuple[ScoredDocument | None, list[str]]:
    """The document that outweighs the body, if one does, and the facts that then count."""
    deciding = None
    if not documents:
        return deciding, facts
    most = fusion.total(fusion.wording_points(body.log_odds), facts)
    link_facts = [fact for fact in facts if fact.startswith(_LINK_FACTS)]
    for scored in documents:
        document, points = scored.document, fusion.document_points(scored)
        if points is None and (document.is_in_body or not (document.links or document.qr_links)):
            continue
        own_facts = facts_of(_as_body(message, document, known))
        link_facts += (fact for fact in own_facts if fact.startswith(_LINK_FACTS))
        if points is not None and (total := fusion.total(points, own_facts)) > most:
            deciding, facts, most = scored, own_facts, total
    return deciding, list(dict.fromkeys(facts + link_facts))


def learned_words(
    body: Wording, documents: list[ScoredDocument], deciding: ScoredDocument | None
) -> Hashes:
    """The deciding text's. A brief note says too little to learn from without what it covers."""
    if deciding and deciding.wording:
        return deciding.wording.words
    covered = [it.wording for it in documents if it.wording and not it.document.is_in_body]
    if not covered or len(body.words) > _TOKENS_OF_A_COVER_NOTE:
        return body.words
    return np.concatenate([body.words, max(covered, key=lambda it: it.log_odds).words])


def _as_body(message: Message, document: Document, known: KnownNames) -> Message:
    def as_shown(link: Link) -> Link:
        """No button: a CV spells its links out, and an invoice links to a well-known service."""
        host, domain, _ = link_target(link.url)
        standing = domain and known.standing(domain)
        is_known = standing and standing.is_established and not standing.is_shortener
        return link if link.text or not (is_known or host in document.text) else Link(link.url)

    return replace(
        message,
        body=document.text,
        sure_body=document.sure_text,
        links=list(map(as_shown, document.links[: limits.LINKS])),
        qr_links=document.qr_links,
    )
