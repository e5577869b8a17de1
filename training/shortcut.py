"""Fitting the text network's linear shortcut: logistic regression on TF-IDF words and pairs."""

from collections.abc import Iterable

import keras
import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from filterd.measures import Scores
from filterd.scoring.passages import WEIGHT_STEP, PassageFinder
from filterd.scoring.text_inputs import BAG_SHARES
from filterd.training.fitting import Batch
from filterd.training.networks import SHORTCUT_DAMPING

_PENALTY = 1 / 30
_ITERATIONS = 60


def fit_shortcut(network: keras.Model, batches: Iterable[tuple[object, Batch]], count: int) -> None:
    """The batches are worth `count` examples. The weights that it has now are the prior."""
    layer = network.get_layer("shortcut")
    (table,) = layer.get_weights()
    blocks, labels, weights = [], [], []
    for _, (inputs, batch_labels, batch_weights) in batches:
        bag = inputs["bag"]
        texts, places = np.nonzero(bag)
        ones = np.ones(len(texts), np.float32)
        blocks.append(sparse.csr_array((ones, (texts, bag[texts, places])), (len(bag), len(table))))
        labels.append(batch_labels)
        weights.append(batch_weights)
    present, is_spam, weight = (
        sparse.vstack(blocks),
        np.concatenate(labels),
        np.concatenate(weights),
    )
    weight *= count / weight.sum()
    if table.any():
        rarity = np.sqrt(table[:, 1])
    else:
        rarity = np.log((len(weight) + 4) / (present.sum(axis=0) + 3)).astype(np.float32)
        rarity[0] = 0  # padding
    lengths = np.sqrt(present @ rarity**2 + SHORTCUT_DAMPING)
    features = (sparse.diags_array(1 / lengths) @ present @ sparse.diags_array(rarity)).tocsr()
    by_bucket = (table[:, 0] / np.maximum(rarity, 1e-6)).astype(float)
    used = np.unique(features.indices)  # the others would stay as they are, and slow each step
    features, prior = features[:, used], by_bucket[used]

    def loss(fitted: Scores) -> tuple[float, Scores]:
        log_odds, strayed = features @ fitted.astype(np.float32), fitted - prior
        errors = weight * (expit(log_odds) - is_spam)
        value = np.sum(weight * (np.logaddexp(0, log_odds) - is_spam * log_odds), dtype=float)
        return value + _PENALTY * strayed @ strayed / 2, features.T @ errors + _PENALTY * strayed

    options = {"maxiter": _ITERATIONS}
    by_bucket[used] = minimize(loss, prior, jac=True, method="L-BFGS-B", options=options).x
    layer.set_weights([np.column_stack([by_bucket * rarity, rarity**2])])


def passage_finder(network: keras.Model) -> PassageFinder:
    """From the shortcut's weights for single words."""
    (table,) = network.get_layer("shortcut").get_weights()
    steps = np.round(table[: len(table) // BAG_SHARES, 0] / WEIGHT_STEP)
    return PassageFinder(np.clip(steps, -127, 127).astype(np.int8))
