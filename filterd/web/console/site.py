"""What all of the console's requests share."""

import asyncio
import hmac
import secrets
import time
from dataclasses import dataclass, field

from filterd.addresses import Address
from filterd.config import Config, Web
from filterd.frontends.daemon import Daemon
from filterd.state.access import Access
from filterd.state.history import History
from filterd.state.quarantine import Quarantine
from filterd.state.sender_lists import SenderLists
from filterd.users import Users
from filterd.web.console.attempts import Attempts

_SET_UP_SECONDS = 86_400


class Stores:
    """With connections of their own, so that no mail waits for a page. A reload makes new ones."""

    def __init__(self, config: Config) -> None:
        self.access, self.history = Access(config), History(config)
        self.quarantine, self.lists = Quarantine(config), SenderLists(config)
        self.users = Users(config)


@dataclass
class Site:
    daemon: Daemon
    stores: Stores
    web: Web  # as it was at the start, for where it listens and its URL
    filter_metrics: Address | None
    is_alone: bool
    # Each is limited for one client or user, and for all together, as a client can change address.
    logins: Attempts = field(default_factory=lambda: Attempts(5, 50))
    link_requests: Attempts = field(default_factory=lambda: Attempts(20, 200))
    links_sent: Attempts = field(default_factory=lambda: Attempts(2, 200))
    hashing: asyncio.Lock = field(default_factory=asyncio.Lock)  # each hash takes 32 MiB
    _set_up: tuple[str, float] = ("", 0)

    @property
    def prefix(self) -> str:
        return self.web.url.path if self.web.url else ""

    def offer_set_up(self) -> str:
        """The token with which the first password can be set."""
        self._set_up = secrets.token_urlsafe(24), time.time() + _SET_UP_SECONDS
        return self._set_up[0]

    def may_set_up(self, token: str) -> bool:
        offered, until = self._set_up
        return time.time() < until and hmac.compare_digest(
            token.encode(errors="replace"), offered.encode()
        )
