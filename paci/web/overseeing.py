"""How the service is, and who did what."""

from itertools import groupby

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from paci.archive import audit, health
from paci.web.paging import ROWS_A_PAGE, PageNumber
from paci.web.site import SignedIn

router = APIRouter()


@router.get("/health")
def health_check(request: Request) -> Response:
    """For monitors. It says whether the service works, and nothing else."""
    is_well = request.app.state.site.service.is_well
    return PlainTextResponse("ok\n") if is_well else PlainTextResponse("failing\n", 503)


@router.get("/changes")
def changes(caller: SignedIn) -> Response:
    """An open page asks, to learn that it is out of date or that its session has ended."""
    return PlainTextResponse(caller.mark)


@router.get("/service")
def service(caller: SignedIn) -> Response:
    runs = caller.site.service.recent_runs()
    return caller.page("service.html", checks=health.check(caller.archive), runs=runs)


@router.get("/audit")
def audit_trail(caller: SignedIn, page: PageNumber = 1, views: bool = False) -> Response:
    with caller.archive.read() as connection:
        latest = range((page - 1) * ROWS_A_PAGE, page * ROWS_A_PAGE)
        rows = audit.history(connection, latest, views=views)
    entries = [list(entry) for _, entry in groupby(rows, key=lambda row: row["id"])][::-1]
    return caller.page(
        "audit.html",
        entries=entries,
        page=page,
        views=views,
        has_more=len(entries) == ROWS_A_PAGE,
        fixed=(None, *audit.NO_DECISIONS),
    )
