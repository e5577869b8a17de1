"""Tokens to the padded arrays that a text network takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from filterd.scoring.bundle import Bundle

if TYPE_CHECKING:  # the GPU check runs without the libraries that read mail
    from filterd.scoring.tokens import Hashes, Tokens

Inputs = dict[str, NDArray[Any]]

# A network sees the same at any length once this much padding follows the text, so a score does
# not depend on the batch.
LEAST_PADDING = 12
BAG_SHARES = 3  # the bag has this many times the buckets: one share for words, two for pairs
_LENGTH_STEP = 16
_EARLY_TOKENS = 12
_LAST_SLOT = (1 << 22) - 1


@dataclass(frozen=True)
class WordVectors:
    """Pretrained vectors by token hash, commonest first. Row 0 is zeros, for unknown words."""

    keys: "Hashes"
    vectors: NDArray[np.int8]

    @cached_property
    def _index(self) -> tuple["Hashes", "Hashes", NDArray[np.int32]]:
        """Nearly all slots are empty, so only the rows of the taken ones are kept, in order.

        For each 32 slots there is a bit for each that is taken, and how many are before them.
        """
        entries = (self.keys & _LAST_SLOT).astype(np.int64) << 32 | np.arange(len(self.keys))
        entries.sort()
        # Of two words that share a slot, the commoner keeps it.
        entries = entries[np.diff(entries >> 32, prepend=-1) > 0]
        slots, taken = (entries >> 32).astype(np.uint32), np.zeros(_LAST_SLOT // 32 + 1, np.uint32)
        np.add.at(taken, slots >> 5, _bit_of(slots))
        counts = np.bitwise_count(taken)
        return taken, counts.cumsum(dtype=np.uint32) - counts, entries.astype(np.int32)

    def rows(self, hashes: "Hashes") -> NDArray[np.int32]:
        taken, before, rows_in_order = self._index
        groups = ((hashes & _LAST_SLOT) >> 5).astype(np.intp)
        ranks = before.take(groups) + np.bitwise_count(taken.take(groups) & _bit_of(hashes) - 1)
        rows = rows_in_order.take(ranks, mode="clip")
        known: NDArray[np.int32] = rows * (self.keys.take(rows) == hashes)
        return known


def _bit_of(slots: "Hashes") -> "Hashes":
    bits: Hashes = np.left_shift(np.uint32(1), slots & 31)
    return bits


@dataclass(frozen=True)
class TextEncoder:
    length: int
    buckets: int
    word_vectors: WordVectors | None
    stems_in_bag: bool = False

    @property
    def widest(self) -> int:
        return -(-(self.length + LEAST_PADDING) // _LENGTH_STEP) * _LENGTH_STEP

    def buckets_of(self, hashes: "Hashes") -> NDArray[np.int32]:
        return (hashes % (self.buckets - 1) + 1).view(np.int32)

    def encode(self, tokens: "Tokens") -> NDArray[np.int32]:
        """A row for each token: its word's bucket, its stem's, its vector's. Row 0 is padding."""
        table = np.zeros((len(tokens.words) + 1, 3), np.int32)
        table[1:, 0], table[1:, 1] = self.buckets_of(tokens.words), self.buckets_of(tokens.stems)
        if self.word_vectors:
            rows = self.word_vectors.rows(tokens.words)
            unknown = rows == 0
            rows[unknown] = self.word_vectors.rows(tokens.stems[unknown])
            table[1:, 2] = rows
        return table

    def batches(
        self, offsets: NDArray[np.intp], size: int, one_width: bool = False
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Texts of like length together: their numbers, and the encoded row for each position."""
        counts = np.minimum(np.diff(offsets), self.length)
        widths = -(-(counts + LEAST_PADDING) // _LENGTH_STEP) * _LENGTH_STEP
        if one_width:
            widths[:] = self.widest
        for width in sorted(set(widths.tolist())):
            alike, positions = np.flatnonzero(widths == width), np.arange(width)
            for first in range(0, len(alike), size):
                texts = alike[first : first + size]
                rows = offsets[texts, None] + positions + 1
                yield texts, rows * (positions < counts[texts, None])

    def inputs(self, encoded: NDArray[np.int32]) -> Inputs:
        """The network's inputs for encoded rows of shape (texts, positions, 3)."""
        inputs = self.lean_inputs(encoded)
        if self.word_vectors:
            inputs["meanings"] = self.word_vectors.vectors.take(inputs["vector_rows"], axis=0)
        return inputs

    def lean_inputs(self, encoded: NDArray[np.int32]) -> Inputs:
        """The same, for an engine that looks the word vectors up itself."""
        words, stems, rows = (np.ascontiguousarray(encoded[..., column]) for column in range(3))
        return {
            "words": words,
            "stems": stems,
            "vector_rows": rows,
            "bag": self._bag(words, stems),
        }

    def _bag(self, words: NDArray[np.int32], stems: NDArray[np.int32]) -> NDArray[np.int32]:
        """Each text's words, pairs of stems and perhaps stems, with repeats made padding."""
        first, second = stems[:, :-1].view(np.uint32), stems[:, 1:].view(np.uint32)
        mixed = (first * np.uint32(0x9E3779B1) + second) * np.uint32(0x85EBCA6B) >> 12
        pairs = (mixed % ((BAG_SHARES - 1) * self.buckets) + self.buckets) * (second > 0)
        parts = [words, pairs.view(np.int32)]
        if self.stems_in_bag:
            # The first are the sender's name and the subject, where a word means more.
            early = stems[:, :_EARLY_TOKENS]
            parts += (stems, (early + self.buckets) * (early > 0))
        bag = np.concatenate(parts, axis=1)
        bag.sort(axis=1)
        bag[:, 1:] *= bag[:, 1:] != bag[:, :-1]
        return bag


def text_encoder(bundle: Bundle) -> TextEncoder:
    spec = bundle.manifest.text
    word_vectors = (
        WordVectors(*bundle.arrays("meanings.npz", "keys", "vectors")) if spec.meanings else None
    )
    return TextEncoder(spec.length, spec.buckets, word_vectors, spec.stems_in_bag)
