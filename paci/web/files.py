"""Held and rejected files, and patients who may be one person."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response

from paci.archive.audit import record_view
from paci.archive.originals import load_exam, load_original
from paci.archive.people import near_matches
from paci.archive.queries import files_to_review
from paci.reports.pictures import exam_pictures
from paci.web.paging import PageNumber, Paging
from paci.web.site import SignedIn

router = APIRouter()

_PREVIEW_BYTES, _PREVIEW_LINES = 1500, 14
_MOST_PICTURED_EXAMS = 12


@router.get("/files")
def files(caller: SignedIn, page: PageNumber = 1) -> Response:
    with caller.archive.read() as connection:
        rows = list({row["file_id"]: row for row in files_to_review(connection)}.values())
    paging = Paging(page, len(rows))
    return caller.page("files.html", rows=rows[paging.rows.start : paging.rows.stop], paging=paging)


@router.get("/files/{file_id}")
def file(caller: SignedIn, file_id: Annotated[int, Path(ge=1, lt=2**31)]) -> Response:
    with caller.archive.read() as connection:
        rows = files_to_review(connection, file_id)[:_MOST_PICTURED_EXAMS]
        if not rows:
            raise HTTPException(404, "That file is settled, or is no longer there.")
        for row in rows:
            exam = row["exam_id"] and load_exam(connection, row["exam_id"])
            row["pictures"] = exam_pictures(exam, row["file_eye"]) if exam else []
        start = (load_original(connection, file_id) or b"")[:_PREVIEW_BYTES]
    record_view(caller.archive, caller.name, "file", file_id=file_id)
    lines = start.decode(errors="replace").splitlines()[:_PREVIEW_LINES]
    return caller.page("file.html", rows=rows, preview="\n".join(lines))


@router.get("/lists")
def lists(caller: SignedIn) -> Response:
    with caller.archive.read() as connection:
        pairs = near_matches(connection)
    return caller.page("lists.html", pairs=pairs)
