"""Gathering verdicts as they come, in memory that does not grow with the archive."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import IO

from filterd.verdict import Verdict
from filterd.web.report.charts import DOUBTFUL_MARGIN, Band, Histogram, Timeline, band_of
from filterd.web.report.coverage import Coverage
from filterd.web.report.headers import read_heading
from filterd.web.report.listing import LONG_TEXT_BYTES, MOST_ROWS, Listing
from filterd.web.report.page import write_page
from filterd.web.report.senders import Senders


class Report:
    def __init__(
        self,
        required_points: float,
        paths: Sequence[str] = (),
        most_rows: Mapping[str, int] = MOST_ROWS,
        long_text_bytes: int = LONG_TEXT_BYTES,
    ) -> None:
        self.coverage = Coverage(paths)
        self._required = required_points
        self._today = date.today()
        self._latest = self._today + timedelta(2)  # it is tomorrow somewhere
        self._totals = [0] * len(Band)
        self._agreement = [[0, 0], [0, 0]]  # by our "is spam", then by the other filter's
        self._histogram = Histogram(required_points)
        self._timeline = Timeline()
        self._senders = Senders()
        self._listing = Listing(most_rows, long_text_bytes)

    def add(self, source: str, position: int, head: bytes, verdict: Verdict) -> None:
        """`head` is the message's header block."""
        heading, band = read_heading(head, self._latest), band_of(verdict)
        self._totals[band] += 1
        self.coverage.read_in_part += not verdict.is_complete
        if heading.opinion:
            self._agreement[verdict.is_spam][heading.opinion.is_spam] += 1
        self._histogram.add(verdict.points, band)
        self._timeline.add(heading.day, band)
        self._senders.add(heading.address, verdict.is_spam)
        self._listing.add(source, position, heading, verdict, band)

    def write(self, file: IO[bytes]) -> None:
        summary = {
            "written": str(self._today),
            "coverage": self.coverage.data(),
            "required": self._required,
            "doubtful": round(self._required - DOUBTFUL_MARGIN, 1),
            "totals": self._totals,
            "agreement": self._agreement,
            "histogram": self._histogram.data(),
            "timeline": self._timeline.data(),
            "senders": self._senders.data(),
            "listing": self._listing.data(),
        }
        write_page(file, summary, self._listing.rows())
