"""Which Authentication-Results of a message the receiving side may have written.

Servers add headers on top. Reading down, the first Received that names a client outside is the
border: it and all above it are the receiver's, and all below it came from the sender, with one
exception. Gmail, Sendmail and many milters put their result just below their own Received, which
is also where a sender's topmost header lands. So a name there must at least be in the receiver's
domain, and even then only many messages together can show whose it is.
"""

import ipaddress
import re
from itertools import islice
from typing import NamedTuple

from filterd.checks.authentication_results import authserv_id
from filterd.checks.domains import domain_of
from filterd.mail import limits, mime

_FIELD = re.compile(
    rb"\n(received|authentication-results|from)[ \t]*:(.*+(?:\n[ \t].*+)*+)", re.IGNORECASE
)
_COMMENT = re.compile(r"\([^()]*\)")
_BY = re.compile(r"(?:from \S+ (?:\[\S+ )?)?by ([\w.-]+)(?: with (\w+))?")
_ADDRESS = re.compile(r"(?<![\w.:-])(?:ipv6:)?([0-9a-f.:]{3,45})(?![\w.-])")
_INSIDE = tuple(
    map(
        ipaddress.ip_network,
        "127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 ::1/128 fc00::/7 fe80::/10".split(),
    )
)
_MAILBOX_PROTOCOLS = ("lmtp", "pop3", "imap", "local")  # no stranger delivers by these
_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,252}")


class Trace(NamedTuple):
    client: str  # the address that handed it over the border
    sender_domain: str
    name: str | None  # in the topmost result, if that may be the receiver's; "" if it has none
    carried_in: frozenset[str]  # the names in results that were there before the border


class _Hop(NamedTuple):
    server: str
    outside_client: str | None


def read_trace(raw: bytes) -> Trace | None:
    """None for mail that did not come from outside, such as sent mail and drafts."""
    start = mime.message_start(raw)
    head = b"\n" + raw[start : mime.header_end(raw, start, len(raw))[0]]
    own_domains: set[str] = set()
    results: list[tuple[str, int]] = []  # each name, with the Received fields from the border to it
    client, sender, depth = None, "", 0
    for found in islice(_FIELD.finditer(head), limits.FIELDS):
        field, value = found[1].lower(), b" ".join(found[2][: limits.FIELD_BYTES].split())
        if field == b"from":
            sender = sender or mime.parse_mailbox(value)[1]
        elif field == b"authentication-results":
            results.append((authserv_id(value), depth))
        else:
            if client is None:
                server, client = _hop(value.decode("latin-1").lower())
                own_domains.add(_domain(server))
            depth += client is not None
    if client is None:
        return None
    name = _receivers_name(*results[0], own_domains) if results else None
    carried_in = frozenset(name for name, depth in results if depth > 1)
    return Trace(client, _domain(sender.rpartition("@")[2]), name, carried_in)


def _receivers_name(name: str, depth: int, own_domains: set[str]) -> str | None:
    if depth > 1 or (name and not _PLAIN_NAME.fullmatch(name)):
        return None
    return name if depth == 0 or not name or _domain(name) in own_domains else None


def _hop(received: str) -> _Hop:
    """When in doubt the client is outside, which leaves fewer headers to be believed."""
    bare = " ".join(_COMMENT.sub(" ", _COMMENT.sub(" ", received)).split())
    by = _BY.match(bare)
    server, protocol = (by[1], by[2] or "") if by else ("", "")
    if (by and not received.startswith("from")) or protocol.startswith(_MAILBOX_PROTOCOLS):
        return _Hop(server, None)
    if received.startswith("(qmail "):
        return _Hop(server, None)
    # The client chooses the name that it greets with, so one inside address proves nothing.
    addresses = _addresses(received)
    outside = [it for it in addresses if not any(it in network for network in _INSIDE)]
    if addresses and not outside:
        return _Hop(server, None)
    seen = [it for it in _addresses(received.partition(" by ")[0]) if it in outside]
    return _Hop(server, str(seen[-1]) if seen else "unknown")


def _addresses(text: str) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    addresses = []
    for candidate in _ADDRESS.findall(text):
        try:
            address = ipaddress.ip_address(re.sub(r"(\.\d+):\d+$", r"\1", candidate))
        except ValueError:
            continue
        addresses.append(getattr(address, "ipv4_mapped", None) or address)
    return addresses


def _domain(host: str) -> str:
    domain = domain_of(host)
    return domain.name if domain else host
