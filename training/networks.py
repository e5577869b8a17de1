"""The networks. Each ends in one sigmoid unit, whose input is the layer named `log_odds`.

Only Keras is imported here, so the networks run on any of its backends.
"""

import tempfile
from pathlib import Path
from typing import Any

import keras
from keras import layers, ops

from filterd.errors import FilterdError
from filterd.scoring.bundle import Bundle, ImageSpec, TextSpec
from filterd.scoring.text_inputs import BAG_SHARES

VECTOR_WIDTH = 64
VECTOR_STEP = 0.25  # word vectors are stored as multiples of this many standard deviations
SHORTCUT_DAMPING = 100.0  # keeps a text of a few words from being certain
IMAGE_SIDES = {"cnn": 150, "compact": 128}
TEXT_LENGTH, TEXT_BUCKETS = 256, 1 << 17
_EMBEDDING_WIDTH = 8


def text_network(spec: TextSpec) -> keras.Model:
    inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in ("words", "stems")}
    embedding = layers.Embedding(spec.buckets, _EMBEDDING_WIDTH)
    x = embedding(inputs["words"]) + embedding(inputs["stems"])
    if spec.meanings:
        inputs["meanings"] = keras.Input((None, VECTOR_WIDTH), dtype="int8", name="meanings")
        x = layers.Concatenate()([x, ops.cast(inputs["meanings"], "float32") * VECTOR_STEP])
    present = ops.expand_dims(ops.cast(ops.greater(inputs["words"], 0), "float32"), -1)
    x = layers.SpatialDropout1D(0.1)(x * present)

    def average(sequence: Any) -> Any:
        total = ops.matmul(ops.transpose(present, (0, 2, 1)), sequence)[:, 0]
        return total / (ops.sum(present, axis=1) + 4.0) * 4.0

    if spec.network == "pooled":
        return _with_sigmoid_unit(inputs, layers.Dense(32, activation="relu")(average(x)))
    if spec.network != "conv1d":
        raise FilterdError(f"unknown text network {spec.network!r}")
    phrases = layers.Conv1D(80, 3, padding="same", activation="relu")(x)
    clauses = layers.Conv1D(32, 3, padding="same", activation="relu")(
        layers.MaxPooling1D(2)(phrases)
    )
    strongest = [layers.GlobalMaxPooling1D()(block) for block in (phrases, clauses)]
    features = layers.Dropout(0.3)(layers.Concatenate()([*strongest, average(phrases)]))
    deep = layers.Dense(1, name="deep")(layers.Dense(64, activation="relu")(features))

    # A linear shortcut over words and pairs, fitted apart. It knows rare words that the
    # convolutions cannot, and their mistakes differ. Each row is a weight and a squared rarity.
    inputs["bag"] = keras.Input((None,), dtype="int32", name="bag")
    table = layers.Embedding(
        BAG_SHARES * spec.buckets, 2, "zeros", name="shortcut", trainable=False
    )
    sums = ops.sum(table(inputs["bag"]), axis=1)
    shortcut = sums[:, :1] / ops.sqrt(sums[:, 1:] + SHORTCUT_DAMPING)
    log_odds = layers.Add(name="log_odds")(
        [deep * (1 - spec.shortcut_share), shortcut * spec.shortcut_share]
    )
    return keras.Model(inputs, layers.Activation("sigmoid")(log_odds))


def deep_part(network: keras.Model) -> keras.Model:
    """The part of a text network that gradient descent trains, with a sigmoid of its own."""
    if "bag" not in network.input:
        return keras.Model(network.input, network.output)
    inputs = {name: tensor for name, tensor in network.input.items() if name != "bag"}
    return keras.Model(inputs, layers.Activation("sigmoid")(network.get_layer("deep").output))


def image_network(spec: ImageSpec) -> keras.Model:
    pixels = keras.Input((spec.side, spec.side, 3), dtype="uint8", name="pixels")
    x = ops.cast(pixels, "float32") / 127.5 - 1.0
    if spec.network == "cnn":
        for filters in (32, 64, 128, 128):
            x = layers.MaxPooling2D(2)(layers.Conv2D(filters, 3, activation="relu")(x))
        features = layers.Dense(512, activation="relu")(layers.Flatten()(x))
    elif spec.network == "compact":
        # The same four blocks, narrower, and with a head that does not care where a thing is.
        for filters, stride in ((24, 2), (48, 1), (96, 1), (128, 1)):
            x = layers.Conv2D(filters, 3, strides=stride, padding="same", use_bias=False)(x)
            x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(layers.MaxPooling2D(2)(x)))
        features = layers.Dropout(0.3)(layers.GlobalAveragePooling2D()(x))
    else:
        raise FilterdError(f"unknown image network {spec.network!r}")
    return _with_sigmoid_unit({"pixels": pixels}, features)


def log_odds_model(network: keras.Model) -> keras.Model:
    """The network before its sigmoid, which would round strong scores into ties."""
    return keras.Model(network.input, network.get_layer("log_odds").output)


def _with_sigmoid_unit(inputs: dict[str, Any], features: Any) -> keras.Model:
    log_odds = layers.Dense(1, name="log_odds")(features)
    return keras.Model(inputs, layers.Activation("sigmoid")(log_odds))


def load_network(bundle: Bundle, name: str) -> keras.Model:
    """A bundle's "text" or "image" network, with its trained weights."""
    manifest = bundle.manifest
    network = text_network(manifest.text) if name == "text" else image_network(manifest.image)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.weights.h5")
        path.write_bytes(bundle.read(path.name))
        try:
            network.load_weights(path)
        except (ValueError, OSError) as error:
            raise bundle.damaged(f"{path.name} does not fit its network") from error
    return network
