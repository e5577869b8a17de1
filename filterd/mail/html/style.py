"""Whether an element's text can be seen: surely, surely not, or it cannot be told."""

import math
import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from filterd.mail.html import values
from filterd.mail.html.media import ALWAYS, DARK_VIEWING, VIEWINGS
from filterd.mail.html.properties import (
    ANIMATIONS,
    EFFECTS,
    INHERIT,
    INITIAL,
    NARROW,
    NEAR,
    PADDINGS,
    REVEALING,
    SIDES,
    TALL,
    Longhands,
    longhands,
)
from filterd.mail.html.syntax import Declarations
from filterd.mail.html.values import BLACK, NORMAL_FONT, UNKNOWN, WHITE, Colour, Length

# Declarations in rising order of precedence, each lot with the viewings that it applies in.
Cascade = tuple[tuple[int, Declarations], ...]

_SMALLEST_LEGIBLE_FONT, _SMALLEST_SURE_FONT = 3.0, 5.0
_LEAST_CONTRAST, _LEAST_SURE_CONTRAST = 24, 48  # summed over red, green and blue
_LEAST_OPACITY = 0.05
_OFF_SCREEN = 900.0
_MOST_VARIABLES = 200
_VARIABLE = re.compile(r"var\(\s*+(--[^\s,()]*+)\s*+(?:,((?:[^()]++|\([^()]*+\))*+))?+\)", re.I)
_NOTHING_LEFT = re.compile(
    r"scale[xy]?\(0(?:, ?0)?\)|opacity\(0%?\)|circle\(0(?:px)?\)|inset\((?:50|100)%\)"
)
_OFFSETS = frozenset({*SIDES, *(f"margin-{side}" for side in SIDES), "text-indent", "position"})
_OFFSETS |= set(PADDINGS)
_SPACINGS = frozenset(("letter-spacing", "word-spacing"))
_BOX_PROPERTIES = _OFFSETS | _SPACINGS | EFFECTS | REVEALING | {"overflow-x", "overflow-y"}
_BACKDROPS = frozenset(
    ("background-color", "background-image", "text-shadow", "-webkit-text-stroke")
)
_HEIGHTS = frozenset(("height", "min-height", "padding-top", "margin-top"))
# Keyframes are not read, and they can undo each of these ways to hide.
_ANIMATED = dict.fromkeys(("opacity", "transform", "filter", "clip-path"), UNKNOWN)
_ANIMATED |= dict.fromkeys(("visibility", "overflow-x", "overflow-y"), INITIAL)
_IS_IMPORTANT = itemgetter(2)
_COLUMNS = ("table-column", "table-column-group")  # they draw nothing, unless made into blocks
_BOXES = frozenset(("block", "inline-block", "flex", "inline-flex", "grid", "flow-root"))
_BORROWED = {name: name for name in ("display", "visibility", "color", "font-size", "opacity")}
_BORROWED |= {"fill": "color", "fill-opacity": "opacity"}


class Visibility(IntEnum):
    SHOWN = 0
    DOUBTFUL = 1
    HIDDEN = 2


SHOWN, DOUBTFUL, HIDDEN = Visibility  # looking a member up in its class is slow


class Computed(NamedTuple):
    """What an element hands down to its text and its children, in one viewing."""

    removed: bool = False  # by this element or an ancestor, for good
    out_of_sight: bool = False  # off the screen or clipped, unless a descendant is moved back
    invisible: bool = False  # until a descendant says `visibility: visible`
    unsure: bool = False  # something that is not worked out may hide it
    opacity: float = 1.0
    font_size: float | None = NORMAL_FONT  # None where it is not known
    is_squashed: bool = False  # its lines lie on top of each other
    colour: Colour | str = INITIAL
    fill: Colour | str = INITIAL
    background: Colour | str = WHITE
    picture: tuple[Colour, ...] | None = None  # what is known of one that lies over the background
    variables: tuple[tuple[str, str], ...] = ()
    may_show: bool = False  # something that is not worked out may undo its size, colour or place
    pushed: float = 0.0  # to the right or down, which a shift the other way can make up for
    is_inline: bool = False  # a block that is made to run on
    is_lifted: bool = False  # moved from its place, so that it may lie over other text
    may_cover: bool = False  # lifted, tall, and with a background
    may_be_reversed: bool = False  # its letters run in the direction that it names


