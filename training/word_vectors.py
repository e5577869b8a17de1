"""Word vectors distilled from a multilingual sentence encoder.

Each word goes through the teacher alone, so words of like meaning get like vectors in any of its
languages. What the text network learns of "account suspended" then carries over to languages and
wordings that the corpus lacks. Only hashes and vectors are kept.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from filterd.errors import FilterdError
from filterd.progress import track
from filterd.scoring.text_inputs import WordVectors
from filterd.scoring.tokens import network_text, tokenize
from filterd.training.corpus import Example
from filterd.training.networks import VECTOR_STEP, VECTOR_WIDTH

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_LAYERS, _HEADS = 12, 12
_TEACHER_WORDS = 120_000
_ROWS = 175_000
_LEAST_GROUPS = 3  # a word that fewer senders use may be someone's name
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{1,2}|[^\W\d_]{2,24}")


class Teacher(NamedTuple):
    tokenizer_file: str
    weights_file: str


def fetch_teacher() -> Teacher:
    """From the hub's cache, which is filled first if need be."""
    try:
        return Teacher(
            hf_hub_download(TEACHER, "tokenizer.json"),
            hf_hub_download(TEACHER, "model.safetensors"),
        )
    except OSError as error:
        raise FilterdError(
            f"the word vectors need {TEACHER} from huggingface.co, or in its cache under "
            f"HF_HOME: {error}"
        ) from error


def distil(examples: Iterable[Example], teacher: Teacher) -> WordVectors:
    """Vectors for the teacher's common words and for those that several groups of texts use."""
    candidates = _corpus_words(examples) + _teacher_words(Path(teacher.tokenizer_file))
    tokens = tokenize(candidates)
    spellings: dict[int, tuple[str, int]] = {}
    for word, first, end in zip(candidates, tokens.offsets, tokens.offsets[1:], strict=False):
        if end - first == 1 or (end - first == len(word) == 2):
            spellings.setdefault(int(tokens.words[first]), (word, int(tokens.stems[first])))
    words = [word for word, _ in spellings.values()]
    # The teacher knows some words only with a capital: German nouns, and brands.
    both_cases = words + [word.capitalize() for word in words]
    encoded = _encode(both_cases, teacher)
    vectors = _reduce(encoded[: len(words)] + encoded[len(words) :])

    by_stem = defaultdict(list)
    for row, (_, stem) in enumerate(spellings.values()):
        if stem not in spellings:
            by_stem[stem].append(row)
    stems = sorted(by_stem, key=lambda stem: -len(by_stem[stem]))[: max(_ROWS - len(words), 0)]
    table = np.vstack(
        [np.zeros(VECTOR_WIDTH), vectors, *(vectors[by_stem[s]].mean(0) for s in stems)]
    )
    quantized = np.clip(np.round(table / VECTOR_STEP), -15, 15).astype(np.int8)
    return WordVectors(np.array([0, *spellings, *stems], np.uint32), quantized)


def _corpus_words(examples: Iterable[Example]) -> list[str]:
    words_of_group: defaultdict[str, set[str]] = defaultdict(set)
    for example in examples:
        words_of_group[example.group].update(_WORD.findall(network_text(example.message).lower()))
    invented = set().union(*(w for g, w in words_of_group.items() if g.startswith("written/")))
    counts = Counter(word for words in words_of_group.values() for word in words)
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    return [word for word in ranked if counts[word] >= _LEAST_GROUPS or word in invented]


def _teacher_words(tokenizer_file: Path) -> list[str]:
    pieces = json.loads(tokenizer_file.read_bytes())["model"]["vocab"]
    ranked = (piece for piece, _ in sorted(pieces, key=lambda entry: -entry[1]))
    whole = (piece for piece in ranked if piece.startswith("▁") or piece >= "\u3040")
    return list(dict.fromkeys(piece.lstrip("▁").lower() for piece in whole))[:_TEACHER_WORDS]


def _encode(words: list[str], teacher: Teacher) -> NDArray[np.float32]:
    weights = load_file(teacher.weights_file)
    tensors = {name: tf.constant(array) for name, array in weights.items()}
    forward = tf.function(
        lambda pieces: _bert(tensors, pieces),
        input_signature=[tf.TensorSpec([None, None], "int32")],
    )
    tokenizer = Tokenizer.from_file(teacher.tokenizer_file)
    tokenizer.padding = None
    pieces = [encoding.ids for encoding in tokenizer.compile().encode_batch(words)]
    by_length = defaultdict(list)
    for row, ids in enumerate(pieces):
        by_length[len(ids)].append(row)
    batches = [
        rows[at : at + 256] for rows in by_length.values() for at in range(0, len(rows), 256)
    ]
    vectors = np.zeros((len(words), weights["embeddings.LayerNorm.bias"].size), np.float32)
    for rows in track(batches, "Distilling word vectors"):
        vectors[rows] = forward(np.array([pieces[row] for row in rows], np.int32))
    return vectors


def _bert(weights: dict[str, tf.Tensor], pieces: tf.Tensor) -> tf.Tensor:
    """The teacher's forward pass with mean pooling, which spares a second deep learning stack."""
    count, length = tf.unstack(tf.shape(pieces))

    def dense(x: tf.Tensor, name: str) -> tf.Tensor:
        return tf.matmul(x, weights[f"{name}.weight"], transpose_b=True) + weights[f"{name}.bias"]

    def norm(x: tf.Tensor, name: str) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        offset, scale = weights[f"{name}.LayerNorm.bias"], weights[f"{name}.LayerNorm.weight"]
        return tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-12)

    x = tf.gather(weights["embeddings.word_embeddings.weight"], pieces)
    x += weights["embeddings.position_embeddings.weight"][:length]
    x += weights["embeddings.token_type_embeddings.weight"][0]
    width = x.shape[-1]
    x = norm(tf.reshape(x, [-1, width]), "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
        query, key, value = (
            tf.reshape(dense(x, f"{layer}.attention.self.{role}"), [count, length, _HEADS, -1])
            for role in ("query", "key", "value")
        )
        attention = tf.nn.softmax(
            tf.einsum("bqhd,bkhd->bhqk", query, key) / (width / _HEADS) ** 0.5
        )
        attended = tf.reshape(tf.einsum("bhqk,bkhd->bqhd", attention, value), [-1, width])
        x = norm(
            x + dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output"
        )
        widened = tf.nn.gelu(dense(x, f"{layer}.intermediate.dense"))
        x = norm(x + dense(widened, f"{layer}.output.dense"), f"{layer}.output")
    return tf.reduce_mean(tf.reshape(x, [count, length, width]), axis=1)


def _reduce(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """The leading principal components, half whitened and scaled to unit variance overall."""
    centred = vectors - vectors.mean(axis=0)
    common = centred[:30_000]  # the directions that matter are those of words that mail uses
    variances, directions = np.linalg.eigh(np.cov(common, rowvar=False))
    reduced = centred @ directions[:, -VECTOR_WIDTH:] / variances[-VECTOR_WIDTH:] ** 0.25
    scaled: NDArray[np.float32] = (reduced / reduced[:30_000].std()).astype(np.float32)
    return scaled
