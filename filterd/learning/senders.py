"""Who a message is from, as far as learning may rely on it.

Anyone can write any From address. So what is learned of an address attaches to the address itself
only if that is proved, and otherwise to the address together with the network that it came from.
"""

import hashlib
import ipaddress
from functools import lru_cache
from typing import NamedTuple, Self

from filterd.identity import Identity
from filterd.submission import Submission


class Sender(NamedTuple):
    address: str
    is_genuine: bool = False  # proved, or written on this very server
    has_failed: bool = False  # DMARC, and no forwarding explains that
    network: str | None = None  # that its client is in, unless it is from this server
    region: str | None = None  # a wider one, since large senders use many
    is_free_mail: bool = False  # so its domain says nothing of it

    @classmethod
    def of(cls, submission: Submission, address: str, identity: Identity) -> Self:
        # A broken signature alone is common in honest mail.
        has_failed = identity.is_refuted and identity.failure in ("dmarc", "policy")
        if submission.is_local and not identity.is_refuted:
            return cls(address, is_genuine=True)
        network, region = _networks_of(submission.origin.client)
        if has_failed:  # an honest neighbour in the same network is not to blame
            network, region = f"{network} failing", f"{region} failing"
        return cls(address, identity.proved is not None, has_failed, network, region)

    @property
    def key(self) -> int:
        """0 if there is no address."""
        place = "" if self.is_genuine else f" from {self.network}"
        return key_of(self.address + place) if self.address else 0


def key_of(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


@lru_cache(1024)
def _networks_of(client: str | None) -> tuple[str, str]:
    try:
        packed = ipaddress.ip_address(client or "").packed
    except ValueError:
        return "nowhere", "nowhere"
    narrow, wide = (3, 2) if len(packed) == 4 else (6, 4)  # bytes
    return packed[:narrow].hex(), packed[:wide].hex() + "/"
