"""An HTML part as it is drawn: visible, doubtful and hidden text, links and pictures."""

import codecs
import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from filterd.mail import mime
from filterd.mail.anomalies import Anomaly
from filterd.mail.html.budget import Budget, OverBudgetError
from filterd.mail.html.drawing import Drawing
from filterd.mail.html.markup import COMMENT, within_limits
from filterd.mail.html.page import BREAK, Link, Page, fitted_links, tidy
from filterd.mail.html.sheets import Sheets, read_sheets
from filterd.mail.html.stand_ins import stand_ins
from filterd.mail.html.stripping import (
    stripped_base,
    stripped_links,
    stripped_pictures,
    stripped_text,
)

__all__ = ["Budget", "Link", "Page", "fitted_links", "render", "without_tags"]

_TOO_MUCH_MARKUP = Anomaly("OVER_LIMIT", "more HTML markup than can be laid out")
_TOO_MUCH_CSS = Anomaly("OVER_LIMIT", "more CSS than can be applied")
_META = re.compile(rb"%b|<(?i:meta)[\s/]([^<>]*+)" % COMMENT)
_CHARSET = re.compile(rb"""charset\s*+=\s*+["']?+\s*+([^\s"';/]++)""", re.IGNORECASE)
_LITTLE_TEXT = 200
_META_BYTES = 64 * 1024
_DECODED_BYTES = 2 * 1024 * 1024  # each byte that is not valid takes a tenth of a microsecond
_NOT_ASCII = bytes(range(128, 256))
# A later <body> or <html> gives its attributes to the first.
_RESTYLING = re.compile(rb"<(?=[sSlLbBhH])(?i:style|link|body|html)[\s/>]")
_DOCTYPE = re.compile(rb"\s*+<!doctype\s++html(?:\s*+>|[^>]*?xhtml)", re.IGNORECASE)


def render(source: bytes, charset: bytes, budget: Budget | None = None) -> Page:
    """Without a known `charset`, the document's own word on it counts."""
    source, undecoded = _as_utf8(source, charset)
    try:
        page = _laid_out(source, undecoded, budget or Budget(len(source)))
    except OverBudgetError:
        source += undecoded
        page = Page(stripped_text(source), "", links=stripped_links(source))
        page.base = stripped_base(source)
        page.note_limit(_TOO_MUCH_MARKUP)
    page.finish_links()
    return page


def without_tags(source: bytes, charset: bytes) -> Page:
    """All the text, shown or not, of a page that is too costly to lay out."""
    source, undecoded = _as_utf8(source, charset)
    page = Page(stripped_text(source), cut_short=bool(undecoded))
    if undecoded and not page.is_long():
        page.text = f"{page.text}\n{stripped_text(undecoded)}".strip()
        page.note_limit(_TOO_MUCH_MARKUP)
    source += undecoded
    page.links, page.base = stripped_links(source), stripped_base(source)
    page.finish_links()
    return page


def _laid_out(source: bytes, undecoded: bytes, budget: Budget) -> Page:
    page = Page()
    markup, rest, is_altered = within_limits(source, budget)
    rest += undecoded
    # Events would copy the chosen option into each <selectedcontent>.
    tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
    if tree.root is None:
        return page
    sheets = read_sheets(tree, len(markup), budget)
    drawing = Drawing(sheets, budget, page)
    is_drawn = drawing.draw(tree.root, is_quirky=not _DOCTYPE.match(source))
    drawing.finish()
    if rest or not is_drawn:
        # After more text than is scored, a page is merely long, unless its end can restyle that.
        is_settled = sheets.is_complete and not is_altered and not _may_restyle(rest, sheets)
        if not (is_settled and page.is_long()):
            if not is_drawn:
                raise OverBudgetError
            page.add_doubtful(stripped_text(rest))
            page.note_limit(_TOO_MUCH_MARKUP)
        _skim(rest if is_drawn else source + undecoded, page)
    # Not just a bullet or a quotation mark.
    asides = [text for text in sheets.generated if any(map(str.isalpha, text))]
    if len(page.text) < _LITTLE_TEXT:
        asides += stand_ins(tree, sheets.quoted, page.data_uris)
    if asides:
        page.add_doubtful(tidy(BREAK.join(asides)))
    bases = [base.attrs.get("href") or "" for base in tree.tags("base") if "href" in base.attrs]
    page.base = bases[0] if bases else stripped_base(rest) if rest else ""
    if is_altered:
        page.note_limit(_TOO_MUCH_MARKUP)
    if not sheets.is_complete:
        page.note_limit(_TOO_MUCH_CSS)
    if page.anomalies and page.hidden_text:  # what was left out may show what the rest hides
        page.add_doubtful(page.hidden_text)
    return page


def _may_restyle(rest: bytes, sheets: Sheets) -> bool:
    return bool(rest) and (_RESTYLING.search(rest) is not None or sheets.hide_by_what_follows())


def _skim(unread: bytes, page: Page) -> None:
    known = {link.url for link in page.links}
    page.links += (link for link in stripped_links(unread) if link.url not in known)
    page.data_uris += stripped_pictures(unread)
    page.cut_short = True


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
