"""Fuzz the project's parsers for exceptions, CPU time and memory."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.tables import print_table
from filterd.classifier import Classifier
from filterd.config import Config
from tests.fuzz.campaign import LARGE, SMALL, TARGETS, Campaign, Record

_COLUMNS = list(product((SMALL, LARGE), ("bare", "pool")))


def main() -> int:
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="for all targets together")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, required=True, help="for the worst and failing inputs")
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=TARGETS)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    rows, failures = [], 0
    with tempfile.TemporaryDirectory() as state:
        classifier = Classifier(Config(state_dir=Path(state)))
        for name in given.only:
            campaign = Campaign(name, classifier, given.seed)
            end = time.monotonic() + given.seconds / len(given.only)
            while time.monotonic() < end:
                campaign.step()
            _save(campaign, given.out)
            rows.append([name, campaign.runs, len(campaign.failures), *_cells(campaign)])
            failures += len(campaign.failures)
    headings = (f"To {size // SMALL} MB, {way}" for size, way in _COLUMNS)
    print_table(("Target", "Runs", "Failures", *headings), rows)
    return bool(failures)


def _cells(campaign: Campaign) -> Iterator[str]:
    for size, way in _COLUMNS:
        slowest, largest = (
            campaign.worst.get(Record(way, size, measure)) for measure in ("seconds", "megabytes")
        )
        yield f"{slowest.cost.seconds:.2f} s, {largest.cost.megabytes:.0f} MB" if slowest else ""


def _save(campaign: Campaign, folder: Path) -> None:
    suffix = "eml" if campaign.is_mail else "bin"
    for (way, size, measure), (_, data) in campaign.worst.items():
        name = f"{campaign.name}-{size // SMALL}mb-{way}-{measure}.{suffix}"
        (folder / name).write_bytes(campaign.as_input(data))
    for number, (cost, data) in enumerate(campaign.failures.values()):
        path = folder / f"{campaign.name}-failure-{number}.{suffix}"
        path.write_bytes(campaign.as_input(data))
        path.with_suffix(".txt").write_text(cost.error)


if __name__ == "__main__":
    sys.exit(main())
