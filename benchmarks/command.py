"""What the two commands share: their arguments, their folders, and running sections in turn."""

import argparse
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.offline import go_offline
from benchmarks.processes import note
from benchmarks.tables import Target, print_targets


@dataclass(frozen=True)
class Bench:
    corpus: Path
    work: Path
    scale: float

    def scaled(self, count: int, least: int = 1) -> int:
        return max(math.ceil(count * self.scale), least)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.work, prefix="scratch-") as folder:
            yield Path(folder)


def argument_parser(description: str | None, sections: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=_absolute, help="the unpacked reference corpus")
    parser.add_argument("work", type=_absolute, help="keeps trained peers and inputs between runs")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections, help="sections")
    parser.add_argument("--scale", type=float, default=1, help="below 1, a quick trial run")
    return parser


def prepare(parser: argparse.ArgumentParser, keeps_root: bool = False) -> argparse.Namespace:
    """The checked arguments. From here on the program is offline."""
    arguments = parser.parse_args()
    if not (arguments.corpus / "mail" / "index.tsv").is_file():
        parser.error(f"{arguments.corpus} is not the unpacked corpus: it has no mail/index.tsv")
    if not 0 < arguments.scale <= 1:
        parser.error("--scale must be above 0 and at most 1")
    go_offline(keeps_root)
    for name in ("FILTERD_CONFIG", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(name, None)  # it is the defaults that are measured
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that servers are stopped
    arguments.work.mkdir(parents=True, exist_ok=True)
    return arguments


def run_sections(sections: Mapping[str, Callable[[], list[Target]]]) -> None:
    targets = []
    for name, section in sections.items():
        started = time.monotonic()
        targets += section()
        note(f"({name} took {time.monotonic() - started:.0f} s)")
    if targets:
        print_targets(targets)


def _absolute(path: str) -> Path:
    return Path(path).resolve()
