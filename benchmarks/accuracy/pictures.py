"""The picture network alone, and the verdict on mail that carries one picture."""

from collections.abc import Callable
from email.message import EmailMessage
from typing import Any

from benchmarks.accuracy.outcomes import AUC, PERCENT, RANKING_HEADINGS, RATE_HEADINGS, Outcomes
from benchmarks.accuracy.trial import Trial
from benchmarks.corpus import Item, write_messages
from benchmarks.letters import letter, ordinary_note, with_picture
from benchmarks.peers.base import Result
from benchmarks.tables import Target, at_least, at_most, print_heading, print_table


def alone_and_in_mail(trial: Trial) -> list[Target]:
    items = trial.items("images")
    noted_rows = _scan(trial, items, ordinary_note)
    bare_rows = _scan(trial, items, lambda number: letter(number, "", ""))
    noted, bare = (
        Outcomes(items, [Result(row["score"], row["verdict"] == "spam") for row in rows])
        for rows in (noted_rows, bare_rows)
    )
    alone = Outcomes(items, [Result(row["image_score"] or 0, False) for row in bare_rows])
    unscored = sum(row["image_score"] is None for row in bare_rows)
    print_heading(
        "Pictures",
        f"First the picture's own score, for {len(alone.ham)} honest and {len(alone.spam)} spam "
        f"pictures; {unscored} too small or damaged to score count as 0. Then the verdict when it "
        "comes unsigned from a private sender, with an ordinary note, or with no subject or body.",
    )
    print_table(RANKING_HEADINGS, [alone.ranking_cells()])
    rows = [["all", *noted.rate_cells(), *bare.rate_cells()]]
    for source in sorted({item.source for item in items}):
        parts = (outcomes.where("source", source) for outcomes in (noted, bare))
        rows.append([source, *(cell for part in parts for cell in part.rate_cells())])
    headings = [f"{rate}, {how}" for how in ("with a note", "empty body") for rate in RATE_HEADINGS]
    print_table(("Source", *headings), rows)
    return [
        at_least("pictures: AUC", alone.auc, 0.98, AUC),
        at_most("honest picture with a note: flagged", noted.flagged, 0.005, PERCENT),
        at_most("honest picture, empty body: flagged", bare.flagged, 0.01, PERCENT),
        at_least("spam picture, empty body: caught", bare.caught, 0.8, PERCENT),
    ]


def _scan(
    trial: Trial, items: list[Item], carrier: Callable[[int], EmailMessage]
) -> list[dict[str, Any]]:
    messages = (
        bytes(with_picture(carrier(number), item.path.read_bytes(), item.path.suffix))
        for number, item in enumerate(items)
    )
    with trial.fresh_filterd() as filterd:
        return filterd.rows(write_messages(filterd.folder / "mail", messages))
