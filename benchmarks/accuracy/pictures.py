"""The picture network alone, and the verdict on mail that carries one picture."""

from collections.abc import Callable
from email.message import EmailMessage
from itertools import chain, product
from typing import Any

from benchmarks.accuracy.outcomes import AUC, PERCENT, RANKING_HEADINGS, RATE_HEADINGS, Outcomes
from benchmarks.accuracy.trial import Trial
from benchmarks.corpus import Item, write_messages
from benchmarks.letters import letter, ordinary_note, with_picture
from benchmarks.peers.base import Result
from benchmarks.product import result_in
from benchmarks.tables import Target, at_least, at_most, print_heading, print_table
from filterd.scoring.ocr import Engine, OcrUnavailableError


def alone_and_in_mail(trial: Trial) -> list[Target]:
    items = trial.items("images")
    carriers = {"with a note": ordinary_note, "empty body": lambda number: letter(number, "", "")}
    try:
        Engine()
    except OcrUnavailableError as error:
        raise SystemExit(f"The pictures are measured with OCR too, but {error}") from error
    scans = {
        (ocr, how): _scan(trial, items, carrier, ocr)
        for ocr in (False, True)
        for how, carrier in carriers.items()
    }
    scores = [row["image_score"] for row in scans[False, "empty body"]]
    alone = Outcomes(items, [Result(score or 0, False) for score in scores])
    print_heading(
        "Pictures",
        f"First the picture's own score, for {len(alone.ham)} honest and {len(alone.spam)} spam "
        f"pictures; {scores.count(None)} too small or damaged to score count as 0. Then the "
        "verdict when it comes unsigned from a private sender, with an ordinary note, or with "
        "no subject or body.",
    )
    print_table(RANKING_HEADINGS, [alone.ranking_cells()])
    judged = {key: Outcomes(items, list(map(result_in, rows))) for key, rows in scans.items()}
    rows = []
    for source, ocr in product(["all", *sorted({item.source for item in items})], (False, True)):
        parts = (judged[ocr, how] for how in carriers)
        parts = (it if source == "all" else it.where("source", source) for it in parts)
        rows.append([source, "yes" if ocr else "no", *chain(*(it.rate_cells() for it in parts))])
    headings = [f"{rate}, {how}" for how in carriers for rate in RATE_HEADINGS]
    print_table(("Source", "OCR", *headings), rows)
    noted, bare = (judged[True, how] for how in carriers)
    return [
        at_least("pictures: AUC", alone.auc, 0.99, AUC),
        at_least("spam picture, empty body, with OCR: caught", bare.caught, 0.9, PERCENT),
        at_least("spam picture with a note, with OCR: caught", noted.caught, 0.75, PERCENT),
        at_most("honest picture, empty body, with OCR: flagged", bare.flagged, 0.01, PERCENT),
        at_most("honest picture with a note, with OCR: flagged", noted.flagged, 0.005, PERCENT),
    ]


def _scan(
    trial: Trial, items: list[Item], carrier: Callable[[int], EmailMessage], ocr: bool
) -> list[dict[str, Any]]:
    messages = (
        bytes(with_picture(carrier(number), item.path.read_bytes(), item.path.suffix))
        for number, item in enumerate(items)
    )
    with trial.fresh_filterd(ocr=ocr) as filterd:
        return filterd.rows(write_messages(filterd.folder / "mail", messages))
