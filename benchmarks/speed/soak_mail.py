"""Any number of distinct small messages, and what became of each, in two bytes for each."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed.smtp_load import Wired, as_data, envelope
from tests.proxy.peers import OUR_HEADERS

HELD_DOMAIN, HELD_ONE_IN = "held.example", 50  # its spam is to be quarantined
_SIZES, _USERS = range(1000, 4001), 500
_FIRST_LINE = b"Message-ID: <%d@soak.example>\r\n"
_NUMBER = re.compile(rb"Message-ID: <(\d+)@")
# The proxy rightly removes the verdicts of others, which would count as damage.
_LEFT_OUT = re.compile(rb"(?im)\AFrom .*\n|^(?:message-id|x-r?spam[\w-]*)[ \t]*:.*\n(?:[ \t].*\n)*")


class SoakMail:
    """Each message is made again from its number, so what arrives is compared byte for byte."""

    def __init__(self, files: Sequence[Path], total: int) -> None:
        raws = (_LEFT_OUT.sub(b"", it.read_bytes()) for it in files if it.stat().st_size in _SIZES)
        self.bases = [as_data(raw).removesuffix(b".\r\n") for raw in raws]
        self.accepted, self._found = bytearray(total), bytearray(total)
        self.counts: Counter[str] = Counter()

    def wired(self, number: int) -> Wired:
        """From a sender and client of its own, so that whatever is kept for each of them shows."""
        domain = "example.org" if number % HELD_ONE_IN else HELD_DOMAIN
        client = f"ADDR=2001:db8::{number >> 16:x}:{number & 0xFFFF:x}"
        sender, recipient = f"alex@out{number}.example", f"user{number % _USERS}@{domain}"
        return Wired(envelope(sender, recipient, client), self._data(number))

    def note_relayed(self, data: bytes) -> None:
        start = tags.end() if (tags := OUR_HEADERS.match(data)) else 0
        self.counts["unscanned"] += not start or b"UNSCANNED" in data[:start]
        self._note("relayed", data[start:])

    def note_quarantined(self, raw: bytes) -> None:
        whole_lines = raw.count(b"\r\n") == len(raw.splitlines())  # which `as_data` would mend
        self._note("quarantined", as_data(raw) if whole_lines else b"")

    def lost(self) -> int:
        pairs = zip(self.accepted, self._found, strict=True)
        return sum(accepted > found for accepted, found in pairs)

    def _note(self, way: str, data: bytes) -> None:
        named = _NUMBER.match(data)
        if named and data == self._data(number := int(named[1])):
            self.counts["repeated" if self._found[number] else way] += 1
            self._found[number] = True
        else:
            self.counts["damaged"] += 1

    def _data(self, number: int) -> bytes:
        base = self.bases[number % len(self.bases)]
        return b"%b%b\r\nref%d\r\n.\r\n" % (_FIRST_LINE % number, base, number)
