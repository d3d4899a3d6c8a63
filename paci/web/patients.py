"""One patient: both eyes, any two visits side by side, and the report."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Response

from paci.archive.audit import record_view
from paci.errors import InvalidInput
from paci.reports.chart import Chart, load_chart
from paci.reports.html import html_report
from paci.reports.model_map import load_model_map
from paci.reports.pdf import pdf_report
from paci.reports.pictures import change_pictures, exam_pictures
from paci.reports.values import comparison_table
from paci.web.site import Caller, SignedIn

router = APIRouter(prefix="/patients/{handle}")

_REPORTS = {"pdf": (pdf_report, "application/pdf"), "html": (html_report, "text/html")}


@router.get("")
def patient(caller: SignedIn, handle: str) -> Response:
    chart = _open_chart(caller, handle, "patient")
    with caller.archive.read() as connection:
        on_map = load_model_map(connection, chart.patient["patient_id"])
    return caller.page("patient.html", chart=chart, on_map=on_map)


@router.get("/compare/{eye}")
def compare(
    caller: SignedIn, handle: str, eye: Literal["OD", "OS"], first: int = 0, second: int = -1
) -> Response:
    """`first` and `second` are places in the eye's list of visits."""
    chart = _open_chart(caller, handle, "comparison", with_maps=False)
    try:
        own = chart.eyes[eye]
        places = sorted(range(len(own.visits))[place] for place in (first, second))
    except LookupError:
        raise HTTPException(404, "The eye has no such visit.") from None
    earlier, later = visits = [own.visits[place] for place in places]
    with caller.archive.read() as connection:
        exams = [own.exam_at(connection, visit) for visit in visits]
    return caller.page(
        "compare.html",
        chart=chart,
        eye=own,
        places=places,
        sides=[(v, exam_pictures(x, eye) if x else []) for v, x in zip(visits, exams, strict=True)],
        change=change_pictures(exams[0], exams[1], eye, earlier, later),
        values=comparison_table(earlier, later),
    )


@router.get("/report.{kind}")
def report(caller: SignedIn, handle: str, kind: Literal["pdf", "html"]) -> Response:
    write, media_type = _REPORTS[kind]
    attached = {"content-disposition": f'attachment; filename="report.{kind}"'}
    return Response(write(_open_chart(caller, handle, "report")), 200, attached, media_type)


def _open_chart(caller: Caller, handle: str, what: str, *, with_maps: bool = True) -> Chart:
    """Nothing is shown until the audit has who saw it."""
    patient_id = caller.site.sealer.unseal("patient", handle)
    try:
        with caller.archive.read() as connection:
            chart = load_chart(connection, patient_id or "", with_maps=with_maps)
    except InvalidInput:
        raise HTTPException(404, "No patient is at this address. Try the search.") from None
    record_view(caller.archive, caller.name, what, patient_id=chart.patient["patient_id"])
    return chart
