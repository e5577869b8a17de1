"""Finding the passage of a long text that is most like spam.

The network reads only so many words, and a spammer can put any amount of innocent text around the
pitch. Adding up a weight for each word is cheap enough to do over all of it, and shows where to
read next.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from filterd.measures import Scores
from filterd.scoring.tokens import END_OF_FIELD, Hashes

WEIGHT_STEP = 0.25  # of the shortcut's weights, as they are stored

# In those steps.
_LEANING = 1  # for each word, so that a passage takes in the neutral words around it
_LEAST_SUM, _HEADING_WEIGHT = 280, 2
_LEAST_FALL = 200  # soon after its end, which shows that something else follows

# In tokens.
_LEAST_TEXT, _LEAST_PASSAGE, _LONGEST_HEADING = 70, 40, 100
_LONGEST_SMALL_PRINT = 110
_SOON, _NEGLIGIBLE, _SIGNATURE = 150, 20, 60

_MOST_MENTIONS = 3
_MOST_DISCOUNT, _FOR_SHORTNESS = 3.0, 0.5  # log-odds


@dataclass(frozen=True)
class PassageFinder:
    weights: NDArray[np.int8]  # by a word's bucket

    def places(
        self, words: Hashes, buckets: NDArray[np.int32], opening: int
    ) -> NDArray[np.intp] | None:
        """Those of the heading and the passage, if it differs from the first `opening` tokens."""
        if len(words) < _LEAST_TEXT:
            return None
        marks = np.flatnonzero(words[:_LONGEST_HEADING] == END_OF_FIELD)[:2]
        body = int(marks[-1]) + 1 if len(marks) else 0
        weights = self.weights.take(buckets).astype(int)
        sums = np.append(0, (weights[body:] + _LEANING).cumsum())
        gains = sums - np.minimum.accumulate(sums)
        end = int(gains.argmax())
        # Some spam has all its pitch in the heading, above a picture.
        if not end or gains[end] + _HEADING_WEIGHT * max(weights[:body].sum(), 0) < _LEAST_SUM:
            return None
        start, stop = body + int(sums[:end].argmin()), len(words)
        if sums[end] - sums[end : end + _SOON].min() > _LEAST_FALL:
            stop = min(max(body + end, start + _LEAST_PASSAGE), stop)
        if start - body < _NEGLIGIBLE and min(len(words), opening) - stop <= _NEGLIGIBLE:
            return None
        return np.concatenate([np.arange(body), np.arange(start, stop)])


def discounted(passages: Scores, openings: Scores, contrast: float) -> Scores:
    """Any long text has a worst passage. Padding differs from what it hides by `contrast`."""
    counted: Scores = passages - np.clip(contrast - (passages - openings), 0, _MOST_DISCOUNT)
    return counted


def doubt_of(words: Hashes, places: NDArray[np.intp]) -> float:
    """What to take off a passage at these places, lest it be an honest letter's small print.

    That reads much like phishing, but follows a signature, and padding is seldom signed.
    """
    marks = np.flatnonzero(words[places] == END_OF_FIELD)[:2]
    if len(marks) == 2 and marks[0] and marks[1] + 1 < len(places):
        before = words[places[marks[1]] : places[marks[1] + 1]]
        name = words[: places[marks[0]]]
        is_there = np.isin(name, before[-_SIGNATURE:])
        is_rare = (before[:, None] == name).sum(axis=0) <= _MOST_MENTIONS  # "The" signs nothing
        if is_there.all() or (is_there & is_rare)[[0, -1]].any():
            return np.inf
    return _FOR_SHORTNESS * (len(places) <= _LONGEST_SMALL_PRINT)
