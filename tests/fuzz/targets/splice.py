"""Putting verdict headers into a message."""

from filterd.mail.splice import with_verdict_headers
from tests.support.mail import CASES, ham

SEEDS = [ham(), (CASES / "existing-spam-headers.eml").read_bytes(), b"From a\n b\nX-Spam: Yes\n\n"]
WORDS = [b"\n", b"\r", b" ", b"\n ", b"x\n", b":", b"X-Spam:\n", b"X-Spam-Flag: YES\n", b"Subject"]


def run(data: bytes) -> None:
    assert b"X-Spam-Score: 1" in with_verdict_headers(data, [("X-Spam-Score", "1")], "[SPAM]")
