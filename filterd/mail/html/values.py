"""Lengths and colours."""

import re
from functools import lru_cache
from typing import NamedTuple

from tinycss2 import color4

Colour = tuple[float, float, float, float]  # red, green and blue up to 255, and alpha up to 1

BLACK: Colour = (0, 0, 0, 1)
WHITE: Colour = (255, 255, 255, 1)
TRANSPARENT: Colour = (0, 0, 0, 0)
UNKNOWN = "unknown"  # a value that may be valid, and whose effect is not worked out
NORMAL_FONT = 16.0
_SCREEN = 1000.0
_PIXELS = {"px": 1, "": 1, "pt": 4 / 3, "pc": 16, "mm": 3.8, "cm": 38, "in": 96, "q": 0.95}
_PIXELS |= {"rem": NORMAL_FONT} | dict.fromkeys(("vw", "vh", "vmin", "vmax"), _SCREEN / 100)
_EMS = {"em": 1, "ex": 0.5, "ch": 0.5, "lh": 1.2}
_DIMENSION = re.compile(r"([+-]?+(?:[0-9]*+\.[0-9]++|[0-9]++)(?:e[+-]?+[0-9]++)?+)([a-z]*+|%)")
_WORD = re.compile(r"""(?:[^ \t\n\r\f,/()"']++|\((?:[^()]++|\([^()]*+\))*+\)?+)++|"[^"]*+"|[/']""")
_HEX = re.compile(r"(?:[0-9a-f]{3}){1,2}")
_NOT_HEX = re.compile(r"[^0-9a-f]")


class Length(NamedTuple):
    number: float
    unit: str

    def pixels(self, font_size: float, whole: float = _SCREEN) -> float:
        if self.unit == "%":
            return self.number * whole / 100
        return self.number * (_PIXELS.get(self.unit) or _EMS[self.unit] * font_size)


def words(value: str) -> list[str]:
    """A value's parts, where a function with its arguments is one."""
    return _WORD.findall(value)


def length(word: str) -> Length | str | None:
    """None for what is no length at all."""
    if found := _DIMENSION.fullmatch(word):
        is_known = found[2] in _PIXELS or found[2] in _EMS or found[2] == "%"
        return Length(float(found[1]), found[2]) if is_known else UNKNOWN
    return UNKNOWN if "(" in word else None


@lru_cache(maxsize=2048)
def colour(word: str) -> Colour | str | None:
    """None for what is no colour at all."""
    if word == "currentcolor":
        return word
    if len(word) == 7 and word[0] == "#" and _HEX.fullmatch(word, 1):  # as most are
        return int(word[1:3], 16), int(word[3:5], 16), int(word[5:], 16), 1
    try:
        parsed = color4.parse_color(word) if word.count("(") < 2 else None
        if parsed is None:
            return UNKNOWN if "(" in word or word in _SYSTEM_COLOURS else None
        red, green, blue = (round(255 * min(max(c, 0), 1)) for c in parsed.to("srgb").coordinates)
    except (NotImplementedError, ValueError, ArithmeticError):  # another colour space, or no number
        return UNKNOWN
    return red, green, blue, parsed.alpha


_SYSTEM_COLOURS = frozenset(
    "canvas field window buttonface buttonhighlight highlighttext menu background infobackground "
    "appworkspace scrollbar threedface threedhighlight activecaption inactivecaption "
    "selecteditemtext accentcolortext".split()
)


def lax_colour(word: str) -> Colour | str | None:
    """With the "#" optional, as in quirks mode."""
    return colour("#" + word if _HEX.fullmatch(word) else word)


@lru_cache(maxsize=1024)
def legacy_colour(value: str) -> str:
    """An attribute's colour as CSS. The HTML standard makes a colour out of any word."""
    value = value.strip().lower()
    if value in ("", "transparent"):
        return ""
    is_short = len(value) == 4 and value[0] == "#"
    if (value.isalpha() or is_short) and isinstance(colour(value), tuple):
        return value
    digits = _NOT_HEX.sub("0", value.removeprefix("#"))
    size = -(-len(digits) // 3) or 1
    parts = [digits.ljust(3 * size, "0")[n * size : (n + 1) * size][-8:] for n in range(3)]
    while len(parts[0]) > 2 and all(part[0] == "0" for part in parts):
        parts = [part[1:] for part in parts]
    return "#" + "".join(part[:2].zfill(2) for part in parts)


def over(top: Colour, below: Colour) -> Colour:
    if (alpha := top[3]) == 1:
        return top
    red, green, blue = (alpha * top[n] + (1 - alpha) * below[n] for n in range(3))
    return red, green, blue, 1
