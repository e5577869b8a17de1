"""The operator's word on a message, which overrides the score: GTUBE, allow and block lists."""

from collections.abc import Iterable

from filterd.addresses import SenderEntry, ascii_domain
from filterd.checks.authentication_results import Authentication
from filterd.mail.message import Message
from filterd.verdict import Reason

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

_GTUBE = Reason("GTUBE", 1000, "it holds the GTUBE test string")
_BLOCKED = Reason("BLOCKED", 500, "the sender is on the block list")
_ALLOWED = Reason("ALLOWED", -500, "the sender is on the allow list")


class Policy:
    def __init__(self, allow: Iterable[SenderEntry], block: Iterable[SenderEntry]) -> None:
        self._allowed = {entry.sender: entry for entry in allow}
        self._blocked = {entry.sender for entry in block}

    def ruling(self, raw: bytes, message: Message, authentication: Authentication) -> Reason | None:
        """GTUBE comes first, then the entry that names the sender most closely."""
        if GTUBE in message.body or GTUBE.encode() in raw[: 1 << 20]:
            return _GTUBE
        if not (self._allowed or self._blocked) or "@" not in message.sender_address:
            return None
        local_part, _, domain = message.sender_address.rpartition("@")
        labels = ascii_domain(domain.rstrip(".")[-253:]).split(".")
        domains = [".".join(labels[first:]) for first in range(len(labels))]
        for sender in (f"{local_part}@{domains[0]}", *domains):
            if sender in self._blocked:
                return _BLOCKED
            entry = self._allowed.get(sender)
            if entry and (authentication.passed or not entry.needs_authentication):
                return _ALLOWED
        return None
