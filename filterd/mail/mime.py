"""MIME as a mail client reads it, damage included.

Parts are found as offsets into the raw bytes and decoded only on request, so an attachment that
nobody reads costs one search for the next boundary. All recovery from broken mail lives here, and
no input raises.
"""

import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote_to_bytes

import pybase64
import webencodings

from filterd.mail import limits
from filterd.mail.anomalies import Anomaly
from filterd.mail.headers import STARTS_WITH_FIELD, FieldParser, Fields, header_end, message_start

_FIELDS = FieldParser(
    *"content-type content-transfer-encoding content-disposition subject from to cc reply-to "
    "return-path message-id list-id in-reply-to references dkim-signature authentication-results "
    "x-mailer user-agent".split()
)
_MEDIA_TYPE = re.compile(rb'[\s"]*(?:\([^)]*\)\s*)?([\w.+-]+)\s*/\s*([\w.+-]+)')
_PARAMETER = re.compile(
    rb'[;\s]([\w-]++)(?:\*(\d{1,3}))?(\*?)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;\s]*))'
)
_ENCODED_WORD = re.compile(rb"=\?([\w.:-]+)(?:\*[\w-]*)?\?([bq])\?([^?]*)\?=", re.IGNORECASE)
_TRANSFER_ENCODING = re.compile(rb"base64|quoted-printable|uue", re.IGNORECASE)
_BASE64_RUN = re.compile(rb"[^=]+")
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([byte])))
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")
_UUENCODED_LINE = re.compile(rb"^[!-M][ -`]+", re.MULTILINE)
_DELIMITER_END = re.compile(rb"(--)|[ \t]*\r?(?:\n|\Z)")
_COMMENT = re.compile(r"\(([^()]*)\)")
_BRACKETED_ADDRESS = re.compile(r"<\s*+((?>[^<>]*@)[^<>\s]*+)\s*+>")
_BARE_ADDRESS = re.compile(r'(?<![^\s<>,;:"()])[^\s<>,;:"()@]++@[^\s<>,;:"()]+')
_USUAL_MAILBOX = re.compile(r'([^"(<]*+|"[^"\\]*+" ?)<([^\s<>"(@]++@[^\s<>"(]++)>')
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"')
_ATTACHED_MESSAGES = frozenset({"message/rfc822", "message/global"})
_ALTERNATIVES_SHOWN = ("text/plain", "text/html", "multipart/")


@dataclass(slots=True)
class Part:
    """One MIME entity. Its body is `raw[start:end]`, still in its transfer encoding."""

    fields: Fields
    media_type: str
    raw: bytes
    start: int
    end: int

    def field(self, name: str) -> bytes:
        values = self.fields.get(name)
        return values[0] if values else b""

    @property
    def charset(self) -> bytes:
        return _parameter(self.field("content-type"), b"charset")

    @property
    def filenames(self) -> list[str]:
        """Each name that a client might give it, the likeliest first."""
        name = decode_field(
            _parameter(self.field("content-disposition"), b"filename")
            or _parameter(self.field("content-type"), b"name")
        )
        return [name] if name else []

    def content(self, limit: int) -> bytes:
        """What the first `limit` bytes of the body decode to."""
        body = self.raw[self.start : min(self.end, self.start + limit)]
        encoding = _TRANSFER_ENCODING.search(self.field("content-transfer-encoding"))
        match encoding and encoding[0].lower():
            case b"base64":
                return decode_base64(body)
            case b"quoted-printable":
                return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", body))
            case b"uue":
                return b"".join(map(_decode_uu_line, _UUENCODED_LINE.findall(body)))
        return body


def parse(raw: bytes) -> Part:
    """The outermost entity of a message."""
    if b"\n" not in raw[:4096]:
        raw = raw[: limits.MESSAGE_BYTES].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return _entity(raw, message_start(raw), min(len(raw), limits.MESSAGE_BYTES))


