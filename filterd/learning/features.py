"""A message as the local model sees it: hashed words, pairs of words, and traits.

Each family of features has a range of numbers to itself. Learned state holds these numbers, so
changing one needs a new version of its format. Format 1 had the first three families.
"""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.checks.domains import domain_of, link_target, registered
from filterd.identity import Identity
from filterd.learning.header_traits import header_traits
from filterd.learning.senders import Sender
from filterd.mail.message import Message
from filterd.scoring.tokens import END_OF_FIELD, Hashes
from filterd.submission import Origin


class _Family(NamedTuple):
    size: int
    value: float
    is_shared: bool = True  # among its features, so that a long message weighs no more


NAME_VALUE = 0.25

_FAMILIES = {
    "words": _Family(1 << 20, 1.0),
    "names": _Family(15 << 16, NAME_VALUE, is_shared=False),  # each points to one sender
    "shapes": _Family(1 << 16, 0.25, is_shared=False),  # many senders have each
    "pairs": _Family(22 << 16, 1.0),
    "layout": _Family(1 << 16, 0.9),
    "header words": _Family(3 << 16, 0.7),
    "route": _Family(3 << 16, 0.7),
    "forms": _Family(1 << 16, 0.25, is_shared=False),
    "subject": _Family(1 << 16, 0.6),
    "link words": _Family(1 << 16, 0.6),
}
_SIZES = np.array([family.size for family in _FAMILIES.values()], np.uint32)
_EDGES = np.cumsum([0, *_SIZES], dtype=np.uint32)
_VALUES = np.array([family.value for family in _FAMILIES.values()], np.float32)
_POWERS = np.array([-0.5 * family.is_shared for family in _FAMILIES.values()], np.float32)

SIZE, SIZE_IN_FORMAT_1 = int(_EDGES[-1]), int(_EDGES[3])

_FIRST_NAME, _NAMES = int(_EDGES[1]), int(_SIZES[1])
_LINKS_READ, _LINK_DOMAINS, _WORDS_OF_A_LINK, _WORDS_OF_A_SUBJECT = 40, 5, 8, 20
_LINK_WORD, _SUBJECT_WORD = re.compile(r"[a-z]{2,20}+"), re.compile(r"\w++|[^\w\s]")
_ODD = np.uint32(0x9E3779B1)


def values_of(features: Hashes) -> NDArray[np.float32]:
    counts = np.diff(features.searchsorted(_EDGES))
    return (_VALUES * (counts + 10).astype(np.float32) ** _POWERS).repeat(counts)


def features_of(
    words: Hashes,
    message: Message,
    facts: list[str],
    identity: Identity,
    sender: Sender,
    head: bytes,
    origin: Origin,
) -> Hashes:
    """Sorted and distinct. `words` open with the sender's name."""
    if sender.has_failed and len(ends := np.flatnonzero(words[:60] == END_OF_FIELD)):
        words = words[ends[0] :]
    links = {link.url[:100].lower() for link in message.links[:_LINKS_READ]}
    return _joined(
        words,
        _hashed(_names(message, identity, sender)),
        _hashed(_shapes(message, facts)),
        _pairs(words),
        *(list(map(zlib.crc32, traits)) for traits in header_traits(head, origin)),
        _hashed(_SUBJECT_WORD.findall(message.subject[:200])[:_WORDS_OF_A_SUBJECT]),
        _hashed({it for link in links for it in _LINK_WORD.findall(link)[:_WORDS_OF_A_LINK]}),
    )


def wording_features(words: Hashes) -> Hashes:
    return _joined(words, [], [], _pairs(words))


def sender_features(sender: Sender) -> list[list[int]]:
    """Those by which a model can tell what it knows of a sender, for `SenderWeights`."""
    former = [] if sender.has_failed else [f"address {copy} {sender.address}" for copy in range(3)]
    rows = (
        _proved_names(sender),
        _placed_names(sender),
        _claim_names(sender) * sender.is_genuine,
        former,
        [f"domain {registered(sender.address)}"] * bool(former),
    )
    return [[_FIRST_NAME + it % _NAMES for it in _hashed(names)] for names in rows]


def with_claim(features: Hashes, sender: Sender) -> Hashes:
    """For a lesson in spam: a mark that it may be a forgery, which only the real sender reads."""
    if sender.is_genuine:
        return features
    return np.union1d(features, _joined([], _hashed(_claim_names(sender))))


def _joined(*families: Hashes | list[int]) -> Hashes:
    """The hashes of each family, in their order."""
    counts = list(map(len, families))
    hashes = np.concatenate([np.asarray(family, np.uint32) for family in families])
    features = hashes % _SIZES[: len(counts)].repeat(counts) + _EDGES[: len(counts)].repeat(counts)
    features.sort()
    return np.append(features[:1], features[1:][features[1:] != features[:-1]])


def _hashed(traits: Iterable[str]) -> list[int]:
    return [zlib.crc32(trait.encode(errors="replace")) for trait in traits]


def _pairs(words: Hashes) -> Hashes:
    pairs: Hashes = words[:-1] * _ODD + words[1:]
    return pairs


def _proved_names(sender: Sender) -> list[str]:
    """Several, because the very address says more than any other trait."""
    return [f"proved {copy} {sender.address}" for copy in range(3 * sender.is_genuine)]


def _placed_names(sender: Sender) -> list[str]:
    """A proved sender has these too, as a copy that is learned may no longer show the proof."""
    places = (sender.region, sender.network, sender.network) if sender.network else ()
    return [f"address {copy} {sender.address} from {it}" for copy, it in enumerate(places)]


def _claim_names(sender: Sender) -> list[str]:
    name = sender.address if sender.is_free_mail else registered(sender.address)
    return [f"claim {copy} {name}" for copy in range(2)]


def _names(message: Message, identity: Identity, sender: Sender) -> list[str]:
    names, own = _proved_names(sender) + _placed_names(sender), domain_of(sender.address)
    if own and sender.is_genuine:
        names.append(f"proved {own.name}")
    if own and sender.network:
        names.append(f"domain {own.name} from {sender.region}")
    for field in ("reply-to", "return-path", "message-id"):
        if (other := domain_of(message.address(field))) and not (own and other.name == own.name):
            names.append(f"beside {other.name}")
    names += (f"proved {registered(signer)}" for signer in identity.signers)
    linked = (link_target(link.url).domain for link in message.links[:_LINKS_READ])
    names += list({f"link {domain.name}": 0 for domain in linked if domain})[:_LINK_DOMAINS]
    if mailer := message.header("x-mailer") or message.header("user-agent"):
        names.append(f"mailer {mailer[:16]}")
    return names


def _shapes(message: Message, facts: list[str]) -> list[str]:
    sender, shapes = domain_of(message.sender_address), list(facts)
    if sender:
        shapes += (
            f"suffix {sender.name.partition('.')[2]}",
            f"subdomain {sender.host != sender.name}",
        )
    for field in ("reply-to", "return-path", "message-id"):
        if other := domain_of(message.address(field)):
            likeness = sender and (other.name == sender.name, other.host == sender.host)
            shapes.append(f"{field} {likeness}")
    shapes += (f"attachment {name.rpartition('.')[2].lower()}" for name in message.attachments[:3])
    shapes += (
        f"type {message.header('content-type').partition(';')[0].lower()}",
        f"signers {len(message.fields.get('dkim-signature', ()))}",
        f"links {len(message.links).bit_length()}",
        f"pictures {(message.remote_pictures + len(message.pictures)).bit_length()}",
        f"length {len(message.body).bit_length()}",
    )
    return shapes
