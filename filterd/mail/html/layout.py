"""Parsing a page, applying its CSS and drawing it, as far as the budget goes."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from filterd.mail.anomalies import Anomaly
from filterd.mail.folding import without_filler
from filterd.mail.html.budget import Budget, OverBudgetError
from filterd.mail.html.drawing import Drawing
from filterd.mail.html.markup import TOO_MUCH_MARKUP, within_limits
from filterd.mail.html.page import BREAK, Page, tidy
from filterd.mail.html.sheets import Sheets, read_sheets
from filterd.mail.html.stand_ins import stand_ins
from filterd.mail.html.stripping import (
    stripped_base,
    stripped_links,
    stripped_pictures,
    stripped_text,
)

_TOO_MUCH_CSS = Anomaly("OVER_LIMIT", "more CSS than can be applied")
_HIDDEN_MESSAGE = 100  # characters
_LITTLE_TEXT = 200
# A later <body> or <html> gives its attributes to the first.
_RESTYLING = re.compile(rb"<(?=[sSlLbBhH])(?i:style|link|body|html)[\s/>]")
_DOCTYPE = re.compile(rb"\s*+<!doctype\s++html(?:\s*+>|[^>]*?xhtml)", re.IGNORECASE)


def laid_out(source: bytes, undecoded: bytes, budget: Budget) -> Page:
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
            page.note_limit(TOO_MUCH_MARKUP)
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
        page.note_limit(TOO_MUCH_MARKUP)
    if not sheets.is_complete:
        page.note_limit(_TOO_MUCH_CSS)
    if page.anomalies and page.hidden_text:  # what was left out may show what the rest hides
        page.add_doubtful(page.hidden_text)
    elif len(unseen := without_filler(page.hidden_text)) > max(len(page.text), _HIDDEN_MESSAGE):
        # CSS has more ways to show text than are worked out. Honest pages hide less than they show.
        page.other_texts.append(unseen)
    return page


def _may_restyle(rest: bytes, sheets: Sheets) -> bool:
    return bool(rest) and (_RESTYLING.search(rest) is not None or sheets.hide_by_what_follows())


def _skim(unread: bytes, page: Page) -> None:
    known = {link.url for link in page.links}
    page.links += (link for link in stripped_links(unread) if link.url not in known)
    page.data_uris += stripped_pictures(unread)
    page.cut_short = True
