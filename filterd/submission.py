"""What every front end hands to the pipeline: a message, and what is known of how it came."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from filterd.addresses import Network, in_networks
from filterd.config import Config
from filterd.dns.names import is_within
from filterd.identity import Authentication, Identity
from filterd.mail import limits
from filterd.mail.headers import FieldParser, header_block
from filterd.mail.received import Hop, parse_hop

_PATH = re.compile(
    # After a quote that never closes, no other is tried.
    r'\s*+(?:<((?:"(?:[^"\\]++|\\.)*+"|[^>"]++)*+[^>]*+)>|(\S*+))'
)
_SENDER_FIELDS = ("return-path", "x-envelope-from")
_RECIPIENT_FIELDS = ("x-envelope-to", "envelope-to", "x-original-to", "delivered-to")
_TRACE = FieldParser("received", *_SENDER_FIELDS, *_RECIPIENT_FIELDS)


class Origin(NamedTuple):
    """The SMTP session in which a message reached the site. None is "not known"."""

    client: str | None = None  # its IP address
    helo: str | None = None
    login: str | None = None
    queue_id: str | None = None
    sender: str | None = None  # empty for a bounce
    recipients: tuple[str, ...] = ()


@dataclass(frozen=True)
class Submission:
    raw: bytes
    reported: Origin = Origin()  # what the mail server told the front end
    user: str | None = None  # the address, or maildir, that it is scored or learned for
    maildir: str | None = None  # the one that it is in or bound for, whose own lessons apply
    has_own_received: bool = True  # a milter is not shown the field that its server adds
    relays: tuple[Network, ...] = ()  # the site's other mail servers
    is_in_transit: bool = False  # a mail server is asking, and has not delivered it yet
    is_awaited: bool = True  # nobody waits for the verdict on mail that lies in a mailbox
    authentication: Authentication | None = None  # from filterd's own checks, once they have run
    identity: Identity | None = None  # as it was found on arrival, for mail that was quarantined

    @cached_property
    def origin(self) -> Origin:
        """What was reported, completed from the site's own headers once something asks for it."""
        reported = self.reported
        if not self._is_traced:
            return self._with_login() if reported.client and self.has_own_received else reported
        traced, hops = self._trace
        # A relay is the client only of its own mail, and never of what it passes on.
        has_no_other = not traced.client and all(hop.is_internal(self.relays) for hop in hops)
        session = reported if reported.client and has_no_other else traced
        return session._replace(
            queue_id=reported.queue_id or traced.queue_id,
            sender=traced.sender if reported.sender is None else reported.sender,
            recipients=reported.recipients or traced.recipients,
        )

    @property
    def _is_traced(self) -> bool:
        client = self.reported.client
        if not client:
            return self.has_own_received
        return not self.reported.login and in_networks(client, self.relays)

    @cached_property
    def _trace(self) -> tuple[Origin, list[Hop]]:
        return _traced(self.raw, self.relays)

    @property
    def was_relayed(self) -> bool:
        """Whether one of the site's other mail servers had it before this one."""
        if not (self.relays and self._is_traced):
            return False
        clients = (self.reported.client, *(hop.client for hop in self._trace[1]))
        return any(in_networks(client or "", self.relays) for client in clients)

    @property
    def is_local(self) -> bool:
        """Whether it was written on this server, so that no client ever sent it."""
        return not self.origin.client and not any(
            hop.is_from_client and not hop.is_mailbox_access for hop in self._trace[1]
        )

    @property
    def hides_client(self) -> bool:
        """Whether the sender has made the site's own Received field unreadable."""
        return self._is_traced and any(hop.is_disguised for hop in self._trace[1])

    def is_outgoing(self, config: Config) -> bool:
        """Whether it is from one of the site's users or networks."""
        origin = self.origin
        if origin.client and in_networks(origin.client, config.own_networks):
            return True
        # In a mailbox, the login may be that of any other customer of the provider.
        sender = (origin.sender or "").rpartition("@")[2].lower()
        return bool(origin.login) and (
            self.is_in_transit or any(is_within(sender, it.name) for it in config.own_domains)
        )

    def _with_login(self) -> Origin:
        """XFORWARD leaves the login out, but the server's own field about that client has it."""
        fields = _TRACE.in_order(header_block(self.raw))
        hop = parse_hop(next((value for name, value in fields if name == "received"), b""))
        if hop.client != self.reported.client:
            return self.reported
        return self.reported._replace(
            helo=self.reported.helo or hop.helo,
            login=self.reported.login or hop.login,
            queue_id=self.reported.queue_id or hop.queue_id,
        )


@dataclass(frozen=True)
class Envelope:
    """Where a message is going, exactly enough to deliver it later. The quarantine stores this."""

    mail_from: str = "<>"  # as it followed "MAIL FROM:", parameters included
    rcpt_to: tuple[str, ...] = ()  # each as it followed "RCPT TO:"
    relay: str | None = None  # the next hop, if the front end knew one
    maildir: str | None = None
    file_name: str | None = None  # in that maildir

    @property
    def sender(self) -> str:
        return address_in(self.mail_from)

    @property
    def recipients(self) -> list[str]:
        return [self.maildir] if self.maildir else self.addressees

    @property
    def addressees(self) -> list[str]:
        """Of mail for a maildir, its user, if that is known."""
        return list(map(address_in, self.rcpt_to))

    def only_for(self, addresses: Collection[str]) -> "Envelope":
        wanted = set(addresses)
        return replace(self, rcpt_to=tuple(to for to in self.rcpt_to if address_in(to) in wanted))

    def added_to(self, origin: Origin) -> Origin:
        return origin._replace(sender=self.sender, recipients=tuple(self.recipients))


def address_in(argument: str) -> str:
    """The address in what follows "MAIL FROM:" or "RCPT TO:"."""
    found = _PATH.match(argument)
    return (found[1] or found[2] or "") if found else ""


def split_path(argument: str, start: int) -> tuple[str, list[str]]:
    """A MAIL or RCPT argument up to the end of the path at `start`, and its parameters."""
    found = _PATH.match(argument, start)
    end = found.end() if found else start
    return argument[:end], argument[end:].split()


def _traced(raw: bytes, relays: tuple[Network, ...]) -> tuple[Origin, list[Hop]]:
    """With the site's own hops. Envelope fields count only above one: no sender gets there."""
    entry, believed, pending = Hop(), dict[str, str](), dict[str, str]()
    hops = []
    for name, value in islice(_TRACE.in_order(header_block(raw)), limits.TRACE_FIELDS):
        if name != "received":
            pending[name] = value.decode(errors="replace")  # the lowest is nearest to the border
            continue
        hops.append(hop := parse_hop(value))
        believed |= pending
        if not hop.is_mailbox_access:
            entry = hop
        if not hop.is_internal(relays):
            break
    sender = next((believed[name] for name in _SENDER_FIELDS if name in believed), None)
    listed = next((believed[name] for name in _RECIPIENT_FIELDS if name in believed), "")
    recipients = tuple(filter(None, map(address_in, listed.split(",")[: limits.FIELDS])))
    if entry.recipient and len(recipients) < 2:
        recipients = (entry.recipient,)  # as the client gave it, before any alias
    sender = entry.sender if sender is None else address_in(sender)
    return Origin(entry.client, entry.helo, entry.login, entry.queue_id, sender, recipients), hops
