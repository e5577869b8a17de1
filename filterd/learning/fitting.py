"""Fitting a local model: a linear support vector machine, in its dual form.

The weights are a sum of the examples, each with its own strength. So a lesson is forgotten by
taking its share away, and fitting can adjust a few strengths while all the others stay.

Anchors are typical ham and spam with a margin of nothing. They ask only that learning does not push
such mail the wrong way, which is what would happen when one kind alone is learned.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from filterd.learning.features import SIZE_IN_FORMAT_1, values_of
from filterd.learning.model import Sparse, Values
from filterd.scoring.bundle import Bundle
from filterd.scoring.tokens import Hashes

Numbers = NDArray[np.float64]

_SLACK = 0.05  # points of margin given up for a unit of strength, so a wrong label can be outvoted
_TOLERANCE = 0.25  # points
_MOST_ROUNDS, _PASSES_IN_A_ROUND = 25, 2


class Examples(NamedTuple):
    """Their features in a row, with values that are negative for ham."""

    features: Hashes
    values: Values
    lengths: NDArray[np.int64]
    curvatures: Numbers

    @classmethod
    def of(cls, features: Sequence[Hashes], signs: Sequence[int]) -> Self:
        values = [sign * values_of(own) for own, sign in zip(features, signs, strict=True)]
        return cls(
            np.concatenate([Sparse().features, *features]),
            np.concatenate([Sparse().values, *values]),
            np.array(list(map(len, features)), np.int64),
            np.array([float(own @ own) + _SLACK for own in values]),
        )

    def followed_by(self, others: "Examples") -> "Examples":
        return Examples._make(np.concatenate([self[n], others[n]]) for n in range(len(self)))

    def weighted(self, strengths: Numbers) -> tuple[Hashes, Values]:
        """What they add to the weights at these strengths."""
        is_used = strengths != 0
        kept = is_used.repeat(self.lengths)
        factors = strengths[is_used].astype(np.float32).repeat(self.lengths[is_used])
        return self.features[kept], self.values[kept] * factors


class Anchors(NamedTuple):
    examples: Examples
    checksum: int  # strengths that were fitted for other anchors mean nothing for these

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        names = ("anchors.npz", "features", "ends", "signs")
        features, ends, signs = bundle.arrays(*names)
        if features.max(initial=0) < SIZE_IN_FORMAT_1:  # they would hold few features in place
            features, ends, signs = Bundle().arrays(*names)
        examples = Examples.of(np.split(features, ends[:-1]), signs.tolist())
        return cls(examples, zlib.crc32(examples.values.tobytes(), zlib.crc32(features.tobytes())))


def fit(examples: Examples, margins: Numbers, strengths: Numbers, weights: Values) -> None:
    """Dual coordinate descent (Hsieh and others, 2008). Updates `strengths` and `weights`.

    Each example should get at least its margin of points, towards its own kind.
    """
    features, values, lengths, curvatures = examples
    starts, rng = lengths.cumsum() - lengths, np.random.default_rng(0)
    places = features.astype(np.intp)
    for _ in range(_MOST_ROUNDS):
        reached = np.add.reduceat(weights.take(places) * values, starts)
        steps = np.maximum((margins - reached - _SLACK * strengths) / curvatures, -strengths)
        unsettled = np.flatnonzero(np.abs(steps) * curvatures > _TOLERANCE)
        if not len(unsettled):
            return
        for _ in range(_PASSES_IN_A_ROUND):
            moved = []
            for row in rng.permutation(unsettled).tolist():
                own = slice(starts[row], starts[row] + lengths[row])
                before = weights.take(places[own])
                shortfall = margins[row] - float(before @ values[own]) - _SLACK * strengths[row]
                if step := float(max(shortfall / curvatures[row], -strengths[row])):
                    strengths[row] += step
                    weights.put(places[own], before + step * values[own])
                    moved.append(row)
            unsettled = np.array(moved, np.intp)
