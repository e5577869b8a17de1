"""Training a text network on labelled texts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import keras
import numpy as np
from numpy.typing import NDArray

from filterd.scoring.personal_names import SOMEONE
from filterd.scoring.text import TextScorer
from filterd.scoring.text_inputs import TextEncoder
from filterd.scoring.text_reader import TextReader
from filterd.scoring.tokens import CHARACTERS_READ, Hashes, Tokens, tokenize
from filterd.training.fitting import Batch, History, Schedule, fit, inputs_for
from filterd.training.networks import deep_part, log_odds_model
from filterd.training.shortcut import fit_shortcut, passage_finder

T = TypeVar("T")
Encoded = NDArray[np.int32]  # a row for each token, as TextEncoder.encode gives

_BATCH, _CHUNK = 64, 512
_HEADING = 300  # characters
_LEARNING_RATE = 0.003
_PASSAGE_SHARE = 0.25  # of the texts drawn, whose worst passage is read if they have one
_NAMES_SWAPPED = 0.15
_LEAST_EPOCH, _MOST_EPOCH = 8000, 24_000


@dataclass(frozen=True)
class TextSet:
    texts: Sequence[str]
    is_spam: NDArray[np.bool_]
    weights: NDArray[np.float64]


def train_text(
    network: keras.Model,
    reader: TextReader,
    training: TextSet,
    validation: TextSet | None,
    schedule: Schedule,
    vary: Callable[[int, np.random.Generator], str] | None = None,
    pace: float = 1.0,
) -> History:
    """Examples are drawn by weight. `vary` gives a fresh wording of the one with that number."""
    epoch = int(np.clip(len(training.texts), _LEAST_EPOCH, _MOST_EPOCH))
    chances, encoder = training.weights / training.weights.sum(), reader.encoder
    of_openings = replace(reader, passages=None)

    def drawn_texts(rows: NDArray[np.intp], rng: np.random.Generator) -> list[str]:
        return [vary(row, rng) if vary else training.texts[row] for row in rows]

    def fit_shortcut_to(encoded: list[Encoded]) -> None:
        rows = np.arange(len(encoded)) % len(chances)
        batches = _batches(encoder, encoded, training.is_spam[rows], chances[rows])
        fit_shortcut(network, batches, len(chances))

    if "bag" in network.input:
        rng, everything = np.random.default_rng(schedule.seed), np.arange(len(chances))
        shortcut = network.get_layer("shortcut")
        start = shortcut.get_weights()
        fit_shortcut_to(openings := _encode(of_openings, drawn_texts(everything, rng), rng))
        if vary:
            # Again, with the passages that it finds, or any long ham's footer would be new to it.
            passages = _encode(
                _with_own_passages(reader, network), drawn_texts(everything, rng), rng
            )
            shortcut.set_weights(start)
            fit_shortcut_to(openings + passages)
    of_passages = _with_own_passages(reader, network)

    def training_batches() -> Iterator[Batch]:
        rng = np.random.default_rng(schedule.seed)
        while True:
            drawn = rng.choice(len(chances), epoch // 2, p=chances)
            texts, labels = drawn_texts(drawn, rng), training.is_spam[drawn]
            cut = int(len(texts) * _PASSAGE_SHARE)
            encoded = _encode(of_passages, texts[:cut], rng) + _encode(
                of_openings, texts[cut:], rng
            )
            innocent = [rows for rows, spam in zip(encoded, labels, strict=True) if not spam]
            disguised = [_disguise(rows, innocent, encoder, rng) for rows in encoded]
            batches = list(_batches(encoder, disguised, labels, np.ones(len(drawn))))
            yield from (batches[number][1] for number in rng.permutation(len(batches)))

    held: list[Batch] = []
    if validation:
        weights = validation.weights / validation.weights.mean()
        encoded = _encode(of_openings, validation.texts)
        held = [batch for _, batch in _batches(encoder, encoded, validation.is_spam, weights)]
    return fit(
        deep_part(network),
        lambda rate: keras.optimizers.AdamW(rate, weight_decay=0.15),
        _LEARNING_RATE * pace,
        training_batches,
        epoch // _BATCH,
        (lambda: held) if held else None,
        schedule,
    )


def text_scorer(network: keras.Model, reader: TextReader) -> TextScorer:
    """Scores as a bundle with that network would."""
    model = log_odds_model(network)
    return TextScorer(
        _with_own_passages(reader, network),
        lambda inputs: model.predict_on_batch(inputs_for(model, inputs))[:, 0],
        batch=_BATCH,
    )


def text_log_odds(
    network: keras.Model, reader: TextReader, texts: Sequence[str]
) -> NDArray[np.float64]:
    scorer = text_scorer(network, reader)
    return np.concatenate([scorer.of_openings(tokenize(some)) for some in in_chunks(texts)])


def in_chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Tokenizing takes many times a text's size."""
    return (items[first : first + _CHUNK] for first in range(0, len(items), _CHUNK))


def _with_own_passages(reader: TextReader, network: keras.Model) -> TextReader:
    if reader.passage_contrast is None:
        return reader
    return replace(reader, passages=passage_finder(network))


def _encode(
    reader: TextReader, texts: Sequence[str], rng: np.random.Generator | None = None
) -> list[Encoded]:
    """Each text's passage if the reader finds one, or else its opening."""
    encoded: list[Encoded] = []
    for some in in_chunks(texts):
        openings = (text[: CHARACTERS_READ + _HEADING] for text in some)
        tokens, owners, *_ = reader.excerpts(tokenize(some if reader.passages else list(openings)))
        if rng and reader.names:
            tokens = _with_names_swapped(tokens, reader.names.tables["either"], rng)
        table = reader.encoder.encode(tokens)[1:]
        excerpts = (table[start:end] for start, end in pairwise(tokens.offsets))
        encoded += dict(zip(owners.tolist(), excerpts, strict=True)).values()
    return encoded


def _with_names_swapped(tokens: Tokens, names: Hashes, rng: np.random.Generator) -> Tokens:
    """Some names escape masking, being words as well or in no table, and must not count."""
    at = np.flatnonzero(tokens.words == SOMEONE)
    at = at[rng.random(len(at)) < _NAMES_SWAPPED]
    choices = np.append(names, rng.integers(0, 1 << 32, len(names) + 1, np.uint32))
    tokens.words[at] = tokens.stems[at] = rng.choice(choices, len(at))
    return tokens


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
