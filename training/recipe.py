"""How the shipped bundle is made. Only the corpus's training split is ever opened."""

import logging
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import keras
import numpy as np

from filterd.measures import Scores, auc
from filterd.scoring.bundle import FORMAT, ImageSpec, Manifest, TextSpec
from filterd.scoring.text_inputs import TextEncoder, WordVectors
from filterd.scoring.tokens import network_text
from filterd.training import calibration, export, networks
from filterd.training.anchors import anchor_file
from filterd.training.corpus import (
    Example,
    read_training_split,
    read_written,
    source_weights,
    training_rows,
)
from filterd.training.drawn import draw_pictures
from filterd.training.fitting import Schedule, seed_everything
from filterd.training.images import PictureFile, picture_log_odds, train_images
from filterd.training.popularity import fit_popularity
from filterd.training.splits import assign_folds, validation_mask
from filterd.training.text import TextSet, text_log_odds, train_text
from filterd.training.variations import Variations
from filterd.training.word_vectors import distil, fetch_teacher
from filterd.verdict import probability

log = logging.getLogger(__name__)

TEXT = TextSpec("conv1d", networks.TEXT_LENGTH, networks.TEXT_BUCKETS, meanings=True)
_FOLDS = 4
_TEXT_EPOCHS, _IMAGE_EPOCHS = 12, 50
_DRAWN_PICTURES = 1800


def build_bundle(corpus: Path, out: Path, seed: int) -> None:
    teacher = fetch_teacher()
    rng = seed_everything(seed)
    examples = read_training_split(corpus) + read_written()
    weights = source_weights(examples)
    popularity = fit_popularity(corpus / "domains.tsv.xz", examples)
    word_vectors = distil(examples, teacher)
    text_network, unseen_scores = cross_validated_text(examples, weights, word_vectors, seed)
    fusion, fused = calibration.fit_fusion(examples, unseen_scores, weights, popularity, rng)
    image_network, image = trained_pictures(corpus / "images", examples, seed)
    files = {
        **export.network_files("text", text_network),
        **export.network_files("image", image_network),
        "meanings.npz": export.array_file(keys=word_vectors.keys, vectors=word_vectors.vectors),
        "domains.npz": export.array_file(
            established=popularity.established, brands=popularity.brands
        ),
        "anchors.npz": anchor_file(examples, weights, popularity, rng),
    }
    threshold = round(probability(calibration.fit_threshold(examples, fused)), 3)
    export.write_bundle(out, Manifest(FORMAT, threshold, TEXT, image, fusion, {}), files)


def cross_validated_text(
    examples: Sequence[Example], weights: Scores, word_vectors: WordVectors, seed: int
) -> tuple[keras.Model, Scores]:
    """The network, and each example's score from a sibling that saw nothing of its group."""
    encoder = TextEncoder(TEXT.length, TEXT.buckets, word_vectors)
    texts = np.array([network_text(example.message) for example in examples], object)
    is_spam = np.array([example.is_spam for example in examples])
    strata = [(example.source, example.is_spam) for example in examples]
    groups = [example.group for example in examples]
    folds = assign_folds(groups, strata, _FOLDS, np.random.default_rng(seed))

    def trained_without(fold: int) -> keras.Model:
        seed_everything(seed + fold)
        rows = np.flatnonzero(folds != fold)
        training = TextSet(texts[rows].tolist(), is_spam[rows], weights[rows])
        network, vary = (
            networks.text_network(TEXT),
            Variations(list(compress(examples, folds != fold))),
        )
        train_text(network, encoder, training, None, Schedule(_TEXT_EPOCHS, 0, seed + fold), vary)
        return network

    scores = np.zeros(len(examples))
    for fold in range(_FOLDS):
        log.info("text network, fold %d of %d", fold + 1, _FOLDS)
        held = folds == fold
        scores[held] = text_log_odds(trained_without(fold), encoder, texts[held].tolist())
    log.info("text network, on everything")
    return trained_without(_FOLDS), scores


def trained_pictures(
    folder: Path, examples: Sequence[Example], seed: int
) -> tuple[keras.Model, ImageSpec]:
    rng = seed_everything(seed)
    rows = training_rows(folder)
    kinds = [(row["source"], row["file"].startswith("train/spam/")) for row in rows]
    sizes = Counter(kinds)
    files = [
        PictureFile(folder / row["file"], kind[1], row["group"], sizes[kind] ** -0.5)
        for row, kind in zip(rows, kinds, strict=True)
    ]
    held = validation_mask([file.group for file in files], [file.is_spam for file in files], rng)
    training, validation = (list(compress(files, side)) for side in (~held, held))
    prose = " ".join(
        e.message.body for e in examples if e.group.startswith("written/english-notices")
    )
    words, photos = (
        re.findall(r"\b[a-z]{2,10}\b", prose),
        [f.path for f in training if not f.is_spam],
    )
    spec = ImageSpec("compact", networks.IMAGE_SIDES["compact"], 0)
    network = networks.image_network(spec)
    with tempfile.TemporaryDirectory() as scratch:
        drawn = draw_pictures(Path(scratch), _DRAWN_PICTURES, words, photos, seed)
        training += (replace(file, weight=len(drawn) ** -0.5) for file in drawn)
        log.info("picture network")
        train_images(network, training, [], Schedule(_IMAGE_EPOCHS, 0, seed), pace=2)
    scores, is_spam = (
        picture_log_odds(network, validation),
        np.array([f.is_spam for f in validation]),
    )
    ham, spam = scores[~is_spam], scores[is_spam]
    threshold = calibration.fit_picture_threshold(ham, spam)
    log.info(
        "validation: AUC %.4f, %.1f%% caught", auc(ham, spam), 100 * np.mean(spam >= threshold)
    )
    return network, replace(spec, threshold=threshold)
