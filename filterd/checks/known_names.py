"""What a bundle's hashed tables say of a domain or a word. Evidence, and never an allow list."""

import hashlib
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from filterd.checks.domains import Domain, domain_of
from filterd.mail.folding import skeleton

Table = NDArray[Any]  # sorted hashes

F = TypeVar("F", bound=Callable[..., Any])

_LONGEST_WORD = 253
_FORGETTERS: list[Callable[[], None]] = []


def remembered(function: F) -> F:
    """For one that takes KnownNames, whose tables a plain cache would keep after each reload."""
    cached = lru_cache(maxsize=8192)(function)
    _FORGETTERS.append(cached.cache_clear)
    return cast(F, cached)


class Standing(NamedTuple):
    """Each but the first is a public list, and a table of that name."""

    is_established: bool  # much visited
    is_well_known: bool  # among the most visited, or a large sender of mail
    is_free_mail: bool  # anyone can have an address there
    is_disposable: bool
    is_shortener: bool
    is_free_host: bool  # anyone can have a site under it
    is_file_host: bool  # anyone can put a page, a form or a file there
    is_redirector: bool  # as mail services count clicks
    is_platform: bool  # it sends what its users write


DOMAIN_LISTS = tuple(name.removeprefix("is_") for name in Standing._fields[1:])
WORD_LISTS = ("site_names", "words", "names")


def hashed_table(names: Iterable[str], is_wide: bool = False) -> Table:
    """Wide, where a spammer would gain by registering a name that has a listed one's hash."""
    return np.unique(np.fromiter(map(_wide_hash if is_wide else _hash, names), f"u{4 << is_wide}"))


def _hash(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))


def _wide_hash(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest())


def _searchable(table: Table) -> memoryview:
    """For one key, bisect is several times as fast as NumPy."""
    return table.astype(table.dtype.newbyteorder("="), copy=False).data


def _holds(table: memoryview, name: str) -> bool:
    key = _wide_hash(name) if table.itemsize == 8 else _hash(name)
    at = bisect_left(table, key)
    return at < len(table) and table[at] == key


class KnownNames:
    def __init__(self, established: Table, brands: Table, lists: Mapping[str, Table]) -> None:
        for forget in _FORGETTERS:
            forget()
        self.established, self.brands, self.lists = established, brands, lists
        self._brands = frozenset(brands.tolist())
        self._established = _searchable(established)
        self._words = {name: _searchable(lists[name]) for name in WORD_LISTS}
        # One search serves all the lists: each domain on any has a bit for each.
        tables = [lists[name] for name in DOMAIN_LISTS]
        listed = np.concatenate(tables)
        order = listed.argsort(kind="stable")  # which is quick on sorted runs
        bits = (1 << np.arange(len(tables), dtype=np.uint16)).repeat(list(map(len, tables)))
        self._listed, self._bits = _searchable(listed[order]), _searchable(bits[order])

    def standing(self, domain: Domain) -> Standing:
        return _standing(self, domain)

    def is_established(self, domain: Domain) -> bool:
        return _standing(self, domain).is_established

    def has_established(self, address_or_host: str) -> bool:
        return bool((domain := domain_of(address_or_host)) and self.is_established(domain))

    def is_free_mail(self, domain: Domain | None) -> bool:
        return bool(domain and _standing(self, domain).is_free_mail)

    def is_free_mailbox(self, domain: Domain | None) -> bool:
        """And not one of that provider's other services, such as its lists."""
        return bool(domain and domain.host == domain.name and self.is_free_mail(domain))

    def is_brand(self, word: str) -> bool:
        return _hash(_skeleton(word[:_LONGEST_WORD])) in self._brands

    def is_site_name(self, word: str) -> bool:
        """Lesser brands, and those like Target that are words too."""
        return _holds(self._words["site_names"], _skeleton(word[:_LONGEST_WORD]))

    def is_word(self, folded: str) -> bool:
        """One that many senders use, and that is nobody's name."""
        return _holds(self._words["words"], folded)

    def is_name(self, folded: str) -> bool:
        """Someone's, and not a word as well."""
        return _holds(self._words["names"], folded)

    def listing(self, name: str) -> int:
        key, bits = _wide_hash(name), 0
        at = bisect_left(self._listed, key)
        while at < len(self._listed) and self._listed[at] == key:
            bits, at = bits | self._bits[at], at + 1
        return bits

    def is_much_visited(self, name: str) -> bool:
        return _holds(self._established, name)


_skeleton = lru_cache(maxsize=8192)(skeleton)


@remembered
def _standing(known: KnownNames, domain: Domain) -> Standing:
    """A list may name a registered domain, or only a host such as docs.example.com."""
    bits = known.listing(domain.name)
    if domain.host != domain.name:
        below = domain.host.removesuffix(domain.name).split(".")[-3:-1]
        for first in range(len(below)):
            bits |= known.listing(".".join([*below[first:], domain.name]))
    listed = _standing_from(bits)
    is_free_host = domain.is_rented or (
        listed.is_free_host and domain.host.removeprefix("www.") != domain.name
    )
    is_established = listed.is_well_known or known.is_much_visited(domain.name)
    return _standing_from(bits, is_established=is_established, is_free_host=is_free_host)


@cache
def _standing_from(bits: int, **corrections: bool) -> Standing:
    listed = Standing(False, *(bool(bits >> place & 1) for place in range(len(DOMAIN_LISTS))))
    return listed._replace(**corrections)
