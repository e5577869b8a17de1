"""An HTML part as it is drawn: visible, doubtful and hidden text, links and pictures."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from filterd.mail import mime
from filterd.mail.anomalies import Anomaly
from filterd.mail.html.budget import Budget, OverBudgetError
from filterd.mail.html.drawing import Drawing
from filterd.mail.html.markup import COMMENT, within_limits
from filterd.mail.html.page import Link, Page, fitted_links
from filterd.mail.html.sheets import read_sheets
from filterd.mail.html.stripping import stripped_links, stripped_text

__all__ = ["Budget", "Link", "Page", "fitted_links", "render", "without_tags"]

_TOO_MUCH_MARKUP = Anomaly("OVER_LIMIT", "more HTML markup than can be laid out")
_TOO_MUCH_CSS = Anomaly("OVER_LIMIT", "more CSS than can be applied")
_META = re.compile(rb"%b|<(?i:meta)[\s/]([^<>]*+)" % COMMENT)
_CHARSET = re.compile(rb"""charset\s*+=\s*+["']?+\s*+([^\s"';/]++)""", re.IGNORECASE)
_META_BYTES = 64 * 1024
_DOCTYPE = re.compile(rb"\s*+<!doctype\s++html(?:\s*+>|[^>]*?xhtml)", re.IGNORECASE)


def render(source: bytes, charset: bytes, budget: Budget | None = None) -> Page:
    """Without a known `charset`, the document's own word on it counts."""
    source = _as_utf8(source, charset)
    try:
        page = _laid_out(source, budget or Budget(len(source)))
    except OverBudgetError:
        page = Page(stripped_text(source), "", links=stripped_links(source))
        page.note_limit(_TOO_MUCH_MARKUP)
    page.fit_links()
    return page


def without_tags(source: bytes, charset: bytes) -> Page:
    """All the text, shown or not, of a page that is too costly to lay out."""
    source = _as_utf8(source, charset)
    page = Page(stripped_text(source), links=stripped_links(source))
    page.fit_links()
    return page


def _laid_out(source: bytes, budget: Budget) -> Page:
    page = Page()
    markup, rest, is_altered = within_limits(source, budget)
    # Events would copy the chosen option into each <selectedcontent>.
    tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
    if tree.root is None:
        return page
    sheets = read_sheets(tree, len(markup), budget)
    drawing = Drawing(sheets, budget, page)
    drawing.draw(tree.root, is_quirky=not _DOCTYPE.match(source))
    for text in sheets.generated:
        if any(map(str.isalpha, text)):  # and not just a bullet or a quotation mark
            drawing.add_doubtful(text)
    if rest:
        drawing.add_doubtful(stripped_text(rest))
        page.links += stripped_links(rest)
    if rest or is_altered:
        page.note_limit(_TOO_MUCH_MARKUP)
    drawing.finish()
    if not sheets.is_complete:
        page.note_limit(_TOO_MUCH_CSS)
    if page.cut_short and page.hidden_text:  # what was left out may show what the rest hides
        page.sure_text = page.text if page.sure_text is None else page.sure_text
        page.text = f"{page.text}\n{page.hidden_text}".strip()
    return page


def _as_utf8(source: bytes, charset: bytes) -> bytes:
    if mime.encoding_named(charset) is None:
        charset = _own_charset(source)
    return mime.decode_text(source, charset).encode(errors="replace")


def _own_charset(source: bytes) -> bytes:
    for meta in _META.finditer(source, 0, _META_BYTES):
        if (label := _CHARSET.search(meta[1] or b"")) and (known := mime.encoding_named(label[1])):
            # A label that could be read as ASCII is not in UTF-16.
            return b"utf-8" if known.name.startswith("utf-16") else label[1]
    return b""
