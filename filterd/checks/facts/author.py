"""What the facts need to know of who a message says it is from."""

from dataclasses import dataclass
from functools import cached_property

from filterd.checks.domains import Domain, domain_of
from filterd.checks.facts.names import (
    has_other_brand,
    imitates_brand,
    is_brand_alone,
    is_personal,
    is_throwaway,
    name_fits,
    text_names,
)
from filterd.checks.known_names import KnownNames
from filterd.mail.folding import squeezed
from filterd.mail.message import Message

_LONGEST_NAME = 100


@dataclass
class Author:
    message: Message
    name: str
    domain: Domain | None
    is_person: bool  # by the name, and not a firm or a department
    name_fits: bool  # the domain
    is_list: bool  # which put its own address there, and that says nothing of the author

    @cached_property
    def is_in_text(self) -> bool:
        """Whether the text names the domain's owner."""
        return bool(self.domain and text_names(self.message, self.domain))


def author_of(message: Message, known: KnownNames) -> Author:
    name, domain = message.sender_name, domain_of(message.sender_address)
    if not name.isascii() or len(name) > _LONGEST_NAME:
        name = squeezed(name)[:_LONGEST_NAME]
    local_part = message.sender_address.rpartition("@")[0][:64]
    # One word in an address may be a person's or a desk's.
    is_person = is_personal(name or local_part * ("." in local_part), known)
    if not domain:
        return Author(message, name, None, is_person, False, False)
    # A provider's name is the last that its users should go by.
    is_user = known.is_free_mailbox(domain) and "reply" not in local_part
    fits = name_fits(name, domain) and not (is_user or has_other_brand(name, domain, known))
    is_list = " via " in name and "list-id" in message.fields
    if is_list:
        is_suspect = is_throwaway(domain, known) or imitates_brand(domain, known)
        is_list = not (is_user or is_suspect or is_brand_alone(name.partition(" via ")[0], known))
    return Author(message, name, domain, is_person, fits, is_list)
