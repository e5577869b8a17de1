"""Fuzzing one target: half of the inputs come from its seeds, and half from the costliest yet."""

import importlib
import pkgutil
import random
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from filterd.classifier import Classifier
from filterd.errors import FilterdError
from filterd.runtime.pool import run_once
from filterd.submission import Submission
from tests.fuzz import targets
from tests.fuzz.cost import Cost, cost_of
from tests.fuzz.mutations import grown, mutated

TARGETS = sorted(module.name for module in pkgutil.iter_modules(targets.__path__))
SMALL, LARGE = 1_000_000, 25_000_000

_LARGE_SHARE, _GROWN_SHARE, _POOLED_SHARE = 0.02, 0.25, 0.05
_FAILURES_KEPT = 20


class Record(NamedTuple):
    way: Literal["bare", "pool"]  # read and scored with no budget, or as the commands do it
    size: int  # SMALL or LARGE
    measure: Literal["seconds", "megabytes"]


class Finding(NamedTuple):
    cost: Cost
    data: bytes


class Campaign:
    def __init__(self, name: str, classifier: Classifier, seed: int) -> None:
        self.name, self.runs = name, 0
        self.worst: dict[Record, Finding] = {}
        self.failures: dict[str, Finding] = {}  # by the place that raised
        self._target = importlib.import_module(f"{targets.__name__}.{name}")
        self._classifier, self._rng = classifier, random.Random(f"{name} {seed}")
        self.is_mail = hasattr(self._target, "as_message")

    def step(self, may_be_large: bool = True, climbs: bool = True) -> None:
        """Climbing follows measurements, so only a run without it repeats exactly."""
        rng, seeds = self._rng, self._target.SEEDS
        most = rng.choice((20_000, SMALL, SMALL))
        if may_be_large and rng.random() < _LARGE_SHARE:
            most = LARGE
        costliest = [found.data for found in self.worst.values() if len(found.data) <= most]
        parent = rng.choice(costliest if climbs and costliest and rng.random() < 0.5 else seeds)
        if climbs and rng.random() < 0.5:  # make room for something costlier
            cut = rng.randint(0, len(parent))
            parent = parent[:cut] + parent[cut + len(parent) // 4 * (len(parent) > most // 2) :]
        data = mutated(parent, rng, seeds, self._target.WORDS or [b"\n"], most)
        if most == LARGE or rng.random() < _GROWN_SHARE:
            data = grown(data, rng, most)
        while len(self.as_input(data)) > most and len(data) > 20_000:  # wrapping adds to it
            data = data[: len(data) * 72 // 100]
        self.attempt(data, rng.random() < _POOLED_SHARE)

    def attempt(self, data: bytes, is_pooled: bool = True) -> None:
        self.runs += 1
        whole = self.as_input(data)
        size = SMALL if len(whole) <= SMALL else LARGE
        is_record = self._note("bare", size, cost_of(partial(self._read, whole)), data)
        if self.is_mail and (is_record or is_pooled):
            config, submission = self._classifier.config, Submission(whole)
            judge = partial(
                run_once,
                partial(Classifier.assess, with_likeness=True),
                self._classifier,
                config,
                submission,
            )
            self._note("pool", size, cost_of(judge), data)

    def as_input(self, data: bytes) -> bytes:
        return self._target.as_message(data) if self.is_mail else data

    def _read(self, whole: bytes) -> None:
        if self.is_mail:
            self._classifier.classify([whole])
        else:
            with suppress(FilterdError):
                self._target.run(whole)

    def _note(self, way: Literal["bare", "pool"], size: int, cost: Cost, data: bytes) -> bool:
        if cost.error and len(self.failures) < _FAILURES_KEPT:
            place = cost.error.rpartition('  File "')[2].partition("\n")[0]
            self.failures.setdefault(place, Finding(cost, data))
        is_record = False
        for measure in ("seconds", "megabytes"):
            worst = self.worst.get(record := Record(way, size, measure))
            if not worst or getattr(cost, measure) > getattr(worst.cost, measure):
                self.worst[record], is_record = Finding(cost, data), True
        return is_record
