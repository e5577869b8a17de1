"""Verdicts as rows of a table, JSON Lines or CSV."""

import csv
import json
import shutil
import sys
from collections import Counter
from typing import Any

from filterd.display import column, spreadsheet_cell
from filterd.verdict import Verdict

FIELDS = (
    "source index message_id from subject score verdict text_score image_score reasons points tests"
).split()


def row(source: str, index: int, verdict: Verdict) -> dict[str, Any]:
    values = (
        source,
        index,
        verdict.message_id,
        verdict.sender,
        verdict.subject,
        verdict.score,
        verdict.label,
        verdict.text_score,
        verdict.image_score,
        [str(reason) for reason in verdict.reasons],
        verdict.points,
        verdict.tests,
    )
    return dict(zip(FIELDS, values, strict=True))


class JsonLines:
    def write(self, source: str, index: int, verdict: Verdict) -> None:
        sys.stdout.write(json.dumps(row(source, index, verdict)) + "\n")

    def finish(self) -> None:
        sys.stdout.flush()


class Csv(JsonLines):
    def __init__(self) -> None:
        self._writer = csv.writer(sys.stdout)
        self._writer.writerow(FIELDS)

    def write(self, source: str, index: int, verdict: Verdict) -> None:
        cells = row(source, index, verdict)
        cells["reasons"], cells["tests"] = "; ".join(cells["reasons"]), ",".join(cells["tests"])
        self._writer.writerow(spreadsheet_cell(c) if type(c) is str else c for c in cells.values())


class Table(JsonLines):
    """Fixed widths, so that rows can be printed as they come."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._width = max(shutil.get_terminal_size((120, 0)).columns - 22, 48) // 4

    def write(self, source: str, index: int, verdict: Verdict) -> None:
        if not self._counts:
            self._line("VERDICT", "POINTS", "MESSAGE", "FROM", "SUBJECT")
        self._counts[verdict.label] += 1
        place = f"{source.rpartition('/')[2]}:{index}"
        place = place if len(place) <= self._width else "…" + place[1 - self._width :]
        self._line(verdict.label, verdict.shown_points, place, verdict.sender, verdict.subject)

    def _line(self, verdict: str, points: str, place: str, sender: str, subject: str) -> None:
        width = self._width
        cells = (column(place, width), column(sender, width), column(subject, 2 * width).rstrip())
        sys.stdout.write(f"{verdict:7}  {points:>6}  {'  '.join(cells)}\n")

    def finish(self) -> None:
        total, ham, spam = self._counts.total(), self._counts["ham"], self._counts["spam"]
        summary = f"{total} message{'s' * (total != 1)}: {ham} ham, {spam} spam"
        print(f"\n{summary}" if total else summary, flush=True)


WRITERS = {"table": Table, "jsonl": JsonLines, "csv": Csv}
