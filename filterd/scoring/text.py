"""Scoring the wording of messages with a text network."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from filterd.mail.message import Message
from filterd.scoring.passages import discounted, doubt_of
from filterd.scoring.personal_names import SOMEONE
from filterd.scoring.text_inputs import Inputs
from filterd.scoring.text_reader import Excerpts, TextReader
from filterd.scoring.tokens import Hashes, Tokens, network_texts, spell_out, tokenize

Network = Callable[[Inputs], NDArray[np.float32]]

_BATCH = 8  # small enough to stay in the CPU's cache


class Accelerator(Protocol):
    def run(self, network: str, inputs: Inputs) -> NDArray[np.float32] | None:
        """None if it has failed, and the CPU must do the work."""
        ...


class Wording(NamedTuple):
    words: Hashes  # of its opening
    log_odds: float
    # Higher if a passage is like spam, but may be a letter's small print or what it quotes.
    log_odds_if_suspect: float


class TextScorer:
    def __init__(
        self,
        reader: TextReader,
        network: Network,
        gpu: Accelerator | None = None,
        batch: int = _BATCH,
    ) -> None:
        self._reader, self._network, self._gpu, self._batch = reader, network, gpu, batch

    def wordings(self, messages: Sequence[Message], most: int | None = None) -> list[Wording]:
        """Each message's worst reading, so text that may be hidden never counts for it."""
        texts = [network_texts(message, most) for message in messages]
        reads_on = self._reader.passages is not None
        parts = tokenize(
            [part for it in chain(*texts) for part in (it.opening, it.rest * reads_on)]
        )
        wholes = Tokens(parts.words, parts.stems, parts.offsets[::2])
        quote = np.array(["\n> " in it.opening for it in chain(*texts)], bool)
        found = map(Wording, parts.words_by_text()[::2], *self._worst(wholes, quote))
        wordings = []
        for own in texts:
            readings = list(islice(found, len(own)))
            if_suspect = max(it.log_odds_if_suspect for it in readings)
            worst = max(readings, key=attrgetter("log_odds"))
            wordings.append(worst._replace(log_odds_if_suspect=if_suspect))
        return wordings

    def of_openings(self, tokens: Tokens) -> NDArray[np.float64]:
        return self._run(self._reader.excerpts(tokens).tokens)[: len(tokens.offsets) - 1]

    def _worst(self, tokens: Tokens, quote: NDArray[np.bool_]) -> list[list[float]]:
        """For each text, its `log_odds` and its `log_odds_if_suspect`."""
        excerpts = self._reader.excerpts(tokens)
        counted, owners = self._counted(excerpts), excerpts.owners
        sure, if_suspect = counted[: len(quote)].copy(), counted[: len(quote)].copy()
        for passage in range(len(quote), len(owners)):
            owner, places = owners[passage], excerpts.places_of(passage)
            start, end = tokens.offsets[owner : owner + 2]
            if not quote[owner]:
                doubt = doubt_of(tokens.words[start:end], places - start)
                sure[owner] = max(sure[owner], counted[passage] - doubt)
        np.maximum.at(if_suspect, owners, counted)
        return [sure.tolist(), if_suspect.tolist()]

    def word_weights(self, message: Message, log_odds: float) -> dict[str, float]:
        """How far each word moves the log-odds that it was given, found by scoring without it."""
        (text,) = network_texts(message, 1)
        whole = " ".join(text) if self._reader.passages else text.opening
        excerpts = self._reader.excerpts(tokenize([whole]))
        deciding = int(np.abs(self._counted(excerpts) - log_odds).argmin())
        read = np.arange(*excerpts.tokens.offsets[deciding : deciding + 2])
        places = defaultdict(list)
        for place, word in enumerate(excerpts.tokens.words[read].tolist()):
            places[word].append(place)
        places.pop(SOMEONE, None)
        kept = [read, *(np.delete(read, left_out) for left_out in places.values())]
        with_all, *without = self._run(excerpts.tokens.taken(kept))
        spelt = spell_out(whole)
        weights = {
            spelt[excerpts.places[read[at[0]]]]: float(with_all - rest)
            for at, rest in zip(places.values(), without, strict=True)
        }
        return {word: weight for word, weight in weights.items() if word not in "¶§"}

    def _counted(self, excerpts: Excerpts) -> NDArray[np.float64]:
        log_odds = self._run(excerpts.tokens)
        if (contrast := self._reader.passage_contrast) is not None:
            later = np.flatnonzero(excerpts.owners != np.arange(len(log_odds)))
            log_odds[later] = discounted(
                log_odds[later], log_odds[excerpts.owners[later]], contrast
            )
        return log_odds

    def _run(self, tokens: Tokens) -> NDArray[np.float64]:
        encoder = self._reader.encoder
        encoded, log_odds = encoder.encode(tokens), np.empty(len(tokens.offsets) - 1)
        if self._gpu and len(log_odds):
            ((_, rows),) = encoder.batches(tokens.offsets, len(log_odds), one_width=True)
            inputs = encoder.lean_inputs(encoded.take(rows, axis=0))
            if (scores := self._gpu.run("text", inputs)) is not None:
                return scores.astype(float)
            self._gpu = None
        for texts, rows in encoder.batches(tokens.offsets, self._batch):
            log_odds[texts] = self._network(encoder.inputs(encoded.take(rows, axis=0)))
        return log_odds
