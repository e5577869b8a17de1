"""The quarantine: its list, a message as text, and releasing, deleting and learning."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from starlette.responses import Response

from filterd.errors import DamagedError, FilterdError, WorkerError
from filterd.explanation import explain
from filterd.release import release_all
from filterd.state.deletion import delete_all
from filterd.state.quarantine_index import Search
from filterd.state.quarantine_storage import MissingError
from filterd.state.quarantined import ID, Quarantined
from filterd.submission import Submission
from filterd.web.console.pages.explain import learn_message
from filterd.web.console.visit import Notice, RefusedError, Visit

_PAGE, _MOST_AT_ONCE = 50, 1000
_PREVIEWED = ("Text", "Links", "Attachments", "Hidden text")
_MISSING = "There is no such message in the quarantine. It may have been released or deleted."


class Held(NamedTuple):
    entry: Quarantined
    recipients: list[str]  # those whom the visitor may know of


async def search(visit: Visit) -> Response:
    names = (await _matching(visit))[::-1]
    below = visit.get("below")
    rest = [name for name in names if name < below] if below else names
    errors: list[FilterdError] = []
    held = await _held(visit, rest[:_PAGE], errors)
    given = {name: visit.get(name) for name in ("recipient", "sender")}
    return visit.page(
        "quarantine",
        notices=[("failed", str(it)) for it in errors[:3] if visit.is_postmaster],
        given=given,
        held=held,
        total=len(names),
        older=visit.url("/quarantine", **given, below=rest[_PAGE - 1]) if rest[_PAGE:] else None,
        latest=visit.url("/quarantine", **given) if below else None,
    )


async def show(visit: Visit) -> Response:
    (held,) = await _chosen(visit, [visit.request.path_params["id"]])
    notices: list[Notice] = []
    try:
        sections = (await explain(visit.pipeline, await _submission(visit, held.entry))).sections
    except (WorkerError, DamagedError):
        sections, notices = {}, [("failed", "Its text cannot be shown.")]
    previewed = {title: sections[title] for title in _PREVIEWED if title in sections}
    return visit.page("held", held=held, sections=previewed, notices=notices)


async def release(visit: Visit) -> Response:
    chosen = await _selection(visit)
    if not chosen or visit.get("all"):
        return _confirmation(visit, "release", chosen)
    count, failures, wanted = 0, list[str](), visit.scope("recipient")
    async for name, result in release_all(
        *(visit.stores.quarantine, visit.config, [it.entry for it in chosen], visit.who, wanted),
        learning=visit.pipeline.learning,
    ):
        visit.note("release", id=name, to=result.delivered, failures=result.failures)
        count += bool(result.delivered)
        failures += result.failures
    return _finish(visit, "Released", count, failures)


async def delete(visit: Visit) -> Response:
    chosen = await _selection(visit)
    if not (chosen and visit.get("confirmed")) or visit.get("all"):
        return _confirmation(visit, "delete", chosen)
    names, errors, wanted = (
        [it.entry.id for it in chosen],
        list[FilterdError](),
        visit.scope("recipient"),
    )
    count = await asyncio.to_thread(
        delete_all,
        *(visit.stores.quarantine, visit.config, names, Search(wanted), visit.who, errors.append),
    )
    visit.note("delete", ids=names, recipient=wanted, failures=list(map(str, errors)))
    return _finish(visit, "Deleted", count, list(map(str, errors)))


async def learn(visit: Visit) -> Response:
    (held,) = await _chosen(visit, [name := visit.get("id")])
    notice = await learn_message(visit, await _submission(visit, held.entry), id=name)
    return visit.redirect(visit.url(f"/quarantine/{name}"), notice)


async def _matching(visit: Visit) -> list[str]:
    wanted = Search(visit.scope("recipient"), visit.get("sender") or None)
    return await asyncio.to_thread(visit.stores.quarantine.names, wanted)


async def _held(visit: Visit, names: list[str], errors: list[FilterdError]) -> list[Held]:
    """Those that the visitor may see."""
    entries = visit.stores.quarantine.entries(list(filter(ID.fullmatch, names)), errors.append)
    found = (
        Held(it, visit.own(it.envelope.addressees or it.envelope.recipients))
        for it in await asyncio.to_thread(list, entries)
    )
    return [held for held in found if held.recipients or visit.is_postmaster]


async def _chosen(visit: Visit, names: list[str]) -> list[Held]:
    """Another user's message is refused just as one that does not exist."""
    chosen = await _held(visit, names, [])
    if names and not chosen:
        raise RefusedError(404, _MISSING)
    return chosen


async def _selection(visit: Visit) -> list[Held]:
    if visit.get("all"):
        return await _held(visit, (await _matching(visit))[-_MOST_AT_ONCE:], [])
    names = dict.fromkeys(it for it in visit.form.getlist("id") if isinstance(it, str))
    return await _chosen(visit, list(names)[:_MOST_AT_ONCE])


async def _submission(visit: Visit, entry: Quarantined) -> Submission:
    def read() -> bytes:
        with visit.stores.quarantine.open(entry.id) as stored:
            return stored.raw

    try:
        raw = await asyncio.to_thread(read)
    except MissingError:
        raise RefusedError(404, _MISSING) from None
    return replace(entry.submission(raw), relays=visit.config.trusted_relays)


def _confirmation(visit: Visit, action: str, chosen: list[Held]) -> Response:
    """It names each message, so that mail which arrives meanwhile is not among them."""
    if not chosen:
        return visit.redirect(visit.back("/quarantine"), ("failed", "No message was selected."))
    return visit.page("confirm", action=action, held=chosen, most=_MOST_AT_ONCE)


def _finish(visit: Visit, done: str, count: int, failures: list[str]) -> Response:
    notices: list[Notice] = [("done", f"{done} {count:,} message{'s' * (count != 1)}.")] * bool(
        count
    )
    if failures and not visit.is_postmaster:
        notices.append(
            ("failed", "Some of that could not be done. Try later, or tell the postmaster.")
        )
    elif failures:
        notices += [("failed", it) for it in failures[:3]]
        notices += [("failed", f"The log has {len(failures) - 3} more.")] * (len(failures) > 3)
    return visit.redirect(visit.back("/quarantine"), *notices)
