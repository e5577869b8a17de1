"""The postmaster's first page: traffic and verdicts over time, and health."""

import asyncio
from bisect import bisect
from collections import Counter
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from starlette.responses import Response

from filterd.times import local_time
from filterd.web.console.health import health
from filterd.web.console.visit import Visit

_SPANS = {"1": "24 hours", "7": "7 days", "30": "30 days"}
_BANDS = ("ham", "unscanned", "spam")  # in the chart's order
_TICKS = 4


async def show(visit: Visit) -> Response:
    if not visit.is_postmaster:
        return visit.redirect(visit.url("/quarantine"))
    span = visit.get("days") if visit.get("days") in _SPANS else "7"
    edges = _edges(int(span))
    (bars, verdicts, outcomes), findings = await asyncio.gather(
        asyncio.to_thread(_traffic, visit, edges, is_hourly=span == "1"), health(visit)
    )
    counts = {"bars": bars, "verdicts": verdicts, "outcomes": outcomes.most_common()}
    since = local_time(edges[0])
    return visit.page("overview", spans=_SPANS, span=span, since=since, health=findings, **counts)


def _edges(days: int) -> list[float]:
    """Where each bar begins, and where the last ends."""
    hour = datetime.now().replace(minute=0, second=0, microsecond=0)
    if days == 1:
        return [hour.timestamp() + 3600 * offset for offset in range(-23, 2)]
    midnight = hour.replace(hour=0)
    return [(midnight + timedelta(offset)).timestamp() for offset in range(1 - days, 2)]


def _traffic(
    visit: Visit, edges: list[float], is_hourly: bool
) -> tuple[list[dict[str, Any]], Counter[str], Counter[str]]:
    counts = [Counter[str]() for _ in edges[1:]]
    outcomes = Counter[str]()
    for slot, verdict, outcome, count in visit.stores.history.traffic(edges[0]):
        if 0 <= (index := bisect(edges, slot) - 1) < len(counts):
            counts[index][verdict] += count
            outcomes[outcome] += count
    between, bars = -(-len(counts) // _TICKS), []
    for index, ((start, end), own) in enumerate(zip(pairwise(edges), counts, strict=True)):
        name = f"{datetime.fromtimestamp(start):{'%H:%M' if is_hourly else '%d %b'}}"
        bars.append(
            {
                "counts": [own[band] for band in _BANDS],
                "tick": index % between == between // 2 and name,
                "description": f"{name}: {own['ham']:,} ham, {own['spam']:,} spam, "
                f"{own['unscanned']:,} unscanned.",
                "url": visit.url("/history", since=local_time(start), before=local_time(end)),
            }
        )
    return bars, sum(counts, Counter[str]()), outcomes
