"""The operator's word on a message, which overrides the score: GTUBE, allow and block lists."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from filterd.checks.authentication_results import Authentication
from filterd.mail.message import Message
from filterd.verdict import Reason

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

_GTUBE = Reason("GTUBE", 1000, "it holds the GTUBE test string")
_BLOCKED = Reason("BLOCKED", 500, "the sender is on the block list")
_ALLOWED = Reason("ALLOWED", -500, "the sender is on the allow list")
_SENDER = re.compile(r"""(?:([^\s@<>*,;:"()]+)@|@|\*@)?((?:[\w-]{1,63}\.)*[\w-]{1,63})""")
_WITHOUT_PROOF = "unauthenticated"


@dataclass(frozen=True)
class Entry:
    """An address, or a domain with its subdomains."""

    sender: str
    needs_authentication: bool = True

    @classmethod
    def parse(cls, text: str) -> Self:
        sender, *options = text.lower().split() or [""]
        found = _SENDER.fullmatch(sender)
        if not found or options not in ([], [_WITHOUT_PROOF]):
            raise ValueError(
                f"{text!r} can never match: write an address or a domain, without wildcards, "
                f"and after it at most the word {_WITHOUT_PROOF}"
            )
        domain = _in_ascii(found[2])
        return cls(f"{found[1]}@{domain}" if found[1] else domain, not options)


class Policy:
    def __init__(self, allow: Iterable[Entry], block: Iterable[Entry]) -> None:
        self._allowed = {entry.sender: entry for entry in allow}
        self._blocked = {entry.sender for entry in block}

    def ruling(self, raw: bytes, message: Message, authentication: Authentication) -> Reason | None:
        """GTUBE comes first, then the entry that names the sender most closely."""
        if GTUBE in message.body or GTUBE.encode() in raw[: 1 << 20]:
            return _GTUBE
        if not (self._allowed or self._blocked) or "@" not in message.sender_address:
            return None
        local_part, _, domain = message.sender_address.rpartition("@")
        labels = _in_ascii(domain.rstrip(".")[-253:]).split(".")
        domains = [".".join(labels[first:]) for first in range(len(labels))]
        for sender in (f"{local_part}@{domains[0]}", *domains):
            if sender in self._blocked:
                return _BLOCKED
            entry = self._allowed.get(sender)
            if entry and (authentication.passed or not entry.needs_authentication):
                return _ALLOWED
        return None


def _in_ascii(domain: str) -> str:
    labels = domain.split(".")
    return ".".join(x if x.isascii() else "xn--" + x.encode("punycode").decode() for x in labels)
