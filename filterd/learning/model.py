"""A local model: a weight for each feature, and the points that it gives a message."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from filterd.learning.features import NAME_VALUE, SIZE
from filterd.learning.lessons import Likeness
from filterd.scoring.tokens import Hashes

Values = NDArray[np.float32]

_LARGEST_WEIGHT = 1000.0  # far above any that fitting gives, and far below a damaged exponent's
_NEGLIGIBLE = 1e-5
_MOST_SPARSE = 300_000  # weights, past which it is faster to have a place for every feature
_CHANCE = 2.0  # points that mail unlike any lesson can get, either way
# A forger can copy every word and header of good mail, but not where it comes from. That limits
# what likeness alone can earn the copy, and what it can cost the original.
_MOST_FOR_A_STRANGER, _MOST_AGAINST_THE_ESTABLISHED = 8.0, 2.0


class Sparse(NamedTuple):
    """Weights, or a change to them."""

    features: Hashes = np.zeros(0, np.uint32)  # sorted and distinct
    values: Values = np.zeros(0, np.float32)

    @classmethod
    def summed(cls, parts: Sequence[tuple[Hashes, Values]]) -> Self:
        """The parts' features may be in any order, and repeat."""
        features, values = map(np.concatenate, zip(cls(), *parts, strict=True))
        distinct, places = np.unique(features, return_inverse=True)
        sums = np.bincount(places, values, len(distinct)).astype(np.float32)
        kept = np.abs(sums) > _NEGLIGIBLE
        return cls(distinct[kept], sums[kept])

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        """Raises ValueError if they cannot be what `to_bytes` wrote."""
        features, bits = np.frombuffer(stored, "<u4").reshape(2, -1) if stored else cls()
        values = bits.view("<f4")
        is_sorted = (features[1:] > features[:-1]).all() and (features[-1:] < SIZE).all()
        if not (is_sorted and (np.abs(values) < _LARGEST_WEIGHT).all()):  # which NaN is not
            raise ValueError("not weights")
        return cls(features.astype(np.uint32, copy=False), values)

    def to_bytes(self) -> bytes:
        return self.features.astype("<u4").tobytes() + self.values.astype("<f4").tobytes()


class Opinion(NamedTuple):
    points: float = 0.0
    of_sender: int = 0  # 1 if this very sender was learned as spam, and -1 if as ham


class SenderWeights(NamedTuple):
    proved: list[float]  # of its address, if that is proved
    placed: list[float]  # of its address together with where it came from
    claimed: list[float]  # of spam that claimed its domain without proof, if it has the proof
    former_address: list[float]  # format 1 knew senders by these two, whatever was proved
    former_domain: list[float]


class LocalModel:
    """One thread may `add` while others score."""

    def __init__(self, may_be_dense: bool = False) -> None:
        """A dense one is faster, and takes 16 MB."""
        self._most_sparse = _MOST_SPARSE if may_be_dense else SIZE * 2
        self._weights: Sparse | Values = Sparse()

    @property
    def size(self) -> int:
        """In bytes."""
        weights = self._weights
        return 8 * len(weights.features) if isinstance(weights, Sparse) else weights.nbytes

    def add(self, change: Sparse) -> None:
        weights = self._weights
        if not isinstance(weights, Sparse):
            weights[change.features] += change.values
        elif len(weights.features) + len(change.features) <= self._most_sparse:
            self._weights = Sparse.summed([weights, change]) if len(weights.features) else change
        else:
            dense = np.zeros(SIZE, np.float32)
            dense[weights.features] = weights.values
            dense[change.features] += change.values
            self._weights = dense

    def as_sparse(self) -> Sparse:
        if isinstance(weights := self._weights, Sparse):
            return weights
        used = np.flatnonzero(np.abs(weights) > _NEGLIGIBLE)
        return Sparse(used.astype(np.uint32), weights[used])

    def copy_into(self, dense: Values, features: Hashes) -> None:
        """At least the weights of these features."""
        if isinstance(weights := self._weights, Sparse):
            dense[features] = 0
            dense[weights.features] = weights.values
        else:
            dense[features] = weights.take(features)

    def opinion(self, likeness: Likeness) -> Opinion:
        total = float(self._take(likeness.features) @ likeness.values)
        flat = np.fromiter(chain(*likeness.sender_features), np.uint32)
        each = iter(self._take(flat).tolist())
        known = SenderWeights(*(list(islice(each, len(it))) for it in likeness.sender_features))
        of_sender = _leaning(known.proved) or _leaning(known.placed)
        if not of_sender:
            of_sender = _leaning(known.former_address)
            total += NAME_VALUE * sum(known.former_address + known.former_domain)
        points = abs(total)
        if total * of_sender <= 0:
            points = max(min(points, 2 * (points - _CHANCE)), 0)
            if total < 0:
                points = 0 if likeness.sender.has_failed else min(points, _MOST_FOR_A_STRANGER)
            elif _leaning(known.claimed) > 0 and not any(it > 0 for it in known.placed):
                points = 0  # what it is like came from elsewhere, in its name
            elif likeness.is_established:
                points = min(points, _MOST_AGAINST_THE_ESTABLISHED)
        return Opinion(points if total > 0 else -points, of_sender)

    def _take(self, features: Hashes) -> Values:
        if not isinstance(weights := self._weights, Sparse):
            return weights.take(features)
        if not len(weights.features):
            return np.zeros(len(features), np.float32)
        places = weights.features.searchsorted(features)
        is_there = weights.features.take(places, mode="clip") == features
        found: Values = weights.values.take(places, mode="clip") * is_there
        return found


def _leaning(weights: list[float]) -> int:
    """It takes two, as any one feature may share its number with some other sender's."""
    return (sum(it > _NEGLIGIBLE for it in weights) > 1) - (
        sum(it < -_NEGLIGIBLE for it in weights) > 1
    )
