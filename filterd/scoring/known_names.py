"""Loading a bundle's tables of domains and brands."""

from filterd.checks.known_names import DOMAIN_LISTS, WORD_LISTS, KnownNames
from filterd.scoring.bundle import Bundle


def known_names(bundle: Bundle) -> KnownNames:
    """A bundle of format 1 has no public lists of its own, and uses the shipped ones."""
    with_lists = bundle if "lists.npz" in bundle.manifest.sha256 else Bundle()
    names = (*DOMAIN_LISTS, *WORD_LISTS)
    lists = dict(zip(names, with_lists.arrays("lists.npz", *names), strict=True))
    established, brands = bundle.arrays("domains.npz", "established", "brands")
    return KnownNames(established, brands, lists)
