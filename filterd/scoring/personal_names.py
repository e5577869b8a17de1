"""Taking people's names out of a text, so that the network cannot score anyone by theirs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from filterd.scoring.tokens import END_OF_FIELD, Hashes, Tokens, tokenize

SOMEONE = 1  # the hash that stands for any name
_GREETINGS = tokenize(
    ["dear hi hello hey hallo liebe lieber beste hej hola estimado estimada olá bonjour ciao"]
).words
_TOKENS_OF_A_NAME = 3


class _HashSet:
    """Nearly every hash that is asked about is absent, which one look at a small table shows."""

    def __init__(self, members: NDArray[Any], slots: int) -> None:
        self._members = np.sort(members)
        self._is_taken = np.zeros(slots, bool)
        self._is_taken[members % slots] = True

    def holds(self, hashes: NDArray[Any]) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self._is_taken.take(hashes & (len(self._is_taken) - 1))
        likely = hashes[at := np.flatnonzero(found)]
        found[at] = self._members.take(self._members.searchsorted(likely), mode="clip") == likely
        return found


class PersonalNames:
    """Tables of token hashes: `names` are only that, `words` never are, and `either` is like Price.

    No table has every name. So whatever is not a word in the sender's name is taken for one too.
    """

    def __init__(self, names: Hashes, words: Hashes, either: Hashes) -> None:
        self.tables = {"names": names, "words": words, "either": either}
        self._names, self._words = _HashSet(names, 1 << 20), _HashSet(words, 1 << 16)
        self._either, self._greetings = _HashSet(either, 1 << 16), _HashSet(_GREETINGS, 1 << 12)

    def masked(self, tokens: Tokens) -> tuple[Tokens, NDArray[np.intp]]:
        """With one token for each name, however long. Also gives where each token came from."""
        is_name = self._names.holds(tokens.words)
        is_name |= self._senders_own(tokens, is_name)
        is_name[self._greeted(tokens)] = True
        continues = is_name & np.append(False, is_name[:-1])
        starts = tokens.offsets[:-1]
        continues[starts[starts < len(continues)]] = False
        kept = np.flatnonzero(~continues)
        words, stems = (np.where(is_name, SOMEONE, it)[kept] for it in (tokens.words, tokens.stems))
        return Tokens(words, stems, kept.searchsorted(tokens.offsets)), kept

    def _greeted(self, tokens: Tokens) -> NDArray[np.intp]:
        at, found = np.flatnonzero(self._greetings.holds(tokens.words)), []
        ends = tokens.offsets[tokens.offsets.searchsorted(at, "right")]
        for step in range(_TOKENS_OF_A_NAME):
            goes_on = at + 1 < ends
            at, ends = at[goes_on] + 1, ends[goes_on]
            goes_on = ~self._words.holds(tokens.words[at])
            if step:  # or it would take the letter's first words, such as "the"
                goes_on &= ~self._either.holds(tokens.words[at])
            at, ends = at[goes_on], ends[goes_on]
            found.append(at)
        return np.concatenate(found)

    def _senders_own(self, tokens: Tokens, is_listed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The name in From, there and wherever the text repeats it."""
        words, starts, ends = tokens.words, tokens.offsets[:-1], tokens.offsets[1:]
        marks = np.append(np.flatnonzero(words == END_OF_FIELD), len(words))
        name_ends = marks[marks.searchsorted(starts)]
        lengths = (name_ends - starts) * (name_ends < ends)
        in_field = np.arange(lengths.sum()) + (starts + lengths - lengths.cumsum()).repeat(lengths)
        owners, is_word = np.arange(len(starts)).repeat(lengths), self._words.holds(words[in_field])
        is_plain = is_word | self._either.holds(words[in_field])
        # Price Alerts is a firm, but Mary Price is not, and nor is Mary Post.
        has_word, has_name = (
            np.bincount(owners, it, len(starts)) > 0 for it in (is_word, is_listed[in_field])
        )
        is_firm = has_word & ~(has_name & (lengths == 2))
        in_field = in_field[~(is_firm[owners] & is_plain)]

        keys = (np.arange(len(starts), dtype=np.int64) << 32).repeat(ends - starts) | words
        at = np.flatnonzero(_HashSet(keys[in_field], 1 << 15).holds(keys))
        # Mary Price may well ask for a price.
        apart = at + (keys[at] >> 32)  # so that no pair spans two texts
        gaps = np.diff(apart, prepend=-2, append=len(words) + len(starts) + 2)
        is_paired = (gaps[:-1] == 1) | (gaps[1:] == 1)
        is_own = np.zeros(len(words), bool)
        is_own[at] = is_paired | ~(self._either.holds(words[at]) | self._words.holds(words[at]))
        is_own[in_field] = True
        return is_own
