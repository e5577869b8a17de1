"""Training a text network on labelled texts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import keras
import numpy as np
from numpy.typing import NDArray

from filterd.scoring.text_inputs import TextEncoder
from filterd.scoring.tokens import tokenize
from filterd.training.fitting import Batch, History, Schedule, fit, inputs_for
from filterd.training.networks import deep_part, log_odds_model
from filterd.training.shortcut import fit_shortcut

Encoded = NDArray[np.int32]  # a row for each token, as TextEncoder.encode gives

_BATCH = 64
_LEARNING_RATE = 0.003
_LEAST_EPOCH, _MOST_EPOCH = 8000, 24_000


@dataclass(frozen=True)
class TextSet:
    texts: Sequence[str]
    is_spam: NDArray[np.bool_]
    weights: NDArray[np.float64]


def train_text(
    network: keras.Model,
    encoder: TextEncoder,
    training: TextSet,
    validation: TextSet | None,
    schedule: Schedule,
    vary: Callable[[int, np.random.Generator], str] | None = None,
    pace: float = 1.0,
) -> History:
    """Examples are drawn by weight. `vary` gives a fresh wording of the one with that number."""
    epoch = int(np.clip(len(training.texts), _LEAST_EPOCH, _MOST_EPOCH))
    chances = training.weights / training.weights.sum()

    def training_batches() -> Iterator[Batch]:
        rng = np.random.default_rng(schedule.seed)
        while True:
            drawn = rng.choice(len(chances), epoch // 2, p=chances)
            texts = [vary(row, rng) if vary else training.texts[row] for row in drawn]
            labels = training.is_spam[drawn]
            encoded = _encode(encoder, texts)
            innocent = [rows for rows, spam in zip(encoded, labels, strict=True) if not spam]
            disguised = [_disguise(rows, innocent, encoder, rng) for rows in encoded]
            batches = list(_batches(encoder, disguised, labels, np.ones(len(drawn))))
            yield from (batches[number][1] for number in rng.permutation(len(batches)))

    held: list[Batch] = []
    if validation:
        weights = validation.weights / validation.weights.mean()
        encoded = _encode(encoder, validation.texts)
        held = [batch for _, batch in _batches(encoder, encoded, validation.is_spam, weights)]
    if "bag" in network.input:
        rng = np.random.default_rng(schedule.seed)
        rows = np.tile(np.arange(len(chances)), 2 if vary else 1)
        texts = [vary(row, rng) if vary else training.texts[row] for row in rows]
        encoded, labels = _encode(encoder, texts), training.is_spam[rows]
        fit_shortcut(network, _batches(encoder, encoded, labels, chances[rows]), len(chances))
    return fit(
        deep_part(network),
        lambda rate: keras.optimizers.AdamW(rate, weight_decay=0.15),
        _LEARNING_RATE * pace,
        training_batches,
        epoch // _BATCH,
        (lambda: held) if held else None,
        schedule,
    )


def text_log_odds(
    network: keras.Model, encoder: TextEncoder, texts: Sequence[str]
) -> NDArray[np.float64]:
    model, log_odds = log_odds_model(network), np.zeros(len(texts))
    for rows, (inputs, _, _) in _batches(encoder, _encode(encoder, texts), log_odds, log_odds):
        log_odds[rows] = model.predict_on_batch(inputs_for(model, inputs))[:, 0]
    return log_odds


def _encode(encoder: TextEncoder, texts: Sequence[str]) -> list[Encoded]:
    encoded = []
    for first in range(0, len(texts), 256):
        tokens = tokenize(texts[first : first + 256])
        table = encoder.encode(tokens)[1:]
        encoded += [table[start:end][: encoder.length] for start, end in pairwise(tokens.offsets)]
    return encoded


def _batches(
    encoder: TextEncoder,
    encoded: list[Encoded],
    labels: NDArray[np.float64] | NDArray[np.bool_],
    weights: NDArray[np.float64],
) -> Iterator[tuple[NDArray[np.intp], Batch]]:
    table = np.vstack([np.zeros((1, 3), np.int32), *encoded])
    offsets = np.cumsum([0, *map(len, encoded)])
    for texts, positions in encoder.batches(offsets, _BATCH):
        inputs = encoder.inputs(table[positions])
        yield texts, (inputs, labels[texts].astype(np.float32), weights[texts].astype(np.float32))


def _disguise(
    rows: Encoded, innocent: list[Encoded], encoder: TextEncoder, rng: np.random.Generator
) -> Encoded:
    """Do what spammers do, to ham as well, so that the disguise itself says nothing."""
    cut, pad, misspell, forget = rng.random(4)
    if cut < 0.25 and len(rows) > 40:
        rows = rows[: rng.integers(40, len(rows))]
    if pad < 0.12 and innocent and len(rows) > 15:
        padding = innocent[rng.integers(len(innocent))][12:]
        at = min(len(rows), 12) if pad < 0.03 else len(rows)
        padding = padding[: rng.integers(10, 60 if pad < 0.03 else 250)]
        rows = np.vstack([rows[:at], padding, rows[at:]])
    rows = rows.copy()
    strange = rng.integers(1, encoder.buckets, (len(rows), 2))
    misspelt = rng.random(len(rows)) < (0.25 if misspell < 0.2 else 0.05)
    rows[misspelt, :2], rows[misspelt, 2] = strange[misspelt], 0
    if encoder.word_vectors:
        # Words that training never saw have only their vector, so that must be enough.
        unseen = rng.random(len(rows)) < (1.0 if forget < 0.4 else 0.2)
        rows[unseen, :2] = strange[unseen]
    return rows
