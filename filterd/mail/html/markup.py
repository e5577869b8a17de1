"""Bounding HTML before it is parsed, as the standard's algorithm is quadratic in four places.

Each tag searches the open elements; each attribute is compared with those before it; the attributes
of every <body> are pooled; and each unclosed formatting tag is copied into every later block.

Nearly all mail is shown to be cheap by counting. The rest is gone through tag by tag. Neither way
relies on knowing the parser's state: an element counts as open until its own end tag closes it with
nothing left open inside, and no "<" is passed on that does not begin a tag that was counted.
"""

import re
from collections import Counter
from typing import NamedTuple

from filterd.mail.anomalies import Anomaly
from filterd.mail.html.budget import Budget

TOO_MUCH_MARKUP = Anomaly("OVER_LIMIT", "more HTML markup than can be laid out")
MOST_TAGS = 40_000
MOST_ATTRIBUTES = 300  # of one tag
_MOST_EMPTY_ELEMENTS = 10_000  # enough for a QR code of cells
_MOST_ROOT_TAGS = 20
_SEARCHES_PER_BYTE, _MOST_SEARCHES = 100, 40_000_000
_COPIES_PER_BYTE, _MOST_COPIES = 6, 500_000
_HARMLESS_BYTES = 8 * 1024  # too few for attributes to hurt
_BYTES_PER_COPY = 150
_IDENTICAL_COPIES = 3  # the standard's "Noah's Ark" clause
_STEPS_PER_TOKEN = 1.5

_FORMATTING = frozenset(b"a b big code em font i nobr s small strike strong tt u".split())
_VOID = frozenset(b"area base br col embed hr img input link meta param source track wbr".split())
# Elements that need no end tag, and the tags that then close them.
_CLOSED_BY = {
    b"p": b"p li".split(),
    b"li": b"li".split(),
    b"td": b"td th tr /tr /table".split(),
    b"th": b"td th tr /tr /table".split(),
    b"tr": b"tr /table".split(),
    b"option": b"option".split(),
}
RAW = b"style script title textarea xmp iframe noembed noframes".split()
_RAW_END = {name: re.compile(rb"</%b[\t\n\f\r />]" % name, re.I) for name in RAW}
_SEPARATORS = b"\t\n\f\r /\"'"


def _compile(pattern: bytes) -> re.Pattern[bytes]:
    """An underscore stands for HTML's white space, which is less than \\s."""
    return re.compile(pattern.replace(b"_", rb"\t\n\f\r "), re.S)


_ATTRIBUTE = rb"""[_/]*+[^_/>][^_/>=]*+(?:[_]*+=[_]*+(?:"[^"]*+"?+|'[^']*+'?+|[^_>]*+))?+"""
_ATTRIBUTES = rb"(?:%b){0,%d}+" % (_ATTRIBUTE, MOST_ATTRIBUTES)
# The last dashes of "<!--" also serve to close it.
COMMENT = rb"<!--(?:-?>|(?:[^-]++|-(?!-!?>))*+(?:--!?>)?+)|<(?:[!?]|/(?![a-zA-Z]))[^>]*+>?+"
_TOKEN = _compile(
    rb"(?:%b)++|<(/?)([a-zA-Z][^_/>]*+)(%b)((?:%b)*+)([_/]*+>?+)"
    % (COMMENT, _ATTRIBUTES, _ATTRIBUTE)
)
# The same, but it fails on a "<" inside a tag, where there may be another tag hiding.
_PLAIN_VALUE = rb"""(?:"[^"<]*+"|'[^'<]*+'|(?!["'])[^_><]*+)"""
_PLAIN_ATTRIBUTE = rb"[_/]*+[^_/><][^_/><=]*+(?:[_]*+=[_]*+%b|(?![_]*+=))" % _PLAIN_VALUE
_UNCROWDED = _compile(
    rb"(?:[^<]*+<(?:/?+[a-zA-Z][^_/><]*+(?:%b){0,%d}+[_/]*+>|(?!/?[a-zA-Z])))*+[^<]*+"
    % (_PLAIN_ATTRIBUTE, MOST_ATTRIBUTES)
)
_COPIED_TAG = _compile(
    rb"<(?=[abcefhinstuABCEFHINSTU])(?i:%b|body|html)(?=[_/>])(?:%b)*+"
    % (b"|".join(sorted(_FORMATTING)), _ATTRIBUTE)
)
TAG = _compile(rb"</?[a-zA-Z][^_/>]*+(?:%b)*+[_/]*+>?+" % _ATTRIBUTE).pattern


class Bounded(NamedTuple):
    markup: bytes  # safe to parse
    rest: bytes = b""  # what follows it, and is not
    is_altered: bool = False  # it lost something that a browser would heed


def within_limits(source: bytes, budget: Budget) -> Bounded:
    searches = min(_SEARCHES_PER_BYTE * len(source), _MOST_SEARCHES)
    copies = min(_COPIES_PER_BYTE * len(source), _MOST_COPIES)
    if _is_cheap(source, searches, copies):
        budget.spend(len(source) / 10 + min(len(source), _HARMLESS_BYTES) / 2)
        return Bounded(source)
    return _Rewriter(searches, copies).rewrite(source, budget)


