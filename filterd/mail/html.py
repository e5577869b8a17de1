"""An HTML part as it is drawn: visible text, hidden text, links and pictures."""

import re
from dataclasses import dataclass, field
from html import unescape
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from filterd.mail import css, limits, mime
from filterd.mail.anomalies import Anomaly
from filterd.mail.html_limits import within_limits

_NOT_DRAWN = frozenset({"head", "script", "style", "title", "template", "iframe", "-comment"})
_BLOCKS = frozenset(
    "address article aside blockquote br button caption center dd div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section table td "
    "textarea th tr ul".split()
)
_BREAK = "\0"  # the parser lets no NUL through, so this cannot come from the mail
_DATA_URI = re.compile(r"""data:[^,"'()]{0,100},[^"')]+""", re.IGNORECASE)
_BARE_HEX = re.compile(r"[0-9a-f]{6}")
_TELLING = frozenset("href action src hidden color bgcolor background text size".split())
_COLOUR_ATTRIBUTES = (("color", "color"), ("text", "color"), ("bgcolor", "background-color"))
_MARKUP = re.compile(rb"<(style|script)\b.*?(?:</\1[^>]*+>?|\Z)|<[a-z/!][^>]*+>?", re.I | re.S)
_ENDLESS_NUMBER = re.compile(r"&#\d{100,}")
_HREF = re.compile(rb"""href\s*+=\s*+["']?([^\s"'<>]{1,2000})""", re.IGNORECASE)
_MOST_SELECTOR_TESTS = 500_000
_LONGEST_SHEET = 500_000


class Link(NamedTuple):
    url: str
    text: str | None = None  # None where the address is simply written out


@dataclass(slots=True)
class Page:
    text: str = ""  # all that may be visible
    sure_text: str | None = None  # that without what may be hidden, if there is any doubt
    hidden_text: str = ""
    links: list[Link] = field(default_factory=list)
    data_uris: list[str] = field(default_factory=list)
    remote_pictures: int = 0
    qr_links: list[str] = field(default_factory=list)
    anomalies: list[Anomaly] = field(default_factory=list)
    cut_short: bool = False


def render(source: bytes, charset: bytes) -> Page:
    """Without a known `charset`, the document's own word on it counts."""
    if is_utf8 := mime.encoding_named(charset) is not None:
        source = mime.decode_text(source, charset).encode(errors="replace")
    source, tags, cut_short = within_limits(source, limits.HTML_TAGS)
    page = Page(cut_short=cut_short)
    tree = LexborHTMLParser(source, encoding=not is_utf8)
    if tree.root is not None:
        _draw(tree.root, _sheet_styles(tree, tags), page)
    return page


def without_tags(source: bytes, charset: bytes) -> Page:
    """All the text, shown or not, of a page that is too costly to lay out."""
    source = mime.decode_text(source, charset).encode(errors="replace")
    words = _MARKUP.sub(b" ", source).split(None, limits.TEXT_CHARACTERS)
    text = b" ".join(words)[: limits.TEXT_CHARACTERS].decode(errors="replace")
    page = Page(_unescaped(text))
    targets = islice(_HREF.finditer(source), limits.LINKS)
    page.links = [Link(_unescaped(target[1].decode(errors="replace")), "") for target in targets]
    return page


def _unescaped(text: str) -> str:
    return unescape(_ENDLESS_NUMBER.sub("", text))  # which int() would refuse


