"""Facts about where a message's links lead."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from filterd.checks.domains import Domain, Popularity, link_target
from filterd.checks.facts.names import imitates_brand, is_own, is_throwaway
from filterd.mail.html import Link
from filterd.mail.message import Message


class Links(NamedTuple):
    domains: dict[Domain, int]  # how many web links lead to each
    total: int
    buttons: bool  # some link is drawn as text or a picture, not written out
    disguised: bool
    destinations: int


_NO_LINKS = Links({}, 0, False, False, 0)


def survey(message: Message, qr_links: Sequence[str]) -> Links:
    if not (message.links or qr_links):
        return _NO_LINKS
    domains: dict[Domain, int] = {}
    buttons = disguised = False
    for url, text in (*message.links, *map(Link, qr_links)):
        host, domain, hides_host = link_target(url)
        disguised |= hides_host
        buttons = buttons or (bool(host) and text is not None and host not in text.lower())
        if domain:
            domains[domain] = domains.get(domain, 0) + 1
    destinations = len({link.url for link in message.links})
    return Links(domains, sum(domains.values()), buttons, disguised, destinations)


def link_facts(
    message: Message,
    links: Links,
    qr_links: Sequence[str],
    sender: Domain | None,
    popularity: Popularity,
) -> Iterator[str]:
    if links is _NO_LINKS:
        return
    foreign = [domain for domain in links.domains if not is_own(domain, sender, popularity)]
    if links.disguised or any(imitates_brand(domain, popularity) for domain in foreign):
        yield "LINK_DISGUISED"
    anonymous = sum(
        links.domains[domain] for domain in foreign if _is_anonymous(domain, popularity)
    )
    if anonymous and 2 * anonymous >= links.total:
        yield "LINK_ANONYMOUS"
    for url, text in message.links if foreign and links.buttons else ():
        if text and "." in text and " " not in text and (named := link_target(text).domain):
            # A link wrapped by a click counter or a virus scanner still names its site.
            is_misnamed = named.label not in url.lower() and not is_own(named, sender, popularity)
            if is_misnamed and link_target(url).domain in foreign:
                yield "LINK_MISLEADS"
                break
    if any(link_target(url).domain in foreign for url in qr_links):
        yield "QR_LINK"


def _is_anonymous(domain: Domain, popularity: Popularity) -> bool:
    return domain.is_rented or domain.is_shortener or is_throwaway(domain, popularity)