def _entity(raw: bytes, start: int, end: int, default_type: str = "text/plain") -> Part:
    head_end, body_start = header_end(raw, start, end)
    fields = _FIELDS.by_name(raw[start:head_end])
    if not fields and not STARTS_WITH_FIELD.match(raw, start, end) and head_end > start:
        body_start = start  # text with no headers at all
    part = Part(fields, default_type, raw, body_start, end)
    if named := _MEDIA_TYPE.match(part.field("content-type")):
        part.media_type = (b"%b/%b" % named.groups()).decode().lower()
    return part


class Walk:
    """The leaves of a message that a client shows or offers, in order.

    An attached message is yielded too, before its own leaves, so that its subject can be read.
    """

    def __init__(self, root: Part) -> None:
        self._root = root
        self._parts_left = limits.PARTS
        self._searches_left = limits.BOUNDARY_SEARCHES
        self._bytes_left = limits.HTML_BYTES  # for decoding attached messages
        self.cut_short = False
        self.anomalies: list[Anomaly] = []  # complete once the walk has ended

    def __iter__(self) -> Iterator[Part]:
        return self._leaves(self._root, 0)

    def _leaves(self, part: Part, depth: int) -> Iterator[Part]:
        is_message = part.media_type in _ATTACHED_MESSAGES
        if not is_message and not part.media_type.startswith("multipart/"):
            yield part
        elif depth >= limits.NESTING:
            self.cut_short = True
            yield _as_text(part)
        elif is_message:
            inner = self._attached_message(part)
            yield Part(inner.fields, "message/rfc822", b"", 0, 0)
            yield from self._leaves(inner, depth + 1)
        elif children := self._children(part):
            if part.media_type == "multipart/alternative":
                children = _shown_alternative(children)
            for child in children:
                yield from self._leaves(child, depth + 1)
        else:
            yield _as_text(part)

    def _attached_message(self, part: Part) -> Part:
        # RFC 2046 5.2.1 forbids encoding an attached message, but clients do it and open it.
        if not _TRANSFER_ENCODING.search(part.field("content-transfer-encoding")):
            return _entity(part.raw, part.start, part.end)
        content = part.content(self._bytes_left)
        self._bytes_left -= len(content)
        return parse(content)

    def _children(self, part: Part) -> list[Part]:
        boundary = _parameter(part.field("content-type"), b"boundary").rstrip()
        if not boundary:
            return []
        # RFC 2046 5.1.5
        default_type = "message/rfc822" if part.media_type == "multipart/digest" else "text/plain"
        children = []
        for start, end in self._between_delimiters(part, b"\n--" + boundary):
            if not self._parts_left:
                self.cut_short = True
                break
            self._parts_left -= 1
            children.append(_entity(part.raw, start, end, default_type))
        return children

    def _between_delimiters(self, part: Part, delimiter: bytes) -> Iterator[tuple[int, int]]:
        raw, position, opened = part.raw, max(part.start - 1, 0), None
        while (found := raw.find(delimiter, position, part.end)) >= 0:
            self._searches_left -= 1
            if self._searches_left < 0:
                self.cut_short = True
                break
            position = found + len(delimiter)
            if not (tail := _DELIMITER_END.match(raw, position, part.end)):
                continue  # a longer boundary that begins like this one
            if opened is not None:
                yield opened, max(opened, found - (raw[found - 1] == ord("\r")))
            if tail[1]:
                return
            opened = tail.end()
        if opened is not None:
            yield opened, part.end  # RFC 2046 5.1.2: the outer part's end closes this one


def _as_text(part: Part) -> Part:
    return Part(part.fields, "text/plain", part.raw, part.start, part.end)


def _shown_alternative(children: list[Part]) -> list[Part]:
    """RFC 2046 5.1.4: the last one that can be displayed."""
    for child in reversed(children):
        blank = child.end - child.start < 16 and not child.content(16).strip()
        if child.media_type.startswith(_ALTERNATIVES_SHOWN) and not blank:
            return [child]
    return children


