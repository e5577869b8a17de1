"""Real mail as if from made-up domains that sign it, and the DNS records that prove it theirs."""

import base64
import hashlib
import random
import re
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address
from itertools import count
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from dkim.canonicalization import Relaxed

from benchmarks.speed.load import with_crlf
from benchmarks.speed.smtp_load import Wired, on_the_wire

Zone = dict[str, dict[str, list[str]]]  # as a DnsServer takes it

REGULARS, PROVIDERS, SIGNED_SHARE = 200, 20, 0.9
_FIRST_CLIENT = IPv4Address("198.18.0.1")  # RFC 2544 sets these aside for benchmarks
_EXPONENT = 65537
_REPLACED = re.compile(rb"(?im)^(?:from|dkim-signature|arc-[\w-]+):.*\n(?:[ \t].*\n)*")


class Sent(NamedTuple):
    raw: bytes
    client: str
    helo: str
    sender: str
    is_signed: bool

    def by_smtp(self) -> Wired:
        return on_the_wire(self.raw, self.sender, f"ADDR={self.client} HELO={self.helo}")


def signed_mail(files: Sequence[Path], new_share: float) -> tuple[list[Sent], Zone]:
    """`new_share` of it is from a domain and client that send nothing else."""
    rng, keys = random.Random(0), _keys()
    senders = (_Sender(number, next(keys)) for number in count())
    regulars, messages = [next(senders) for _ in range(REGULARS)], []
    zone = {
        f"spf.provider{number}.net": {"TXT": ["v=spf1 ip4:198.18.0.0/15 -all"]}
        for number in range(PROVIDERS)
    }
    for file in files:
        sender = next(senders) if rng.random() < new_share else rng.choice(regulars)
        zone |= sender.records
        messages.append(sender.sent(file.read_bytes(), rng.random() < SIGNED_SHARE))
    return messages, zone


class _Sender:
    def __init__(self, number: int, key: rsa.RSAPrivateKey) -> None:
        self._domain = domain = f"harbour{number}.com"
        self._key, self._client, self._host = key, _FIRST_CLIENT + number, f"mail.{domain}"
        public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        spf = f"v=spf1 include:spf.provider{number % PROVIDERS}.net -all"
        self.records = {
            domain: {"TXT": [spf], "MX": [f"10 {self._host}"]},
            self._host: {"A": [str(self._client)]},
            self._client.reverse_pointer: {"PTR": [self._host]},
            f"_dmarc.{domain}": {"TXT": ["v=DMARC1; p=reject"]},
            f"s._domainkey.{domain}": {"TXT": [f"v=DKIM1; p={_base64(public)}"]},
        }

    def sent(self, raw: bytes, is_signed: bool) -> Sent:
        head, _, body = with_crlf(raw).partition(b"\r\n\r\n")
        address = f"alex@{self._domain}"
        author = f"Alex Moreau <{address}>"
        fields = (self._signature(author, body) if is_signed else "") + f"From: {author}\r\n"
        raw = fields.encode() + _REPLACED.sub(b"", head + b"\r\n") + b"\r\n" + body
        return Sent(raw, str(self._client), self._host, address, is_signed)

    def _signature(self, author: str, body: bytes) -> str:
        """dkimpy's own signer would take minutes."""
        digest = _base64(hashlib.sha256(Relaxed.canonicalize_body(body)).digest())
        tags = (
            f"v=1; a=rsa-sha256; c=relaxed/relaxed; d={self._domain}; s=s; h=from; bh={digest}; b="
        )
        covered = f"from:{author}\r\ndkim-signature:{tags}".encode()
        signature = self._key.sign(covered, padding.PKCS1v15(), hashes.SHA256())
        return f"DKIM-Signature: {tags}{_base64(signature)}\r\n"


def _keys() -> Iterator[rsa.RSAPrivateKey]:
    """All different, so that none is remembered. Pairing primes anew is far quicker than more."""
    primes: list[int] = []
    while True:
        p = rsa.generate_private_key(_EXPONENT, 2048).private_numbers().p
        for q in primes:
            d = pow(_EXPONENT, -1, (p - 1) * (q - 1))
            parts = (p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p))
            numbers = rsa.RSAPrivateNumbers(*parts, rsa.RSAPublicNumbers(_EXPONENT, p * q))
            yield numbers.private_key(unsafe_skip_rsa_key_validation=True)
        primes.append(p)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
