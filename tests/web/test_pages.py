"""What the pages show and do, on both databases."""

import csv
import io
import re
from datetime import date

import pytest
from pypdf import PdfReader

from browsing import page_of, signed_in, words
from paci.archive.erasing import erase
from paci.web import paging
from support import day, export

HOSTILE = "=<script>alert(1)</script> & <b>Zoë $x$"


@pytest.fixture
def client(clinic):
    clinic.put_series("P1", "OD", [30, 40, 50])
    clinic.put_series("P2", "OS", [30, 45])
    clinic.put_series("P3", "OD", [0])
    clinic.put("stray.txt", export(copy=3))
    clinic.put("P3/2024-03-31_OD.txt", b"<b>no export</b>")
    clinic.ingest()
    with page_of(clinic) as page:
        yield signed_in(clinic, page, "clinician")


def listed(response):
    return re.findall(r'<td class="who">\s*<a [^>]*>([^<]*)', response.text)


def test_the_worklist_orders_filters_pages_and_searches(client, monkeypatch):
    born = date(date.today().year - 15, 1, 1)
    client.submit("/do/enter", patient_id="P3", name="José O'Ñandú", birth_date=str(born))
    assert listed(client.get("/"))[:3] == [
        "P1",
        "P2",
        "P3",
    ]  # new flag, to confirm, then the youngest overdue
    assert listed(client.get("/?tab=rescan")) == ["P2"]
    client.submit("/do/enter", patient_id="P1", birth_date="1990-01-01")
    assert set(listed(client.get("/?children=1"))) == {"P2", "P3"}  # P2 may be a child
    assert (
        "after a scan" in client.submit("/do/enter", patient_id="P1", birth_date=str(day(1))).text
    )
    everything = listed(client.get("/"))
    for typed in ("onandu JOSE", "p3", str(born), f"1 Jan {born.year}"):
        assert listed(found := client.search(typed)) == ["P3"]
        assert typed.split()[-1] not in str(found.url)
    assert "0 found" in words(client.search("%"))
    monkeypatch.setattr(paging, "ROWS_A_PAGE", 2)
    assert [x for n in (1, 2, 3) for x in listed(client.get(f"/?page={n}"))] == everything
    assert client.get("/?page=0").status_code == 400


def test_a_name_that_is_html_stays_text(client):
    client.submit("/do/enter", patient_id="P1", name=HOSTILE)
    address = client.patient_address("P1")
    for place in ("/", "/audit", address, f"{address}/compare/OD", f"{address}/report.html"):
        assert "<script>alert" not in (answer := client.get(place)).text
        assert HOSTILE in words(answer)
    assert (
        HOSTILE
        in PdfReader(io.BytesIO(client.get(f"{address}/report.pdf").content))
        .pages[0]
        .extract_text()
    )
    table = csv.DictReader(
        io.StringIO(client.get("/worklist.csv?tab=flags").content.decode("utf-8-sig"))
    )
    assert [(row["action"], row["name"]) for row in table] == [("review", f"'{HOSTILE}")]


def test_views_are_audited_and_erased_with_the_patient(client, clinic):
    address = client.patient_address("P2")
    client.get(address)
    client.get(f"{address}/report.pdf")
    seen = [(x["made_by"], x["action"], x["after"]) for x in clinic.json("audit")][-2:]
    assert seen == [
        ("clinician", f"view {x}", '{"patient_id": "P2"}') for x in ("patient", "report")
    ]
    (last,) = clinic.column("SELECT MAX(id) FROM audit")
    assert client.submit(f"/do/undo/{last}").status_code == 400
    erase(clinic.archive, "tester", "P2")
    assert "P2" not in words(client.get("/audit?views=1"))
    assert client.get(address).status_code == 404


def test_each_correction(client, clinic):
    def do(action, **fields):
        assert (answer := client.submit(f"/do/{action}", **fields)).status_code == 303, words(
            answer
        )

    def status(patient_id):
        return clinic.rows(
            f"SELECT status, review FROM eye_status WHERE patient_id = '{patient_id}'"
        )

    (reason,) = clinic.column("SELECT reason FROM eye_status WHERE patient_id = 'P1'")
    judged = {"patient_id": "P1", "eye": "OD", "note": "agreed"}
    assert "has changed since" in client.submit("/do/dismiss", **judged, seen_reason="older").text
    do("confirm", **judged, seen_reason=reason)
    assert status("P1") == [("progressing", "confirmed")]
    do("baseline", patient_id="P1", eye="OD", date=str(day(2)))
    assert status("P1") == [("baseline", None)]
    do(
        "enter",
        patient_id="P1",
        eye="OU",
        treatment="cross-linking",
        date=str(day(3)),
        status="done",
    )
    assert status("P1") == [("not_assessable", None)]
    assert "Cross-linking" in words(client.get(client.patient_address("P1")))
    do("enter", patient_id="P2", eye="OS", lens="rigid", start_date=str(day(1)), end_date="")
    assert clinic.column("SELECT COUNT(*) FROM visit_results WHERE lens_changed") == [1]

    (exam_id,) = clinic.column("SELECT exam_id FROM exam_results WHERE patient_id = 'P3'")
    do("exclude", exam_id=exam_id, note="blink")
    assert "No usable scan" in words(client.get(client.patient_address("P3")))
    do("include", exam_id=exam_id, note="fine after all")
    moved = {"exam_id": exam_id, "patient_id": "P4", "eye": "OS", "date": str(day(1))}
    assert "tick New patient" in client.submit("/do/move", **moved).text
    do("move", **moved, is_new="on")
    assert (status("P3"), status("P4")) == ([], [("baseline", None)])
    address = client.patient_address("P4")
    do("merge", patient_id="P4", into_id="P1")
    assert "Patient id P1" in words(client.get(address))

    (file_id,) = clinic.column("SELECT file_id FROM file_status WHERE state = 'rejected'")
    assert "<b>no export</b>" in words(client.get(f"/files/{file_id}"))
    do("ignore", file_id=file_id, note="a test")
    assert clinic.states()["P3/2024-03-31_OD.txt"] == "ignored"
    do("import", files={"list": b"MRN;DOB\nP2;01/02/2004"}, order="day-first")
    assert clinic.column("SELECT birth_date FROM patient_list WHERE patient_id = 'P2'") == [
        "2004-02-01"
    ]


def test_any_two_visits_compare(client):
    address = client.patient_address("P1")
    answer = client.get(f"{address}/compare/OD?first=2&second=1")
    assert f"{day(1)} to {day(2)}" in words(answer)
    assert client.get(f"{address}/compare/OD?first=9").status_code == 404
    assert client.get(f"{address}/compare/OS").status_code == 404
