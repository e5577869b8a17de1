"""Every fact by name. The weights themselves are fitted, and live in the model bundle."""

from collections.abc import Iterable
from typing import NamedTuple


class Fact(NamedTuple):
    expected: float  # log-odds: fixes the sign, and stands where training has few examples
    description: str
    about_sender: bool = False  # learned only from mail whose sender is real
    most: float | None = None  # that training may make of it


FACTS = {
    "SENDER_VERIFIED": Fact(
        -2, "an established domain is verified, and writes in its own name", True
    ),
    "SENDER_ESTABLISHED": Fact(-1, "it is from someone at a verified, established domain", True),
    "LINKS_HOME": Fact(
        -1, "an established domain writes in its own name, and links to itself", True
    ),
    "SENDER_AGREES": Fact(-1, "the sender's name, domain and text or links agree", True),
    "SENDER_SIGNS": Fact(
        -0.5, "the sender's verified signature agrees with its name and domain", True
    ),
    "SENDER_SERVICE": Fact(
        -0.5, "it is sent as businesses do, by a mail service or subdomain", True
    ),
    "NEWSLETTER": Fact(-2, "it has many different links, and bears its sender's name", True),
    "MANY_LINKS": Fact(-1, "it offers many different links, where spam wants one click"),
    "DMARC_FAILED": Fact(2, "DMARC failed", True),
    "AUTH_FAILED": Fact(1, "SPF or DKIM failed", True),
    "SENDER_UNVERIFIED": Fact(0.7, "it was checked, and nothing proves its sender", True),
    "FROM_MALFORMED": Fact(2, "its From has no address that could be real", True),
    "FREE_MAIL_DEPARTMENT": Fact(1.5, "it writes as some firm's department, from free mail", True),
    "BRAND_ELSEWHERE": Fact(
        1.5, "the sender's name is a brand, but the domain is not its own", True
    ),
    "BRAND_IMPERSONATED": Fact(
        2.5, "it writes as a brand, from free mail or a little-known domain", True
    ),
    "BRAND_LINKS_AWAY": Fact(1, "it claims a brand's domain, but no link leads there", True),
    "LOOK_ALIKE_DOMAIN": Fact(1.5, "the sender's domain imitates a brand", True),
    "NAME_IS_OTHER_DOMAIN": Fact(1, "the sender's name shows another domain than its own", True),
    "THROWAWAY_DOMAIN": Fact(1, "the sender's domain looks made to be thrown away", True),
    "DOMAIN_UNRELATED": Fact(
        0.9, "it wants a click, and its domain fits neither name nor text", True
    ),
    "LURE": Fact(1, "it is built around a few links, for a sender that it never names", True),
    "ADDRESS_UNLIKE_NAME": Fact(0.4, "the sender's address is unlike the name", True, 0.4),
    "RECIPIENTS_HIDDEN": Fact(1, "it went to undisclosed recipients", True),
    "SENT_TO_SELF": Fact(0.7, "it is addressed only to its own sender", True),
    "FALSE_REPLY": Fact(1, "the subject says that it is a reply, and nothing else does", True),
    "SHOUTING": Fact(0.7, "the subject or the sender's name shouts"),
    "REPLY_TO_FREE_MAIL": Fact(1.5, "replies go to another address, at a free mail service", True),
    "REPLY_TO_ELSEWHERE": Fact(0.3, "replies go to an unrelated domain", True),
    "ADDRESS_IN_SUBJECT": Fact(0.7, "the subject quotes the recipient's address", True),
    "DISGUISED_HEADING": Fact(2, "the subject or sender's name is in disguised letters"),
    "MIXED_SCRIPTS": Fact(1.5, "words in the text mix alphabets"),
    "HIDDEN_TEXT": Fact(2, "much of its text is hidden from the reader"),
    "PICTURE_ONLY": Fact(1.5, "it is a picture and a link, with next to no text"),
    "LINK_MISLEADS": Fact(0.7, "a link's text names another site than it opens"),
    "LINK_DISGUISED": Fact(1.5, "a link hides its site, or imitates a brand's"),
    "LINK_ANONYMOUS": Fact(
        1, "its links lead mostly to shorteners, free hosting or throwaway sites"
    ),
    "LINK_UNKNOWN": Fact(
        0.7, "its few buttons all lead to a little-known site of someone else's", True
    ),
    "LINK_HAS_ADDRESS": Fact(
        1, "a link to a little-known site has an address for its page to fill in"
    ),
    "QR_LINK": Fact(0.7, "a QR code leads to another site than the sender's"),
    "RISKY_ATTACHMENT": Fact(2, "an attachment is a program, a disk image or a web page"),
}
_GRAVE = frozenset(name for name, fact in FACTS.items() if fact.expected >= 1)


def has_grave(facts: Iterable[str]) -> bool:
    """Whether one of them weighs enough to rule out any credit."""
    return not _GRAVE.isdisjoint(facts)


def has_adverse(facts: Iterable[str]) -> bool:
    return any(FACTS[fact].expected > 0 for fact in facts)
