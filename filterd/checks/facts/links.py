"""Facts about where a message's links lead."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from filterd.checks.domains import Domain, link_target
from filterd.checks.facts.author import Author
from filterd.checks.facts.names import imitates_brand, is_own, is_throwaway, name_fits
from filterd.checks.known_names import KnownNames, remembered
from filterd.mail.html import Link
from filterd.mail.message import Message

_FEW, _SEVERAL, _MANY = 5, 8, 13
_ADDRESS_IN_FRAGMENT = re.compile(r"#[^#@]*+@[\w-]++\.")

_Place = Literal[
    "own", "perhaps own", "anonymous", "hosted", "well known", "established", "unknown"
]


class Links(NamedTuple):
    """The counts are of web links."""

    foreign: tuple[Domain, ...] = ()  # the sites that are not the sender's
    total: int = 0
    own: int = 0
    well_known: int = 0
    anonymous: int = 0  # to shorteners, free sites and throwaway domains
    hosted: int = 0  # to a page or a file that anyone may have put on a known service
    unknown: int = 0  # both those, even if own, and any to a site that is not established
    buttons: bool = False  # some link is drawn as text or a picture, not written out
    lures: bool = False  # and does not lead to a well-known site
    disguised: bool = False
    destinations: int = 0
    fit_name: bool = False  # the little-known sites are all called as the sender is

    @property
    def are_mostly_own(self) -> bool:
        return 2 * self.own > self.total

    @property
    def are_all_unknown(self) -> bool:
        return self.unknown == self.total > self.hosted + self.own

    @property
    def are_few(self) -> bool:
        return self.destinations <= _FEW

    @property
    def are_several(self) -> bool:
        return self.destinations >= _SEVERAL

    @property
    def are_many(self) -> bool:
        return self.buttons and self.destinations >= _MANY


_NO_LINKS = Links()


def survey(message: Message, qr_links: Sequence[str], author: Author, known: KnownNames) -> Links:
    if not (message.links or qr_links):
        return _NO_LINKS
    domains: dict[Domain, int] = {}
    behind_buttons: set[Domain | None] = set()
    disguised = False
    for url, text in (*message.links, *map(Link, qr_links)):
        host, domain, hides_host = link_target(url)
        disguised |= hides_host
        if host and text is not None and host not in text.lower():
            behind_buttons.add(domain)
        if domain:
            domains[domain] = domains.get(domain, 0) + 1
    places = {domain: _place_of(domain, author.domain, known) for domain in domains}
    counts: Counter[_Place] = Counter()
    for domain, count in domains.items():
        counts[places[domain]] += count
    unknown = [domain for domain in domains if places[domain] == "unknown"]
    noticeable = {
        url.partition("#")[0]
        for url, text in message.links
        if not text or text[1:] or text.isalnum()
    }
    return Links(
        foreign=tuple(it for it in domains if places[it] not in ("own", "perhaps own")),
        total=counts.total(),
        own=counts["own"] + counts["perhaps own"],
        well_known=counts["well known"],
        anonymous=counts["anonymous"],
        hosted=counts["hosted"],
        unknown=counts["anonymous"] + counts["hosted"] + counts["perhaps own"] + counts["unknown"],
        buttons=bool(behind_buttons),
        lures=any(not it or places[it] != "well known" for it in behind_buttons),
        disguised=disguised,
        destinations=len(noticeable),
        fit_name=bool(unknown)
        and not author.name_fits
        and all(name_fits(author.name, it) for it in unknown),
    )


@remembered
def _place_of(domain: Domain, sender: Domain | None, known: KnownNames) -> _Place:
    standing = known.standing(domain)
    if is_own(domain, sender, known):
        is_upstart = sender and known.is_established(sender) and not standing.is_established
        is_anyones = standing.is_file_host or standing.is_free_host
        return "perhaps own" if is_upstart or is_anyones else "own"
    is_free_site = standing.is_free_host and (domain.is_rented or not standing.is_well_known)
    if is_free_site or standing.is_shortener or is_throwaway(domain, known):
        return "anonymous"
    if standing.is_file_host or standing.is_free_host:
        return "hosted"
    if standing.is_well_known and not standing.is_redirector:
        return "well known"
    return "established" if standing.is_established or standing.is_redirector else "unknown"


def link_facts(
    message: Message, author: Author, links: Links, qr_links: Sequence[str], known: KnownNames
) -> Iterator[str]:
    if links is _NO_LINKS:
        return
    if links.disguised or any(imitates_brand(domain, known) for domain in links.foreign):
        yield "LINK_DISGUISED"
    if links.anonymous and 2 * links.anonymous >= links.total:
        yield "LINK_ANONYMOUS"
    elif links.buttons and links.are_few and not links.fit_name and links.are_all_unknown:
        yield "LINK_UNKNOWN"
    # No server is sent a fragment, but a false login page can fill its form in from one.
    if (
        links.are_few
        and links.unknown
        and any(_ADDRESS_IN_FRAGMENT.search(it.url[-300:]) for it in message.links)
    ):
        yield "LINK_HAS_ADDRESS"
    if (
        links.foreign
        and links.buttons
        and any(_misleads(it, author, links, known) for it in message.links)
    ):
        yield "LINK_MISLEADS"
    if any(link_target(url).domain in links.foreign for url in qr_links):
        yield "QR_LINK"


def _misleads(link: Link, author: Author, links: Links, known: KnownNames) -> bool:
    url, text = link
    if not (text and "." in text and " " not in text and (named := link_target(text).domain)):
        return False
    # A link wrapped by a click counter or a virus scanner still names its site.
    if named.label in url.lower() or is_own(named, author.domain, known):
        return False
    target = link_target(url).domain
    return bool(target and target in links.foreign and not known.standing(target).is_redirector)
