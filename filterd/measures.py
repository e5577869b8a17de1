"""How well scores tell spam from ham, with 95% intervals."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]

_Z = 1.959964
_RESAMPLES = 400


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def auc(ham: Scores, spam: Scores) -> float:
    """The chance that a spam outscores a ham, with ties counted half."""
    ordered = np.sort(ham)
    beaten = np.searchsorted(ordered, spam, "left") + np.searchsorted(ordered, spam, "right")
    return float(beaten.mean() / (2 * len(ham)))


def caught_at(ham: Scores, spam: Scores, false_positives: float) -> float:
    """The share of spam above the lowest cut that flags at most that share of ham."""
    return float(np.mean(spam > np.sort(ham)[-1 - int(false_positives * len(ham))]))


def proportion(hits: int, total: int) -> Estimate:
    """Wilson's interval, which stays honest at 0 of 80."""
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return Estimate(hits / total, max(centre - reach, 0), min(centre + reach, 1))


def bootstrap(measure: Callable[[Scores, Scores], float], ham: Scores, spam: Scores) -> Estimate:
    rng = np.random.default_rng(0)
    draws = [
        measure(rng.choice(ham, len(ham)), rng.choice(spam, len(spam))) for _ in range(_RESAMPLES)
    ]
    low, high = np.quantile(draws, (0.025, 0.975)).tolist()
    if low == high:  # a sample without one mistake shows no spread, however small it is
        total = min(len(ham), len(spam))
        _, low, high = proportion(round(low * total), total)
    return Estimate(measure(ham, spam), low, high)


def summarize(ham: Scores, spam: Scores, threshold: float) -> dict[str, Estimate]:
    """Every measure that the given kinds of mail allow."""
    summary = {}
    if len(spam):
        summary["spam_caught"] = proportion(int(np.sum(spam >= threshold)), len(spam))
    if len(ham):
        summary["ham_flagged"] = proportion(int(np.sum(ham >= threshold)), len(ham))
    if len(ham) and len(spam):
        summary["auc"] = bootstrap(auc, ham, spam)
        summary["caught_at_0.1%"] = bootstrap(lambda h, s: caught_at(h, s, 0.001), ham, spam)
        summary["caught_at_1%"] = bootstrap(lambda h, s: caught_at(h, s, 0.01), ham, spam)
    return summary
