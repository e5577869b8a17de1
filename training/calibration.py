"""Fitting the fusion and the thresholds, always on scores from networks that never saw the mail."""

import logging
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from filterd.checks.facts import FACTS, find_facts
from filterd.checks.identifier import Identifier
from filterd.checks.known_names import KnownNames
from filterd.config import Config
from filterd.measures import Scores, auc
from filterd.scoring.bundle import FusionWeights
from filterd.submission import Submission
from filterd.training.corpus import Example
from filterd.training.recorded import RECEIVER

log = logging.getLogger(__name__)

_PICTURE_BUDGET = 0.005
FALSE_POSITIVE_BUDGET = 0.002
_PICTURES_TO_CATCH = 0.87
_INDEPENDENT_EXAMPLES = 3000  # what the corpus is worth against the priors: much of it is alike
_PRIOR_SPREAD = 0.6
_TODAY_EMPHASIS = 4
_EXCUSED = 0.75
# The share of each suite's ham that may be flagged, by networks that saw less than the final one
# and none of a whole mailbox or product. The ham of `today` was picked as hard.
_BUDGETS = {"today": 0.015, "lists": 0.002, "classic": 0.004, "bodies": 0.01}


class Facts(NamedTuple):
    """A row for each example, and a column for each fact."""

    plain: Scores  # with nothing trusted
    verified: Scores  # with what the receiving server recorded taken as true


def fact_matrices(examples: Sequence[Example], known: KnownNames) -> Facts:
    columns = {name: column for column, name in enumerate(FACTS)}
    matrices = np.zeros((2, len(examples), len(FACTS)))
    for matrix, trusted in zip(matrices, ((), (RECEIVER,)), strict=True):
        identifier = Identifier(Config(trusted_authserv_ids=trusted), known)
        for row, example in enumerate(examples):
            identity = identifier.identity(Submission(example.head), example.message)
            for fact in find_facts(example.message, (), identity, known):
                matrix[row, columns[fact]] = example.has_real_sender or not FACTS[fact].about_sender
    return Facts(*matrices)


def fit_fusion(
    examples: Sequence[Example],
    text: Scores,
    facts: Facts,
    weights: Scores,
    rng: np.random.Generator,
) -> FusionWeights:
    """Logistic regression with fixed signs."""
    # With facts knocked out, the words must stand alone: an absent fact then proves nothing.
    rows = np.vstack([*facts, facts.plain * (rng.random(facts.plain.shape) < 0.4)])
    is_spam = np.tile([example.is_spam for example in examples], 3)
    emphasis = [_TODAY_EMPHASIS if example.suite == "today" else 1 for example in examples]
    columns = np.column_stack([np.ones(len(rows)), np.tile(text, 3), rows])
    expected = np.array([0, 1, *(fact.expected for fact in FACTS.values())])
    most = [None, None, *(fact.most for fact in FACTS.values())]
    weights = np.tile(weights * emphasis, 3)
    fitted = _regress(columns, is_spam, weights, expected, most).round(3).tolist()
    return FusionWeights(fitted[0], fitted[1], dict(zip(FACTS, fitted[2:], strict=True)), _EXCUSED)


def fused_log_odds(fusion: FusionWeights, text: Scores, matrix: Scores) -> Scores:
    names = np.array(list(FACTS))
    each = zip(text.tolist(), matrix > 0, strict=True)
    return np.array([fusion.log_odds(it, names[found].tolist()) for it, found in each])


def fit_text_scale(text: Scores, is_spam: NDArray[np.bool_]) -> tuple[float, float]:
    """The bias and weight that calibrate a user's own text network."""
    columns = np.column_stack([np.ones(len(text)), text])
    bias, weight = _regress(columns, is_spam, np.ones(len(text)), np.array([0.0, 1.0]), [None] * 2)
    return float(bias), float(weight)


def fit_threshold(
    examples: Sequence[Example], fusion: FusionWeights, text: Scores, facts: Facts
) -> float:
    """The lowest log-odds at which the ham is within its budgets, whether or not it is verified."""
    suites = np.array([example.suite for example in examples])
    is_spam = np.array([example.is_spam for example in examples])
    fused = {how: fused_log_odds(fusion, text, it) for how, it in facts._asdict().items()}
    threshold = max(
        threshold_within(log_odds[ham], budget)
        for log_odds in fused.values()
        for suite, budget in _BUDGETS.items()
        if (ham := (suites == suite) & ~is_spam).any()
    )
    for suite, (how, log_odds) in product(sorted(set(suites)), fused.items()):
        ham, spam = (log_odds[(suites == suite) & side] for side in (~is_spam, is_spam))
        rates = (100 * np.mean(side >= threshold) for side in (spam, ham))
        form = "%s, %s, cross-validated: AUC %.4f, %.1f%% caught, %.2f%% flagged"
        log.info(form, suite, how, auc(ham, spam), *rates)
    return threshold


def fit_picture_threshold(ham: Scores, spam: Scores) -> float:
    """Honest pictures come in kinds that no sample has, so any catch to spare goes to caution."""
    cautious = float(np.quantile(spam, 1 - _PICTURES_TO_CATCH))
    return round(max(threshold_within(ham, _PICTURE_BUDGET), cautious), 2)


def threshold_within(ham: Scores, budget: float) -> float:
    """Log-odds just above all but that share of the ham."""
    return float(np.sort(ham)[-1 - int(budget * len(ham))]) + 0.01


def _regress(
    columns: Scores,
    is_spam: NDArray[np.bool_],
    weights: Scores,
    expected: Scores,
    most: Sequence[float | None],
) -> Scores:
    """Ham and spam count equally, and each weight keeps its expected sign and stays near it."""
    weights = weights / np.where(is_spam, weights[is_spam].sum(), weights[~is_spam].sum()) / 2
    weights *= min(_INDEPENDENT_EXAMPLES, len(weights))

    def loss(fitted: Scores) -> tuple[float, Scores]:
        log_odds, strayed = columns @ fitted, (fitted - expected) / _PRIOR_SPREAD
        value = weights @ (np.logaddexp(0, log_odds) - is_spam * log_odds) + strayed @ strayed / 2
        return value, columns.T @ (weights * (expit(log_odds) - is_spam)) + strayed / _PRIOR_SPREAD

    bounds = [
        (0 if it > 0 else None, 0 if it < 0 else high)
        for it, high in zip(expected, most, strict=True)
    ]
    fitted: Scores = minimize(loss, expected, jac=True, method="L-BFGS-B", bounds=bounds).x
    return fitted
