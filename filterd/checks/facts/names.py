"""Whether names, domains and text fit each other, or pose as a brand."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from filterd.addresses import unicode_domain
from filterd.checks.domains import Domain, Popularity, is_gibberish
from filterd.mail.folding import fold, skeleton
from filterd.mail.message import Message
from filterd.mail.urls import without_urls

_WORD = re.compile(r"[^\W_]+")
_ONLY_WORDS = bytes(byte if chr(byte).isalnum() else 32 for byte in range(256))
_GENERIC = frozenset(
    skeleton(word)
    for word in "the and for from via team mail email news info support service services customer "
    "online store shop account member noreply reply alert alerts notification notifications".split()
)
_DEPARTMENTS = _GENERIC | frozenset(
    map(skeleton, "bank banking billing care center com fraud help inc security".split())
)


def related(one: Domain, other: Domain) -> bool:
    """The same owner, as far as names tell: shop.com, shop.de and shop-mail.com."""
    short, long = one.label, other.label
    if len(short) > len(long):
        short, long = long, short
    return short == long or (len(short) >= 4 and long.startswith(short))


def is_own(linked: Domain, sender: Domain | None, popularity: Popularity) -> bool:
    """Whoever forges a brand's address can register a name like the brand's, too."""
    if not sender or not related(linked, sender):
        return False
    return (
        linked.name == sender.name
        or not popularity.is_brand(sender.label)
        or popularity.is_established(linked)
    )


@lru_cache(maxsize=4096)
def name_fits(name: str, domain: Domain) -> bool:
    words = [skeleton(word) for word in _WORD.findall(name[:100])]
    label, whole = skeleton(unicode_domain(domain.label)), "".join(words)
    initials = "".join(word[:1] for word in words)
    return (
        label in words
        or (len(label) >= 3 and initials.startswith(label))
        or (len(label) >= 4 and label in whole)
        or any(len(word) >= 4 and word in label and word not in _GENERIC for word in words)
        or (len(whole) >= 3 and label.startswith(whole))
    )


def is_unlike(name: str, address: str, domain: Domain) -> bool:
    """An address made by the thousand: numbered or random, with no part of the name in it."""
    local_part = address.rpartition("@")[0][:64]
    is_numbered = domain.is_free_mail and local_part[-2:].isdigit() and not local_part.isdigit()
    if not (is_numbered or (local_part.isalnum() and is_gibberish(local_part))):
        return False
    words = [word for word in _WORD.findall(fold(name)) if len(word) >= 3 and word.isascii()]
    return bool(words) and not any(word[:4] in local_part for word in words)


def text_names(message: Message, domain: Domain) -> bool:
    """Whether the text names the domain's owner, other than in a link. Footers often do."""
    body = message.body
    ends = body if len(body) < 3000 else f"{body[:1000]} {body[-2000:]}"
    text = unicodedata.normalize("NFKD", f"{message.subject} {without_urls(ends, ' ')}")
    plain = text.encode("ascii", "ignore").lower()  # without accents, as a domain spells it
    label = max(domain.label.split("-"), key=len).encode(errors="replace")
    if len(label) < 5:
        return label in plain and label in plain.translate(_ONLY_WORDS).split()
    return label in plain.translate(None, b" '-")


@lru_cache(maxsize=4096)
def names_brand(name: str, popularity: Popularity) -> bool:
    words = _WORD.findall(fold(name))
    pairs = [first + second for first, second in pairwise(words) if len(second) > 1]
    return any(map(popularity.is_brand, words + pairs))


@lru_cache(maxsize=4096)
def is_brand_alone(name: str, popularity: Popularity) -> bool:
    """Whether the name is a brand's with at most a department's, and so not a person's."""
    words = _WORD.findall(fold(name))
    own = [word for word in words if skeleton(word) not in _DEPARTMENTS]
    return bool(own) and any(popularity.is_brand("".join(it)) for it in (own, words))


@lru_cache(maxsize=4096)
def imitates_brand(domain: Domain, popularity: Popularity) -> bool:
    label = unicode_domain(domain.label)
    words = re.findall(r"[^\W_]{4,}", label)
    if len(words) == 1 and label.isascii() and label.isalpha() and popularity.is_brand(label):
        return not popularity.is_established(domain) and domain.has_novel_suffix
    return any(map(popularity.is_brand, words)) and not popularity.is_established(domain)


@lru_cache(maxsize=4096)
def is_throwaway(domain: Domain, popularity: Popularity) -> bool:
    looks_it = domain.has_novel_suffix or is_gibberish(domain.label) or domain.is_rented
    return looks_it and not popularity.is_established(domain)
