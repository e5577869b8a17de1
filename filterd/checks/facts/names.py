"""Whether names, domains and text fit each other, or pose as a brand."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from filterd.addresses import unicode_domain
from filterd.checks.domains import Domain, is_gibberish
from filterd.checks.known_names import KnownNames, remembered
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
_DESKS = frozenset(
    skeleton(word)
    for word in "account accounts admin administrator alert alerts atendimento bank banking "
    "billing care center centre cliente clientes customer delivery department dept desk fraud help "
    "helpdesk invoice kundenservice notification notifications order orders payment payments "
    "reward rewards securite security seguranca seguridad service services servicio sicherheit "
    "soporte suporte support team update updates verification".split()
)
_DEPARTMENTS = (
    _GENERIC
    | _DESKS
    | frozenset(
        map(
            skeleton,
            "365 app cloud club com drive express id inc membership offer offers official pay plus "
            "premium prime storage wallet".split(),
        )
    )
)
_MOST_WORDS_OF_A_PERSON = 8
TITLES = frozenset("dipl dott dr dra frau herr med mlle mme mr mrs ms mx prof rev sr sra".split())
_BEFORE_ROLE = re.compile(r"\(|\|| [-–] ")
_NAME_WORD = re.compile(r"[^\s.,'’\"-]+")  # not \w, which parts a word at its vowel signs
_COINED, _LATIN = re.compile("[a-z][A-Z]"), re.compile("[A-Za-z]")
_NOT_IN_A_NAME = re.compile(r"[\d_@!#$%&*+/:<=>?~\u2190-\u2bff\U0001f000-\U0001faff]")


def related(one: Domain, other: Domain) -> bool:
    """The same owner, as far as names tell: shop.com, shop.de and shop-mail.com."""
    short, long = one.label, other.label
    if len(short) > len(long):
        short, long = long, short
    return short == long or (len(short) >= 4 and long.startswith(short))


def is_famous(domain: Domain, known: KnownNames) -> bool:
    return known.standing(domain).is_well_known or known.is_brand(domain.label)


def is_own(linked: Domain, sender: Domain | None, known: KnownNames) -> bool:
    """Whoever forges a brand's address can register a name like the brand's, too."""
    if not sender or not related(linked, sender):
        return False
    return (
        linked.name == sender.name or not is_famous(sender, known) or known.is_established(linked)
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
        or any(len(word) >= 4 and word in label and word not in _DEPARTMENTS for word in words)
        or (len(whole) >= 3 and label.startswith(whole))
    )


def is_unlike(name: str, address: str, is_free_mail: bool) -> bool:
    """An address made by the thousand: numbered or random, with no part of the name in it."""
    local_part = address.rpartition("@")[0][:64]
    is_numbered = is_free_mail and local_part[-2:].isdigit() and not local_part.isdigit()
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


@remembered
def is_personal(name: str, known: KnownNames) -> bool:
    """No list has every name, so it is one that has no word in it. All names then fare alike."""
    name = _BEFORE_ROLE.split(name, maxsplit=1)[0]
    words = [it for it in _NAME_WORD.findall(fold(name)) if it not in TITLES]
    if not 0 < len(words) <= _MOST_WORDS_OF_A_PERSON or (not words[1:] and _COINED.search(name)):
        return False
    if known.is_brand(words[0]) or known.is_brand("".join(words)) or _NOT_IN_A_NAME.search(name):
        return False
    if len(words) == 2 and known.is_name(words[0]) and skeleton(words[1]) not in _DEPARTMENTS:
        return True  # a surname can be any word, or a brand
    return not (any(len(it) > 3 and known.is_word(it) for it in words) or brands_in(name, known))


def is_in_other_script(name: str) -> bool:
    """So there is no telling whether it fits a domain."""
    return not name.isascii() and not _LATIN.search(name) and bool(_WORD.search(name))


def is_department(name: str) -> bool:
    """Such as "Support Team", with no word on whose."""
    words = set(map(skeleton, _WORD.findall(name)))
    return bool(words & _DESKS) and words <= _DEPARTMENTS


@remembered
def brands_in(name: str, known: KnownNames) -> list[str]:
    words = _WORD.findall(fold(name))
    pairs = [first + second for first, second in pairwise(words) if len(second) > 1]
    return [skeleton(it) for it in words + pairs if known.is_brand(it)]


def has_other_brand(name: str, domain: Domain, known: KnownNames) -> bool:
    """A brand may name its products, but anyone else who adds one is posing as it."""
    label = skeleton(domain.label)
    return any(it not in label for it in brands_in(name, known)) and not known.is_brand(label)


@remembered
def is_brand_alone(name: str, known: KnownNames) -> bool:
    """Whether the name is a brand's with at most a department's, and so not a person's."""
    words = _WORD.findall(fold(name))
    own = [word for word in words if skeleton(word) not in _DEPARTMENTS]
    if not own or any(known.is_brand("".join(it)) for it in (own, words)):
        return bool(own)
    # Lesser brands are also people's names, so it takes a word to show that a firm is meant.
    is_site = any(known.is_site_name("".join(it)) for it in (own, words))
    return is_site and any(map(known.is_word, words))


@remembered
def imitates_brand(domain: Domain, known: KnownNames) -> bool:
    label = unicode_domain(domain.label)
    words = re.findall(r"[^\W_]{4,}", label)
    if len(words) == 1 and label.isascii() and label.isalpha() and known.is_brand(label):
        return not known.is_established(domain) and domain.has_novel_suffix
    return any(map(known.is_brand, words)) and not known.is_established(domain)


@remembered
def is_throwaway(domain: Domain, known: KnownNames) -> bool:
    standing = known.standing(domain)
    looks_it = domain.has_novel_suffix or is_gibberish(domain.label) or standing.is_free_host
    return standing.is_disposable or (looks_it and not standing.is_established)
