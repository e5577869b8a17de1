"""Facts against the sender: a name, a domain and links that do not belong together."""

import re
from collections.abc import Iterator

from filterd.checks.domains import Domain, domain_of, is_gibberish
from filterd.checks.facts.author import Author
from filterd.checks.facts.links import Links
from filterd.checks.facts.names import (
    brands_in,
    imitates_brand,
    is_brand_alone,
    is_department,
    is_famous,
    is_in_other_script,
    is_throwaway,
    is_unlike,
)
from filterd.checks.known_names import KnownNames
from filterd.identity import Identity

_NAMED_SITE = re.compile(
    r"(?<![\w.-])(?:[a-z0-9-]{1,63}+\.){1,6}(?:com|net|org|(?:com?\.)[a-z]{2})\b"
    r"|(?<=\w@)(?:[a-z0-9-]{1,63}+\.){1,6}[a-z]{2,24}+"  # after an @, any suffix is meant as one
)


def sender_facts(
    author: Author, domain: Domain, links: Links, identity: Identity, known: KnownNames
) -> Iterator[str]:
    yield from _pretences(author, domain, links, known)
    if is_throwaway(domain, known) and not _is_own_shop(author, domain, links, known):
        yield "THROWAWAY_DOMAIN"
    if is_unlike(author.name, author.message.sender_address, known.is_free_mail(domain)):
        yield "ADDRESS_UNLIKE_NAME"
    if known.is_free_mail(domain):
        if not author.name_fits and is_department(author.name):
            yield "FREE_MAIL_DEPARTMENT"
    elif links.buttons and is_unproved_brand(domain, identity, known) and not links.own:
        yield "BRAND_LINKS_AWAY"
    elif links.lures and not _is_accounted_for(author, domain, links, known):
        yield "DOMAIN_UNRELATED"
        if links.are_few:
            yield "LURE"


def is_unproved_brand(domain: Domain, identity: Identity, known: KnownNames) -> bool:
    """Brands are what forgers forge, so such a one must send its readers to itself."""
    return not identity.proved and is_famous(domain, known)


def is_newsletter(author: Author, links: Links) -> bool:
    """Small businesses send through platforms, under their own name and the platform's domain."""
    name = author.name.lower()
    return links.are_many and (
        author.name_fits
        or author.is_in_text
        or (len(name) > 3 and name in author.message.body[-1500:].lower())
    )


def _is_accounted_for(author: Author, domain: Domain, links: Links, known: KnownNames) -> bool:
    """People do not spell out their employer's domain, and link to what they like."""
    if author.is_person or author.name_fits or links.fit_name:
        return True
    if links.are_mostly_own and (known.is_established(domain) or is_in_other_script(author.name)):
        return True
    return author.is_in_text or is_newsletter(author, links)


def _is_own_shop(author: Author, domain: Domain, links: Links, known: KnownNames) -> bool:
    """A new suffix is no fault in a person's domain, or one that its owner names and links to."""
    standing = known.standing(domain)
    if standing.is_free_host or standing.is_disposable or is_gibberish(domain.label):
        return False
    is_named = author.name_fits or author.is_person
    return is_named and links.own + links.well_known == links.total and author.is_in_text


def _pretences(author: Author, domain: Domain, links: Links, known: KnownNames) -> Iterator[str]:
    standing = known.standing(domain)
    if is_look_alike := imitates_brand(domain, known):
        yield "LOOK_ALIKE_DOMAIN"
    # A well-known service may send for a brand, and a brand has domains that nobody visits.
    is_anyones = standing.is_free_mail or not standing.is_established
    if not author.name_fits:
        if (shown := _NAMED_SITE.search(author.name.lower())) and (site := domain_of(shown[0])):
            # A user of free mail may repeat their address, but not speak for its provider.
            is_repeated = author.message.sender_address in author.name.lower()
            if site.name != domain.name or (standing.is_free_mail and not is_repeated):
                yield "NAME_IS_OTHER_DOMAIN"
        elif (
            not author.is_person
            and brands_in(author.name, known)
            and (is_anyones or not links.are_many)
        ):
            yield "BRAND_ELSEWHERE"
    # A shop's mail through another firm's domain has many links, and phishing few.
    is_borrowed = (
        is_look_alike or not author.name_fits or _extends_brand(author, domain, links, known)
    )
    is_own_site = links.own and not standing.is_free_mail
    only_cites = links.total and not (
        links.unknown or is_own_site or (links.lures and not links.own)
    )
    is_bait = is_borrowed and is_anyones and links.are_few and not (only_cites or author.is_person)
    if is_bait and is_brand_alone(author.name, known):
        yield "BRAND_IMPERSONATED"


def _extends_brand(author: Author, domain: Domain, links: Links, known: KnownNames) -> bool:
    """As paypalresolve.com does. A brand's own such domain sends its readers to the real one."""
    return bool(links.own and brands_in(author.name, known)) and not known.is_brand(domain.label)