def _parameter(field: bytes, name: bytes) -> bytes:
    """A parameter's value, with RFC 2231 continuations joined and its charset made UTF-8."""
    if name not in field.lower():
        return b""
    sections: dict[int, bytes] = {}
    charset = b""
    for key, number, extended, quoted, bare in _PARAMETER.findall(field):
        if key.lower() != name:
            continue
        value = re.sub(rb"\\(.)", rb"\1", quoted) if b"\\" in quoted else quoted or bare
        if extended:
            if value.count(b"'") >= 2:
                charset, _, value = value.split(b"'", 2)
            value = unquote_to_bytes(value)
        sections.setdefault(int(number or 0), value)
    joined = b"".join(value for _, value in sorted(sections.items()))
    return decode_text(joined, charset).encode() if charset else joined


def decode_base64(data: bytes) -> bytes:
    try:
        padding = data.find(b"=")
        if padding < 0 or not data[padding:].strip(b"=\r\n "):
            return pybase64.b64decode(data)
    except binascii.Error:
        pass
    # Padding in mid-stream starts afresh, and a stray last character is dropped.
    runs = islice(_BASE64_RUN.finditer(data.translate(None, _NOT_BASE64)), limits.TEXT_CHARACTERS)
    whole = (run[0][:-1] if len(run[0]) % 4 == 1 else run[0] for run in runs)
    return b"".join(binascii.a2b_base64(run + b"==") for run in whole)


def _decode_uu_line(line: bytes) -> bytes:
    length = (line[0] - 32) & 63
    try:
        return binascii.a2b_uu(line[: 1 + (length * 4 + 2) // 3])
    except binascii.Error:
        return b""


@lru_cache(maxsize=256)
def encoding_named(charset: bytes) -> webencodings.Encoding | None:
    """What a charset label means by the WHATWG table, if it means anything."""
    encoding = webencodings.lookup(charset.decode("latin-1"))
    # The table blanks out a few charsets whole, which would hide even their ASCII.
    return encoding if encoding and encoding.name != "replacement" else None


def decode_text(data: bytes, charset: bytes) -> str:
    text: str = webencodings.decode(data, encoding_named(charset) or webencodings.UTF8)[0]
    return text


def decode_field(value: bytes) -> str:
    """A header's text, with RFC 2047 words decoded and raw bytes read as UTF-8 (RFC 6532)."""
    if b"=?" not in value:
        return value.decode(errors="replace")
    runs: list[tuple[bytes, bytes]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        gap = value[position : word.start()]
        if gap.strip():  # RFC 2047 6.2: space between two words is dropped
            runs.append((gap, b""))
        charset, is_base64 = word[1].lower(), word[2] in b"bB"
        data = decode_base64(word[3]) if is_base64 else binascii.a2b_qp(word[3], header=True)
        if runs and runs[-1][1] == charset:  # mailers split a character across two words
            data = runs.pop()[0] + data
        runs.append((data, charset))
        position = word.end()
    rest = value[position:].decode(errors="replace")
    return "".join(decode_text(*run) for run in runs) + rest


def parse_mailbox(value: bytes) -> tuple[str, str]:
    """The display name and the lower-case address of a From-like field. Either may be empty."""
    # Take the address before decoding words, so that a display name cannot pose as one.
    text = value.decode(errors="replace")
    if usual := _USUAL_MAILBOX.fullmatch(text):
        return decode_field(usual[1].encode()).strip('" \t'), usual[2].lower()
    masked = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text)
    masked = _COMMENT.sub(lambda comment: " " * len(comment[0]), masked)
    if found := _BRACKETED_ADDRESS.search(masked):
        name, address = text[: found.start()], text[found.start(1) : found.end(1)]
    elif found := _BARE_ADDRESS.search(masked):
        name = text[: found.start()] + " ".join(_COMMENT.findall(text, found.end()))
        address = text[found.start() : found.end()]
    else:
        name, address = text, ""
    return decode_field(name.encode()).strip('" \t'), address.lower()


def parse_addresses(value: bytes) -> list[str]:
    """Every lower-case address in a To-like field."""
    return _BARE_ADDRESS.findall(_QUOTED.sub(" ", value.decode(errors="replace")).lower())
