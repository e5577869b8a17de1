"""Texts to hashed tokens, a whole batch at a time.

The batch is joined into one array of code points, so the work is a fixed number of NumPy calls
however many words there are. A token is a word, a number's shape, a telling symbol, or, in scripts
written without spaces, a character paired with the next. Each has two hashes: of the whole, and of
its stem, which still matches when the word is inflected, misspelt or unknown.

Models and learned state hold these hashes, so changing them needs a new version of both formats.
"""

import re
import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.mail import limits
from filterd.mail.folding import as_drawn, fold_character, squeezed
from filterd.mail.message import Message
from filterd.mail.urls import without_urls

Hashes = NDArray[np.uint32]

STEM_LETTERS = 5
CHARACTERS_READ = 3000
_SUBJECT_CHARACTERS = 200
_NAME_CHARACTERS = 60
_WINDOWS = 16
_WINDOW_STEP = 750  # characters, which is about half of what the network takes in

# A table entry is a kind in the top byte and a folded code point below it. Zero is "not yet seen".
_DROPPED, _SPACE, _SYMBOL, _UNSPACED, _LETTER, _DIGIT = range(1, 7)
_KIND_SHIFT = 24
_TABLE = np.zeros(0x110000, np.uint32)
_SYMBOLS = "!?%@¶§"
_UNSPACED_RANGES = (("\u0e00", "\u0eff"), ("\u3040", "\u9fff"), ("\uac00", "\ud7af"))
_LINK, _END_OF_LINE = " § ", " ¶ "
_NOT_ALPHANUMERIC = bytes(set(range(128)) - set((string.ascii_letters + string.digits).encode()))
_WORDLESS_RUN = re.compile(r"[\W_]{12,}+")
_BASE = 0x9E3779B1
_powers = np.ones((2, 1), np.uint32)


@dataclass(frozen=True, slots=True)
class Tokens:
    """The tokens of all texts in a row. Text `n` owns `offsets[n]` up to `offsets[n + 1]`."""

    words: Hashes
    stems: Hashes
    offsets: NDArray[np.intp]

    def words_by_text(self) -> list[Hashes]:
        return [self.words[start:end] for start, end in pairwise(self.offsets.tolist())]

    def taken(self, places: Sequence[NDArray[np.intp]]) -> "Tokens":
        """New texts, each of the tokens at some places."""
        rows = np.concatenate([self.offsets[:0], *places])
        return Tokens(self.words[rows], self.stems[rows], np.cumsum([0, *map(len, places)]))


class Text(NamedTuple):
    opening: str  # who it claims to be from, the subject, and how the body begins
    rest: str  # of the body, as far as it is searched for a passage to read


def network_text(message: Message) -> str:
    return whole_text(message).opening


def whole_text(message: Message) -> Text:
    name = _unpadded(as_drawn(message.sender_name), _NAME_CHARACTERS)[:_NAME_CHARACTERS]
    subject = _unpadded(as_drawn(message.subject), _SUBJECT_CHARACTERS)[:_SUBJECT_CHARACTERS]
    # Cut twice, so that long links and blank filler do not use up the room.
    body = without_urls(_unpadded(message.body, CHARACTERS_READ)[: limits.SCORED_CHARACTERS], _LINK)
    if len(body) > CHARACTERS_READ and not body.isascii():
        body = body.replace("\u200c", "").replace("\u200b", "").replace("\u034f", "")
    return Text(_END_OF_LINE.join((name, subject, body[:CHARACTERS_READ])), body[CHARACTERS_READ:])


def network_texts(message: Message, most: int | None = None) -> list[Text]:
    """One for each way in which the body may be shown, the fullest first. The worst counts."""
    if message.sure_body is None and not message.other_bodies:
        return [whole_text(message)]
    bodies = [message.body, *message.other_bodies]
    if message.sure_body is not None:
        bodies.insert(1, message.sure_body)
        bodies += _windows(message.body, message.sure_body)
    texts = (whole_text(replace(message, body=body)) for body in dict.fromkeys(bodies[:most]))
    return list(dict.fromkeys(texts))


