"""The reference corpus's training split and the project's written examples, and their weights."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from filterd.mail.headers import header_block
from filterd.mail.message import Message, read_message
from filterd.progress import track
from filterd.training.recorded import with_receiver_named

WRITTEN = Path(__file__).parent / "written"

# How far a source stands for today's mail. Its share also grows with the root of its size.
_EMPHASIS = {"today": 2.5, "written": 2.5, "lists": 1.3, "classic": 0.8, "bodies": 1.0}
# A source of their own, as the corpus has hardly an honest letter from a stranger.
_LETTERS = ("business-abroad", "business-letters", "cold-pitches", "office-inbox", "trade-letters")
_SCRIPTS = {
    "kana": re.compile("[\u3040-\u30ff]{2}"),
    "han": re.compile("[\u4e00-\u9fff]{2}"),
    "hangul": re.compile("[\uac00-\ud7af]{2}"),
    "cyrillic": re.compile("[\u0400-\u04ff]{4}"),
}


@dataclass(frozen=True)
class Example:
    message: Message
    is_spam: bool
    source: str
    suite: str
    group: str
    has_real_sender: bool
    head: bytes = b""


def training_rows(folder: Path) -> list[dict[Any, str]]:
    """The rows of a folder's index that belong to the training split."""
    index = pd.read_csv(folder / "index.tsv", sep="\t", dtype=str, keep_default_na=False)
    return list(index[index["file"].str.startswith("train/")].to_dict("records"))


def read_training_split(corpus: Path) -> list[Example]:
    rows = training_rows(corpus / "mail")
    return [
        Example(
            read_message(raw := with_receiver_named((corpus / "mail" / row["file"]).read_bytes())),
            row["file"].startswith("train/spam/"),
            row["source"],
            row["suite"],
            f"{row['source']}/{row['group']}",
            row["sender_real"] == "yes",
            header_block(raw),
        )
        for row in track(rows, "Reading the corpus")
    ]


def read_written() -> list[Example]:
    examples = []
    for path in sorted(WRITTEN.glob("*.tsv")):
        for line in path.read_text(encoding="utf-8").splitlines():
            label, topic, name, subject, body = line.split("\t")
            message = Message({}, subject, name, body=body)
            group = f"written/{path.stem}/{topic}"
            source = "written-letters" if path.stem in _LETTERS else "written"
            examples.append(Example(message, label == "spam", source, "written", group, False))
    return examples


def source_weights(examples: list[Example]) -> NDArray[np.float64]:
    """Weights that even out the sources, and ham and spam within each script."""
    sizes = Counter((example.source, example.is_spam) for example in examples)
    weights = np.array([_EMPHASIS[e.suite] / sizes[e.source, e.is_spam] ** 0.5 for e in examples])
    is_spam = np.array([example.is_spam for example in examples])
    scripts = np.array([_script(example.message) for example in examples])
    for script in set(scripts):
        sides = [(scripts == script) & (is_spam == label) for label in (False, True)]
        totals = [weights[side].sum() for side in sides]
        if all(totals):
            for side, total in zip(sides, totals, strict=True):
                # Only halfway for the rarer scripts, whose ham is a few texts drawn over and over.
                evenness = 1 if script == "latin" else 0.5
                weights[side] *= (np.sqrt(np.prod(totals)) / total) ** evenness
    weights /= weights.mean()
    return weights


def _script(message: Message) -> str:
    opening = message.text[:400]
    return next((name for name, run in _SCRIPTS.items() if run.search(opening)), "latin")
