"""Telling what a file is from its content."""

import re
from enum import StrEnum

from filterd.mail import mime
from filterd.mail.attachments.document import PART_BYTES, File

OPENING_BYTES = 2048

_SIGNATURE = re.compile(
    rb"(?P<ZIP>PK\x03\x04)|(?P<TNEF>\x78\x9f\x3e\x22)|(?P<OLE>\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1)"
    rb"|(?P<RTF>\{\\rt)"
)
_PDF_HEADER, _PDF_HEADER_WITHIN = b"%PDF-", 1024  # as far as viewers look for it
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\f\r\x1b"))
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_ROOT = re.compile(r"<(?:\w{1,20}:)?([a-z]\w*+)", re.IGNORECASE)
_FIELD = re.compile(r"[!-9;-~]{1,80}:|From ")
_MAIL_FIELD = re.compile(r"^(from|subject|content-type):", re.IGNORECASE | re.MULTILINE)
_HEADER_END = re.compile(r"\n\r?\n")
_XHTML = "www.w3.org/1999/xhtml"
PAGE_NAMES = (".htm", ".html", ".shtml", ".xhtml")


class Kind(StrEnum):
    PDF = "PDF"
    ZIP = "zip archive"
    OPEN_DOCUMENT = "OpenDocument"
    TNEF = "winmail.dat"
    OLE = "Outlook message"
    RTF = "RTF"
    HTML = "HTML"
    SVG = "SVG"
    CALENDAR = "calendar"
    MAIL = "message"
    TEXT = "text"
    OTHER = "file"


MEDIA_TYPES: dict[str, str] = {
    Kind.PDF: "application/pdf",
    Kind.ZIP: "application/zip",
    Kind.TNEF: "application/ms-tnef",
    Kind.RTF: "application/rtf",
    Kind.HTML: "text/html",
    Kind.SVG: "image/svg+xml",
    Kind.CALENDAR: "text/calendar",
}


def signed_kind(opening: bytes) -> Kind | None:
    """The kind of a file that opens with its format's signature."""
    if signature := _SIGNATURE.match(opening):
        return Kind[signature.lastgroup or ""]
    return Kind.PDF if _PDF_HEADER in opening[:_PDF_HEADER_WITHIN] else None


def is_mostly_text(content: bytes) -> bool:
    """Binary data is binary throughout, and about a tenth of it is control characters."""
    return 50 * (len(content) - len(content.translate(None, _CONTROLS))) < len(content)


def labelled_kind(name: str, media_type: str) -> Kind | None:
    """What a program would open it as, whatever junk it begins with."""
    name = name.lower()
    if media_type == "text/html" or name.endswith(PAGE_NAMES):
        return Kind.HTML
    if name.endswith(".zip"):
        return Kind.ZIP
    return Kind.TEXT if name.endswith(".txt") else None


def may_be_read(file: File) -> bool:
    """From its opening alone, so that a film is never decoded."""
    return bool(
        signed_kind(file.content)
        or labelled_kind(file.name, file.media_type)
        or _is_text(file.content)
    )


def kinds_of(file: File) -> list[Kind]:
    """What its content says that it is. If its label says otherwise, it may be opened as either."""
    kind = signed_kind(file.content)
    is_text = _is_text(file.content[:OPENING_BYTES])
    label = labelled_kind(file.name, file.media_type)
    if kind is Kind.ZIP and b"content.xml" in file.content and b"_rels/.rels" in file.content:
        return [kind, Kind.OPEN_DOCUMENT, *filter(None, [label if is_text else None])]
    if kind:
        return [kind, label] if label and label is not kind and is_text else [kind]
    kind = _kind_of_text(file) if is_text else None
    return list(dict.fromkeys(filter(None, (kind, label)))) or [Kind.OTHER]


def _is_text(opening: bytes) -> bool:
    return opening.startswith(_UTF16_MARKS) or is_mostly_text(opening)


def _kind_of_text(file: File) -> Kind | None:
    text = mime.decode_text(file.content[:PART_BYTES], file.charset).lstrip()
    if text[:15].upper() == "BEGIN:VCALENDAR":
        return Kind.CALENDAR
    if text.startswith("-----BEGIN ") and text.rstrip().endswith("-----"):
        return None  # a signature or a key (RFC 7468, RFC 9580)
    if text.startswith("<") and (root := _ROOT.search(text)):
        is_svg = root[1] == "svg" or file.name.lower().endswith(".svg")
        # Data such as a DMARC report has no wording, unless a browser would draw some of it.
        is_data = text.startswith("<?xml") and root[1].lower() != "html" and _XHTML not in text
        return Kind.SVG if is_svg else None if is_data else Kind.HTML
    if _FIELD.match(text):
        end = _HEADER_END.search(text)
        if end and len(set(_MAIL_FIELD.findall(text, 0, end.start()))) >= 2:
            return Kind.MAIL
    return None if labelled_kind(file.name, file.media_type) is Kind.HTML else Kind.TEXT
