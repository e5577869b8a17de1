"""The local model: a linear support vector machine, fitted in its dual form.

The weights are a sum of the examples, each with its own strength. The best strengths are unique,
so the model depends only on what is learned now, not on the order or on what was forgotten, and
fitting can start from the strengths that it had before.

Anchors are typical ham and spam with a margin of nothing. They ask only that learning does not push
such mail the wrong way, which is what would happen when one kind alone is learned.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from filterd.learning.features import SIZE, Example, shapes_start, values_of
from filterd.scoring.tokens import Hashes

_SLACK = (
    0.05  # points of margin given up for each unit of strength, so wrong labels can be outvoted
)
_TOLERANCE = 0.02
_MOST_ROUNDS = 60
_LARGEST_WEIGHT = 1000.0  # far above any that fitting gives, and far below a damaged exponent's
_NOISE = 1.0  # points towards spam that unrelated mail can get by chance
# Good mail of a kind that the user has not had before is often shaped like their spam.
_MOST_FOR_SHAPE = 2.0


class LocalModel:
    def __init__(self, weights: NDArray[np.float32] | None = None) -> None:
        self._weights = weights

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        """Raises ValueError or IndexError if they cannot be what `to_bytes` wrote."""
        if not stored:
            return cls()
        features, values = np.frombuffer(stored, "<u4").reshape(2, -1)
        is_sane = np.abs(values.view("<f4")) < _LARGEST_WEIGHT  # which NaN is not
        if not (is_sane.all() and (features[1:] > features[:-1]).all()):
            raise ValueError("not weights")
        weights = np.zeros(SIZE, np.float32)
        weights[features] = values.view("<f4")
        return cls(weights)

    def to_bytes(self) -> bytes:
        if self._weights is None:
            return b""
        used = np.flatnonzero(self._weights)
        return used.astype("<u4").tobytes() + self._weights[used].astype("<f4").tobytes()

    @property
    def is_empty(self) -> bool:
        return self._weights is None

    def points(self, features: Hashes) -> float:
        if self._weights is None:
            return 0.0
        terms, shapes = self._weights.take(features) * values_of(features), shapes_start(features)
        points = float(terms[:shapes].sum()) + min(float(terms[shapes:].sum()), _MOST_FOR_SHAPE)
        return points if points < 0 else max(points - _NOISE, 0.0)


def fit(examples: Sequence[Example], strengths: NDArray[np.float64]) -> LocalModel:
    """Dual coordinate descent (Hsieh and others, 2008). Updates `strengths` in place."""
    if not any(example.margin for example in examples):
        strengths[:] = 0
        return LocalModel()
    lengths = np.array([len(example.features) for example in examples])
    ends = lengths.cumsum()
    starts = ends - lengths
    features = np.concatenate([example.features for example in examples])
    values = np.concatenate([example.sign * values_of(example.features) for example in examples])
    margins = np.array([example.margin for example in examples])
    curvatures = np.add.reduceat(values * values, starts) + _SLACK
    weights = np.bincount(features, values * strengths.repeat(lengths), SIZE).astype(np.float32)
    rng = np.random.default_rng(0)
    for _ in range(_MOST_ROUNDS):
        reached = np.add.reduceat(weights.take(features) * values, starts)
        steps = np.maximum((margins - reached - _SLACK * strengths) / curvatures, -strengths)
        unsettled = np.flatnonzero(np.abs(steps) > _TOLERANCE)
        if not len(unsettled):
            break
        for row in rng.permutation(unsettled).tolist():
            at, signed = features[starts[row] : ends[row]], values[starts[row] : ends[row]]
            own = weights.take(at)
            shortfall = margins[row] - float(own @ signed) - _SLACK * strengths[row]
            if step := float(max(shortfall / curvatures[row], -strengths[row])):
                strengths[row] += step
                weights.put(at, own + step * signed)
    weights[np.abs(weights) < 1e-4] = 0  # rounding left by what was forgotten
    return LocalModel(weights)
