"""Every page of the console, and who may ask for it."""

from functools import cache, partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from filterd.web.assets import joined
from filterd.web.console.guard import Page, guarded
from filterd.web.console.pages import explain, history, lists, login, overview, quarantine
from filterd.web.console.site import Site
from filterd.web.console.visit import RefusedError, Visit

_ASSETS = {
    "style.css": ("text/css", ("base.css", "console.css")),
    "script.js": ("text/javascript", ("elements.js", "chart.js", "console.js")),
    "icon.svg": ("image/svg+xml", ("icon.svg",)),
}
_joined = cache(joined)


async def _asset(visit: Visit) -> Response:
    if not (found := _ASSETS.get(visit.request.path_params["name"])):
        return await _missing(visit)
    return Response(_joined("console", *found[1]), media_type=found[0])


async def _missing(visit: Visit) -> Response:
    raise RefusedError(404, "There is no such page.")


PAGES = (
    Page("GET", "/assets/{name}", _asset, "anyone"),
    Page("GET", "/login", login.show, "anyone"),
    Page("POST", "/login", login.with_password, "anyone"),
    Page("POST", "/link", login.mail_link, "anyone"),
    Page("GET", "/link/{token}", login.show_link, "anyone"),
    Page("POST", "/link/{token}", login.with_link, "anyone"),
    Page("GET", "/setup/{token}", login.show_set_up, "anyone"),
    Page("POST", "/setup/{token}", login.set_up, "anyone"),
    Page("POST", "/logout", login.log_out, "user"),
    Page("GET", "/password", login.show_password, "postmaster"),
    Page("POST", "/password", login.change_password, "postmaster"),
    Page("GET", "/", overview.show, "user"),
    Page("GET", "/history", history.search, "user"),
    Page("GET", "/history/{number}", history.show, "user"),
    Page("GET", "/quarantine", quarantine.search, "user"),
    Page("POST", "/quarantine/release", quarantine.release, "user"),
    Page("POST", "/quarantine/delete", quarantine.delete, "user"),
    Page("POST", "/quarantine/learn", quarantine.learn, "postmaster"),
    Page("GET", "/quarantine/{id}", quarantine.show, "user"),
    Page("GET", "/lists", lists.show, "user"),
    Page("POST", "/lists/add", lists.add, "user"),
    Page("POST", "/lists/remove", lists.remove, "user"),
    Page("GET", "/explain", explain.show, "postmaster"),
    Page("POST", "/explain", explain.explain_upload, "postmaster", explain.FORM_BYTES),
    Page("POST", "/explain/learn", explain.learn, "postmaster", explain.FORM_BYTES),
)


def application(site: Site) -> Starlette:
    async def missing(request: Request, _: Exception) -> Response:
        return await guarded(site, Page("GET", "", _missing, "user"), request)

    routes = [
        Route(site.prefix + page.path, partial(guarded, site, page), methods=[page.method])
        for page in PAGES
    ]
    if site.prefix:
        home = Page("GET", "", overview.show, "user")
        routes.append(Route(site.prefix, partial(guarded, site, home), methods=["GET"]))
    app = Starlette(routes=routes, exception_handlers={HTTPException: missing})
    app.router.redirect_slashes = False  # it would name the host behind the proxy
    return app
