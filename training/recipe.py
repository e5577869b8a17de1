"""How the shipped bundle is made. Only the corpus's training split is ever opened."""

import logging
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
from filterd.scoring.text_inputs import TextEncoder
from filterd.scoring.text_reader import TextReader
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
from filterd.training.known_names import ALSO_BRANDS, fit_known_names
from filterd.training.personal_names import find_vocabulary, name_tables
from filterd.training.splits import assign_folds, validation_mask
from filterd.training.text import TextSet, in_chunks, text_scorer, train_text
from filterd.training.variations import Variations
from filterd.training.word_vectors import distil, fetch_teacher
from filterd.verdict import probability

log = logging.getLogger(__name__)

TEXT = TextSpec(
    "conv1d",
    networks.TEXT_LENGTH,
    networks.TEXT_BUCKETS,
    meanings=True,
    stems_in_bag=True,
    shortcut_share=0.6,
    masks_names=True,
    passage_contrast=5.0,
)
_FOLDS = 3
_TEXT_EPOCHS, _IMAGE_EPOCHS = 12, 30
_TEXT_PACE = 2.3  # of the learning rate that suits a small set
_DRAWN_PICTURES = 2400


def build_bundle(corpus: Path, out: Path, seed: int) -> None:
    teacher = fetch_teacher()
    rng = seed_everything(seed)
    examples = read_training_split(corpus) + read_written()
    weights, vocabulary = source_weights(examples), find_vocabulary(examples)
    known, names = (
        fit_known_names(corpus, vocabulary),
        name_tables(vocabulary, ALSO_BRANDS, examples),
    )
    word_vectors = distil(examples, teacher)
    encoder = TextEncoder(TEXT.length, TEXT.buckets, word_vectors, TEXT.stems_in_bag)
    reader = TextReader(encoder, names, None, TEXT.passage_contrast)
    text_network, unseen_scores = cross_validated_text(examples, weights, reader, seed)
    image_network, image = trained_pictures(corpus / "images", examples, seed)
    facts = calibration.fact_matrices(examples, known)
    fusion = calibration.fit_fusion(examples, unseen_scores, facts, weights, rng)
    threshold = calibration.fit_threshold(examples, fusion, unseen_scores, facts)
    files = {
        **export.text_files(text_network, TEXT),
        **export.network_files("image", image_network),
        "meanings.npz": export.array_file(keys=word_vectors.keys, vectors=word_vectors.vectors),
        "names.npz": export.array_file(**names.tables),
        "domains.npz": export.array_file(established=known.established, brands=known.brands),
        "lists.npz": export.array_file(**known.lists),
        "anchors.npz": anchor_file(examples, weights, known, rng),
    }
    manifest = Manifest(FORMAT, round(probability(threshold), 3), TEXT, image, fusion, {})
    export.write_bundle(out, manifest, files)


def cross_validated_text(
    examples: Sequence[Example], weights: Scores, reader: TextReader, seed: int
) -> tuple[keras.Model, Scores]:
    """The network, and each example's score from a sibling that saw nothing of its group."""
    is_spam = np.array([example.is_spam for example in examples])
    strata = [(example.source, example.is_spam) for example in examples]
    groups = [example.group for example in examples]
    folds = assign_folds(groups, strata, _FOLDS, np.random.default_rng(seed))

    def trained_without(fold: int) -> keras.Model:
        seed_everything(seed + fold)
        used = list(compress(examples, kept := folds != fold))
        training = TextSet([network_text(it.message) for it in used], is_spam[kept], weights[kept])
        network, schedule = networks.text_network(TEXT), Schedule(_TEXT_EPOCHS, 0, seed + fold)
        train_text(network, reader, training, None, schedule, Variations(used), _TEXT_PACE)
        return network

    scores = np.zeros(len(examples))
    for fold in range(_FOLDS):
        log.info("text network, fold %d of %d", fold + 1, _FOLDS)
        scorer = text_scorer(trained_without(fold), reader)
        held = [example.message for example in compress(examples, folds == fold)]
        scores[folds == fold] = [
            wording.log_odds for some in in_chunks(held) for wording in scorer.wordings(some)
        ]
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
    english = [it for it in examples if it.group.startswith("written/english-")]
    ham_texts, spam_texts = (
        [it.message for it in english if it.is_spam == side] for side in (False, True)
    )
    photos = [file.path for file in training if not file.is_spam]
    spec = ImageSpec("compact", networks.IMAGE_SIDES["compact"], 0)
    network = networks.image_network(spec)
    with tempfile.TemporaryDirectory() as scratch:
        drawn = draw_pictures(Path(scratch), _DRAWN_PICTURES, (ham_texts, spam_texts), photos, seed)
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
