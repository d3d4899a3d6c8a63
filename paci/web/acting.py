"""Corrections from forms. Each is the function that the command of the same name calls."""

from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Response
from starlette.datastructures import UploadFile

from paci.archive import corrections, importing
from paci.archive.ledger import Ledger, correction, undo
from paci.archive.vocabulary import COLUMNS
from paci.errors import InvalidInput
from paci.exam import Identity
from paci.reports.chart import STATUSES
from paci.spelling import DateOrder, parse_date, parse_eye, parse_patient_id
from paci.web.signing_in import own_address
from paci.web.site import Caller, Clinician

router = APIRouter()

_ORDERS: dict[str, DateOrder] = {"day-first": "day-first", "month-first": "month-first"}
_MOST_CHANGES_TOLD = 5


def _identity(ledger: Ledger, form: Caller) -> Identity:
    patient, eye, day = (form[name].strip() or None for name in ("patient_id", "eye", "date"))
    known = corrections.KnownIds(ledger)
    identity = corrections.typed_identity(ledger, patient, eye, day, known=known)
    if patient and identity.patient_id not in known.exact and not form["is_new"]:
        raise InvalidInput(f"no patient has the id {patient!r} yet: check it, or tick New patient")
    return identity


def _eye(form: Caller) -> tuple[str, str]:
    return form["patient_id"], parse_eye(form["eye"])


ACTIONS: dict[str, Callable[[Ledger, Caller], object]] = {
    "assign": lambda ledger, form: corrections.assign(
        ledger, form["file_id"], _identity(ledger, form), form["exam_id"] or None
    ),
    "ignore": lambda ledger, form: corrections.ignore(ledger, form["file_id"], form["note"]),
    "move": lambda ledger, form: corrections.move(ledger, form["exam_id"], _identity(ledger, form)),
    "exclude": lambda ledger, form: corrections.rule_on_scan(
        ledger, form["exam_id"], form["note"], usable=False
    ),
    "include": lambda ledger, form: corrections.rule_on_scan(
        ledger, form["exam_id"], form["note"], usable=True
    ),
    "merge": lambda ledger, form: corrections.merge(
        ledger, form["patient_id"], parse_patient_id(form["into_id"])
    ),
    "baseline": lambda ledger, form: corrections.set_baseline(
        ledger, *_eye(form), parse_date(form["date"])
    ),
    "confirm": lambda ledger, form: corrections.review_flag(
        ledger, *_eye(form), "confirmed", form["note"], form["seen_reason"]
    ),
    "dismiss": lambda ledger, form: corrections.review_flag(
        ledger, *_eye(form), "dismissed", form["note"], form["seen_reason"]
    ),
    "enter": lambda ledger, form: importing.enter(
        ledger, **{name: form[name].strip() for name in COLUMNS if name in form.form}
    ),
}


@router.post("/do/import")
def import_list(caller: Clinician) -> Response:
    if not isinstance(upload := caller.form.get("list"), UploadFile):
        raise InvalidInput("choose a CSV or xlsx file")
    with correction(caller.archive, caller.name, "import") as ledger:
        counts, unused = importing.import_list(
            ledger, upload.file.read(), _ORDERS.get(caller["order"])
        )
    return _done(caller, ledger, " ".join(importing.summary(counts, unused)))


@router.post("/do/undo/{audit_id:int}")
def undo_correction(caller: Clinician, audit_id: int) -> Response:
    with correction(caller.archive, caller.name, f"undo {audit_id}") as ledger:
        undo(ledger, min(audit_id, 2**31 - 1))
    return _done(caller, ledger, "Undone.")


@router.post("/do/{action}")
def act(caller: Clinician, action: str) -> Response:
    if action not in ACTIONS:
        raise HTTPException(404)
    with correction(caller.archive, caller.name, action) as ledger:
        ACTIONS[action](ledger, caller)
    # A moved scan may have been its patient's last, so the page follows it.
    moved_to = caller["patient_id"].strip() if action == "move" else ""
    return _done(caller, ledger, "Saved.", moved_to and caller.site.patient_address(moved_to))


def _done(caller: Caller, ledger: Ledger, message: str, address: str = "") -> Response:
    changes = [
        f"{patient_id} {eye} is now: {STATUSES[status] if status else 'without scans'}."
        for patient_id, eye, _, status in ledger.status_changes[:_MOST_CHANGES_TOLD]
    ]
    told = " ".join([message, *changes]) if ledger.audit_id else "Nothing changed."
    return caller.go_to(own_address(address or caller["back"]), told, ledger.audit_id)
