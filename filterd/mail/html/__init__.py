"""An HTML part as it is drawn: visible, doubtful and hidden text, links and pictures."""

import codecs
import re

from filterd.mail import mime
from filterd.mail.html.budget import Budget, OverBudgetError
from filterd.mail.html.markup import COMMENT, TOO_MUCH_MARKUP
from filterd.mail.html.page import Link, Page, fitted_links
from filterd.mail.html.stripping import stripped_base, stripped_links, stripped_text

__all__ = ["Budget", "Link", "Page", "fitted_links", "render", "without_tags"]

_META = re.compile(rb"%b|<(?i:meta)[\s/]([^<>]*+)" % COMMENT)
_CHARSET = re.compile(rb"""charset\s*+=\s*+["']?+\s*+([^\s"';/]++)""", re.IGNORECASE)
_META_BYTES = 64 * 1024
_DECODED_BYTES = 2 * 1024 * 1024  # each byte that is not valid takes a tenth of a microsecond
_NOT_ASCII = bytes(range(128, 256))


def render(source: bytes, charset: bytes, budget: Budget | None = None) -> Page:
    """Without a known `charset`, the document's own word on it counts."""
    from filterd.mail.html.layout import laid_out  # which plain mail need not wait for

    source, undecoded = _as_utf8(source, charset)
    try:
        page = laid_out(source, undecoded, budget or Budget(len(source)))
    except OverBudgetError:
        source += undecoded
        page = Page(stripped_text(source), "", links=stripped_links(source))
        page.base = stripped_base(source)
        page.note_limit(TOO_MUCH_MARKUP)
    page.finish_links()
    return page


def without_tags(source: bytes, charset: bytes) -> Page:
    """All the text, shown or not, of a page that is too costly to lay out."""
    source, undecoded = _as_utf8(source, charset)
    page = Page(stripped_text(source), cut_short=bool(undecoded))
    if undecoded and not page.is_long():
        page.text = f"{page.text}\n{stripped_text(undecoded)}".strip()
        page.note_limit(TOO_MUCH_MARKUP)
    source += undecoded
    page.links, page.base = stripped_links(source), stripped_base(source)
    page.finish_links()
    return page


def _as_utf8(source: bytes, charset: bytes) -> tuple[bytes, bytes]:
    """The page, and the ASCII of any end that is too costly to decode."""
    if mime.encoding_named(charset) is None:
        charset = _own_charset(source)
    undecoded = b""
    if len(source) > _DECODED_BYTES:
        # Pictures make honest pages long, and their ASCII is quick to decode in most charsets.
        ascii_end = source[_DECODED_BYTES:].translate(None, _NOT_ASCII)
        if len(source) - len(ascii_end) > _DECODED_BYTES * 1.25 or _has_modes(source, charset):
            source, undecoded = source[:_DECODED_BYTES], ascii_end or b" "
    return mime.decode_text(source, charset).encode(errors="replace"), undecoded


def _has_modes(source: bytes, charset: bytes) -> bool:
    """Whether bytes of ASCII can stand for something else."""
    name = encoding.name if (encoding := mime.encoding_named(charset)) else ""
    has_mark = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return has_mark or name.startswith(("utf-16", "utf-32", "utf-7", "hz", "iso-2022", "iso2022"))


def _own_charset(source: bytes) -> bytes:
    for meta in _META.finditer(source, 0, _META_BYTES):
        if (label := _CHARSET.search(meta[1] or b"")) and (known := mime.encoding_named(label[1])):
            # A label that could be read as ASCII is not in UTF-16.
            return b"utf-8" if known.name.startswith("utf-16") else label[1]
    return b""
