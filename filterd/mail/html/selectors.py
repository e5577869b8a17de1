"""Matching selectors in linear time.

Lexbor matches a chain in a time that grows with a power of the depth. So it is given one compound
selector at a time, and the combinators are followed here.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from filterd.mail.html.budget import Budget

_GROUP = r"\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)"
_ATTRIBUTE = r"""\[(?:"[^"]*+"|'[^']*+'|[^\]])*+\]?+"""
_LISTED = re.compile(rf"(?:[^,(\[]++|{_GROUP}|{_ATTRIBUTE}|\(.*+)++", re.S)
_STEP = re.compile(rf"\s*+([>+~]?+)\s*+((?:[^\s>+~(\[]++|{_GROUP}|{_ATTRIBUTE})++)")
_SIMPLE = re.compile(rf"{_ATTRIBUTE}|::?+[\w-]*+(?:{_GROUP})?+|[.#]?+[^.#:\[]++|.", re.S)
_COSTLY_ARGUMENT = re.compile(r"[(>+~]|[^\s,]\s++[^\s,]|:(?!(?:first|last)-child)")
_STRUCTURAL = frozenset(":root :empty :first-child :last-child :only-child".split())
_COUNTING = frozenset(
    ":nth-child :nth-last-child :nth-of-type :nth-last-of-type :first-of-type :last-of-type "
    ":only-of-type".split()
)
_LOGICAL = frozenset((":not", ":is", ":where"))
_AT_REST = frozenset(":hover :active :focus :focus-within :focus-visible :visited :target".split())
_GENERATED = frozenset(("before", "after"))
_OWN_TEXT = frozenset(("first-line", "first-letter", "details-content"))


class Selector(NamedTuple):
    steps: tuple[tuple[str, str], ...]  # each compound selector, after its combinator
    specificity: tuple[int, int, int]
    is_exact: bool  # or else it matches more than it should
    generates: bool  # it is for ::before or ::after
    classes: frozenset[str] = frozenset()  # that a page must have for it to match
    styles_text: bool = False  # it is for a part of the element, such as ::first-line


@lru_cache(maxsize=4096)
def parse(selectors: str) -> tuple[Selector, ...]:
    """Those of a list that can match in a page at rest."""
    return tuple(filter(None, map(_selector, _LISTED.findall(selectors))))


def _selector(text: str) -> Selector | None:
    steps, position, text = [], 0, text.strip()
    ids = classes = types = 0
    is_exact, generates, styles_text, needed = True, False, False, set()
    while position < len(text):
        if not (step := _STEP.match(text, position)):
            return Selector((("", "*"),), (0, 0, 0), False, False) if "(" in text else None
        position, kept = step.end(), ""
        for simple in _SIMPLE.findall(step[2]):
            name, _, argument = simple.lower().partition("(")
            if name in _LOGICAL:
                ids += name != ":where" and "#" in argument
                classes += name != ":where" and "#" not in argument and not argument[:1].isalpha()
            else:
                ids += simple[0] == "#"
                classes += simple[0] in ".[:"
                types += simple[0].isalpha()
            if simple[0] != ":" or _is_cheap(name, argument):
                kept += simple
                if simple[0] == "." and simple.isascii() and "\\" not in simple:
                    needed.add(name[1:])
            elif name in (":link", ":any-link"):
                kept += ":is(a,area)[href]"
            elif name.lstrip(":") in _GENERATED:
                generates = True
            elif name in _AT_REST or (name[:2] == "::" and name[2:] not in _OWN_TEXT):
                return None
            else:
                is_exact = False
                styles_text |= name.lstrip(":") in _OWN_TEXT
        steps.append((step[1], kept or "*"))
    if not steps:
        return None
    rank = ids, classes, types
    return Selector(tuple(steps), rank, is_exact, generates, frozenset(needed), styles_text)


def _is_cheap(name: str, argument: str) -> bool:
    if name in _LOGICAL:
        return not _COSTLY_ARGUMENT.search(argument)
    return name in _STRUCTURAL or (name in _COUNTING and "of" not in argument)


class Matcher:
    def __init__(self, tree: LexborHTMLParser, size: int, budget: Budget) -> None:
        self._tree, self._budget = tree, budget
        self._elements = len(tree.css("*"))
        self._scan_steps = 1 + self._elements / 40 + size / 5000
        classes = " ".join([node.attrs.get("class") or "" for node in tree.css("[class]")])
        budget.spend(self._elements / 4 + len(classes) / 20)
        self._classes = set(classes.lower().split())
        self._found: dict[str, dict[int, LexborNode]] = {}

    def matches(self, selector: Selector) -> dict[int, LexborNode]:
        """The elements, by their `mem_id`."""
        if not selector.classes <= self._classes:  # as with most of a template's rules
            return {}
        matched = self._compound(selector.steps[0][1])
        for combinator, compound in selector.steps[1:]:
            if not matched:
                break
            matched = self._related(self._compound(compound), combinator, matched)
        return matched

    def _compound(self, compound: str) -> dict[int, LexborNode]:
        if (found := self._found.get(compound)) is None:
            steps = self._scan_steps * (1 + len(compound) // 30)
            counts = compound.count(":nth-") + compound.count("-of-type") if ":" in compound else 0
            self._budget.spend(steps + counts * self._elements**2 / 500)
            try:
                nodes = self._tree.css(compound)
            except SelectolaxError:
                nodes = []
            self._budget.spend(len(nodes) / 4)
            found = self._found[compound] = {node.mem_id: node for node in nodes}
        return found

    def _related(
        self, candidates: dict[int, LexborNode], combinator: str, anchors: dict[int, LexborNode]
    ) -> dict[int, LexborNode]:
        goes_up, goes_on = combinator in ("", ">"), combinator in ("", "~")
        known = dict.fromkeys(anchors, True)  # so that no way is walked twice
        related, steps = {}, len(anchors) // 10
        for key, candidate in candidates.items():
            path, node, is_related = [], candidate, False
            while (following := node.parent if goes_up else node.prev) is not None:
                node, steps = following, steps + 1
                if (answer := known.get(node.mem_id)) is not None:
                    is_related = answer
                    break
                if goes_on:
                    path.append(node.mem_id)
                elif node.is_element_node:
                    break
            known.update(dict.fromkeys(path, is_related))
            if is_related:
                related[key] = candidate
        self._budget.spend(steps / 2 + len(candidates) / 2)
        return related