def _windows(body: str, sure_body: str) -> list[str]:
    """Any opening that is in doubt may be padding, so the body may begin anywhere in it."""
    reach = min(len(body) - len(sure_body), len(body) - _WINDOW_STEP // 2)
    step = max(_WINDOW_STEP, reach // _WINDOWS)
    return [body[start : start + limits.SCORED_CHARACTERS] for start in range(step, reach, step)]


def _unpadded(text: str, room: int) -> str:
    """Without what yields no words, if that would take most of the room. Else it is unchanged."""
    if len(text) <= room:
        return text
    opening, least = text[:room], room // 4
    if len(opening.encode("ascii", "ignore").translate(None, _NOT_ALPHANUMERIC)) >= least:
        return text
    return text if len(_closed_up(opening)) >= least else _closed_up(text)


def _closed_up(text: str) -> str:
    return _WORDLESS_RUN.sub(" ", squeezed(text))


def tokenize(texts: Sequence[str]) -> Tokens:
    return _tokenize(texts)[0]


def spell_out(text: str) -> list[str]:
    """Each token of a text as it was written, for showing to people."""
    _, starts, ends, kept = _tokenize([text])
    joined = f" {unicodedata.normalize('NFKC', text)} "
    return [
        joined[kept[start] : kept[end - 1] + 1] for start, end in zip(starts, ends, strict=True)
    ]


def _tokenize(
    texts: Sequence[str],
) -> tuple[Tokens, NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    texts = [text if text.isascii() else unicodedata.normalize("NFKC", text) for text in texts]
    entries = _look_up(f" {' '.join(texts)} ")
    text_starts = np.cumsum([1, *(len(text) + 1 for text in texts)])
    kept = np.flatnonzero(entries >= _SPACE << _KIND_SHIFT)
    if len(kept) < len(entries):
        entries, text_starts = entries[kept], np.searchsorted(kept, text_starts)
    kinds = (entries >> _KIND_SHIFT).astype(np.uint8)
    codes = entries & np.uint32(0xFFFFFF)
    _fold_digits(kinds, codes)

    joined = (kinds[1:] >= _LETTER) & (kinds[:-1] >= _LETTER)
    in_token = kinds > _SPACE
    starts = np.flatnonzero(in_token[1:] & ~joined) + 1
    ends = np.flatnonzero(in_token[:-1] & ~joined) + 1
    paired = (kinds[starts] == _UNSPACED) & (kinds[ends] == _UNSPACED)

    powers, inverse_powers = _powers_up_to(len(codes))
    sums = np.cumsum(codes * powers, dtype=np.uint32)
    before, rebase = sums[starts - 1], inverse_powers[starts]
    words = _scramble((sums[ends + paired - 1] - before) * rebase)
    stems = _scramble((sums[np.minimum(ends, starts + STEM_LETTERS) - 1] - before) * rebase)
    return Tokens(words, stems, np.searchsorted(starts, text_starts)), starts, ends, kept


def _look_up(text: str) -> Hashes:
    points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    entries: Hashes = _TABLE.take(points)
    if not entries.all():
        for point in set(points[entries == 0].tolist()):
            _TABLE[point] = _entry(chr(point))
        entries = _TABLE.take(points)
    return entries


def _entry(character: str) -> int:
    folded = fold_character(character)
    if not folded:
        return _DROPPED << _KIND_SHIFT
    category = unicodedata.category(folded)
    if category == "Nd":
        kind, folded = _DIGIT, str(unicodedata.digit(folded))
    elif category[0] in "LM":
        unspaced = any(first <= folded <= last for first, last in _UNSPACED_RANGES)
        kind = _UNSPACED if unspaced else _LETTER
        folded = "i" if folded == "l" else folded  # a capital I passes for an l
    elif folded in _SYMBOLS or category == "Sc" or (category == "So" and not _is_ruling(folded)):
        kind = _SYMBOL
    else:
        kind = _SPACE
    return kind << _KIND_SHIFT | ord(folded)


def _is_ruling(character: str) -> bool:
    """Box drawing and the mark of a bad byte, which come in long runs and say nothing."""
    return "\u2500" <= character <= "\u259f" or character == "\ufffd"


def _fold_digits(kinds: NDArray[np.uint8], codes: Hashes) -> None:
    """All digits become one, leaving a number's shape. In "v1agra" they are letters."""
    at = np.flatnonzero(kinds == _DIGIT)
    left, right = kinds[at - 1], kinds[at + 1]
    in_word = np.maximum(left, right) == _LETTER
    as_letters = np.frombuffer(b"oi0eas0t00", np.uint8)
    codes[at] = np.where(in_word, as_letters[codes[at] - ord("0")], ord("0"))


def _powers_up_to(count: int) -> Hashes:
    """Powers of the base and of its inverse, modulo 2**32, for a rolling hash."""
    global _powers
    if _powers.shape[1] < count:
        bases = np.array([[_BASE], [pow(_BASE, -1, 2**32)]], np.uint32)
        _powers = np.cumprod(np.repeat(bases, 2 * count, axis=1), axis=1, dtype=np.uint32)
    return _powers[:, :count]


def _scramble(hashes: Hashes) -> Hashes:
    """Spread every input bit over the low bits, which pick the bucket."""
    hashes ^= hashes >> 16
    hashes *= np.uint32(0x85EBCA6B)
    hashes ^= hashes >> 15
    return hashes


END_OF_FIELD = tokenize([_END_OF_LINE]).words[0]  # follows the sender's name, and the subject
