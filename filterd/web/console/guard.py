"""What every request must pass before its page is made, and what every answer carries."""

import asyncio
import hmac
import logging
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from filterd.addresses import ip_address_in
from filterd.errors import DatabaseError, FilterdError, cause_of
from filterd.runtime.admission import is_stranger
from filterd.web.console.site import Site
from filterd.web.console.visit import RefusedError, Visit

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_MOST_FIELDS = 1100
_UPLOAD_SECONDS = 120


class Page(NamedTuple):
    method: Literal["GET", "POST"]
    path: str
    make: Callable[[Visit], Awaitable[Response]]
    audience: Literal["anyone", "user", "postmaster"]  # the postmaster may do all that a user may
    most_bytes: int = 1 << 16


async def guarded(site: Site, page: Page, request: Request) -> Response:
    visit, peer = Visit(site, request), request.client
    if is_stranger(peer.host if site.web.listen.port and peer else None, visit.config.web):
        response: Response = PlainTextResponse("This client is not in web.client_networks.\n", 403)
    elif not _is_own_host(site, request.headers.get("host", "")):
        response = PlainTextResponse("The console is not known by this name: see web.url.\n", 421)
    else:
        response = await _answer(visit, page)
    response.headers.update(_HEADERS)
    return response


async def _answer(visit: Visit, page: Page) -> Response:
    try:
        if visit.token:
            owner = await asyncio.to_thread(visit.stores.access.owner_of_session, visit.token)
            visit.owner = owner and visit.stores.users.by_alias(owner)
        if page.audience != "anyone" and visit.owner is None:
            url = visit.request.url
            back = f"{url.path}?{url.query}".rstrip("?") if page.method == "GET" else ""
            return visit.page("login", 401, back=back)
        if page.audience == "postmaster" and not visit.is_postmaster:
            raise RefusedError(403, "This page is for the postmaster.")
        if page.method == "POST":
            await _read_form(visit, page)
        return await page.make(visit)
    except RefusedError as refusal:
        return visit.page("refusal", refusal.status, text=refusal.text)
    except Exception as error:  # a traceback might quote mail
        log.error("web %s %s failed: %s", page.method, page.path, cause_of(error))
        is_known = visit.is_postmaster and isinstance(error, FilterdError | OSError)
        text = "That did not work. The filter's log says why."
        if is_known or isinstance(error, DatabaseError):
            text = cause_of(error) if is_known else "The database cannot be used just now."
        return visit.page("refusal", 503, text=text)
    finally:
        await visit.form.close()


async def _read_form(visit: Visit, page: Page) -> None:
    request = visit.request
    if not _is_from_own_page(visit.site, request):
        raise RefusedError(403, "That request came from another site.")
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        raise RefusedError(411, "The request does not say how long it is.")
    if int(length) > page.most_bytes:
        raise RefusedError(413, "That is too large.")
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            visit.form = await request.form(
                max_files=1, max_fields=_MOST_FIELDS, max_part_size=page.most_bytes
            )
    except (HTTPException, ClientDisconnect, TimeoutError, ValueError):
        raise RefusedError(400, "The form could not be read.") from None
    given = visit.get("form_token").encode(errors="replace")
    if page.audience != "anyone" and not hmac.compare_digest(given, visit.form_token.encode()):
        raise RefusedError(403, "That form is out of date. Go back, reload the page and try again.")


def _is_own_host(site: Site, host: str) -> bool:
    """Any other name could be one that a hostile site has pointed at this machine."""
    name = (
        host.lower().partition("]")[0].lstrip("[")
        if "]" in host
        else host.lower().partition(":")[0]
    )
    known = (
        "localhost",
        site.web.listen.host,
        site.web.url and site.web.url.host.partition(":")[0],
    )
    return name in known or ip_address_in(name) is not None


def _is_from_own_page(site: Site, request: Request) -> bool:
    """Browsers say where a form was. This also covers the forms that have no session yet."""
    headers = request.headers
    if fetched_from := headers.get("sec-fetch-site"):
        return fetched_from in ("same-origin", "none")
    own = (None, f"http://{headers.get('host')}", site.web.url and site.web.url.origin)
    return headers.get("origin") in own