def _is_cheap(source: bytes, searches: int, copies: int) -> bool:
    tags = source.count(b"<")
    if tags * tags > 2 * searches or len(source) > _MOST_COPIES * 2:
        return False
    may_be_crowded = len(source) > _HARMLESS_BYTES and _separators(source) ** 2 > 16 * searches
    if may_be_crowded and not _UNCROWDED.fullmatch(source):
        return False
    found = _COPIED_TAG.findall(source)
    joined = b"".join(found).lower()
    roots = joined.count(b"<body") + joined.count(b"<html")
    if joined.count(b"<") > len(found) or roots > _MOST_ROOT_TAGS:
        return False
    if (len(found) + _weight(joined)) * tags <= 2 * copies:
        return True
    link = others = 0  # a new link closes the last
    for tag, count in Counter(found).items():
        if tag[1] in b"aA":
            link = max(link, _weight(tag))
        else:
            others += _weight(tag) * min(count, _IDENTICAL_COPIES)
    return (link + others) * tags <= 2 * copies


def inert(text: bytes) -> bytes:
    """Text that begins no tag. The parser would drop each NUL, but keep a record of it."""
    return text.replace(b"\0", b"").replace(b"<", b"&lt;")


def _separators(markup: bytes) -> int:
    """No fewer than its attributes."""
    return len(markup) - len(markup.translate(None, _SEPARATORS))


def _weight(tag: bytes) -> int:
    """The cost of one copy of an element."""
    return 1 + _separators(tag) // 2 + len(tag) // _BYTES_PER_COPY


class _Rewriter:
    """Passes on tags while their cost allows, without comments and a glut of empty elements."""

    def __init__(self, searches: int, copies: int) -> None:
        self._searches, self._copies = searches, copies
        self._pieces: list[bytes] = []
        self._open: list[tuple[bytes, bytes, int]] = []  # name, tag and place among the pieces
        self._formatting: Counter[bytes] = Counter()
        self._reopened = 0  # the weight of what the next block may have to copy
        self._tags = self._empty = self._roots = self._foreign = 0
        self._is_altered = False

    def rewrite(self, source: bytes, budget: Budget) -> Bounded:
        position = tokens = 0
        most_tokens = budget.left / 2 // _STEPS_PER_TOKEN
        while self._tags < MOST_TAGS and min(self._searches, self._copies) >= 0:
            token = _TOKEN.search(source, position)
            if text := source[position : token.start() if token else None]:
                self._pieces.append(inert(text))
            position += len(text)
            if token is None or tokens >= most_tokens:
                break
            position, tokens = token.end(), tokens + 1
            slash, name, attributes, crowd, end = token.groups()
            if name is None:
                continue
            name = name.lower().replace(b"<", b"-")
            self._imply_ends(slash + name)
            if slash:
                self._end(name)
                continue
            self._is_altered |= bool(crowd)
            self._start(name, b"<%b%b%b" % (name, attributes.replace(b"<", b"&lt;"), end))
            if name in _RAW_END and not self._foreign:
                position = self._raw_text(name, source, position)
        budget.spend(tokens * _STEPS_PER_TOKEN)
        return Bounded(b"".join(self._pieces), source[position:], self._is_altered)

    def _imply_ends(self, tag: bytes) -> None:
        while self._open and not self._foreign and tag in _CLOSED_BY.get(self._open[-1][0], ()):
            self._open.pop()

    def _start(self, name: bytes, tag: bytes) -> None:
        if name in (b"html", b"body"):
            self._roots += 1
            if self._roots > _MOST_ROOT_TAGS:
                return
        elif name in _VOID:
            if self._pieces[-2:] == [tag, tag] and self._is_one_too_many():
                return
        else:
            self._open.append((name, tag, len(self._pieces)))
            self._count(name, tag, 1)
        self._pass_on(tag)

    def _end(self, name: bytes) -> None:
        if self._open and self._open[-1][0] == name:
            _, tag, place = self._open.pop()
            self._count(name, tag, -1)
            # An honest table can be mostly blank.
            if place == len(self._pieces) - 1 and name != b"td" and self._is_one_too_many():
                self._pieces.pop()
                self._tags -= 1
                return
        else:
            self._copies -= self._reopened
        self._pass_on(b"</%b>" % name)

    def _count(self, name: bytes, tag: bytes, change: int) -> None:
        if name in (b"svg", b"math"):
            self._foreign += change
        if name in _FORMATTING:
            before = self._formatting[tag]
            self._formatting[tag] += change
            if min(before, before + change) < _IDENTICAL_COPIES:
                self._reopened += change * _weight(tag)
            self._searches -= self._reopened * _weight(tag)  # it is compared with each of them
        if change > 0 and (name not in _FORMATTING or name in (b"a", b"nobr")):
            self._copies -= self._reopened  # it may close what is open

    def _is_one_too_many(self) -> bool:
        self._empty += 1
        self._is_altered |= self._empty > _MOST_EMPTY_ELEMENTS
        return self._empty > _MOST_EMPTY_ELEMENTS

    def _pass_on(self, tag: bytes) -> None:
        self._pieces.append(tag)
        self._tags += 1
        self._searches -= len(self._open)
        if tag.startswith((b"<hr", b"<col", b"<input")):  # the void elements that close others
            self._copies -= self._reopened

    def _raw_text(self, name: bytes, source: bytes, start: int) -> int:
        end = found.start() if (found := _RAW_END[name].search(source, start)) else len(source)
        text = source[start:end]
        if name == b"style":
            self._pieces.append(text.replace(b"<!--", b" ").replace(b"<", b"?"))
        else:
            self._pieces.append(inert(text))
        return end
