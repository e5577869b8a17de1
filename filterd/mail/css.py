"""The little of CSS that decides whether text can be seen. What is not understood is visible."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from PIL import ImageColor

Colour = tuple[int, ...]
Declarations = tuple[tuple[str, str], ...]

_DECLARATION = re.compile(
    r"(?:^|;)\s*+(display|visibility|opacity|font(?:-size)?|color|background(?:-color|-image)?"
    r"|(?:max-)?(?:height|width)|overflow|position|left|top|text-indent)\s*:([^;]*)"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_BRACE = re.compile(r"[{}]")
_LENGTH = re.compile(r"(?:^|\s)(-?(?:\d{1,9}(?:\.\d{1,9})?|\.\d{1,9}))([a-z%]*)(?=[\s/]|$)")
_COLOUR = re.compile(r"#[0-9a-f]{3,8}|(?:rgb|hsl)a?\([^()]*\)|[a-z]+")
_CLEAR = re.compile(r"transparent|rgba\([^()]*,\s*0(?:\.0\d*)?\s*\)")
_PIXELS_PER_UNIT = {"px": 1.0, "": 1.0, "pt": 4 / 3, "rem": 16.0, "mm": 3.8, "cm": 38.0, "in": 96.0}
_NORMAL_FONT = 16.0
_SMALLEST_LEGIBLE_FONT = 3.0
_LEAST_CONTRAST = 24  # summed over red, green and blue
_OFF_SCREEN = -900.0
LONGEST_CACHED = 2000


@dataclass(frozen=True, slots=True, eq=False)
class ComputedStyle:
    """How an element's text is drawn. A colour of None is one that we cannot know.

    These are cache keys for every element, so they hash by identity, and equal ones are shared.
    """

    removed: bool = False  # by this element or an ancestor, for good
    invisible: bool = False  # until a descendant says `visibility: visible`
    font_size: float = _NORMAL_FONT
    colour: Colour | None = None
    background: Colour | None = (255, 255, 255)
    hidden: bool = False  # what all of the above come to


TRANSPARENT: Colour = ()
PLAIN = ComputedStyle()
_shared = lru_cache(maxsize=4096)(ComputedStyle)


def declarations(style: str) -> Declarations:
    """The declarations of a style attribute or rule that bear on visibility."""
    if len(style) <= LONGEST_CACHED:
        return _declarations(style)
    # What makes a style this long is a picture in the middle of it.
    return _declarations.__wrapped__(style if len(style) < 20_000 else style[:9999] + style[-9999:])


@lru_cache(maxsize=4096)
def _declarations(style: str) -> Declarations:
    found = _DECLARATION.findall(_COMMENT.sub("", style.lower()))
    return tuple((name, value.strip()[-200:]) for name, value in found[-40:])


def rules(sheet: str) -> Iterator[tuple[str, Declarations]]:
    """Each selector with its declarations. Rules inside @media and the like are passed over."""
    sheet = _COMMENT.sub("", sheet)
    depth = rule_start = body_start = 0
    for brace in _BRACE.finditer(sheet):
        if brace[0] == "{":
            depth += 1
            if depth == 1:
                body_start = brace.end()
            continue
        if depth == 1:
            selectors = sheet[rule_start : body_start - 1].rpartition(";")[2].strip()
            body = sheet[body_start : brace.start()]
            if not selectors.startswith("@") and (declared := declarations(body)):
                yield from ((selector.strip(), declared) for selector in selectors.split(","))
        depth = max(depth - 1, 0)
        if not depth:
            rule_start = brace.end()


def specificity(selector: str) -> tuple[int, int]:
    return selector.count("#"), selector.count(".") + selector.count("[")


@lru_cache(maxsize=4096)
def apply_style(parent: ComputedStyle, style: str) -> ComputedStyle:
    """The usual case, an element with only a style attribute, in one look-up."""
    return apply(parent, _declarations(style))


@lru_cache(maxsize=4096)
def apply(parent: ComputedStyle, declared: Declarations) -> ComputedStyle:
    """An element's style, from its declarations in rising order of precedence."""
    style = {name: value for name, value in declared if "!" not in value}
    style |= {name: value.partition("!")[0].strip() for name, value in declared if "!" in value}
    removed = parent.removed or _removes(style)
    invisible = parent.invisible
    if "visibility" in style and style["visibility"] != "inherit":
        invisible = style["visibility"] in ("hidden", "collapse")
    font_size = _font_size(style, parent.font_size)
    colour = parent.colour
    if (named := style.get("color", "inherit")) != "inherit":
        colour = _colour(named)
    background = _background(style, parent.background)
    hidden = (
        removed or invisible or font_size < _SMALLEST_LEGIBLE_FONT or _blends(colour, background)
    )
    return _shared(removed, invisible, font_size, colour, background, hidden)


def _removes(style: dict[str, str]) -> bool:
    def at_most(limit: float, *names: str) -> bool:
        sizes = (_pixels(style[name], _NORMAL_FONT) for name in names if name in style)
        return any(size is not None and size <= limit for size in sizes)

    clipped = style.get("overflow") == "hidden"
    positioned = style.get("position") in ("absolute", "fixed", "relative")
    return (
        style.get("display") == "none"
        or at_most(0.05, "opacity")
        or (clipped and at_most(1, "height", "max-height", "width", "max-width"))
        or (positioned and at_most(_OFF_SCREEN, "left", "top"))
        or at_most(_OFF_SCREEN, "text-indent")
    )


def _pixels(value: str, relative_to: float) -> float | None:
    lengths = _LENGTH.findall(value)
    if not lengths or "(" in value:
        return None
    number, unit = lengths[-1]
    scale = {"em": relative_to, "%": relative_to / 100}.get(unit, _PIXELS_PER_UNIT.get(unit))
    return None if scale is None else float(number) * scale


def _font_size(style: dict[str, str], inherited: float) -> float:
    value = style.get("font-size") or style.get("font", "").partition("/")[0]
    if value in ("", "inherit"):
        return inherited
    size = _pixels(value, inherited)
    return _NORMAL_FONT if size is None or size < 0 else size


def _colour(value: str) -> Colour | None:
    if _CLEAR.fullmatch(value):
        return TRANSPARENT
    for candidate in _COLOUR.findall(value):
        try:
            channels = ImageColor.getrgb(candidate)
        except ValueError:
            continue
        return channels if len(channels) == 3 else None
    return None


def _background(style: dict[str, str], inherited: Colour | None) -> Colour | None:
    picture = style.get("background-image", "") + style.get("background", "")
    if "(" in picture.replace("rgb(", ""):
        return None
    value = style.get("background-color") or style.get("background", "none")
    if value in ("none", "inherit", "initial", ""):
        return inherited
    colour = _colour(value)
    return inherited if colour == TRANSPARENT else colour


def _blends(colour: Colour | None, background: Colour | None) -> bool:
    if colour is None or background is None:
        return False
    if colour == TRANSPARENT:
        return True
    return sum(abs(a - b) for a, b in zip(colour, background, strict=True)) < _LEAST_CONTRAST
