"""One request: who makes it, what they ask, and the ways to answer."""

import base64
import hashlib
import json
import logging
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import urlencode

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from filterd.addresses import ip_address_in
from filterd.state.access import POSTMASTER
from filterd.web.console.site import Site
from filterd.web.console.templating import render

log = logging.getLogger(__name__)

SESSION_COOKIE, _NOTICE_COOKIE = "filterd_session", "filterd_notice"

_LONGEST_VALUE, _NOTICE_BYTES = 1000, 2500

Notice = tuple[Literal["done", "failed"], str]


class RefusedError(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text


class Visit:
    def __init__(self, site: Site, request: Request) -> None:
        self.site, self.request, self.stores = site, request, site.stores
        self.config, self.pipeline = site.daemon.config, site.daemon.pipeline
        self.token = request.cookies.get(SESSION_COOKIE, "")
        self.owner: str | None = None  # who is logged in
        self.form = FormData()

    @property
    def is_postmaster(self) -> bool:
        return self.owner == POSTMASTER

    @property
    def who(self) -> str:
        return "the postmaster" if self.is_postmaster else self.owner or "nobody"

    @property
    def client(self) -> str:
        """As the proxy in front says. It only spreads a limit, so it need not be true."""
        forwarded = self.request.headers.get("x-forwarded-for", "").rpartition(",")[2].strip()
        peer = self.request.client
        return ip_address_in(forwarded) or (peer and peer.host) or "local"

    @property
    def form_token(self) -> str:
        """Against forged requests. Only a page of the session can know it."""
        return hashlib.sha256(f"form {self.token}".encode(errors="replace")).hexdigest()

    def get(self, name: str) -> str:
        """From the form of a POST, or else the query."""
        value = (self.form if self.request.method == "POST" else self.request.query_params).get(
            name
        )
        return value.strip()[:_LONGEST_VALUE] if isinstance(value, str) else ""

    def scope(self, name: str) -> str | None:
        """Whose mail is meant. The postmaster may say, and for a user it is their own."""
        if not self.is_postmaster:
            assert self.owner
            return self.owner
        return self.get(name) if self.get(name).strip("@<>/ ") else None

    def own(self, recipients: list[str] | tuple[str, ...]) -> list[str]:
        """A user never learns who else a message was for."""
        return [
            it for it in recipients if self.is_postmaster or self.stores.users.of(it) == self.owner
        ]

    def url(self, path: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        return self.site.prefix + path + (f"?{urlencode(given, errors='replace')}" if given else "")

    def note(self, action: str, **details: object) -> None:
        """In the log, with text quoted as JSON."""
        fields = {"by": self.who, "client": self.client, **details}
        log.info(
            "web %s %s", action, " ".join(f"{it}={json.dumps(to)}" for it, to in fields.items())
        )

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        notices = [*self._notices(), *values.pop("notices", ())]
        response = HTMLResponse(render(template, visit=self, notices=notices, **values), status)
        if _NOTICE_COOKIE in self.request.cookies:
            self.set_cookie(response, _NOTICE_COOKIE, "", 0)
        return response

    def redirect(self, url: str, *notices: Notice) -> Response:
        """The notices show once, on the next page."""
        response, kept = RedirectResponse(url, 303), [(it, text[:300]) for it, text in notices[:6]]
        while len(text := json.dumps(kept).encode()) > _NOTICE_BYTES:
            kept.pop()
        if kept:
            self.set_cookie(response, _NOTICE_COOKIE, base64.urlsafe_b64encode(text).decode(), 60)
        return response

    def back(self, default: str) -> str:
        """The page that a form says it was on, if that is one of the console's."""
        path = self.get("back")
        is_own = path.startswith(self.site.prefix + "/") and not path.startswith(("//", "/\\"))
        return path if is_own and path.isascii() and path.isprintable() else self.url(default)

    def set_cookie(self, response: Response, name: str, value: str, seconds: int | None) -> None:
        url, host = self.site.web.url, self.request.headers.get("host", "")
        origin = self.request.headers.get("origin", "")
        is_secure = bool(url and url.origin.startswith("https:")) and origin != f"http://{host}"
        path = self.site.prefix or "/"
        response.set_cookie(name, value, seconds, path=path, secure=is_secure, httponly=True)

    def _notices(self) -> list[Notice]:
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            listed = json.loads(base64.urlsafe_b64decode(self.request.cookies[_NOTICE_COOKIE]))
            return [("done" if kind == "done" else "failed", str(text)) for kind, text in listed]
        return []
