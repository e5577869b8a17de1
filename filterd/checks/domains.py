"""What a domain name says about its owner, without asking the network."""

import re
from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from publicsuffixlist import PSLFILE, PublicSuffixList

from filterd.addresses import ascii_domain, unicode_domain
from filterd.checks.wrapped_links import unwrapped
from filterd.dns.names import dns_name, last_labels

_OLD_SUFFIXES = frozenset("com net org edu gov mil int arpa aero cat coop eus gal museum".split())
_AUTHORITY = re.compile(r"(?i:https?:[/\\]*+|//|(?=www\.))([^/\\?#]*+)")
_IP_ADDRESS = re.compile(r"(?:0x[0-9a-f]++|\d++)(?:\.(?:0x[0-9a-f]++|\d++)){0,3}|\[.*+")
_PRIVATE_ADDRESS = re.compile(r"(?:0|10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01]))\.")
_GIBBERISH = re.compile(
    r"[bcdfghjklmnpqrstvwxz]{6}|[a-z]\d++[a-z]++\d++[a-z]|q[bcdfghjkmnpvwxz]\w{3}"
)
_SUFFIX_RULE = re.compile(rb"\n[^\s/]\S*+")
_LONGEST_HOST = 253


class Domain(NamedTuple):
    host: str
    name: str  # what its owner registered: example.co.uk
    label: str  # that without its suffix: example
    is_rented: bool  # a name under someone's hosting service

    @property
    def has_novel_suffix(self) -> bool:
        suffix = self.name.rpartition(".")[2]
        is_in_own_script = suffix.startswith("xn--")  # nearly all of those are countries'
        return len(suffix) > 2 and suffix not in _OLD_SUFFIXES and not is_in_own_script


def is_gibberish(name: str) -> bool:
    return not name.startswith("xn--") and bool(_GIBBERISH.search(name))


@cache
def suffix_rules() -> list[dict[str, str]]:
    """The registries' and the hosting services', each in lines under their top-level domain."""
    sections = []
    for text in Path(PSLFILE).read_bytes().split(b"// ===END ICANN DOMAINS==="):
        rules = defaultdict(list)
        for rule in b" ".join(_SUFFIX_RULE.findall(text)).decode().split():
            rules[rule.rpartition(".")[2]].append(rule)
        sections.append({top: "\n".join(own) for top, own in rules.items()})
    return sections


@lru_cache(maxsize=512)
def _suffix_lists(top: str) -> tuple[PublicSuffixList, PublicSuffixList]:
    """All its rules, and the registries'. The library takes long to load every domain's."""
    registries, others = (
        [*rules, *(ascii_domain(rule) for rule in rules if not rule.isascii())]
        for rules in (it.get(unicode_domain(top), "").split() for it in suffix_rules())
    )
    return (
        PublicSuffixList(registries + others, accept_unknown=False, accept_encoded_idn=False),
        PublicSuffixList(registries, accept_encoded_idn=False),
    )


@lru_cache(maxsize=8192)
def _domain(host: str) -> Domain | None:
    everyone, registries = _suffix_lists(host.rpartition(".")[2])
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
    domain = domain_of(host if host.isascii() else dns_name(host) or host)
    is_number = bool(_IP_ADDRESS.fullmatch(host)) and not _PRIVATE_ADDRESS.match(host)
    return Target(host, domain, is_number or "." in user or "%" in host)