@dataclass(frozen=True, slots=True, eq=False)
class Style:
    """A cache key for every element, so it hashes by identity, and equal ones are shared."""

    viewings: tuple[Computed, ...]  # just one, if they are all alike
    visibility: Visibility
    removed: bool
    is_inline: bool
    may_cover: bool
    may_be_reversed: bool


@lru_cache(maxsize=4096)
def _style(viewings: tuple[Computed, ...]) -> Style:
    if len(viewings) == 1:
        (it,) = viewings
        return Style(
            viewings, _visibility(it), it.removed, it.is_inline, it.may_cover, it.may_be_reversed
        )
    seen = list(map(_visibility, viewings))
    # Templates turn text white for dark mode, and leave the background to the client.
    if seen[DARK_VIEWING] and not viewings[DARK_VIEWING].removed:
        del seen[DARK_VIEWING]
    found = set(seen)
    visibility = found.pop() if len(found) == 1 else DOUBTFUL
    removed = all(viewing.removed for viewing in viewings)
    may_cover = any(viewing.may_cover for viewing in viewings)
    may_be_reversed = any(viewing.may_be_reversed for viewing in viewings)
    return Style(viewings, visibility, removed, viewings[0].is_inline, may_cover, may_be_reversed)


@lru_cache(maxsize=8192)
def declared_on(parent: Style, display: str, declared: Declarations) -> Style:
    """The usual case, where no declaration has a condition."""
    if len(parent.viewings) == 1:
        return _style((_compute(parent.viewings[0], display, declared),))
    return _merged([_compute(outer, display, declared) for outer in parent.viewings])


