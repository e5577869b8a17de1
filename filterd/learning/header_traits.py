"""What a header block shows of the program that wrote it and the way that it came.

Fields that name the sender are left to `senders`, as a forger can copy them. Those of the receiving
side are left out: all of a user's mail has them, and a copy gains more of them on delivery.
"""

import re
from functools import lru_cache
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from filterd.submission import Origin

_MOST_FIELDS, _FIELD_BYTES, _WORDS_OF_A_FIELD = 100, 200, 12

_FIELD = re.compile(rb"^([!-9;-~]{1,60}+):(.*+(?:\n[ \t].*+)*+)", re.MULTILINE)
_WORD = re.compile(rb"[a-z][a-z0-9_-]{1,24}+(?:\.[a-z][a-z0-9-]{0,24}+){0,5}+|\d++\.\d++(?=\.\d)")
_FROM_CLAUSE = re.compile(rb"\s*+from\s(.*?)\sby\s", re.DOTALL)
_INTERNAL = re.compile(rb"localhost|[\[(](?:127|10|192\.168)\.|::1\]|with lmtp")
_OF_DELIVERY = re.compile(
    rb"(?:x-)?(?:r?spamd?\b|spam_|bogosity|virus|status|uid|tuid|keywords|offlineimap|mozilla-status"
    rb"|mozilla-keys|account-key|uidl|imap|getmail|gmail-labels|gm-thrid|delivered-to|original-to"
    rb"|envelope-|delivery-date|return-path|content-length|lines|authentication-results"
    rb"|received-spf|sieve)"
)
_WITHOUT_WORDS = re.compile(
    rb"(?:from|sender|reply-to|message-id|to|cc|bcc|date|subject|references|in-reply-to)$"
    rb"|arc-|(?:x-google-)?dkim-|domainkey-|x-gm-|x-microsoft-|x-ms-exchange-|x-forefront-"
)
_CLASSES = bytes.maketrans(
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
    b"0" * 10 + b"a" * 26 + b"A" * 26,
)
_RUN = re.compile(rb"[0aA]{2,}+")
_NOT_PUNCTUATION = re.compile(rb'[^"<>@ =?,]++')


class HeaderTraits(NamedTuple):
    layout: list[bytes]  # the fields' names and order
    words: list[bytes]
    route: list[bytes]
    forms: list[bytes]  # how a few values are built


def header_traits(head: bytes, origin: Origin) -> HeaderTraits:
    names: list[bytes] = []
    words: list[bytes] = []
    values: dict[bytes, bytes] = {}
    hops = [f"{origin.helo or ''} [{origin.client or ''}]".lower().encode(errors="replace")]
    for written, value in islice(_FIELD.findall(head[: 1 << 15]), _MOST_FIELDS):
        name, use = _use_of(written)
        value = value[:_FIELD_BYTES]
        if use == "route":
            if clause := _FROM_CLAUSE.match(value := value.lower()):
                hops += [] if _INTERNAL.search(value) else [clause[1]]
        elif use:
            names.append(written)
            values[name] = value
            if use == "words":
                words += [name + it for it in _WORD.findall(value.lower())[:_WORDS_OF_A_FIELD]]
    layout = [*names, *map(b" ".join, pairwise(names))]
    return HeaderTraits(layout, words, _WORD.findall(b" ".join(hops)), _forms(values))


@lru_cache(4096)
def _use_of(written: bytes) -> tuple[bytes, Literal["route", "layout", "words", None]]:
    if (name := written.lower()) == b"received":
        return name, "route"
    if _OF_DELIVERY.match(name):
        return name, None
    return name, "layout" if _WITHOUT_WORDS.match(name) else "words"


def _forms(values: dict[bytes, bytes]) -> list[bytes]:
    def value(name: bytes) -> bytes:
        return b" ".join(values.get(name, b"").split())

    return [
        b"id " + _form(value(b"message-id").partition(b"@")[0]),
        b"date " + _form(value(b"date")),
        b"zone " + value(b"date").rpartition(b":")[2][2:14],
        b"boundary " + _form(value(b"content-type").partition(b"boundary")[2][:60]),
        b"from " + _NOT_PUNCTUATION.sub(b"a", value(b"from"))[:12],
        b"to " + _NOT_PUNCTUATION.sub(b"a", value(b"to"))[:12],
    ]


def _form(value: bytes) -> bytes:
    """Each run of letters and digits becomes its kinds of character and its length."""
    return _RUN.sub(lambda run: _form_of_run(run[0]), value.translate(_CLASSES))


@lru_cache(1024)
def _form_of_run(classes: bytes) -> bytes:
    return b"%b%d" % (bytes(sorted(set(classes))), len(classes))
