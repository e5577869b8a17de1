"""The messages that the page lists one by one.

Each group has a cap. Past it, the group keeps the messages nearest to the threshold, as that is
where the mistakes are. Rows are held as JSON, which takes a fraction of the memory of objects.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from filterd.display import printable
from filterd.verdict import Reason, Verdict
from filterd.web.report.charts import Band
from filterd.web.report.headers import Heading
from filterd.web.report.page import embedded_json

MOST_ROWS = {"flagged": 50_000, "doubtful": 10_000, "only_ours": 10_000, "only_theirs": 10_000}

_LONGEST_TEXT = 160
_LONGEST_PATH = 1024


class Listing:
    def __init__(self, most_rows: Mapping[str, int]) -> None:
        self._most_rows = most_rows
        self._heaps: dict[str, list[tuple[float, int, bytes]]] = {name: [] for name in most_rows}
        self._offered: Counter[str] = Counter()
        self._reasons: dict[tuple[str, str], int] = {}

    def add(
        self, source: str, position: int, heading: Heading, verdict: Verdict, band: Band
    ) -> None:
        if not (group := _group(heading, band)):
            return
        self._offered[group] += 1
        heap, nearness = self._heaps[group], -abs(verdict.points - verdict.required_points)
        is_full = len(heap) >= self._most_rows[group]
        if is_full and nearness <= heap[0][0]:
            return
        entry = (nearness, self._offered[group], self._row(source, position, heading, verdict))
        if is_full:
            heapq.heapreplace(heap, entry)
        else:
            heapq.heappush(heap, entry)

    def rows(self) -> Iterator[bytes]:
        """Each group's rows, nearest to the threshold first."""
        for heap in self._heaps.values():
            yield from (row for _, _, row in sorted(heap, key=lambda e: (-e[0], e[1])))

    def data(self) -> dict[str, Any]:
        capped = [
            {"group": group, "listed": len(heap), "total": self._offered[group]}
            for group, heap in self._heaps.items()
            if self._offered[group] > len(heap)
        ]
        return {"reasons": list(self._reasons), "capped": capped}

    def _row(self, source: str, position: int, heading: Heading, verdict: Verdict) -> bytes:
        """In the order in which `toMessage` in list.js reads it."""
        row = (
            float(verdict.shown_points),
            str(heading.day or ""),
            _short(verdict.sender),
            _short(verdict.subject),
            [(self._number(reason), round(reason.points, 1)) for reason in verdict.reasons],
            heading.opinion,
            printable(source[-_LONGEST_PATH:]),
            position,
            _short(verdict.message_id),
        )
        return embedded_json(row)

    def _number(self, reason: Reason) -> int:
        return self._reasons.setdefault((reason.name, reason.description), len(self._reasons))


def _group(heading: Heading, band: Band) -> str | None:
    if heading.opinion and heading.opinion.is_spam != (band is Band.SPAM):
        return "only_theirs" if heading.opinion.is_spam else "only_ours"
    return {Band.SPAM: "flagged", Band.DOUBTFUL: "doubtful"}.get(band)


def _short(text: str) -> str:
    """The end stays, because that is where From has its address."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT - 61]}…{text[-60:]}"
    return printable(text)
