"""The application: its routes, the guards before all of them, and its errors."""

import logging
from collections.abc import Awaitable, Callable
from urllib.parse import urlencode, urlsplit

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from paci.errors import PaciError
from paci.reports.html import STYLE
from paci.settings import is_loopback
from paci.web import acting, files, overseeing, patients, signing_in, worklist
from paci.web.site import Caller, Site

log = logging.getLogger("paci.page")

ROUTERS = [part.router for part in (signing_in, worklist, patients, files, acting, overseeing)]
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def make_app(site: Site) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = site
    for router in ROUTERS:
        app.include_router(router)
    app.add_route("/static/chart.css", lambda _: Response(STYLE, media_type="text/css"))
    app.mount("/static", StaticFiles(packages=[("paci.web", "static")]))
    app.middleware("http")(_guard)
    for kind in (HTTPException, RequestValidationError, PaciError):
        app.add_exception_handler(kind, _explain)
    return app


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response: Response
    try:
        refusal = _refusal(request)
        response = PlainTextResponse(*refusal) if refusal else await answer(request)
    except Exception as error:  # its text may hold patient data
        log.warning("A request to the page failed: %s", type(error).__name__)
        response = PlainTextResponse("That failed. Try again, or see the service's log.", 500)
    response.headers.update(_HEADERS)
    return response


def _refusal(request: Request) -> tuple[str, int] | None:
    public = urlsplit(request.app.state.site.archive.settings.page.url or "")
    host = request.headers.get("host", "")
    # Another name that resolves here is someone else's site, reading through a user's browser.
    name = request.url.hostname
    if not (name and name == public.hostname) and not is_loopback(name):
        return "This is not the page's address: see url under [page] in paci.toml.", 400
    if request.url.scheme != "https" and not (request.client and is_loopback(request.client.host)):
        return "Beyond loopback the page needs TLS. A proxy must send X-Forwarded-Proto.", 403
    if request.method == "POST":
        own = (f"{request.url.scheme}://{host}", f"https://{public.netloc}")
        foreign = request.headers.get("origin", own[0]) not in own
        if foreign or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            return "The form came from another site.", 403
    return None


def _explain(request: Request, error: Exception) -> Response:
    caller = getattr(request.state, "caller", None) or Caller(request)
    if isinstance(error, HTTPException):
        status, problem = error.status_code, error.detail
    elif isinstance(error, PaciError):
        status, problem = 400, f"{str(error)[0].upper()}{str(error)[1:]}."
    else:
        status, problem = 400, "That address is not one that the page gave out."
    if caller.is_script:
        return PlainTextResponse(problem, status)
    if status == 401:
        wanted = request.method == "GET" and request.url.path != "/"
        return caller.go_to(
            f"/sign-in?{urlencode({'then': request.url.path})}" if wanted else "/sign-in"
        )
    return caller.page("error.html", status, problem=problem)
