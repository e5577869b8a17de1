"""`filterd train text` on the SMS Spam Collection, judged on texts that it is never given."""

import csv
import random
from pathlib import Path

from benchmarks.accuracy.outcomes import PERCENT, RATE_HEADINGS, Outcomes, share
from benchmarks.accuracy.trial import Trial
from benchmarks.corpus import Item, write_messages
from benchmarks.peers.base import Result
from benchmarks.processes import run
from benchmarks.product import Filterd
from benchmarks.tables import Target, at_least, print_heading, print_table
from filterd.training.tables import read_table

Texts = list[tuple[str, bool]]

_HEADER = b"MIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\nSubject:\n\n"


def reference_networks(trial: Trial) -> list[Target]:
    table = read_table(trial.corpus / "sms" / "spam.csv", "iso-8859-1")
    distinct = list({" ".join(row[0].lower().split()): row for row in table}.values())
    random.Random(0).shuffle(distinct)
    training, held_out = _hold_out_a_fifth(distinct)
    if trial.split == "train":
        training, held_out = _hold_out_a_fifth(training)
    training = training[: trial.scaled(len(training), least=200)]
    rows, accuracy = [], {}
    for network in ("conv1d", "pooled"):
        outcomes = _train_and_score(trial, network, training, held_out)
        pairs = zip(outcomes.items, outcomes.results, strict=True)
        right = sum(item.is_spam == result.is_spam for item, result in pairs)
        accuracy[network] = right / len(held_out)
        auc_cell = outcomes.ranking_cells()[0]
        rows.append([network, share(right, len(held_out)), *outcomes.rate_cells(), auc_cell])
    print_heading(
        "SMS",
        f"spam.csv has {len(distinct):,} distinct texts in {len(table):,} rows. Each network is "
        f"trained from scratch on {len(training):,}, which include its validation part, and judged "
        f"on {len(held_out):,} others. Spam is a text score above 0.5.",
    )
    print_table(("Network", "Accuracy", *RATE_HEADINGS, "AUC"), rows)
    return [at_least("SMS: accuracy of conv1d", accuracy["conv1d"], 0.985, PERCENT)]


def _hold_out_a_fifth(texts: Texts) -> tuple[Texts, Texts]:
    return texts[len(texts) // 5 :], texts[: len(texts) // 5]


def _train_and_score(trial: Trial, network: str, training: Texts, held_out: Texts) -> Outcomes:
    with trial.fresh_filterd() as filterd:
        table, bundle = filterd.folder / "training.csv", filterd.folder / "bundle"
        _write_table(table, training)
        run(filterd.command("train", "text", table, "--network", network, "--out", bundle))
        messages = (_HEADER + text.encode() for text, _ in held_out)
        files = write_messages(filterd.folder / "mail", messages)
        scores = [row["text_score"] for row in Filterd(filterd.folder, bundle).rows(files)]
    items = [Item(file, row[1], "sms", "") for file, row in zip(files, held_out, strict=True)]
    return Outcomes(items, [Result(score, score > 0.5) for score in scores])


def _write_table(path: Path, texts: Texts) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = (("spam" if is_spam else "ham", text) for text, is_spam in texts)
        csv.writer(file).writerows([("label", "text"), *rows])