def _sheet_styles(tree: LexborHTMLParser, tags: int) -> dict[int, css.Declarations]:
    sheets = (node for node in tree.tags("style") if node.attributes.get("media") != "print")
    rules = list(css.rules("\n".join(node.text() for node in sheets)[:_LONGEST_SHEET]))
    del rules[min(_MOST_SELECTOR_TESTS // (tags + 1), 1000) :]
    styles: dict[int, css.Declarations] = {}
    for selector, declared in sorted(rules, key=lambda rule: css.specificity(rule[0])):
        # Pseudo-classes depend on the reader. Matching a chain in deep markup takes time that
        # grows with a power of the depth, so only short ones are understood.
        if ":" in selector or "~" in selector or len(selector.replace(">", " ").split()) > 2:
            continue
        try:
            matches = tree.css(selector) if len(selector) < 200 else []
        except SelectolaxError:
            continue
        for node in matches:
            styles[node.mem_id] = styles.get(node.mem_id, ())[-40:] + declared
    return styles


def _draw(root: LexborNode, sheet_styles: dict[int, css.Declarations], page: Page) -> None:
    """This loop is most of the cost of HTML mail, so the common cases take the fewest steps."""
    visible: list[str] = []
    hidden: list[str] = []
    # Each open element, the style outside it, and how to close it.
    stack: list[tuple[LexborNode, css.ComputedStyle, bool, str | None, int]] = []
    node: LexborNode | None = root
    computed, add_text = css.PLAIN, visible.append
    while node is not None or stack:
        if node is None:
            node, computed, is_block, url, text_start = stack.pop()
            add_text = hidden.append if computed.hidden else visible.append
            if url and len(page.links) < limits.LINKS:
                label = " ".join(
                    "".join(visible[text_start : text_start + 20])[:500]
                    .replace(_BREAK, " ")
                    .split()
                )
                page.links.append(Link(url.strip()[: limits.FIELD_BYTES], label))
            if is_block:
                visible.append(_BREAK)
        elif (text := node.text_content) is not None:
            add_text(text)
        elif (tag := node.tag) not in _NOT_DRAWN:
            outside, url, attributes = computed, None, node.attributes
            declared = sheet_styles.get(node.mem_id, ()) if sheet_styles else ()
            if attributes or declared:
                if not _TELLING.isdisjoint(attributes):
                    url = attributes.get("action" if tag == "form" else "href")
                    declared = _presentation(attributes) + declared
                    _note_picture(attributes.get("src") or attributes.get("background"), page)
                computed = _styled(computed, declared, attributes.get("style") or "", page)
                if computed.hidden is not outside.hidden:
                    hidden.append(" ")
                    add_text = hidden.append if computed.hidden else visible.append
            if is_block := tag in _BLOCKS and not computed.removed:
                visible.append(_BREAK)
            stack.append((node, outside, is_block, None if computed.removed else url, len(visible)))
            node = node.first_child
            continue
        node = node.next
    page.text, page.hidden_text = _tidy("".join(visible)), _tidy("".join(hidden))


def _styled(
    parent: css.ComputedStyle, declared: css.Declarations, style: str, page: Page
) -> css.ComputedStyle:
    if "data:" in style:
        page.data_uris += (uri[0] for uri in islice(_DATA_URI.finditer(style), 10))
    if declared or len(style) > css.LONGEST_CACHED:
        return css.apply(parent, declared + css.declarations(style))
    return css.apply_style(parent, style) if style else parent


def _presentation(attributes: dict[str, str | None]) -> css.Declarations:
    """What old-style attributes say, as CSS."""
    declared = []
    if "href" in attributes:
        declared.append(("color", "blue"))
    if "hidden" in attributes:
        declared.append(("display", "none"))
    if "size" in attributes:
        declared.append(("font-size", "medium"))
    if attributes.get("background"):
        declared.append(("background-image", "url()"))
    for attribute, name in _COLOUR_ATTRIBUTES:
        if value := attributes.get(attribute):
            value = value.strip().lower()[:100]
            declared.append((name, "#" + value if _BARE_HEX.fullmatch(value) else value))
    return tuple(declared)


def _note_picture(source: str | None, page: Page) -> None:
    if not source:
        return
    scheme = source.lstrip()[:5].lower()
    if scheme == "data:":
        page.data_uris.append(source)
    elif not scheme.startswith("cid:"):
        page.remote_pictures += 1


def _tidy(text: str) -> str:
    lines = [" ".join(words) for line in text.split(_BREAK) if line and (words := line.split())]
    return "\n".join(lines)
