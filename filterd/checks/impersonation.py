"""Mail that poses as the site itself or as a domain that disowns it. It is spam in any words."""

import re

from filterd.checks.authors import authors_in
from filterd.checks.domains import domain_of, registered
from filterd.checks.forwarding import list_domains
from filterd.checks.known_names import KnownNames
from filterd.checks.look_alikes import imitates_domain, name_words, shows_person
from filterd.config import Config
from filterd.dns.names import dns_name, is_within
from filterd.identity import Identity
from filterd.mail import mime
from filterd.mail.folding import as_drawn, squeezed
from filterd.mail.headers import header_block
from filterd.mail.message import Message
from filterd.submission import Submission

TESTS = {
    "OWN_DOMAIN_FORGED": "it claims one of the site's own domains, and fails to prove it",
    "OWN_DOMAIN_LOOK_ALIKE": "the sender's domain imitates one of the site's own",
    "PROTECTED_NAME": "it shows a protected name or an own address, and is from another",
    "DMARC_POLICY": "its domain asks for such mail to be quarantined or rejected",
}

_ADDRESS = re.compile(r"<([^<>]*+)>")
_SERVICE_NAME = re.compile(r"(?: via | on | in | über |[(|]| - )(?:via )?+(.*+)", re.IGNORECASE)
_ROBOT = re.compile(r"reply|notif|invit")
_DESK = re.compile(r"(?:confluence|info|jira|mailer|member|messaging|service|support|team)\b")
_LONGEST_NAME, _MOST_FIELDS = 1000, 10


class Impersonation:
    def __init__(self, config: Config, known: KnownNames) -> None:
        self._config, self._known = config, known
        self._domains = [it.name for it in config.own_domains]
        self._people = [
            (name_words(name), {entry.sender for entry in entries})
            for name, entries in config.protected_names.items()
        ]

    def test(self, submission: Submission, message: Message, identity: Identity) -> str | None:
        is_guarded = (self._domains or self._people) and not submission.is_outgoing(self._config)
        if is_guarded and (test := self._as_site(header_block(submission.raw), message, identity)):
            return test
        return "DMARC_POLICY" if identity.failure == "policy" else None

    def _as_site(self, head: bytes, message: Message, identity: Identity) -> str | None:
        authors, fields = authors_in(head), message.fields.get("from", [])[:_MOST_FIELDS]
        hosts = {*authors.domains, *filter(None, [_host(message.sender_address)])}
        shown = [squeezed(as_drawn(mime.decode_field(field))) for field in fields]
        # There is no telling what a client makes of a malformed From.
        malformed = "" if authors.is_single else "".join("".join(shown).lower().split())
        if identity.is_refuted and any(
            own in malformed or any(is_within(host, own) for host in hosts) for own in self._domains
        ):
            return "OWN_DOMAIN_FORGED"
        if any(self._is_look_alike(host, identity) for host in hosts if not self._is_own(host)):
            return "OWN_DOMAIN_LOOK_ALIKE"
        if hosts and all(map(self._is_own, hosts)):
            return None
        if any(self._is_posing(it, head, message, identity) for it in shown):
            return "PROTECTED_NAME"
        return None

    def _is_own(self, host: str | None) -> bool:
        return any(is_within(host or "", own) for own in self._domains)

    def _is_look_alike(self, host: str, identity: Identity) -> bool:
        if self._known.has_established(host) and not identity.is_refuted:
            return False
        return any(imitates_domain(host, own) for own in self._domains)

    def _is_posing(self, field: str, head: bytes, message: Message, identity: Identity) -> bool:
        address = message.sender_address
        name = _ADDRESS.sub(lambda it: "" if it[1].lower() == address else it[0], field)
        name = name.strip(' \t"')
        name = address.rpartition("@")[0] if name.lower() in ("", address) else name
        name = name if len(name) <= _LONGEST_NAME else message.sender_name[:_LONGEST_NAME]
        in_name = set(mime.parse_addresses(name.replace('"', " ").encode(errors="replace")))
        people = [it for person, it in self._people if shows_person(name, person) or it & in_name]
        if not people and not any(self._is_own(_host(it.strip("'"))) for it in in_name):
            return False
        if any(_is_listed(address, entries) for entries in people):
            return identity.is_refuted and identity.failure is not None
        domain = domain_of(address)
        if identity.is_refuted or not _host(address) or self._replies_to_free_mail(message):
            return True
        if self._known.is_free_mailbox(domain) and not address.startswith(
            ("noreply@", "no-reply@")
        ):
            return True
        # A list puts its own address in From, so that DMARC does not fail.
        is_list = registered(address) in list_domains(message, head)
        return not (is_list or self._is_service(name, address))

    def _is_service(self, name: str, address: str) -> bool:
        """It names itself after the person, or writes from an address that is no person's."""
        local_part, label = address.rpartition("@")[0], registered(address).partition(".")[0]
        beside = name_words(found[1]) if (found := _SERVICE_NAME.search(name)) else []
        starts = {"".join(beside[:count]) for count in range(1, 4)} - {""}
        owner = "".join(name_words(label))
        if _ROBOT.search(local_part) or any(
            owner == it or (it[5:] and owner.startswith(it)) for it in starts
        ):
            return True
        return self._known.has_established(address) and (
            local_part == label
            or "".join(name_words(local_part)) in starts
            or bool(_DESK.match(local_part))
        )

    def _replies_to_free_mail(self, message: Message) -> bool:
        address = message.address("reply-to")
        if any(_is_listed(address, entries) for _, entries in self._people):
            return False
        return self._known.is_free_mailbox(domain_of(address))


def _host(address: str) -> str | None:
    return dns_name("".join(address.rpartition("@")[2].split()))


def _is_listed(address: str, entries: set[str]) -> bool:
    host = _host(address) or ""
    return f"{address.rpartition('@')[0]}@{host}" in entries or any(
        is_within(host, entry) for entry in entries
    )
