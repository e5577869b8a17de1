"""What Authentication-Results headers (RFC 8601) say, and how much of it to believe."""

import re
from collections.abc import Collection
from typing import NamedTuple

from filterd.checks.domains import domain_of
from filterd.mail import mime
from filterd.mail.message import Message

_QUOTING = re.compile(r'\\.|["()]')
_RESULT = re.compile(r"\s*+(dmarc|dkim|spf|compauth)\s*+(?:/\s*+\d++\s*+)?=\s*+(\w++)")
_IDENTITY = re.compile(r"\s(header\.(?:from|d|i)|smtp\.mailfrom)\s*+=\s*+(\S++)")
_IDENTITIES = {
    "dmarc": ("header.from",),
    "dkim": ("header.d", "header.i"),
    "spf": ("smtp.mailfrom",),
}
_FAILURES = ("fail", "softfail", "hardfail")


class Authentication(NamedTuple):
    passed: bool = False  # a trusted server vouches for the From domain
    dmarc_failed: bool = False
    other_failed: bool = False


def authenticate(message: Message, trusted_ids: Collection[str]) -> Authentication:
    passed = dmarc_failed = other_failed = False
    for header in message.fields.get("authentication-results", ()):
        text = header.decode("latin-1").lower()
        if "fail" not in text and not trusted_ids:
            continue
        clauses = _without_comments_and_quotes(text).split(";")
        results = [(found[1], found[2], c) for c in clauses if (found := _RESULT.match(c))]
        failed = {method for method, result, _ in results if result in _FAILURES}
        passes = [(method, clause) for method, result, clause in results if result == "pass"]
        vouched = any(_is_about_sender(method, clause, message) for method, clause in passes)
        passed |= vouched and "dmarc" not in failed and authserv_id(header) in trusted_ids
        # Each header is weighed alone, so a forged pass cannot cancel a real failure. Within one,
        # a pass excuses what forwarding breaks.
        dmarc_failed |= "dmarc" in failed
        other_failed |= bool(failed) and not vouched and all(m != "dkim" for m, _ in passes)
    if passed and _has_one_sender(message):
        return Authentication(passed=True)
    return Authentication(False, dmarc_failed, other_failed and not dmarc_failed)


def authserv_id(header: bytes) -> str:
    """The name of the server that claims to have written the header."""
    first_clause = _without_comments_and_quotes(header.decode("latin-1").lower()).partition(";")[0]
    name = next(iter(first_clause.split()), "")
    return "" if "=" in name else name


def _has_one_sender(message: Message) -> bool:
    senders = message.fields.get("from", [])
    return len(senders) == 1 and set(mime.parse_addresses(senders[0])) == {message.sender_address}


def _is_about_sender(method: str, clause: str, message: Message) -> bool:
    """Relaxed alignment, as in RFC 7489 3.1."""
    identities = dict(reversed(_IDENTITY.findall(clause)))
    named = next((identities[key] for key in _IDENTITIES.get(method, ()) if key in identities), "")
    host, sender_host = named.rpartition("@")[2], message.sender_address.rpartition("@")[2]
    domain, sender = domain_of(host), domain_of(sender_host)
    return bool(host) and (domain.name == sender.name if domain and sender else host == sender_host)


def _without_comments_and_quotes(text: str) -> str:
    """Both can hold words that the sender chose, such as "; dkim=pass"."""
    kept, depth, quoted, position = [], 0, False, 0
    for mark in _QUOTING.finditer(text):
        before = text[position : mark.start()]
        if not depth:
            kept.append(re.sub(r"[\s;=@]", "_", before) if quoted else before)
        position = mark.end()
        if mark[0] == '"' and not depth:
            quoted = not quoted
        elif mark[0] in "()" and not quoted:
            depth = max(depth + (1 if mark[0] == "(" else -1), 0)
            kept.append(" ")
    return "".join(kept) + ("" if depth or quoted else text[position:])
