"""Keeping text from mail as text, wherever it is shown."""

import re
import unicodedata

_ZWNJ, _ZWJ = "\u200c", "\u200d"
_JOINERS = re.compile(f"[{_ZWNJ}{_ZWJ}]+")
_SPELT_WITH_JOINERS = re.compile(
    "[\u0590-\u0dff"  # Hebrew, Arabic and its neighbours, and the scripts of India and Sri Lanka
    "\u0f00-\u109f\u1780-\u18af"  # Tibetan, Myanmar, Khmer, Mongolian
    "\ufb1d-\ufdff\ufe70-\ufefc\U0001e900-\U0001e95f]"  # presentation forms, Adlam
)
_EMOJI = re.compile("[\u2190-\u2bff\ufe0f\U0001f300-\U0001faff]")
_VIRAMA = 9  # its combining class


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey or that would reorder what follows.

    Of the invisible characters, only joiners that are part of a spelling or of an emoji stay.
    """
    if text.isprintable():
        return text
    text = "".join(c if c.isprintable() else _stand_in(c) for c in text)
    return _JOINERS.sub(_needed_joiner, text)


def _stand_in(character: str) -> str:
    if character in (_ZWNJ, _ZWJ):
        return character
    if character.isspace():
        return " "
    return "" if unicodedata.category(character) == "Cf" else "\ufffd"


def _needed_joiner(run: re.Match[str]) -> str:
    if run.start() == 0:
        return ""
    joiner = run[0][0]
    before, after = run.string[run.start() - 1], run.string[run.end() : run.end() + 1]
    if _is_joining_letter(before):
        # After a virama it shapes the letter before it, so in Malayalam it can end a word.
        is_needed = _is_joining_letter(after) or unicodedata.combining(before) == _VIRAMA
    else:
        is_needed = joiner == _ZWJ and bool(_EMOJI.match(before) and _EMOJI.match(after))
    return joiner if is_needed else ""


def _is_joining_letter(character: str) -> bool:
    return bool(_SPELT_WITH_JOINERS.match(character)) and unicodedata.category(character)[0] in "LM"


def spreadsheet_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) and text != "-" else text


def column(text: str, width: int) -> str:
    """Cut or padded to take `width` cells of a terminal."""
    text = printable(text[: 2 * width])
    if text.isascii():
        return text.ljust(width) if len(text) <= width else text[: width - 1] + "…"
    from rich.cells import cell_len, set_cell_size

    return (
        set_cell_size(text, width)
        if cell_len(text) <= width
        else set_cell_size(text, width - 1) + "…"
    )
