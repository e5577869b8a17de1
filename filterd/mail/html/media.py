"""The viewings that a page is judged in, and which of them a conditional rule applies to.

A set of viewings is a bit mask. The last two stand for conditions that are not understood: in one
such rules apply if they hide, and in the other if they do not.
"""

import operator
import re
from functools import lru_cache, reduce

from filterd.mail.html import values

_WIDTHS = (343, 412, 706, 1107, 1873, 389)
DARK_VIEWING = 5
_DARK = 1 << DARK_VIEWING
VIEWINGS = len(_WIDTHS) + 2
IF_HIDING, IF_SHOWING = 1 << len(_WIDTHS), 2 << len(_WIDTHS)
ALWAYS, NEVER, PERHAPS = (1 << VIEWINGS) - 1, 0, IF_HIDING | IF_SHOWING
_WIDTH_IF_UNSURE = 1107
_LONGEST_QUERY = 1000
_TERM = re.compile(r"\([^()]*+\)|[^\s()]++|[()]")
_WIDTH = re.compile(r"\((min-|max-|)(?:device-)?width(:|[<>]=?)([^<>)]++)\)")
_COMPARISONS = {"min-:": operator.ge, "max-:": operator.le, ":": operator.eq}
_COMPARISONS |= {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_SCHEMES = {"(prefers-color-scheme:dark)": _DARK, "(prefers-color-scheme:light)": ALWAYS ^ _DARK}


def viewings(queries: str) -> int:
    return _viewings(queries.lower()) if len(queries) < _LONGEST_QUERY else PERHAPS


@lru_cache(maxsize=512)
def _viewings(queries: str) -> int:
    return reduce(operator.or_, map(_query, queries.split(","))) if queries.strip() else ALWAYS


def _query(query: str) -> int:
    terms = [term for term in _TERM.findall(query) if term not in ("only", "and")]
    is_negated = terms[:1] == ["not"]
    masks = [_term(term) for term in terms[is_negated:]]
    if not masks or {"or", "not", "(", ")"} & set(terms[is_negated:]):
        return PERHAPS
    known = reduce(operator.and_, (mask for mask in masks if mask is not None), ALWAYS)
    if None in masks and known:
        return PERHAPS
    return known ^ ALWAYS if is_negated else known


def _term(term: str) -> int | None:
    if term[0] != "(":
        return ALWAYS if term in ("all", "screen") else NEVER
    term = "".join(term.split())
    if not (found := _WIDTH.fullmatch(term)):
        return _SCHEMES.get(term)
    compare, bound = _COMPARISONS.get(found[1] + found[2]), values.length(found[3])
    if compare is None or not isinstance(bound, values.Length):
        return None
    widths = enumerate((*_WIDTHS, _WIDTH_IF_UNSURE, _WIDTH_IF_UNSURE))
    return sum(1 << n for n, width in widths if compare(width, bound.pixels(values.NORMAL_FONT)))
