"""Turning a user's word on a message into examples for the local model."""

import hashlib
from typing import Literal, NamedTuple

import numpy as np

from filterd.learning.features import (
    Example,
    address_traits,
    domain_traits,
    features_in,
    features_of,
    shapes_start,
)
from filterd.mail import mime
from filterd.mail.message import Message
from filterd.scoring.evidence import Evidence
from filterd.scoring.tokens import Hashes, network_text, tokenize

Label = Literal["ham", "spam", "sent"]

_LEAST_MARGINS = {"ham": 8.0, "spam": 6.0, "sent": 3.0}
_MOST_MARGIN = 30.0
_CORRESPONDENT_MARGIN = 3.0
_MOST_CORRESPONDENTS = 20
_NO_WORDS = np.zeros(0, np.uint32)


class Lesson(NamedTuple):
    example: Example
    correspondents: tuple[Example, ...] = ()
    own_traits: Hashes = _NO_WORDS  # of the user's own address, which must never earn credit


def lesson(evidence: Evidence, label: Label, excess: float) -> Lesson:
    """`excess` is how far the message's points lie above those required for spam."""
    message, sign = evidence.message, 1 if label == "spam" else -1
    key, author = _key(message), message.sender_address
    fields = (*message.fields.get("to", ()), *message.fields.get("cc", ()))
    recipients = [address for field in fields for address in mime.parse_addresses(field)]
    if label == "sent":
        words = tokenize([network_text(Message({}, message.subject, body=message.body))]).words
        return Lesson(
            Example(key, sign, _LEAST_MARGINS[label], features_of(words, ["sent"])),
            tuple(_correspondent(to) for to in recipients[:_MOST_CORRESPONDENTS] if to != author),
            _own_traits(author),
        )
    # Overshoot a mistake, so that the next one of its kind, which is only similar, is right too.
    wrong_by = -sign * excess
    margin = min(max(1.4 * wrong_by + 4, _LEAST_MARGINS[label]), _MOST_MARGIN)
    features = features_in(evidence)
    if label == "spam" and wrong_by > -1:
        # Shape counts for little against a message, so a miss must be fixed without it.
        features = features[: shapes_start(features)]
    example = Example(key, sign, margin, features)
    is_note_to_self = label == "ham" and recipients == [author]
    return Lesson(example, (), _own_traits(author) if is_note_to_self else _NO_WORDS)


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


def _correspondent(address: str) -> Example:
    key = hashlib.sha256(f"correspondent {address}".encode()).digest()[:16]
    return Example(key, -1, _CORRESPONDENT_MARGIN, features_of(_NO_WORDS, address_traits(address)))


def _own_traits(address: str) -> Hashes:
    return features_of(_NO_WORDS, address_traits(address) + domain_traits(address))
