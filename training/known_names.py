"""The hashed tables of domains and brands, from public lists."""

import lzma
from collections.abc import Iterator
from pathlib import Path

from filterd.checks.domains import Domain, domain_of
from filterd.checks.known_names import KnownNames, hashed_table
from filterd.mail.folding import skeleton
from filterd.training.personal_names import Vocabulary

_WELL_KNOWN_RANK, _SITE_RANK = 10_000, 50_000
_LEAST_BRAND_LETTERS, _LEAST_SITE_LETTERS = 5, 4
_SUBLIME, _RSPAMD = "sublime-security/{}.txt", "rspamd/{}"
_DISPOSABLE = (
    "disposable-email-domains/disposable_email_blocklist.conf",
    _RSPAMD.format("disposable.txt"),
)
_FILES = {
    "well_known": (_SUBLIME.format("high_trust_sender_root_domains"),),
    "free_mail": (_SUBLIME.format("free_email_providers"), _RSPAMD.format("free.txt")),
    "disposable": _DISPOSABLE,
    "shortener": (_SUBLIME.format("url_shorteners"),),
    "free_host": (_SUBLIME.format("free_subdomain_hosts"),),
    "file_host": tuple(
        map(
            _SUBLIME.format,
            ("free_file_hosts", "self_service_creation_platform_domains", "social_landing_hosts"),
        )
    ),
    "redirector": (
        _SUBLIME.format("bulk_mailer_url_root_domains"),
        _RSPAMD.format("redirectors.inc"),
    ),
    "platform": tuple(
        map(_SUBLIME.format, ("replyto_service_domains", "self_service_creation_platform_domains"))
    ),
}
LIST_FILES = sorted({name for names in _FILES.values() for name in names})
# What the public lists lack. The well-known ones lead only to their owners' own pages.
_ALSO = {
    "well_known": "aka.ms amzn.to g.co youtu.be".split(),
    "free_mail": "hey.com tuta.com tuta.io tutamail.com".split(),
    "free_host": ["onmicrosoft.com"],
}
_RESERVED = {"example.com", "example.net", "example.org"}
# Much imitated, and missed by the rule: honest mail talks of them a lot, or they are short, or
# people use their apps and not their sites.
ALSO_BRANDS = (
    "aarp adobe amazon ameli amex americanexpress apple binance bnpparibas bradesco caixabank "
    "cashapp cpanel cvs deutschebank dhl dkb docusign dpd dropbox ebay facebook fedex gls google "
    "hmrc icloud irs jcb linkedin mastercard mcafee metamask microsoft netflix norton office365 "
    "onedrive paypal posteitaliane quickbooks rabobank roundcube royalmail sharepoint spotify "
    "trezor trustwallet unitedhealthcare ups usaa usps volksbank wetransfer whatsapp zelle"
).split()
# The same, but they count only as a sender's whole name.
_ALSO_SITES = (
    "aaa aldi australiapost bancodobrasil bluecross caixa correos deltaairlines ing ledger meta "
    "outlook ripple santander socialsecurityadministration swisspost visa yahoo"
).split()


def fit_known_names(corpus: Path, vocabulary: Vocabulary) -> KnownNames:
    """A brand is the name of a well-known domain, unless it is also a word or a person's name."""
    with lzma.open(corpus / "domains.tsv.xz", "rt", encoding="utf-8") as file:
        ranks = {name: int(rank) for name, rank in map(str.split, list(file)[1:])}
    lists = {
        kind: {it for name in names for it in _entries(corpus / "lists" / name)} - _RESERVED
        | set(_ALSO.get(kind, ()))
        for kind, names in _FILES.items()
    }
    lists["redirector"] -= lists["well_known"]
    lists["free_mail"] |= lists["disposable"]
    lists["well_known"] |= {name for name, rank in ranks.items() if rank <= _WELL_KNOWN_RANK}

    def labels(names: set[str], least: int) -> set[str]:
        owned = filter(None, map(domain_of, names - lists["free_mail"]))
        return {skeleton(it.label) for it in owned if _is_named(it, least)}

    people, ordinary = (set(map(skeleton, it)) for it in (vocabulary.names, vocabulary.ordinary))
    senders = set(_entries(corpus / "lists" / _FILES["well_known"][0]))

    def distinctive(found: set[str]) -> set[str]:
        return {it for it in found - people - ordinary if not _is_two_names(it, people)}

    brands = distinctive(labels(lists["well_known"], _LEAST_BRAND_LETTERS))
    brands |= labels(senders, _LEAST_BRAND_LETTERS) - people - ordinary
    brands |= set(map(skeleton, ALSO_BRANDS))
    visited = {name for name, rank in ranks.items() if rank <= _SITE_RANK}
    sites = distinctive(labels(visited, _LEAST_SITE_LETTERS)) | labels(senders, 3)
    sites |= set(map(skeleton, _ALSO_SITES))
    tables = {kind: hashed_table(names, is_wide=True) for kind, names in lists.items()}
    tables["site_names"] = hashed_table(sites)
    tables["words"] = hashed_table(vocabulary.words | set(ALSO_BRANDS))
    tables["names"] = hashed_table(vocabulary.names - vocabulary.ordinary)
    return KnownNames(hashed_table(ranks, is_wide=True), hashed_table(brands), tables)


def _is_two_names(label: str, people: set[str]) -> bool:
    return any(label[:at] in people and label[at:] in people for at in range(4, len(label) - 3))


def _is_named(domain: Domain, least: int) -> bool:
    return len(domain.label) >= least and not domain.is_rented


def _entries(path: Path) -> Iterator[str]:
    for line in path.read_text(encoding="utf-8").lower().splitlines():
        yield from line.partition("#")[0].split()[:1]
