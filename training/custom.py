"""Training one network on a user's own data. The rest of the bundle is carried over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from filterd.errors import FilterdError
from filterd.measures import Scores, auc
from filterd.scoring.bundle import Bundle, ImageSpec, Manifest, TextSpec
from filterd.scoring.text_inputs import TextEncoder
from filterd.scoring.text_reader import TextReader, text_reader
from filterd.scoring.tokens import tokenize
from filterd.training import calibration, export, networks
from filterd.training.fitting import History, Schedule, seed_everything
from filterd.training.images import PictureFile, picture_log_odds, train_images
from filterd.training.plots import training_curves
from filterd.training.splits import validation_mask
from filterd.training.text import TextSet, text_log_odds, train_text
from filterd.verdict import log_odds_of, probability

_FINE_TUNING = 0.3  # of the learning rate
_OPENING_TOKENS = 60  # texts that begin alike for this long are one campaign


@dataclass(frozen=True)
class Job:
    base: Bundle
    network: str | None  # None goes on from the base's weights
    schedule: Schedule
    out: Path


def train_own_text(job: Job, texts: Sequence[str], labels: Sequence[bool]) -> str:
    """Returns a line that says how it did on the validation data."""
    rng, manifest = seed_everything(job.schedule.seed), job.base.manifest
    files = export.files_of(job.base)
    if job.network:
        spec = TextSpec(job.network, networks.TEXT_LENGTH, networks.TEXT_BUCKETS, False)
        network = networks.text_network(spec)
        reader = TextReader(TextEncoder(spec.length, spec.buckets, None))
        for unused in ("meanings.npz", "names.npz", "passages.npz"):
            files.pop(unused, None)
    else:
        spec, reader = manifest.text, text_reader(job.base)
        network = networks.load_network(job.base, "text")
    groups = [tokenize([text]).words[:_OPENING_TOKENS].tobytes() for text in texts]
    held, is_spam = validation_mask(groups, labels, rng), np.array(labels)
    # A duplicate is validated once, or a common one would decide the figures.
    first_rows = list({groups[row]: row for row in np.flatnonzero(held)[::-1]}.values())
    training, validation = (
        TextSet([texts[row] for row in rows], is_spam[rows], np.ones(len(rows)))
        for rows in (np.flatnonzero(~held).tolist(), first_rows)
    )
    if len(set(validation.is_spam)) < 2:
        raise FilterdError("too many texts are labelled both ham and spam")
    rate = 1 if job.network else _FINE_TUNING
    history = train_text(network, reader, training, validation, job.schedule, pace=rate)
    files |= export.text_files(network, spec)
    scores = text_log_odds(network, reader, validation.texts)
    bias, weight = calibration.fit_text_scale(scores, validation.is_spam)
    ham = bias + weight * scores[~validation.is_spam]
    # Little validation ham says little, so stay between even odds and the base's own caution.
    cut = calibration.threshold_within(ham, calibration.FALSE_POSITIVE_BUDGET)
    cut = float(np.clip(cut, 1.0, max(log_odds_of(manifest.threshold), 1.0)))
    fusion = replace(manifest.fusion, bias=bias, text=weight)
    manifest = replace(manifest, text=spec, fusion=fusion, threshold=probability(cut))
    _save(job, "text", manifest, files, history)
    return _summary(spec.network, scores, validation.is_spam)


def train_own_images(job: Job, pictures: Sequence[PictureFile]) -> str:
    rng, manifest = seed_everything(job.schedule.seed), job.base.manifest
    if job.network:
        spec = ImageSpec(job.network, networks.IMAGE_SIDES[job.network], 0)
        network = networks.image_network(spec)
    else:
        spec, network = manifest.image, networks.load_network(job.base, "image")
    held = validation_mask([p.group for p in pictures], [p.is_spam for p in pictures], rng)
    training, validation = (list(compress(pictures, side)) for side in (~held, held))
    rate = 1 if job.network else _FINE_TUNING
    history = train_images(network, training, validation, job.schedule, rate)
    files = export.files_of(job.base) | export.network_files("image", network)
    scores, is_spam = (
        picture_log_odds(network, validation),
        np.array([p.is_spam for p in validation]),
    )
    cut = calibration.fit_picture_threshold(scores[~is_spam], scores[is_spam])
    _save(job, "image", replace(manifest, image=replace(spec, threshold=cut)), files, history)
    return _summary(spec.network, scores, is_spam)


def _save(job: Job, name: str, manifest: Manifest, files: export.Files, history: History) -> None:
    export.write_bundle(job.out, manifest, files)
    (job.out / f"{name}-curves.png").write_bytes(training_curves(history))


def _summary(network: str, log_odds: Scores, is_spam: NDArray[np.bool_]) -> str:
    return (
        f"{network}: validation accuracy {np.mean((log_odds > 0) == is_spam):.2%}, "
        f"AUC {auc(log_odds[~is_spam], log_odds[is_spam]):.4f} "
        f"({np.sum(~is_spam)} ham, {np.sum(is_spam)} spam)"
    )
