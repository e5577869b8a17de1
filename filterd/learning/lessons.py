"""What learning keeps of a message, and how far a lesson is to move it."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.learning.contacts import Contact, contact_keys, contacts_in_sent
from filterd.learning.features import (
    features_of,
    sender_features,
    values_of,
    with_claim,
    wording_features,
)
from filterd.learning.senders import Sender, key_of
from filterd.mail.headers import header_block
from filterd.mail.message import Message
from filterd.scoring.evidence import Evidence
from filterd.scoring.tokens import Hashes, network_text, tokenize
from filterd.submission import Submission

Label = Literal["ham", "spam", "sent"]

_MOST_MARGIN = 30.0
_LEAST_WORDS_OF_A_WORDING = 20


class Likeness(NamedTuple):
    """All that is needed to compare a message with what was learned."""

    features: Hashes
    sender: Sender
    sender_features: Sequence[Sequence[int]] = ((),) * 5
    contact_keys: tuple[int, ...] = ()
    is_established: bool = False  # its sender is verified, and a well-known domain
    excusable: float = 0  # the points of its wording that do not count if its sender is known

    @property
    def values(self) -> NDArray[np.float32]:
        return values_of(self.features)


class Lesson(NamedTuple):
    key: bytes
    label: Label
    likeness: Likeness
    excess: float  # how far the shipped model's points lie above those required for spam
    wording: int = 0  # the same for each copy of a campaign
    contacts: tuple[Contact, ...] = ()
    recipients: tuple[str, ...] = ()  # which can tell whose maildir it is in


def likeness_of(submission: Submission, evidence: Evidence, excusable: float = 0) -> Likeness:
    message, identity = evidence.message, evidence.identity
    if evidence.deciding and not evidence.deciding.is_in_body:
        message = replace(message, links=evidence.deciding.links + message.links)
    sender = Sender.of(submission, message.sender_address, identity)
    sender = sender._replace(is_free_mail=evidence.is_from_free_mail)
    head, origin = header_block(submission.raw), submission.origin
    features = features_of(evidence.words, message, evidence.facts, identity, sender, head, origin)
    is_established = not {"SENDER_VERIFIED", "SENDER_ESTABLISHED"}.isdisjoint(evidence.facts)
    return Likeness(
        features,
        sender,
        sender_features(sender),
        contact_keys(message, sender),
        is_established,
        excusable,
    )


def lesson_of(submission: Submission, evidence: Evidence, label: Label, required: float) -> Lesson:
    message = evidence.message
    if label == "sent":  # its sender and headers are the user's own, which spam forges
        words = tokenize([network_text(Message({}, message.subject, body=message.body))]).words
        likeness = Likeness(wording_features(words), Sender(""))
        contacts = tuple(contacts_in_sent(submission.raw))
        return Lesson(_key(message), label, likeness, 0, contacts=contacts)
    is_telling = len(evidence.words) >= _LEAST_WORDS_OF_A_WORDING
    wording = key_of(evidence.words.tobytes().hex()) if is_telling else 0
    likeness = likeness_of(submission, evidence)
    if label == "spam":
        likeness = likeness._replace(features=with_claim(likeness.features, likeness.sender))
    recipients = submission.origin.recipients
    return Lesson(
        _key(message), label, likeness, evidence.points - required, wording, (), recipients
    )


def sign_of(label: str) -> int:
    return 1 if label == "spam" else -1


def correcting_margin(label: Label, excess: float) -> float:
    """Overshoot a mistake, so that the next of its kind, which is only similar, is right too."""
    wrong_by = -sign_of(label) * excess
    return 0 if label == "sent" else min(max(1.4 * wrong_by + 4, 0), _MOST_MARGIN)


def least_margins(ham: int, spam: int) -> dict[str, float]:
    """For lessons that were no mistake, by how many there are of each kind.

    What sets one kind apart shows only beside the other. And flagging good mail is the worse
    error, so spam counts for much only once a great deal of ham has been seen.
    """
    return {
        "ham": 5 + 11 * min(2 * spam / max(ham, 1), 1),
        "spam": 3 + min(ham / max(spam, 1), 1) * (3 + 4 * ham / (ham + 1000)),
        "sent": 3,
    }


def _key(message: Message) -> bytes:
    """The same for every copy of a message, whatever headers or line ends it gained on the way."""
    name = message.header("message-id") or message.subject
    parts = (name, message.sender_address, *message.body.split(), *(x.url for x in message.links))
    digest = hashlib.sha256("\0".join(parts).encode(errors="replace"))
    for picture in message.pictures:
        digest.update(picture)
    # Stored lessons have keys without them, so they count only where nothing else tells mail apart.
    for document in () if message.header("message-id") else message.documents:
        if not document.is_in_body:
            inside = (
                *document.whole_text.split(),
                *(x.url for x in document.links),
                *document.names,
            )
            digest.update("".join(f"\0{word}" for word in inside).encode(errors="replace"))
            digest.update(b"".join(document.pictures))
    return digest.digest()[:16]
