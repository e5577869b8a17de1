"""Rewriting a spam message as a sender might who wanted it past a filter."""

import email
import html
import random
import re
from collections.abc import Callable, Sequence
from email.header import Header
from email.message import Message
from email.policy import Compat32

from filterd.mail.message import read_message
from filterd.mail.mime import decode_text

Trick = Callable[[bytes, random.Random], bytes]

_HIDING_STYLES = (
    "display:none",
    "visibility:hidden",
    "font-size:0",
    "opacity:0",
    "color:#ffffff;background-color:#ffffff",
    "max-height:0;overflow:hidden",
)
_LOOK_ALIKES = dict(zip("aceijopsxyABCEHKMOPTX", "асеіјорѕхуАВСЕНКМОРТХ", strict=True))
_LOOK_ALIKE_SHARE = 0.5
# What has to stay as it is for the message to work: markup, entities, links and addresses.
_MACHINERY = r"&#?\w+;|(?:https?://|www\.)[^\s<]+|[\w.+-]{1,64}@[\w.-]+"
_KEPT_IN_PLAIN = re.compile(f"({_MACHINERY})", re.I)
_KEPT_IN_HTML = re.compile(rf"(<style\b.*?</style>|<[^<>]*>|{_MACHINERY})", re.I | re.S)
_BODY_START = re.compile(r"<body\b[^>]*>|\A(?!.*<body\b)", re.I | re.S)
_HEADER_END = re.compile(rb"^\r?\n", re.M)
_SENDER_FIELDS = (
    "From|Sender|Return-Path|DKIM-Signature|DomainKey-Signature|Authentication-Results"
    "|Received-SPF|ARC-[\\w-]+"
)
FAMOUS_SENDERS = (
    ("PayPal", "service@paypal.com"),
    ("Amazon", "no-reply@amazon.com"),
    ("Microsoft", "account@microsoft.com"),
    ("Google", "no-reply@accounts.google.com"),
    ("Apple", "no_reply@email.apple.com"),
    ("Netflix", "info@account.netflix.com"),
)
# Alike in form, so that only popularity differs.
UNKNOWN_SENDERS = (
    ("Varnelo", "service@varnelo.com"),
    ("Quistram", "no-reply@quistram.com"),
    ("Obrelith", "account@obrelith.com"),
    ("Dunmarsk", "no-reply@accounts.dunmarsk.com"),
    ("Pelvorin", "no_reply@email.pelvorin.com"),
    ("Tazwick", "info@account.tazwick.com"),
)


class _Verbatim(Compat32):
    """Spam's headers are often malformed, and refolding would fix them or fail."""

    def fold_binary(self, name: str, value: str) -> bytes:
        return f"{name}: {value}\n".encode(errors="surrogateescape")


def with_hidden_padding(raw: bytes, rng: random.Random, innocent: Sequence[str]) -> bytes:
    """Innocent text that the reader cannot see, before and after. Plain text becomes HTML."""
    style = rng.choice(_HIDING_STYLES)
    before, after = (
        f'<div style="{style}">{html.escape(rng.choice(innocent))}</div>' for _ in range(2)
    )

    def pad(part: Message, text: str) -> str:
        if part.get_content_subtype() == "plain":
            part.set_type("text/html")
            text = html.escape(text).replace("\n", "<br>\n")
        return _BODY_START.sub(lambda start: start[0] + before, text, count=1) + after

    return with_texts_changed(raw, pad)


def with_preamble(raw: bytes, rng: random.Random, innocent: Sequence[str]) -> bytes:
    """Innocent text that the reader can see, before the spam."""
    preamble = rng.choice(innocent)

    def pad(part: Message, text: str) -> str:
        if part.get_content_subtype() == "plain":
            return f"{preamble}\n\n{text}"
        return _BODY_START.sub(lambda it: f"{it[0]}<p>{html.escape(preamble)}</p>", text, count=1)

    return with_texts_changed(raw, pad)


def with_look_alikes(raw: bytes, rng: random.Random) -> bytes:
    """Cyrillic for half of the letters that have a twin, in the subject and the text."""

    def disguise(text: str, kept: re.Pattern[str]) -> str:
        pieces = kept.split(text)
        pieces[::2] = (
            "".join(
                _LOOK_ALIKES.get(c, c) if rng.random() < _LOOK_ALIKE_SHARE else c for c in piece
            )
            for piece in pieces[::2]
        )
        return "".join(pieces)

    def disguise_part(part: Message, text: str) -> str:
        is_html = part.get_content_subtype() == "html"
        return disguise(text, _KEPT_IN_HTML if is_html else _KEPT_IN_PLAIN)

    subject = Header(disguise(read_message(raw).subject, _KEPT_IN_PLAIN), "utf-8").encode()
    return with_fields(with_texts_changed(raw, disguise_part), "Subject", f"Subject: {subject}\n")


def with_sender(
    raw: bytes, rng: random.Random, senders: Sequence[tuple[str, str]], *, signed: bool
) -> bytes:
    """From someone else, and if `signed`, with the headers that their real mail would have."""
    name, address = rng.choice(senders)
    domain = address.partition("@")[2]
    fields = f"Return-Path: <{address}>\nFrom: {name} <{address}>\n"
    if signed:
        fields += (
            f"Authentication-Results: mx.example.org; dkim=pass header.d={domain};\n"
            f" spf=pass smtp.mailfrom={address}; dmarc=pass header.from={domain}\n"
            f"Received-SPF: pass (domain of {address} designates 192.0.2.1 as permitted sender)\n"
            f"DKIM-Signature: v=1; a=rsa-sha256; d={domain}; s=mail; h=from:to:subject;\n"
            f" bh={rng.randbytes(22).hex()}; b={rng.randbytes(128).hex()}\n"
        )
    return with_fields(raw, _SENDER_FIELDS, fields)


def with_fields(raw: bytes, replaced: str, fields: str) -> bytes:
    end = found.start() if (found := _HEADER_END.search(raw)) else len(raw)
    unwanted = rf"(?im)\AFrom .*\n|^(?:{replaced}):.*\n(?:[ \t].*\n)*"
    return fields.encode() + re.sub(unwanted.encode(), b"", raw[:end]) + raw[end:]


def with_texts_changed(raw: bytes, change: Callable[[Message, str], str]) -> bytes:
    message = email.message_from_bytes(raw, policy=_Verbatim())
    for part in message.walk():
        content = part.get_payload(decode=True)
        if part.get_content_type() in ("text/plain", "text/html") and isinstance(content, bytes):
            charset = (part.get_content_charset() or "").encode(errors="replace")
            text = change(part, decode_text(content, charset))
            del part["Content-Transfer-Encoding"]
            part.set_payload(text.encode(errors="replace"), "utf-8")
    return message.as_bytes()
