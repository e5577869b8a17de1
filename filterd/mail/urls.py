"""Web addresses written out in text, which a mail client would make into links."""

import re
from collections.abc import Iterator
from itertools import islice

# A pattern that opens with a fixed character is searched for many times faster, so these match from
# the colon or the dot and look back.
_REST = r"""[^\s<>"')\]]++"""
_AFTER_SCHEME = re.compile(r"://(?:(?<=(?i:http)://)|(?<=(?i:https)://))" + _REST)
_AFTER_WWW = re.compile(r"\.(?<=[wW]{3}\.)(?<!/....)" + _REST)


def find_urls(text: str, most: int) -> list[str]:
    return [text[start:end] for start, end in islice(_spans(text), most)]


def without_urls(text: str, stand_in: str) -> str:
    pieces, position = [], 0
    for start, end in _spans(text):
        pieces.append(text[position:start])
        position = end
    return stand_in.join([*pieces, text[position:]])


def _spans(text: str) -> Iterator[tuple[int, int]]:
    spans = [
        (found.start() - (5 if text[found.start() - 1] in "sSſ" else 4), found.end())
        for found in _AFTER_SCHEME.finditer(text)
    ]
    if bare := [(found.start() - 3, found.end()) for found in _AFTER_WWW.finditer(text)]:
        spans = sorted(spans + bare)
    reached = 0
    for start, end in spans:
        if start >= reached:  # not one address inside another
            yield start, end
            reached = end
