"""Which Authentication-Results of a message the receiving side may have written.

Servers add headers on top. Reading down, the first Received that names a client outside is the
border: it and all above it are the receiver's, and all below it came from the sender, with one
exception. Gmail, Sendmail and many milters put their result just below their own Received, which
is also where a sender's topmost header lands. So a name there must at least be in the receiver's
domain, and even then only many messages together can show whose it is.
"""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from filterd.addresses import Network
from filterd.checks.authentication_results import authserv_id
from filterd.checks.domains import domain_of
from filterd.mail import limits, mime
from filterd.mail.headers import FieldParser, header_block
from filterd.mail.received import parse_hop

_FIELDS = FieldParser("received", "authentication-results", "from")
# A provider's hops are on these. Here a forged one gains nothing, as many messages must agree.
_PRIVATE = tuple(
    map(Network.parse, "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7 fe80::/10".split())
)
_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,252}")


class Trace(NamedTuple):
    client: str  # the address that handed it over the border
    sender_domain: str
    name: str | None  # in the topmost result, if that may be the receiver's; "" if it has none
    carried_in: frozenset[str]  # the names in results that were there before the border


def read_trace(raw: bytes, relays: Sequence[Network] = ()) -> Trace | None:
    """None for mail that did not come from outside, such as sent mail and drafts."""
    own_domains: set[str] = set()
    results: list[tuple[str, int]] = []  # each name, with the Received fields from the border to it
    client, sender, depth = None, "", 0
    for field, value in islice(_FIELDS.in_order(header_block(raw)), limits.FIELDS):
        if field == "from":
            sender = sender or mime.parse_mailbox(value)[1]
        elif field == "authentication-results":
            results.append((authserv_id(value), depth))
        else:
            if client is None:
                hop = parse_hop(value)
                own_domains.add(_domain(hop.server))
                if not hop.is_internal((*_PRIVATE, *relays)):
                    client = hop.client or "unknown"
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


def _domain(host: str) -> str:
    domain = domain_of(host)
    return domain.name if domain else host
