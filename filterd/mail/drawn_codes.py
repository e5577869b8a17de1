"""QR codes that are drawn with characters or boxes, and not sent as pictures."""

from collections.abc import Iterable
from itertools import groupby, islice

# The quarters that each character fills: upper left, upper right, lower left and lower right.
_QUARTERS = dict(zip("▗▖▄▝▐▞▟▘▚▌▙▀▜▛█", range(1, 16), strict=True))
_QUARTERS |= dict.fromkeys("▓▉▊▇■⬛", 15)
_TELLING = "█▓■⬛"  # no code's corners can be drawn without one of these
_FEWEST_MODULES, _MOST_MODULES = 21, 400
_MOST_CHARACTERS = 400_000
_MOST_PIXELS = 400_000
_FEWEST_FILLED = 20


class _Pixels(dict[int, str]):
    """For str.translate: the two pixels of a character's upper or lower half."""

    def __init__(self, shift: int) -> None:
        shades = ("\xff\xff", "\xff\0", "\0\xff", "\0\0")
        super().__init__({ord(c): shades[bits >> shift & 3] for c, bits in _QUARTERS.items()})

    def __missing__(self, _: int) -> str:
        return "\xff\xff"


_HALVES = _Pixels(2), _Pixels(0)


def links_in_text(text: str, line_break: str = "\n") -> list[str]:
    if text.isascii() or sum(map(text.count, _TELLING)) < _FEWEST_FILLED:
        return []
    start = min(place for character in _TELLING if (place := text.find(character)) >= 0)
    drawn = text[max(start - 4 * _MOST_MODULES, 0) :][:_MOST_CHARACTERS].replace(line_break, "\n")
    lines = (line[:_MOST_MODULES] for line in drawn.splitlines() if line)
    rows = (
        b"" if line.isascii() else line.translate(half).encode("latin-1")
        for line in lines
        for half in _HALVES
    )
    # A module may be a quarter or a half of a character, all of one, or two side by side.
    return links_in_rows(rows, heights=(1, 2))


def links_in_rows(rows: Iterable[bytes], heights: tuple[int, ...] = (1,)) -> list[str]:
    """From rows of black and white pixels. Each run of rows that are wide enough is a picture."""
    links, room = [], _MOST_PIXELS
    for is_wide, run in groupby(rows, lambda row: len(row) >= _FEWEST_MODULES):
        picture = [row[: 2 * _MOST_MODULES] for row in islice(run, 4 * _MOST_MODULES)]
        if not is_wide or len(picture) < _FEWEST_MODULES:
            continue
        width = max(map(len, picture))
        if (room := room - width * len(picture)) < 0:
            break
        from filterd.mail.qr_codes import links_in_modules  # its libraries are seldom needed

        pixels = b"".join(row.ljust(width, b"\xff") for row in picture)
        links += links_in_modules(pixels, (width, len(picture)), heights)
    return list(dict.fromkeys(links))
