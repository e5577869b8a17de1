"""The messages that the page lists one by one.

Each group has a cap. Past it, the group keeps the messages nearest to the threshold, as that is
where the mistakes are. Rows are held as JSON, which takes a fraction of the memory of objects.
Long text is kept whole, to be read and searched, out of an allowance that all rows share.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from filterd.verdict import Reason, Verdict
from filterd.web.report.charts import Band
from filterd.web.report.headers import Heading
from filterd.web.report.page import embedded_json
from filterd.web.report.text import shortened, shown_address

MOST_ROWS = {"flagged": 50_000, "doubtful": 10_000, "only_ours": 10_000, "only_theirs": 10_000}

LONG_TEXT_BYTES = 20_000_000

_LONGEST_TEXT = 4096
_ALWAYS_KEPT_TEXT = 160
_ALWAYS_KEPT_PATH = 1024


class _Entry(NamedTuple):
    nearness: float
    arrival: int
    row: bytes
    long_text_bytes: int
    is_shortened: bool


class Listing:
    def __init__(self, most_rows: Mapping[str, int], long_text_bytes: int) -> None:
        self._most_rows = most_rows
        self._allowance = long_text_bytes
        self._heaps: dict[str, list[_Entry]] = {name: [] for name in most_rows}
        self._offered: Counter[str] = Counter()
        self._reasons: dict[tuple[str, str], int] = {}

    def add(
        self, source: str, position: int, heading: Heading, verdict: Verdict, band: Band
    ) -> None:
        if not (group := _group(heading, band)):
            return
        self._offered[group] += 1
        heap, nearness = self._heaps[group], -abs(verdict.points - verdict.required_points)
        if len(heap) >= self._most_rows[group]:
            if nearness <= heap[0].nearness:
                return
            self._allowance += heapq.heappop(heap).long_text_bytes
        row, long_text_bytes = self._row(source, position, heading, verdict, _ALWAYS_KEPT_TEXT), 0
        length = max(map(len, (verdict.sender, verdict.subject, verdict.message_id)))
        is_shortened = length > _ALWAYS_KEPT_TEXT or len(source) > _ALWAYS_KEPT_PATH
        if is_shortened:
            longer = self._row(source, position, heading, verdict, _LONGEST_TEXT)
            if len(longer) - len(row) <= self._allowance:
                row, long_text_bytes = longer, len(longer) - len(row)
                is_shortened = max(length, len(source)) > _LONGEST_TEXT
        self._allowance -= long_text_bytes
        entry = _Entry(nearness, self._offered[group], row, long_text_bytes, is_shortened)
        heapq.heappush(heap, entry)

    def rows(self) -> Iterator[bytes]:
        """Each group's rows, nearest to the threshold first."""
        for heap in self._heaps.values():
            yield from (it.row for it in sorted(heap, key=lambda it: (-it.nearness, it.arrival)))

    def data(self) -> dict[str, Any]:
        capped = [
            {"group": group, "listed": len(heap), "total": self._offered[group]}
            for group, heap in self._heaps.items()
            if self._offered[group] > len(heap)
        ]
        return {
            "reasons": list(self._reasons),
            "capped": capped,
            "shortened": sum(it.is_shortened for heap in self._heaps.values() for it in heap),
        }

    def _row(
        self, source: str, position: int, heading: Heading, verdict: Verdict, longest: int
    ) -> bytes:
        """In the order in which `toMessage` in messages.js reads it."""
        row = (
            float(verdict.shown_points),
            str(heading.day or ""),
            shortened(verdict.sender, longest),
            shortened(verdict.subject, longest),
            [(self._number(reason), round(reason.points, 1)) for reason in verdict.reasons],
            heading.opinion,
            shortened(source, max(longest, _ALWAYS_KEPT_PATH)),
            position,
            shortened(verdict.message_id, longest),
            shown_address(heading.address),
        )
        return embedded_json(row)

    def _number(self, reason: Reason) -> int:
        return self._reasons.setdefault((reason.name, reason.description), len(self._reasons))


def _group(heading: Heading, band: Band) -> str | None:
    if heading.opinion and heading.opinion.is_spam != (band is Band.SPAM):
        return "only_theirs" if heading.opinion.is_spam else "only_ours"
    return {Band.SPAM: "flagged", Band.DOUBTFUL: "doubtful"}.get(band)
