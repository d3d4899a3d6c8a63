import random
from datetime import date

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from paci.archive import audit, calibrating, importing, ledger
from paci.archive import corrections as c
from paci.errors import InvalidInput
from paci.exam import Identity
from paci.simulate.clinic import clinic_scans
from support import day, export

FLAGGED = ["baseline", "possible", "progressing"]


@pytest.fixture
def clinic(clinic):
    clinic.put_series("P1", "OD", [30, 40, 50])
    clinic.put_series("P2", "OD", [60, 60])
    clinic.put("scan.txt", export(50, 1))
    clinic.ingest()
    return clinic


def exam_id(clinic, visit):
    where = f"patient_id = 'P1' AND visit_date = '{day(visit)}'"
    return clinic.column(f"SELECT exam_id FROM exam_results WHERE {where}")[0]


def eye(clinic):
    return clinic.rows("SELECT status, review FROM eye_status WHERE patient_id = 'P1'")[0]


@pytest.mark.parametrize("seed", range(2))
def test_undoing_corrections_restores_the_views(clinic, seed):
    first, last = exam_id(clinic, 0), exam_id(clinic, 2)
    lists = b"id,dob,eye,date,treatment\nP1,2010-01-01,OD,2022-12-01,cxl\nP7,2000-01-01,,,"
    steps = [
        lambda: clinic.correct(c.assign, "scan.txt", Identity("P3", "OS", day(1))),
        lambda: clinic.correct(c.move, first, Identity(visit_date=day(-1))),
        lambda: clinic.correct(c.rule_on_scan, last, "blinked", usable=False),
        lambda: clinic.correct(c.merge, "P2", "P1"),
        lambda: clinic.correct(c.set_baseline, "P2", "OD", day(1)),
        lambda: clinic.correct(importing.import_list, lists, None),
    ]
    random.Random(seed).shuffle(steps)
    done = []
    for step in [lambda: clinic.correct(c.review_flag, "P1", "OD", "dismissed", "noise"), *steps]:
        before = clinic.views(), clinic.states()
        done.append((step(), before))
        assert done[-1][0]
    assert clinic.views() != done[0][1][0]
    for audit_id, before in reversed(done):
        clinic.correct(ledger.undo, audit_id)
        assert (clinic.views(), clinic.states()) == before


def test_assigning_reassesses_and_is_audited(clinic):
    with pytest.raises(InvalidInput, match="does not settle the eye or the date"):
        clinic.correct(c.assign, "scan.txt", Identity("P1"))
    clinic.correct(c.assign, "scan.txt", Identity("P1", "OD", day(3)))
    assert clinic.statuses() == [*FLAGGED, "progressing"]
    with clinic.archive.read() as connection:
        (entry,) = audit.history(connection)
    assert (entry["made_by"], entry["before"]) == ("tester", None)
    assert entry["after"]["visit_date"] == str(day(3))


def test_assigning_a_conflicting_copy_moves_the_scan(clinic):
    name = f"P5/{day(2)}_OS.txt"
    clinic.put(name, (clinic.exports / f"P1/{day(2)}_OD.txt").read_bytes())
    assert clinic.ingest() == {"held": 1}
    clinic.correct(c.assign, name, Identity())
    assert (clinic.statuses(), clinic.statuses("P5", "OS")) == (FLAGGED[:2], ["baseline"])


@pytest.mark.parametrize("change", ["UPDATE audit SET made_by = 'x'", "DELETE FROM audit_changes"])
def test_the_audit_is_append_only(clinic, change):
    clinic.correct(c.ignore, "scan.txt", "a test scan")
    assert clinic.states()["scan.txt"] == "ignored"
    with pytest.raises(DBAPIError, match="append-only"), clinic.archive.write() as connection:
        connection.execute(text(change))


def test_an_overtaken_correction_cannot_be_undone(clinic):
    first = clinic.correct(c.rule_on_scan, exam_id(clinic, 2), "blinked", usable=False)
    clinic.correct(c.rule_on_scan, exam_id(clinic, 2), "fine after all", usable=True)
    with pytest.raises(InvalidInput, match="has changed since"):
        clinic.correct(ledger.undo, first)


def test_later_files_follow_a_merge(clinic):
    clinic.correct(c.merge, "P2", "P1")
    clinic.put(f"P2/{day(5)}_OS.txt", export(20))
    clinic.ingest()
    assert clinic.column("SELECT DISTINCT patient_id FROM exam_results") == ["P1"]
    assert clinic.column("SELECT patient_id FROM follow_up") == ["P1"]


def test_a_dismissed_flag_returns_only_on_new_evidence(clinic):
    clinic.correct(c.review_flag, "P1", "OD", "dismissed", "lens warpage")
    assert (eye(clinic), clinic.statuses()) == (("no_change", "dismissed"), FLAGGED)
    for visit, cone_um, expected in ((3, 50, "no_change"), (4, 65, "possible")):
        clinic.put(f"P1/{day(visit)}_OD.txt", export(cone_um, 5))
        clinic.ingest()
        assert eye(clinic) == (expected, None)


def test_a_confirmed_flag_stays_confirmed(clinic):
    clinic.correct(c.review_flag, "P1", "OD", "confirmed", "listed")
    clinic.put(f"P1/{day(3)}_OD.txt", export(60, 5))
    clinic.ingest()
    assert eye(clinic) == ("progressing", "confirmed")


def test_recompute_restores_results_keeps_corrections_and_lists_changes(clinic):
    clinic.correct(c.assign, "scan.txt", Identity("P1", "OD", day(3)))
    before = clinic.views()
    with clinic.archive.write() as connection:  # as an older method might have left it
        connection.execute(text("UPDATE results SET kmax_d = 0"))
        connection.execute(text("UPDATE visits SET status = 'no_change' WHERE status = 'possible'"))
    changed = clinic.recompute()
    assert [(row["visit_date"], row["before"], row["after"]) for row in changed] == [
        (day(1), "no_change", "possible")
    ]
    assert clinic.views() == before


def test_calibration_applies_and_can_be_undone(clinic):
    for scan in clinic_scans(9, 5, date(2024, 1, 1), seed=1):
        clinic.put(scan.name, scan.content)
    clinic.ingest()
    before = clinic.views()
    with clinic.archive.read() as connection:
        table = calibrating.calibrate(connection)
    audit_id = clinic.correct(calibrating.apply_calibration, table)
    with clinic.archive.read() as connection:
        lead = calibrating.calibrate(connection)[0]
    assert lead["used_between_days"] == lead["found_between_days"] != lead["default_between_days"]
    assert clinic.views()["visit_evidence"] != before["visit_evidence"]
    clinic.correct(ledger.undo, audit_id)
    assert clinic.views() == before
