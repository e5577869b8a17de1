"""The CSS properties that bear on whether text can be seen, and the values that each accepts.

A browser drops a declaration that is not valid, and an earlier one then stands.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from filterd.mail.html import values
from filterd.mail.html.values import UNKNOWN, Length

Longhands = dict[str, Any]

INHERIT, INITIAL = "inherit", "initial"
_GLOBAL = {"inherit": INHERIT, "unset": INHERIT, "initial": INITIAL}
_GLOBAL |= dict.fromkeys(("revert", "revert-layer"), INHERIT)
_DISPLAYS = (
    "none block inline inline-block flex inline-flex grid inline-grid flow-root flow contents "
    "list-item table inline-table table-row table-cell table-row-group table-header-group "
    "table-footer-group table-caption table-column table-column-group ruby ruby-text math "
    "-webkit-box -webkit-inline-box -webkit-flex -webkit-inline-flex"
)
_FONT_SIZES = {"smaller": Length(0.83, "em"), "larger": Length(1.2, "em")} | dict.fromkeys(
    "xx-small x-small small medium large x-large xx-large xxx-large".split(), Length(16, "px")
)
_AUTOMATIC = frozenset("auto none normal min-content max-content fit-content".split())
ANIMATIONS = frozenset("animation animation-name -webkit-animation -webkit-animation-name".split())
SIDES = ("top", "right", "bottom", "left")
# Each can hide text in more ways than are worth telling apart, unless it has one of these values.
EFFECTS = ANIMATIONS | frozenset(
    "clip clip-path -webkit-clip-path mask mask-image -webkit-mask -webkit-mask-image filter "
    "-webkit-filter transform -webkit-transform scale rotate translate offset offset-path zoom "
    "mix-blend-mode content-visibility contain font-size-adjust -webkit-text-security "
    "-webkit-line-clamp all".split()
)
OWN_TEXT = "::first-line"  # no property: it marks an element whose text a pseudo-element styles
# Each can show text that its size, colour or place seems to hide.
_PAINTS = frozenset(
    "background-clip -webkit-background-clip box-shadow -webkit-box-shadow backdrop-filter "
    "border-image border-image-source -webkit-text-stroke-width".split()
) | {OWN_TEXT}
REVEALING = _PAINTS | EFFECTS - {"clip", "clip-path", "-webkit-clip-path", "content-visibility"}
TALL = 150  # pixels, which can hide more than a few lines
PADDINGS = ("padding-left", "padding-top")
NEAR, NARROW = 100.0, 40.0  # in pixels: a shift too small to hide anything, and a box that can
_SMALL = re.compile(
    r"(?:(?:[0-9]?+[0-9](?:\.[0-9]++)?+(?:p[xt])?+|[0-3]?+(?:\.[0-9]++)?+r?+em|auto)(?: ++|$))++"
)
_NO_EFFECT = frozenset(("none", "auto", "normal", "visible", "1", "100%", ""))
_NO_EFFECT |= {"scale(1)", "translatez(0)", "translate3d(0,0,0)"}  # templates ask for smoothing so


def _keyword(allowed: str, name: str, words: list[str]) -> Longhands:
    return {name: words[0]} if len(words) == 1 and words[0] in allowed.split() else {}


def _display(name: str, words: list[str]) -> Longhands:
    if len(words) == 2 and {"block", "inline"} & set(words):
        return {name: UNKNOWN}
    return _keyword(_DISPLAYS, name, words)


def _overflow(name: str, words: list[str]) -> Longhands:
    if not set(words) <= {"visible", "hidden", "clip", "scroll", "auto", "overlay"}:
        return {}
    return (
        {"overflow-x": words[0], "overflow-y": words[-1]}
        if name == "overflow"
        else {name: words[0]}
    )


def _length(name: str, words: list[str]) -> Longhands:
    if len(words) != 1:
        return {}
    if words[0] in _AUTOMATIC:
        return {name: INITIAL}
    return {} if (found := values.length(words[0])) is None else {name: found}


def _size(name: str, words: list[str]) -> Longhands:
    found = _length(name.replace("inline-size", "width").replace("block-size", "height"), words)
    return {} if any(isinstance(v, Length) and v.number < 0 for v in found.values()) else found


def _sides(name: str, words: list[str]) -> Longhands:
    prefix = "" if name == "inset" else name + "-"
    words = (words * 4)[:4] if len(words) != 3 else [*words, words[1]]
    found: Longhands = {}
    for side, word in zip(SIDES, words, strict=True):
        found |= _length(prefix + side, [word])
    return found if len(found) == 4 else {}


def _font_size(name: str, words: list[str]) -> Longhands:
    if len(words) == 1 and words[0] in _FONT_SIZES:
        return {name: _FONT_SIZES[words[0]]}
    return {} if words[0] in _AUTOMATIC else _size(name, words)


def _font(_: str, words: list[str]) -> Longhands:
    for place, word in enumerate(words[:-1]):  # a family must follow the size
        is_weight = word.isdigit() and word.strip("0") and words[place + 1] != "/"
        if not is_weight and (size := _font_size("font-size", [word])):
            if words[place + 1] != "/":
                return size | {"line-height": INITIAL}
            if len(words) > place + 3:
                return size | _size("line-height", [words[place + 2]])
            break
    return {}


def _colour(name: str, words: list[str]) -> Longhands:
    found = values.lax_colour(words[0]) if len(words) == 1 else None
    if found is None and len(words) == 1 and words[0].endswith("text"):  # a system's text colour
        found = INITIAL
    return {} if found is None else {name: found}


def _background(name: str, words: list[str]) -> Longhands:
    found: Longhands = {"background-image": INITIAL}
    if name == "background":
        found["background-color"] = values.TRANSPARENT
    for word in words:
        if "gradient(" in word:
            stops = map(values.colour, values.words(word.partition("(")[2][:-1]))
            found["background-image"] = tuple(stop for stop in stops if isinstance(stop, tuple))
        elif word.startswith("url(") or "image-set(" in word:
            found["background-image"] = ()
        elif name == "background" and (colour := values.lax_colour(word)) is not None:
            found["background-color"] = colour
        elif word == "text":
            found["background-clip"] = word
        elif word not in _BACKGROUND_WORDS and values.length(word) is None:
            return {}
    return found


_BACKGROUND_WORDS = frozenset(
    "none repeat no-repeat repeat-x repeat-y space round scroll fixed local top right bottom left "
    "center cover contain auto border-box padding-box content-box /".split()
)


def _effect(name: str, words: list[str]) -> Longhands:
    value = " ".join(words)
    # Internet Explorer's filters, which office programs still write, do nothing elsewhere.
    is_idle = value in _NO_EFFECT or value.startswith(("progid:", "alpha(", "drop-shadow("))
    return {name: INITIAL if is_idle and len(words) == 1 else value}


_READERS: dict[str, Callable[[str, list[str]], Longhands]] = {
    "display": _display,
    "visibility": partial(_keyword, "visible hidden collapse"),
    "position": partial(_keyword, "static relative absolute fixed sticky"),
    "float": partial(_keyword, "left right none"),
    "unicode-bidi": partial(_keyword, "bidi-override isolate-override"),  # others are left out
    "font": _font,
    "font-size": _font_size,
    **dict.fromkeys(("overflow", "overflow-x", "overflow-y"), _overflow),
    **dict.fromkeys(("color", "background-color", "-webkit-text-fill-color"), _colour),
    **dict.fromkeys(("background", "background-image"), _background),
    **dict.fromkeys(("margin", "padding", "inset"), _sides),
    **dict.fromkeys(("opacity", "text-indent", "letter-spacing", "word-spacing"), _length),
    **dict.fromkeys((*SIDES, *(f"margin-{side}" for side in SIDES)), _length),
    **dict.fromkeys(("width", "max-width", "inline-size", "max-inline-size", "min-width"), _size),
    **dict.fromkeys(("height", "max-height", "block-size", "max-block-size", "min-height"), _size),
    **dict.fromkeys(("line-height", *PADDINGS), _size),
    **dict.fromkeys((*EFFECTS, *_PAINTS, "text-shadow", "-webkit-text-stroke"), _effect),
}
PROPERTIES = frozenset({*_READERS, "content"})
_SHORTHANDS = {
    "font": ("font-size", "line-height"),
    "background": ("background-color", "background-image"),
    "overflow": ("overflow-x", "overflow-y"),
    "margin": tuple(f"margin-{side}" for side in SIDES),
    "inset": SIDES,
}
_RESET_BY_ALL = _READERS.keys() - _SHORTHANDS.keys() - {"unicode-bidi"}


@lru_cache(maxsize=8192)
def longhands(name: str, value: str) -> Longhands:
    """What a declaration sets, which is nothing if it is not valid."""
    value = value.lower()
    if value in _GLOBAL and name == "all":  # to what, depends on the client's own style sheet
        return dict.fromkeys(_RESET_BY_ALL, _GLOBAL[value]) | {"all": UNKNOWN}
    if value in _GLOBAL:
        return dict.fromkeys(_SHORTHANDS.get(name, (name,)), _GLOBAL[value])
    words = values.words(value)
    return _READERS[name](name, words) if words and name in _READERS else {}


def simplified(name: str, value: str) -> str | None:
    """One value for all that come to the same, or None if it is idle, so that styles recur."""
    if name.startswith(("margin", "letter-spacing")) and _SMALL.fullmatch(value):
        return None
    if name.startswith("padding"):
        if _SMALL.fullmatch(value):
            return None
        sizes = map(values.length, values.words(value.lower()))
        is_far = (
            size.pixels(values.NORMAL_FONT) >= NEAR if isinstance(size, Length) else size
            for size in sizes
        )
        return value if any(is_far) else None
    if name == "unicode-bidi" and value in ("embed", "normal"):  # which Word writes everywhere
        return None
    if name.endswith("box-shadow"):
        return value if "inset" in value.lower() or "var(" in value.lower() else None
    if name.endswith("background-clip") and value.endswith("-box") and "," not in value:
        return None
    if name in ("width", "max-width", "height", "line-height"):
        size = values.length(value)
        if isinstance(size, Length) and (pixels := size.pixels(values.NORMAL_FONT)) > 1:
            if name == "height" and size.unit != "%":
                return "2px" if pixels < TALL else f"{TALL}px"
            if name == "height":
                return "100%" if pixels > NARROW else value
            return "auto" if pixels > NARROW or name == "line-height" else value
    return value
