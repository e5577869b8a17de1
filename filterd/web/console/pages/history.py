"""Searching the history, and one row of it with its reasons."""

import asyncio

from starlette.responses import Response

from filterd.state.history.rows import OUTCOMES, VERDICTS, Query, Row
from filterd.state.history.terms import SearchError
from filterd.times import parse_time
from filterd.web.console.visit import RefusedError, Visit

_PAGE = 50
_FILTERS = ("words", "recipient", "sender", "verdict", "outcome", "test", "since", "before")


async def search(visit: Visit) -> Response:
    given, rows, notices = {name: visit.get(name) for name in _FILTERS}, dict[int, Row](), []
    try:
        query = _query(visit, given)
        rows = await asyncio.to_thread(
            visit.stores.history.latest, query, _PAGE + 1, _number(visit.get("below"))
        )
    except (ValueError, SearchError) as error:
        notices.append(("failed", f"Nothing was searched for: {error}."))
    numbers = list(rows)[:_PAGE]
    return visit.page(
        "history",
        400 if notices else 200,
        notices=notices,
        given=given,
        rows={it: _as_seen(visit, rows[it]) for it in numbers if _is_visible(visit, rows[it])},
        older=visit.url("/history", **given, below=numbers[-1]) if len(rows) > _PAGE else None,
        latest=visit.url("/history", **given) if visit.get("below") else None,
        verdicts=VERDICTS,
        outcomes=OUTCOMES,
    )


async def show(visit: Visit) -> Response:
    number, stores = _number(visit.request.path_params["number"]), visit.stores
    row = await asyncio.to_thread(stores.history.row, number) if number else None
    if not (row and _is_visible(visit, row)):
        raise RefusedError(404, "There is no such message in the history.")
    names = [row.quarantine_id] if row.quarantine_id else []
    held = await asyncio.to_thread(list, stores.quarantine.entries(names, lambda _: None))
    is_held = any(visit.own([*it.envelope.recipients, *it.envelope.addressees]) for it in held)
    return visit.page("outcome", row=_as_seen(visit, row), is_held=is_held)


def _query(visit: Visit, given: dict[str, str]) -> Query:
    since, before = (parse_time(given[it]) if given[it] else None for it in ("since", "before"))
    sender, verdict, outcome, test = (given[it] or None for it in _FILTERS[2:6])
    return Query(
        *(given["words"], visit.scope("recipient"), sender, verdict, outcome, test, since, before),
        is_private=not visit.is_postmaster,
    )


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 18 else None


def _is_visible(visit: Visit, row: Row) -> bool:
    return visit.is_postmaster or bool(visit.own(row.recipients))


def _as_seen(visit: Visit, row: Row) -> Row:
    """For a user, without what may name other recipients or tell of the site's insides."""
    if visit.is_postmaster:
        return row
    recipients = tuple(visit.own(row.recipients))
    return row._replace(recipients=recipients, rules=(), login="", maildir="", reply="", detail="")
