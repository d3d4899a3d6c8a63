import io
from datetime import date, datetime

import openpyxl
import pytest

from paci.archive.importing import import_assignments, import_list
from paci.errors import PaciError
from support import day, export

PATIENTS = [("007", "Zoë Adams", "2001-02-03"), ("P2", "Li Wei", "1999-12-25")]


def workbook():
    book = openpyxl.Workbook()
    for row in (["Patients"], [], ["ID", "Name", "DOB"], [7, "Zoë Adams", datetime(2001, 2, 3)]):
        book.active.append(row)
    book.active.append(["P2", "Li Wei", "25/12/1999"])
    book.active["A4"].number_format = "000"
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "patient_id,name,birth_date\n007,Zoë Adams,2001-02-03\nP2,Li Wei,1999-12-25".encode(),
        "List, May\n\nMRN;Forename;Surname;D.O.B.\n"
        "007;Zoë;Adams;03.02.2001\n;;;\nP2;Li;Wei;25.12.1999\n".encode("cp1252"),
        "Date of birth (m/d/y)\tID\tName\n"
        "2/3/2001 0:00\t007 \tZoë  Adams\n12/25/1999\tP2\tLi Wei".encode("utf-16"),
        workbook(),
    ],
    ids=["clean", "semicolons", "tabs", "xlsx"],
)
def test_patient_lists_as_staff_save_them(clinic, content):
    assert clinic.correct(import_list, content, None)
    assert clinic.rows("SELECT * FROM patient_list ORDER BY patient_id") == PATIENTS
    assert clinic.correct(import_list, content, None) is None


def test_all_rows_or_none_with_errors_by_row(clinic):
    clinic.put_series("007", "OD", [30])
    clinic.ingest()
    rows = ["007,OD,2024-01-01,cxl", "7,OD,2024-01-01,cxl", "P2,X,2024-01-01,cxl"]
    rows += ["P2,OD,01/02/2024,cxl", "P2,OD,2024-01-01,tea", "P2,OD,,cxl", "P2,OD,2024-01-01,cxl,x"]
    with pytest.raises(PaciError) as refused:
        clinic.correct(import_list, "\n".join(["id,eye,date,treatment", *rows]).encode(), None)
    causes = [
        "has '007' but no '7'",
        "not an eye",
        "day-first or month-first",
        "not a known treatment",
    ]
    causes += ["date is missing", "more cells"]
    for row, (line, cause) in enumerate(
        zip(str(refused.value).splitlines()[1:], causes, strict=True), 3
    ):
        assert f"row {row}:" in line
        assert cause in line
    assert not clinic.rows("SELECT * FROM eye_treatments")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,dob\nP1,2001-01-01\nP1,2002-02-02", "contradicts 2001-01-01"),
        (b"id,dob\nP1,13/01/2001\nP2,01/13/2001", "mixes day-first and month-first"),
        (b'id,name\nP1,"Ann\nP2,Bo', "stray quote"),
        (b"Pt,eye,date,procedure\nP1,R,2024-01-01,CXL", "header lacks patient_id"),
        (b"id,name\nP1,Ann\nTotal,1", "'1' is not a name"),
        (b"id,eye,date,procedure\nP1,R,2024-01-01,CXL?", "not a known treatment"),
        (b"id,eye,date,procedure,status\nP1,R,2024-01-01,CXL,", "status is missing"),
        (b"Waiting list\nid,eye,date,procedure\nP1,R,2024-01-01,CXL", "unclear whether"),
        (b"colour,size\nred,4", "no header row"),
        (b"PK not a workbook", "not a readable xlsx"),
    ],
)
def test_unclear_lists_are_refused(new_clinic, content, cause):
    with pytest.raises(PaciError, match=cause):
        new_clinic().correct(import_list, content, None)


def test_only_a_treatment_that_was_done_lowers_a_flag(clinic):
    clinic.put_series("P1", "OD", [30, 40, 50])
    clinic.ingest()
    for column, answer, expected in [
        ("Done?", "no", "progressing"),
        ("Planned", "yes", "progressing"),
        ("Done?", "yes", "not_assessable"),
        ("Outcome", "cancelled", "progressing"),
    ]:
        content = f"id,eye,date,procedure,{column}\nP1,R,{day(2)},CXL,{answer}"
        clinic.correct(import_list, content.encode(), None)
        assert clinic.column("SELECT status FROM eye_status") == [expected]


def test_context_reaches_the_assessment(clinic):
    clinic.put_series("P1", "OD", [30, 40, 50, 50])
    clinic.put_series("P2", "OD", [30, 30])
    clinic.ingest()
    born = date(day(3).year - 15, 1, 1)
    for content in (
        f"id,dob\nP1,{born}",
        f"id,side,date,procedure,status\nP1,both,{day(0)},CXL,done\nP2,R,{day(0)},CXL,waiting",
        f"id,eye,lens,from\nP2,OD,RGP,{day(1)}",
    ):
        clinic.correct(import_list, content.encode(), None)
    assert clinic.statuses() == ["baseline", "not_assessable", "baseline", "no_change"]
    assert clinic.statuses("P2") == ["baseline", "not_assessable"]
    assert (
        clinic.column("SELECT reason FROM follow_up ORDER BY patient_id")[0]
        == "OD: routine, under 18"
    )
    assert clinic.column("SELECT age FROM eye_status WHERE patient_id = 'P1'") == [
        date.today().year - born.year
    ]


def test_assigning_from_a_half_filled_list(clinic):
    for number in (1, 2):
        clinic.put(f"scan {number}.txt", export(copy=number))
    clinic.ingest()
    content = b"file;patient;eye;date\nscan 1.txt;P1;links;31.03.2024\nscan 2.txt;;;"
    with pytest.raises(PaciError, match="row 2: 'links' is not an eye"):
        clinic.correct(import_assignments, content, None)
    clinic.correct(import_assignments, content.replace(b"links", b"left"), None)
    assert clinic.states() == {"scan 1.txt": "stored", "scan 2.txt": "held"}
