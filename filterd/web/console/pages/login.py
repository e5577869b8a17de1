"""Logging in and out. Scanners open every link in mail, so a link only shows a button."""

import asyncio
import logging

from starlette.background import BackgroundTask
from starlette.responses import Response

from filterd.digest import send_link, user_for
from filterd.errors import FilterdError, cause_of
from filterd.state.access import LONGEST_PASSWORD, POSTMASTER, SHORTEST_PASSWORD
from filterd.state.history.rows import Query
from filterd.state.quarantine_index import Search
from filterd.web.console.attempts import MINUTES
from filterd.web.console.visit import SESSION_COOKIE, RefusedError, Visit

log = logging.getLogger(__name__)

_TOO_MANY = f"There have been too many attempts. Try again in {MINUTES} minutes."


async def show(visit: Visit) -> Response:
    return visit.page("login", back="")


async def with_password(visit: Visit) -> Response:
    if await _is_password(visit, "password"):
        return await _log_in(visit, POSTMASTER, visit.back("/"))
    notices = [("failed", "That is not the password.")]
    return visit.page("login", 401, back=visit.back("/"), notices=notices)


async def show_link(visit: Visit) -> Response:
    return visit.page("link", user=await _user_of_link(visit))


async def with_link(visit: Visit) -> Response:
    return await _log_in(visit, await _user_of_link(visit), visit.url("/quarantine"))


async def mail_link(visit: Visit) -> Response:
    """The answer is the same, and as quick, whether or not there is such a user."""
    if not (visit.config.web.url and visit.config.own_domains):
        raise RefusedError(404, "Links are not sent from here. Ask your postmaster for one.")
    if not visit.site.link_requests.admit(visit.client):
        raise RefusedError(429, _TOO_MANY)
    text = "If mail for that address is filtered here, a link is on its way to it."
    response = visit.redirect(visit.url("/login"), ("done", text))
    if user := user_for(visit.get("address").lstrip("/"), visit.config):
        response.background = BackgroundTask(_mail_link, visit, user)
    return response


async def show_set_up(visit: Visit) -> Response:
    await _check_set_up(visit)
    return visit.page("password", is_first=True, shortest=SHORTEST_PASSWORD)


async def set_up(visit: Visit) -> Response:
    await _check_set_up(visit)
    return await _set_password(visit, is_first=True)


async def show_password(visit: Visit) -> Response:
    return visit.page("password", is_first=False, shortest=SHORTEST_PASSWORD)


async def change_password(visit: Visit) -> Response:
    if await _is_password(visit, "old"):
        return await _set_password(visit, is_first=False)
    return _ask_again(visit, False, "That is not the present password.")


async def log_out(visit: Visit) -> Response:
    await asyncio.to_thread(visit.stores.access.end_session, visit.token)
    visit.note("logout")
    response = visit.redirect(visit.url("/login"), ("done", "You are logged out."))
    visit.set_cookie(response, SESSION_COOKIE, "", 0)
    return response


async def _log_in(visit: Visit, owner: str, url: str) -> Response:
    access = visit.stores.access
    if visit.owner is not None:
        await asyncio.to_thread(access.end_session, visit.token)
    token, visit.owner = await asyncio.to_thread(access.start_session, owner), owner
    visit.note("login")
    response = visit.redirect(url)
    visit.set_cookie(response, SESSION_COOKIE, token, None)
    return response


def _typed(visit: Visit, name: str) -> str:
    """With any spaces at its ends."""
    return value[: LONGEST_PASSWORD + 1] if isinstance(value := visit.form.get(name), str) else ""


async def _is_password(visit: Visit, name: str) -> bool:
    site = visit.site
    if not site.logins.admit(visit.client):
        raise RefusedError(429, _TOO_MANY)
    try:
        async with site.hashing:
            is_right = await asyncio.to_thread(visit.stores.access.is_password, _typed(visit, name))
    except (FilterdError, OSError):
        site.logins.take_back(visit.client)
        raise
    if is_right:
        site.logins.forgive(visit.client)
    else:
        visit.note("login-failed")
    return is_right


async def _set_password(visit: Visit, is_first: bool) -> Response:
    if (password := _typed(visit, "new")) != _typed(visit, "again"):
        return _ask_again(visit, is_first, "The two passwords differ.")
    try:
        async with visit.site.hashing:
            await asyncio.to_thread(visit.stores.access.set_password, password, is_first)
    except FilterdError as error:
        return _ask_again(visit, is_first, f"It is not set: {error}.")
    response = await _log_in(visit, POSTMASTER, visit.url("/"))
    visit.note("set-password")
    return response


def _ask_again(visit: Visit, is_first: bool, cause: str) -> Response:
    notices = [("failed", cause)]
    return visit.page(
        "password", 400, is_first=is_first, shortest=SHORTEST_PASSWORD, notices=notices
    )


async def _check_set_up(visit: Visit) -> None:
    is_offered = visit.site.may_set_up(visit.request.path_params["token"])
    if not is_offered or await asyncio.to_thread(lambda: visit.stores.access.has_password):
        raise RefusedError(403, "This link has been used, or is not the latest one.")


async def _user_of_link(visit: Visit) -> str:
    token = visit.request.path_params["token"]
    if not (user := await asyncio.to_thread(visit.stores.access.user_of_link, token)):
        raise RefusedError(403, "This link has expired, or is not whole.")
    return user


async def _mail_link(visit: Visit, user: str) -> None:
    stores = visit.stores

    def has_mail() -> bool:
        recent = stores.history.latest(Query(recipient=user), 1)
        return bool(recent or stores.quarantine.names(Search(recipient=user)))

    try:
        if await asyncio.to_thread(has_mail) and visit.site.links_sent.admit(user):
            await asyncio.to_thread(send_link, stores.quarantine, visit.config, user)
            visit.note("mail-link", user=user)
    except (FilterdError, OSError) as error:
        log.error("web could not mail a link: %s", cause_of(error))
