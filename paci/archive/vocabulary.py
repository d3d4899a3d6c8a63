"""The words that staff use in their lists. Case, spaces and punctuation do not matter."""

from collections.abc import Mapping, Sequence

from paci.errors import InvalidInput
from paci.formats.sheets import simplified

Spellings = Mapping[str, Sequence[str]]


def _spellings(**texts: str) -> Spellings:
    return {name: [name, *others.split(", ")] for name, others in texts.items()}


COLUMNS = _spellings(
    patient_id="id, patient, patient no, patient number, mrn, hospital no, hospital number, pid",
    name="patient name, full name",
    first_name="forename, given name",
    last_name="surname, family name",
    birth_date="dob, date of birth, born, birthday",
    eye="side, laterality",
    date="day",
    treatment="procedure, operation, treatment type, event, type, kind",
    treatment_date="procedure date, date of treatment, surgery date, treated on, planned date",
    status="treatment status, outcome, state",
    done="performed, completed, treated",
    planned="booked, waiting, listed",
    lens="lens type, lenses, lens wear, contact lens, contact lenses",
    start_date="start, from, since, started, lens start",
    end_date="end, to, until, stopped, lens end",
    diagnosis="dx, clinical diagnosis, label",
    diagnosis_date="date of diagnosis, diagnosed, diagnosed on",
)
ASSIGNMENT_COLUMNS = {name: COLUMNS[name] for name in ("patient_id", "eye")} | {
    **_spellings(file_id="file no", path="file, file name", date="visit date, exam date"),
    "exam_id": ["exam_id"],
}
TREATMENTS = _spellings(
    **{"cross-linking": "cxl, ccl, c3r, corneal cross-linking, collagen cross-linking, "
    "corneal collagen cross-linking, epi-off cxl, epi-on cxl, accelerated cxl"},
    rings="ring, icrs, intacs, keraring, ring segments, cairs",
    laser="prk, ptk, lasik, lasek, smile",
    graft="pk, pkp, dalk, keratoplasty, transplant, corneal graft",
    hydrops="acute hydrops",
    surgery="other surgery, cataract, cataract surgery",
)  # fmt: skip
LENSES = _spellings(
    none="no, no lens, glasses, spectacles",
    soft="scl, soft lens, soft toric",
    rigid="rgp, gp, hard, rigid lens, rigid gas permeable",
    scleral="scleral lens, sclerals, mini-scleral",
    hybrid="piggyback",
    **{"ortho-k": "orthokeratology"},
)
DIAGNOSES = _spellings(
    normal="healthy, control",
    suspect="keratoconus suspect, kc suspect, subclinical, forme fruste, ffkc",
    keratoconus="kc, kcn, clinical keratoconus",
    other="other disease",
)
STATUSES = _spellings(
    planned="waiting, listed, booked, scheduled", done="completed, performed", cancelled="canceled"
)
YES_NO = _spellings(yes="y, true, 1, x", no="n, false, 0")
BOTH_EYES = {
    simplified(text) for text in ("OU", "both", "both eyes", "BE", "bilateral", "OD+OS", "R+L")
}


def word(text: str, spellings: Spellings, what: str) -> str:
    for name, texts in spellings.items():
        if simplified(text) in map(simplified, texts) and "?" not in text:
            return name
    raise InvalidInput(f"{text!r} is not a known {what}: write one of {', '.join(spellings)}")
