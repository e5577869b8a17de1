"""What a domain name says about its owner, without asking the network."""

import re
import zlib
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from publicsuffixlist import PublicSuffixList

from filterd.checks.wrapped_links import unwrapped
from filterd.dns.names import last_labels
from filterd.mail.folding import skeleton

Hashes = NDArray[np.uint32]

# Anyone can have an address at these, under any country's suffix, so a known name proves nothing.
_FREE_MAIL = frozenset(
    "126 163 aol att bk bluewin bol btinternet comcast consultant daum email fastmail foxmail free "
    "freenet gmail gmx googlemail hanmail hey hotmail hushmail icloud inbox interia laposte libero "
    "list live mac mail mailbox me msn naver o2 onet orange outlook pm posteo proton protonmail qq "
    "rambler rediffmail rocketmail sbcglobal seznam sfr sina sohu t-online terra tuta tutanota ukr "
    "uol usa verizon virgilio wanadoo web wp ya yahoo yandex yeah ymail zoho zohomail".split()
)
_SHORTENERS = frozenset(
    "bit.ly buff.ly clck.ru cutt.ly goo.gl is.gd lnkd.in ow.ly qrco.de rb.gy rebrand.ly s.id "
    "shorturl.at t.co t.ly tiny.cc tinyurl.com v.gd".split()
)
_OLD_SUFFIXES = frozenset("com net org edu gov mil int arpa".split())
_AUTHORITY = re.compile(r"(?i:https?:[/\\]*+|//|(?=www\.))([^/\\?#]*+)")
_IP_ADDRESS = re.compile(r"(?:0x[0-9a-f]++|\d++)(?:\.(?:0x[0-9a-f]++|\d++)){0,3}|\[.*+")
_PRIVATE_ADDRESS = re.compile(r"(?:0|10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01]))\.")
_GIBBERISH = re.compile(
    r"[bcdfghjklmnpqrstvwxz]{6}|[a-z]\d++[a-z]++\d++[a-z]|q[bcdfghjkmnpvwxz]\w{3}"
)
_LONGEST_HOST = 253


class Domain(NamedTuple):
    host: str
    name: str  # what its owner registered: example.co.uk
    label: str  # that without its suffix: example
    is_rented: bool  # a name under someone's hosting service

    @property
    def is_free_mail(self) -> bool:
        return self.label in _FREE_MAIL

    @property
    def is_free_mailbox(self) -> bool:
        """And not one of that provider's other services, such as its lists."""
        return self.is_free_mail and self.host == self.name

    @property
    def is_shortener(self) -> bool:
        return self.name in _SHORTENERS

    @property
    def has_novel_suffix(self) -> bool:
        suffix = self.name.rpartition(".")[2]
        is_in_own_script = suffix.startswith("xn--")  # nearly all of those are countries'
        return len(suffix) > 2 and suffix not in _OLD_SUFFIXES and not is_in_own_script


def is_gibberish(name: str) -> bool:
    return not name.startswith("xn--") and bool(_GIBBERISH.search(name))


@cache
def suffix_lists() -> tuple[PublicSuffixList, PublicSuffixList]:
    """The whole list, and the registries' part of it."""
    return PublicSuffixList(accept_unknown=False), PublicSuffixList(only_icann=True)


@lru_cache(maxsize=8192)
def _domain(host: str) -> Domain | None:
    everyone, registries = suffix_lists()
    registered = registries.privatesuffix(host)
    if not registered or not everyone.publicsuffix(host):
        return None
    name = everyone.privatesuffix(host) or host
    return Domain(host, name, name.partition(".")[0], name != registered)


def domain_of(address_or_host: str) -> Domain | None:
    """None for what is not under a public suffix, such as root@localhost."""
    return _domain(address_or_host.rpartition("@")[2][-_LONGEST_HOST:].lower().rstrip(".,;"))


def registered(address_or_host: str) -> str:
    """The name that its owner registered. Under an unknown suffix, that is its last two labels."""
    domain = domain_of(address_or_host)
    return domain.name if domain else last_labels(address_or_host.rpartition("@")[2].lower(), 2)


class Target(NamedTuple):
    host: str  # empty if it is not a web link
    domain: Domain | None
    is_disguised: bool


def link_target(url: str) -> Target:
    found = _AUTHORITY.match(unwrapped(url))
    return _target(found[1][-2 * _LONGEST_HOST :] if found else "")


@lru_cache(maxsize=8192)
def _target(authority: str) -> Target:
    user, _, host = authority.lower().rpartition("@")
    host = host.partition(":")[0].strip()
    is_number = bool(_IP_ADDRESS.fullmatch(host)) and not _PRIVATE_ADDRESS.match(host)
    return Target(host, domain_of(host), is_number or "." in user or "%" in host)


def hashed_table(names: Iterable[str]) -> Hashes:
    return np.unique(np.fromiter(map(_hash, names), np.uint32))


def _hash(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))


@lru_cache(maxsize=8192)
def _skeleton_hash(word: str) -> int:
    return _hash(skeleton(word))


class Popularity:
    """Which domains are much visited, and which names are brands. Never an allow list."""

    def __init__(self, established: Hashes, brands: Hashes) -> None:
        self.established, self.brands = established, brands
        self._brands = frozenset(brands.tolist())

    def is_established(self, domain: Domain) -> bool:
        key = np.uint32(_hash(domain.name))
        at = self.established.searchsorted(key)
        return bool(at < len(self.established) and self.established[at] == key)

    def has_established(self, address_or_host: str) -> bool:
        return bool((domain := domain_of(address_or_host)) and self.is_established(domain))

    def is_brand(self, word: str) -> bool:
        return _skeleton_hash(word[:_LONGEST_HOST]) in self._brands
