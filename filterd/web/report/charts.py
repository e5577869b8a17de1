"""The counts behind the two charts. A bar is [good, doubtful, spam]."""

import math
from collections import defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from enum import IntEnum
from itertools import accumulate
from typing import Any

from filterd.verdict import Verdict

DOUBTFUL_MARGIN = 2  # points below those required

_LOWEST_POINTS, _HIGHEST_POINTS = -15, 25
_ALWAYS_DRAWN_POINTS = (0, 9)
_MOST_BARS = 80
_STRAY_SHARE = 0.01
_PERIOD_STARTS: dict[str, Callable[[date], date]] = {
    "day": lambda day: day,
    "week": lambda day: day - timedelta(day.weekday()),
    "month": lambda day: day.replace(day=1),
    "quarter": lambda day: date(day.year, day.month - (day.month - 1) % 3, 1),
    "year": lambda day: date(day.year, 1, 1),
}


class Band(IntEnum):
    GOOD = 0
    DOUBTFUL = 1
    SPAM = 2


def band_of(verdict: Verdict) -> Band:
    if verdict.is_spam:
        return Band.SPAM
    return (
        Band.DOUBTFUL if verdict.points >= verdict.required_points - DOUBTFUL_MARGIN else Band.GOOD
    )


def _empty_bar() -> list[int]:
    return [0] * len(Band)


class Histogram:
    """A bar for each whole point. The outermost two also hold everything beyond them."""

    def __init__(self, required_points: float) -> None:
        self._line = min(math.ceil(required_points), _HIGHEST_POINTS)
        self._bars: defaultdict[int, list[int]] = defaultdict(_empty_bar)

    def add(self, points: float, band: Band) -> None:
        self._bars[math.floor(min(max(points, _LOWEST_POINTS), _HIGHEST_POINTS))][band] += 1

    def data(self) -> dict[str, Any]:
        occupied = [*self._bars, *_ALWAYS_DRAWN_POINTS, self._line]
        bars = [
            {"points": points, "counts": self._bars[points]}
            for points in range(min(occupied), max(occupied) + 1)
        ]
        return {"bars": bars, "lowest": _LOWEST_POINTS, "highest": _HIGHEST_POINTS}


class Timeline:
    def __init__(self) -> None:
        self._days: defaultdict[date, list[int]] = defaultdict(_empty_bar)
        self._undated = 0

    def add(self, day: date | None, band: Band) -> None:
        if day:
            self._days[day][band] += 1
        else:
            self._undated += 1

    def data(self) -> dict[str, Any]:
        days = self._days_to_draw()
        strays = sum(sum(bar) for day, bar in self._days.items() if day not in days)
        period, starts = _periods(min(days), max(days)) if days else ("day", [])
        bars = {start: _empty_bar() for start in starts}
        for day in days:
            for band in Band:
                bars[_PERIOD_STARTS[period](day)][band] += self._days[day][band]
        return {
            "period": period,
            "bars": [{"start": str(start), "counts": bar} for start, bar in bars.items()],
            "undated": self._undated,
            "strays": strays,
        }

    def _days_to_draw(self) -> set[date]:
        """A few false dates, years from the rest, must not squeeze the chart into one bar."""
        days = sorted(self._days)
        if not days:
            return set()
        so_far = list(accumulate(sum(self._days[day]) for day in days))
        few = so_far[-1] * _STRAY_SHARE
        first = next(day for day, count in zip(days, so_far, strict=True) if count > few)
        last = next(
            day for day, count in zip(days, so_far, strict=True) if count >= so_far[-1] - few
        )
        margin = max((last - first) / 4, timedelta(7))
        return {day for day in days if first - margin <= day <= last + margin}


def _periods(first: date, last: date) -> tuple[str, list[date]]:
    """The shortest period that needs few enough bars, and the day on which each bar starts."""
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    choices = [(name, sorted(set(map(start, days)))) for name, start in _PERIOD_STARTS.items()]
    return next((choice for choice in choices if len(choice[1]) <= _MOST_BARS), choices[-1])
