"""Socket addresses, networks, senders and users, as settings spell them."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar, Literal, Self
from urllib.parse import urlsplit

_HOST_AND_PORT = re.compile(r"(?:inet:)?(?:\[([^\]\s]+)\]|([\w.-]+)):(\d{1,5})")
_SENDER = re.compile(r"""(?:([^\s@<>*,;:"()]+)@|@|\*@)?((?:[\w-]{1,63}\.)*[\w-]{1,63})""")
_URL = re.compile(
    r"(https?)://((?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)((?:/[a-z0-9_~-]+)*)/?", re.IGNORECASE
)
_NUMBERS = re.compile(r"[\d.]+")
_WITHOUT_PROOF = "unauthenticated"

Listing = Literal["allow", "allow unauthenticated", "block"]


@dataclass(frozen=True)
class Address:
    """HOST:PORT, [IPv6]:PORT or unix:PATH. A Unix socket has its path as `host`, and no port."""

    host: str
    port: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        if text.startswith(("unix:", "/")) and (path := text.removeprefix("unix:")):
            if not path.isprintable():
                raise ValueError(f"{text!r} has a character that no socket's path has")
            return cls(path, None)
        found = _HOST_AND_PORT.fullmatch(text)
        if not found or int(found[3]) > 65535:
            raise ValueError(f"{text!r} is not HOST:PORT or unix:PATH")
        try:
            (host := found[1] or found[2]).encode("idna")  # as the socket library will
        except UnicodeError:
            raise ValueError(f"{text!r} has no valid host name") from None
        return cls(host, int(found[3]))

    @property
    def is_local(self) -> bool:
        return self.port is None or self.host == "localhost" or in_networks(self.host, LOOPBACK)

    def __str__(self) -> str:
        if self.port is None:
            return f"unix:{self.host}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Network:
    addresses: ipaddress.IPv4Network | ipaddress.IPv6Network

    @classmethod
    def parse(cls, text: str) -> Self:
        addresses = ipaddress.ip_network(text.replace("[", "").replace("]", ""))
        if not addresses.prefixlen:
            raise ValueError(f"{text} is everyone: name only your own mail servers")
        return cls(addresses)


LOOPBACK = (Network.parse("127.0.0.0/8"), Network.parse("::1/128"))
# Mail from these has not come straight from the Internet (RFC 1918, 4193, 6598).
INTERNAL = tuple(
    map(
        Network.parse,
        "127.0.0.1 127.0.1.1 10.0.0.0/8 100.64.0.0/10 169.254.0.0/16 172.16.0.0/12 "
        "192.168.0.0/16 ::1 fc00::/7 fe80::/10".split(),
    )
)


@lru_cache(maxsize=1024)
def _ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def ip_address_in(text: str) -> str | None:
    """In its one standard spelling, from the ways in which mail servers write one."""
    address = _ip_address(text[:60].lower().removeprefix("ipv6:").partition("%")[0])
    return str(address) if address else None


def in_networks(host: str, networks: Iterable[Network]) -> bool:
    address = _ip_address(host)
    return address is not None and any(address in network.addresses for network in networks)


@dataclass(frozen=True)
class SenderEntry:
    """An address, or a domain with its subdomains."""

    sender: str
    needs_authentication: bool = True

    @classmethod
    def parse(cls, text: str) -> Self:
        sender, *options = text.lower().split() or [""]
        if ip_address_in(sender.partition("/")[0].strip("@[]")) or _NUMBERS.fullmatch(sender):
            raise ValueError(
                f"{text!r} can never match: an entry names a sender, and not an IP address. "
                "Your mail server can refuse a client"
            )
        found = _SENDER.fullmatch(sender)
        if not found or options not in ([], [_WITHOUT_PROOF]):
            raise ValueError(
                f"{text!r} can never match: write an address or a domain, without wildcards, "
                f"and after it at most the word {_WITHOUT_PROOF}"
            )
        domain = ascii_domain(found[2])
        return cls(f"{found[1]}@{domain}" if found[1] else domain, not options)

    @property
    def allowance(self) -> Listing:
        return "allow" if self.needs_authentication else "allow unauthenticated"


@dataclass(frozen=True)
class Party:
    """An address, a domain with its subdomains, or <> for the sender of a bounce."""

    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if text == "<>":
            return cls(text)
        found = _SENDER.fullmatch(text.strip().strip("<>").lower())
        if not found or _NUMBERS.fullmatch(found[2]):
            raise ValueError(
                f"{text!r} can never match: write an address or a domain, without wildcards"
            )
        domain = ascii_domain(found[2])
        return cls(f"{found[1]}@{domain}" if found[1] else domain)


def without_extension(address: str, delimiters: str) -> str:
    local_part, at, domain = address.rpartition("@")
    for delimiter in delimiters:
        local_part = local_part[:1] + local_part[1:].partition(delimiter)[0]
    return local_part + at + domain


def names_for(address: str) -> list[str]:
    """The entries that would name an address or a host, the closest first."""
    local_part, at, domain = "".join(address.split()).rpartition("@")
    labels = ascii_domain(domain.rstrip(".")[-253:]).split(".")
    domains = [".".join(labels[first:]) for first in range(len(labels))]
    return [local_part.replace('"', "") + "@" + domains[0], *domains] if at else domains


@dataclass(frozen=True)
class DomainName:
    """A domain with its subdomains."""

    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _SENDER.fullmatch(text.strip().lower().removesuffix("."))
        if not found or found[1] or "." not in found[2] or ip_address_in(found[2]):
            raise ValueError(f"{text!r} is not a domain such as example.org")
        return cls(ascii_domain(found[2]))


@dataclass(frozen=True)
class Mailbox:
    """An address, or the absolute path of a maildir."""

    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if text.startswith("/") and text.isprintable():
            return cls(text)
        found = _SENDER.fullmatch(text.strip().removeprefix("<").removesuffix(">").lower())
        if not (found and found[1] and text.isprintable()):
            raise ValueError(f"{text!r} is not an address such as bob@example.org")
        return cls(f"{found[1]}@{ascii_domain(found[2])}")


@dataclass(frozen=True)
class DatabaseUrl:
    """As text it is without its password and parameters, so a log may hold it."""

    is_secret: ClassVar[bool] = True
    text: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (text.startswith(("postgresql://", "postgres://")) and text.isprintable()):
            raise ValueError("give postgresql://USER@HOST/NAME, or null for SQLite")
        # The client library would take the rest of the password for a host, and name it.
        if re.search(r"[@/?].*@", text.partition("//")[2]):
            raise ValueError("in a name or password, write @ as %40, / as %2F and ? as %3F")
        if "=" in text.rpartition("@")[2].partition("?")[0]:
            raise ValueError("its parameters must come after a ?")
        return cls(text)

    def __str__(self) -> str:
        return "postgresql://" + self.text.partition("//")[2].rpartition("@")[2].partition("?")[0]


@dataclass(frozen=True)
class NameServer(Address):
    """An IP address, since a name could not be looked up without it. The port may be left out."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if bare := ip_address_in(text):
            return cls(bare, 53)
        with suppress(ValueError):
            if (server := super().parse(text)).port and ip_address_in(server.host):
                return server
        raise ValueError(f"{text!r} is not an IP address, or one with a port: 127.0.0.1:53")


def ascii_domain(domain: str) -> str:
    labels = domain.split(".")
    return ".".join(x if x.isascii() else "xn--" + x.encode("punycode").decode() for x in labels)


def unicode_domain(domain: str) -> str:
    """For comparing by looks. A false punycode label gives something, and no error."""
    return ".".join(
        x[4:64].encode().decode("punycode", "replace")
        if x.startswith("xn--") and x.isascii()
        else x
        for x in domain.split(".")
    )


@dataclass(frozen=True)
class WebAddress:
    """A URL with no query, and no slash at its end."""

    origin: str
    path: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _URL.fullmatch(text)):
            raise ValueError(f"{text!r} is not a URL such as https://mail.example.org/filterd")
        usual_port = ":443" if found[1].lower() == "https" else ":80"
        return cls(f"{found[1]}://{found[2].removesuffix(usual_port)}".lower(), found[3])

    @property
    def host(self) -> str:
        return self.origin.partition("//")[2]

    @property
    def is_exposed(self) -> bool:
        """Whether what is sent to it crosses a network in the clear."""
        parts = urlsplit(self.origin)
        return parts.scheme == "http" and not Address(parts.hostname or "", 80).is_local

    def __str__(self) -> str:
        return self.origin + self.path
