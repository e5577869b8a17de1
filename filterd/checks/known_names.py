"""What a bundle's hashed tables say of a domain or a word. Evidence, and never an allow list."""

import hashlib
import zlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.checks.domains import Domain, domain_of
from filterd.mail.folding import skeleton

Table = NDArray[Any]  # sorted hashes

_LONGEST_WORD = 253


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


def _holds(table: Table, name: str) -> bool:
    key = table.dtype.type(_wide_hash(name) if table.itemsize == 8 else _hash(name))
    at = table.searchsorted(key)
    return bool(at < len(table) and table[at] == key)


class KnownNames:
    def __init__(self, established: Table, brands: Table, lists: Mapping[str, Table]) -> None:
        self.established, self.brands, self.lists = established, brands, lists
        self._brands = frozenset(brands.tolist())
        # One search serves all the lists: each domain on any has a bit for each.
        tables = [lists[name] for name in DOMAIN_LISTS]
        self._listed, rows = np.unique(np.concatenate(tables), return_inverse=True)
        bits = np.repeat(1 << np.arange(len(tables)), list(map(len, tables)))
        self._bits = np.bincount(rows, bits).astype(np.uint16)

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
        return _holds(self.lists["site_names"], _skeleton(word[:_LONGEST_WORD]))

    def is_word(self, folded: str) -> bool:
        """One that many senders use, and that is nobody's name."""
        return _holds(self.lists["words"], folded)

    def is_name(self, folded: str) -> bool:
        """Someone's, and not a word as well."""
        return _holds(self.lists["names"], folded)

    def listing(self, name: str) -> int:
        key = np.uint64(_wide_hash(name))
        at = self._listed.searchsorted(key)
        return int(self._bits[at]) if at < len(self._listed) and self._listed[at] == key else 0


_skeleton = lru_cache(maxsize=8192)(skeleton)


@lru_cache(maxsize=8192)
def _standing(known: KnownNames, domain: Domain) -> Standing:
    """A list may name a registered domain, or only a host such as docs.example.com."""
    bits = known.listing(domain.name)
    if domain.host != domain.name:
        below = domain.host.removesuffix(domain.name).split(".")[-3:-1]
        for first in range(len(below)):
            bits |= known.listing(".".join([*below[first:], domain.name]))
    listed = Standing(False, *(bool(bits >> place & 1) for place in range(len(DOMAIN_LISTS))))
    is_free_host = domain.is_rented or (
        listed.is_free_host and domain.host.removeprefix("www.") != domain.name
    )
    is_established = listed.is_well_known or _holds(known.established, domain.name)
    return listed._replace(is_established=is_established, is_free_host=is_free_host)