def cascaded(parent: Style, display: str, cascade: Cascade) -> Style:
    """`display` is the element's own, which the cascade may change."""
    if all(mask == ALWAYS for mask, _ in cascade):
        declared = tuple(d for _, lot in cascade for d in lot)
        apply = declared_on if len(declared) < 100 else declared_on.__wrapped__
        return apply(parent, display, declared)
    inherited = parent.viewings * (VIEWINGS // len(parent.viewings))
    conditions = {mask for mask, _ in cascade}
    results: dict[object, Computed] = {}
    viewings = []
    for n, outer in enumerate(inherited):
        if (case := (id(outer), *[mask >> n & 1 for mask in conditions])) not in results:
            declared = tuple(d for mask, lot in cascade if mask >> n & 1 for d in lot)
            results[case] = _compute(outer, display, declared)
        viewings.append(results[case])
    return _merged(viewings)


def _merged(viewings: list[Computed]) -> Style:
    is_uniform = viewings.count(viewings[0]) == len(viewings)
    return _style((viewings[0],) if is_uniform else tuple(viewings))


@lru_cache(maxsize=1024)
def in_doubt(style: Style) -> Style:
    return _style(tuple(viewing._replace(unsure=True) for viewing in style.viewings))


def conceals(name: str, value: str) -> bool:
    """Whether one property, of CSS or of a format that borrows from it, may hide plain text."""
    if not (css_name := _BORROWED.get(name)):
        return False
    value = value.strip().lower()[:100]
    value = "transparent" if (css_name, value) == ("color", "none") else value
    return bool(declared_on(PLAIN, "block", ((css_name, value, False),)).visibility)


def _compute(parent: Computed, display: str, declared: Declarations) -> Computed:
    if parent.removed or not declared:
        return parent
    style, variables = _specified(declared, parent.variables)
    get = style.get
    is_inline = display == "block" and get("display") == "inline"
    is_inline = is_inline and "float" not in style and "position" not in style
    display = get("display", display)
    opacity = parent.opacity
    if isinstance(own := get("opacity"), Length):
        opacity *= min(max(own.pixels(1, 1), 0), 1)
    if display == "none" or (opacity <= _LEAST_OPACITY and display != "contents"):
        return _REMOVED
    font_size = _font_size(get("font-size", INHERIT), parent.font_size)
    box, may_show, pushed = SHOWN, parent.may_show, parent.pushed
    is_lifted = parent.is_lifted
    if not _BOX_PROPERTIES.isdisjoint(style):
        may_show = may_show or any(style[name] != INITIAL for name in REVEALING.intersection(style))
        pushed += _push(style, font_size or NORMAL_FONT)
        box = _box(style, display, font_size or NORMAL_FONT, math.inf if may_show else pushed)
        is_lifted = is_lifted or ((box is not SHOWN or "position" in style) and _is_lifted(style))
    unsure = parent.unsure or box is DOUBTFUL or own is UNKNOWN or display in _COLUMNS
    out_of_sight = parent.out_of_sight or box is HIDDEN
    if parent.out_of_sight and _is_lifted(style):
        out_of_sight, unsure = False, True
    invisible = parent.invisible
    if (visibility := get("visibility", INHERIT)) is not INHERIT:
        invisible = visibility in ("hidden", "collapse")
    is_squashed = parent.is_squashed
    if (height := get("line-height", INHERIT)) is not INHERIT:
        is_squashed = isinstance(height, Length) and height.number == 0
    colour = _inherited(get("color"), parent.colour)
    fill = _inherited(get("-webkit-text-fill-color"), parent.fill)
    background, picture = parent.background, parent.picture
    if not _BACKDROPS.isdisjoint(style):
        background, picture = _backdrop(style, colour, parent)
    may_cover = parent.may_cover or (
        is_lifted and not out_of_sight and _is_painted(style) and _is_tall(style)
    )
    may_be_reversed = parent.may_be_reversed or "unicode-bidi" in style
    return Computed(
        False, out_of_sight, invisible, unsure or may_cover or may_be_reversed, opacity, font_size,
        is_squashed, colour, fill, background, picture, variables, may_show, pushed, is_inline,
        is_lifted, may_cover, may_be_reversed,
    )  # fmt: skip


def _specified(
    declared: Declarations, variables: tuple[tuple[str, str], ...]
) -> tuple[Longhands, tuple[tuple[str, str], ...]]:
    style: Longhands = {}
    ordered = sorted(declared, key=_IS_IMPORTANT)
    if own := [(name, value) for name, value, _ in ordered if name[1] == "-"]:
        variables = tuple(dict((*variables, *own)).items())[-_MOST_VARIABLES:]
    for name, value, _ in ordered:
        if name[1] == "-":
            continue
        if "(" in value and "var(" in value.lower():
            found = longhands(name, _substituted(value, dict(variables)))
            style |= found or longhands(name, "inherit") | {"all": UNKNOWN}
        else:
            style |= longhands(name, value)
    if any(style[name] not in (INITIAL, INHERIT) for name in ANIMATIONS.intersection(style)):
        style |= _ANIMATED
    return style, variables


def _substituted(value: str, variables: dict[str, str]) -> str:
    for _ in range(4):
        if len(value) > 500:
            return ""
        value = _VARIABLE.sub(lambda found: variables.get(found[1], found[2] or ""), value)
    return value.strip() if len(value) <= 500 else ""


def _inherited(own: Colour | str | None, inherited: Colour | str) -> Colour | str:
    return inherited if own is None or own in (INHERIT, "currentcolor") else own


def _font_size(own: Length | str, inherited: float | None) -> float | None:
    if not isinstance(own, Length):
        return inherited if own == INHERIT else NORMAL_FONT if own == INITIAL else None
    if inherited is None:
        return own.pixels(0, 0) or None
    return own.pixels(inherited, inherited)


def _backdrop(
    style: Longhands, colour: Colour | str, parent: Computed
) -> tuple[Colour | str, tuple[Colour, ...] | None]:
    background, picture = parent.background, parent.picture
    if (own := style.get("background-color", INHERIT)) == "currentcolor":
        own = BLACK if colour is INITIAL else colour
    if own is UNKNOWN:
        background = UNKNOWN
    elif isinstance(own, tuple) and own[3] == 1:
        background, picture = own, None
    elif isinstance(own, tuple) and isinstance(background, tuple):
        background = values.over(own, background)
    if isinstance(image := style.get("background-image"), tuple):
        picture = image
    elif picture is None:
        outlines = style.get("text-shadow", INITIAL), style.get("-webkit-text-stroke", INITIAL)
        picture = None if outlines == (INITIAL, INITIAL) else ()
    return background, picture


def _box(style: Longhands, display: str, font_size: float, pushed: float) -> Visibility:
    """What an element's size, place and effects do to all that is in it."""
    found = SHOWN
    is_taken_out = style.get("position") in ("absolute", "fixed")
    is_box = display in _BOXES or is_taken_out or style.get("float") in ("left", "right")
    if "overflow-x" in style or "overflow-y" in style:
        found = _clipping(style, font_size, is_box)
    if not _OFFSETS.isdisjoint(style):
        found = max(found, _displacement(style, font_size, pushed))
    for name in EFFECTS.intersection(style):
        if style[name] not in (INITIAL, INHERIT):
            is_gone = is_box and name in ("transform", "filter", "clip-path")
            is_gone = is_gone and _NOTHING_LEFT.fullmatch(style[name]) is not None
            found = max(found, HIDDEN if is_gone else DOUBTFUL)
    for name in _SPACINGS.intersection(style):
        if not -font_size / 4 < _pixels(style[name], font_size) < NEAR:
            found = max(found, DOUBTFUL)
    return found


def _pixels(value: Length | str, font_size: float) -> float:
    """Not a number if it is unknown, which no comparison then finds to be in range."""
    if isinstance(value, Length):
        return value.pixels(font_size)
    return float("nan") if value is UNKNOWN else 0.0


def _clipping(style: Longhands, font_size: float, is_box: bool) -> Visibility:
    if all(style.get(f"overflow-{axis}", INITIAL) in ("visible", INITIAL) for axis in "xy"):
        return SHOWN
    found = SHOWN
    for name in ("height", "max-height", "width", "max-width"):
        if (size := style.get(name, INITIAL)) in (INITIAL, INHERIT):
            continue
        pixels, side = _pixels(size, font_size), name.removeprefix("max-")
        if pixels <= 1 and is_box and not _pixels(style.get(f"min-{side}", INITIAL), font_size):
            return HIDDEN
        # A box of any fixed height can be filled so that the rest falls out of it.
        if not pixels > NARROW or (side == "height" and size.unit != "%"):
            found = DOUBTFUL
    return found


def _push(style: Longhands, font_size: float) -> float:
    shifts = (_pixels(style[name], font_size) for name in _OFFSETS.intersection(style))
    return sum(math.inf if math.isnan(shift) else shift for shift in shifts if not shift < NEAR)


def _displacement(style: Longhands, font_size: float, pushed: float = 0) -> Visibility:
    is_positioned = style.get("position") in ("absolute", "fixed", "relative")
    found = SHOWN
    for name in _OFFSETS.intersection(style):
        if name == "position" or (name in SIDES and not is_positioned):
            continue
        pixels = _pixels(style[name], font_size)
        if name in ("left", "top") and pixels + pushed <= -_OFF_SCREEN:
            return HIDDEN
        if not -NEAR < pixels < _OFF_SCREEN:
            found = DOUBTFUL
    return found


def _is_painted(style: Longhands) -> bool:
    paints = style.get("background-color"), style.get("background-image")
    return any(paint not in (None, INITIAL, INHERIT, values.TRANSPARENT) for paint in paints)


def _is_tall(style: Longhands) -> bool:
    """Whether it may hide more than a few lines, as a toolbar or a badge cannot."""
    if all(style.get(side, INITIAL) != INITIAL for side in ("top", "bottom")):
        return True
    sizes = (_pixels(style[name], NORMAL_FONT) for name in _HEIGHTS.intersection(style))
    return not all(abs(pixels) < TALL for pixels in sizes)


def _is_lifted(style: Longhands) -> bool:
    if style.get("position") in ("absolute", "fixed"):
        return True
    if _displacement(style, NORMAL_FONT) is DOUBTFUL:
        return True
    return "transform" in style or "translate" in style


def _visibility(text: Computed) -> Visibility:
    size = text.font_size
    is_tiny = size is not None and size < _SMALLEST_LEGIBLE_FONT
    if text.removed or text.out_of_sight or text.invisible:
        return HIDDEN
    unseen = DOUBTFUL if text.may_show else HIDDEN
    if is_tiny:
        return unseen
    ink = text.colour if text.fill is INITIAL else text.fill
    colour = BLACK if ink is INITIAL else ink
    if isinstance(colour, str) or isinstance(text.background, str):
        return DOUBTFUL
    # A picture may or may not be loaded, and a client may not draw text in black by default.
    contrast = _contrast(colour, text.background)
    if contrast < _LEAST_CONTRAST and text.picture is None and ink is not INITIAL:
        return unseen
    if text.picture:
        contrast = min(_contrast(colour, stop) for stop in text.picture)
    is_faint = contrast * text.opacity < _LEAST_SURE_CONTRAST
    if text.unsure or text.is_squashed or is_faint or size is None or size < _SMALLEST_SURE_FONT:
        return DOUBTFUL
    return SHOWN


def _contrast(colour: Colour, background: Colour) -> float:
    red, green, blue, alpha = colour
    return alpha * (
        abs(red - background[0]) + abs(green - background[1]) + abs(blue - background[2])
    )


_REMOVED = Computed(removed=True)
PLAIN = _style((Computed(),))
