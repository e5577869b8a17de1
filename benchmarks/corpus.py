"""The unpacked reference corpus, and folders of messages made from it."""

import csv
import math
import random
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple


class Item(NamedTuple):
    path: Path
    is_spam: bool
    source: str
    suite: str  # empty for a picture
    has_real_sender: bool = False


def read_index(corpus: Path, kind: Literal["mail", "images"], split: str = "") -> list[Item]:
    """The items of `train` or `test`, or else of both."""
    folder = corpus / kind
    with (folder / "index.tsv").open(encoding="utf-8") as index:
        return [
            Item(
                folder / row["file"],
                "/spam/" in row["file"],
                row["source"],
                row.get("suite", ""),
                row.get("sender_real") == "yes",
            )
            for row in csv.DictReader(index, delimiter="\t")
            if row["file"].startswith(split)
        ]


def sample(items: Sequence[Item], share: float, seed: int = 0) -> list[Item]:
    """That share of the ham and of the spam of each source."""
    if share >= 1:
        return list(items)
    rng, groups = random.Random(seed), defaultdict(list)
    for item in items:
        groups[item.source, item.is_spam].append(item)
    return [
        i for group in groups.values() for i in rng.sample(group, math.ceil(share * len(group)))
    ]


def paths(items: Iterable[Item]) -> list[Path]:
    return [item.path for item in items]


def ham_and_spam(items: Sequence[Item]) -> tuple[list[Path], list[Path]]:
    return paths(i for i in items if not i.is_spam), paths(i for i in items if i.is_spam)


def write_messages(folder: Path, messages: Iterable[bytes]) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for number, raw in enumerate(messages):
        files.append(folder / f"{number:07}.eml")
        files[-1].write_bytes(raw)
    return files


def link_messages(folder: Path, files: Iterable[Path]) -> list[Path]:
    """Gather files in one folder, since there can be more than fit on a command line."""
    folder.mkdir(parents=True, exist_ok=True)
    links = []
    for number, file in enumerate(files):
        links.append(folder / f"{number:07}.eml")
        try:
            links[-1].hardlink_to(file)
        except OSError:  # another file system, or someone else's file
            shutil.copyfile(file, links[-1])
    return links
