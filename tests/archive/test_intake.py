import os
import random
from datetime import date, timedelta

import pytest

from paci.archive import exporting, sources
from paci.archive.intake import Settling
from paci.archive.originals import load_exam
from paci.archive.reading import read_files
from paci.archive.storing import store
from support import day, exam_of, export, results_of, with_lines

NAME = "P1/2024-03-31_OD.txt"


def test_every_kind_of_file_gets_its_state(clinic, tmp_path):
    (tmp_path / "outside.txt").write_bytes(export(copy=7))
    files = {
        NAME: (export(), "stored"),
        "P1/2024-03-31_OD_copy.txt": (export().replace(b"\r", b""), "duplicate"),
        "P2/2024-03-31_OD.txt": (export(), "held"),
        "scan.txt": (export(copy=1), "held"),
        "P1/2024-04-01_OD.txt": (export()[:50_000], "rejected"),
        "P1/Thumbs.db": (b"x", "ignored"),
        "P1/2024-04-02_OD.txt.part": (export(copy=2), "ignored"),
    }
    for name, (content, _) in files.items():
        clinic.put(name, content)
    (clinic.exports / "P1/2024-05-05_OD.txt").symlink_to(tmp_path / "outside.txt")
    (clinic.exports / "P9").symlink_to(tmp_path)
    clinic.ingest()
    links = {"P1/2024-05-05_OD.txt": "ignored", "P9": "ignored"}
    assert clinic.states() == {name: state for name, (_, state) in files.items()} | links
    assert "already stored under P1, OD, 2024-03-31" in clinic.reason("P2/2024-03-31_OD.txt")
    assert clinic.rows("SELECT patient_id, eye, visit_date, device, usable FROM exam_results") == [
        ("P1", "OD", "2024-03-31", "CSO", 1)
    ]
    assert {name: (clinic.exports / name).read_bytes() for name in files} == {
        name: content for name, (content, _) in files.items()
    }


def with_other_elevations(content):
    def change(lines):
        lines[-5000:-4000] = [line.replace(b"-0,", b"-0,0") for line in lines[-5000:-4000]]

    return with_lines(content, change)


GOOD, BAD = export(), with_other_elevations(export())
NO_SURFACE = GOOD.replace(b"Elevazioni", b"Curvature")


@pytest.mark.parametrize(
    "arrivals",
    [
        [(NAME, GOOD), ("P9/2024-03-31_OD.txt", BAD)],
        [(NAME, GOOD), ("P1/2024-03-31_OD_2.txt", BAD)],
        [(NAME, BAD), (NAME, GOOD)],
        [("scan.txt", BAD), (NAME, GOOD)],
        [(NAME, GOOD), ("P1/2024-03-31_OD_2.txt", NO_SURFACE)],
        [(NAME, NO_SURFACE), ("P1/2024-03-31_OD_2.txt", GOOD)],
    ],
    ids=["held", "duplicate", "overwritten", "held first", "poorer later", "fuller later"],
)
def test_of_copies_that_differ_the_fullest_and_then_the_stored_one_counts(clinic, arrivals):
    good, bad = (results_of(exam_of(content)).values["kmax_d"] for content in (GOOD, BAD))
    assert good != bad
    for name, content in arrivals:
        clinic.put(name, content)
        clinic.ingest()
    assert clinic.rows("SELECT patient_id, kmax_d FROM visit_results") == [("P1", good)]
    assert clinic.recompute() == []
    assert clinic.rows("SELECT patient_id, kmax_d FROM visit_results") == [("P1", good)]
    with clinic.archive.read() as connection:
        pictured = load_exam(connection, exam_of(GOOD).id)
    assert results_of(pictured).values["kmax_d"] == good


def test_taking_in_twice_changes_nothing(clinic):
    clinic.put_series("P1", "OD", [30, 40])
    stray = clinic.put("scan.txt", export())
    clinic.ingest()
    before = clinic.views(), clinic.rows("SELECT * FROM file_status ORDER BY path")
    assert not clinic.ingest()
    os.utime(stray, (1, 1))
    assert clinic.ingest() == {"unchanged": 1}
    assert (clinic.views(), clinic.rows("SELECT * FROM file_status ORDER BY path")) == before


@pytest.mark.parametrize("seed", range(3))
def test_any_arrival_order_ends_in_the_same_views(new_clinic, new_url, seed):
    at_once, by_turns, rng = new_clinic(), new_clinic(new_url()), random.Random(seed)
    files = [
        (f"P{patient}/{day(rng.randrange(4))}_{rng.choice(['OD', 'OS'])}_{n}.txt", content)
        for patient in (1, 2)
        for n in range(9)
        for content in [
            export(rng.choice([0, 30, 31, 45]), patient * 10 + n, lid_mm=rng.choice([2.2, 3.6]))
        ]
    ]
    files += [(files[0][0] + ".copy", files[0][1]), ("scan.txt", files[1][1]), ("P1/x.txt", b"?")]
    for name, content in files:
        at_once.put(name, content)
    at_once.ingest()
    rng.shuffle(files)
    for name, content in files:
        by_turns.put(name, content)
        if rng.random() < 0.7:
            by_turns.ingest()
    by_turns.ingest()
    assert by_turns.views() == at_once.views()
    assert sorted(by_turns.states().values()) == sorted(at_once.states().values())


def test_explaining_the_cso_flag_releases_held_files(clinic):
    clinic.put("P1/2024-03-31.txt", export(right_eye=False))
    assert clinic.ingest() == {"held": 1}
    clinic.configure_source("cso_true_eye = 'OD'\ndevice = 'Room 1'")
    clinic.ingest()
    assert clinic.rows("SELECT eye, device FROM exam_results") == [("OS", "Room 1")]
    clinic.configure_source("cso_true_eye = 'OD'\ndevice = 'New machine'")
    clinic.put("P1/2024-09-30.txt", export(60, right_eye=False))
    clinic.ingest()
    assert clinic.statuses(eye="OS") == ["baseline", "baseline"]


def test_one_id_with_two_birth_dates_is_held(clinic):
    clinic.configure_source("layouts = ['{patient} {birth_date}/{date}_{eye}*']")
    clinic.put("P1 2001-01-01/2024-03-31_OD.txt", export())
    clinic.put("P1 2002-02-02/2024-09-30_OD.txt", export(copy=1))
    assert clinic.ingest() == {"stored": 1, "held": 1}
    assert "two birth dates" in clinic.reason("P1 2002-02-02/2024-09-30_OD.txt")


def test_a_file_held_under_the_wrong_folder_is_stored_under_the_right_one(clinic):
    clinic.put(NAME, export())
    assert clinic.ingest(clinic.exports / "P1") == {"held": 1}
    assert clinic.ingest() == {"stored": 1}


def test_renaming_a_held_file_settles_it(clinic):
    stray = clinic.put("scan.txt", export())
    clinic.ingest()
    stray.rename(clinic.exports / "P1_2024-03-31_OD.txt")
    clinic.ingest()
    assert clinic.states() == {"P1_2024-03-31_OD.txt": "stored"}


def test_a_file_changed_in_place_is_a_new_version(clinic, tmp_path):
    versions = export(60), export(30), b"ruined"
    for content in versions:
        clinic.put(NAME, content)
        clinic.ingest()
    assert clinic.rows("SELECT state, version FROM file_status") == [("rejected", 3)]
    assert clinic.column("SELECT usable FROM exam_results ORDER BY kmax_d") == [1, 0]
    assert clinic.column("SELECT kmax_d FROM visit_results") == clinic.column(
        "SELECT MIN(kmax_d) FROM exam_results"
    )
    exporting.export_originals(clinic.archive, tmp_path / "out")
    assert {path.read_bytes() for path in tmp_path.glob("out/*/P1/*")} == set(versions)


def test_an_overwritten_held_file_can_still_be_assigned(clinic):
    for cone_um in (30, 40):
        clinic.put("export.txt", export(cone_um))
        clinic.ingest()
    assert clinic.column("SELECT state FROM file_status") == ["held", "held"]


def test_an_unfinished_file_waits_and_an_old_one_is_rejected(clinic):
    path = clinic.put(NAME, export()[:50_000])
    source_id = sources.register(clinic.archive, clinic.archive.settings.source_at(clinic.exports))

    def look():
        (found,) = sources.sweep(clinic.archive, source_id, clinic.exports).changed
        store(clinic.archive, [Settling(60).apply(*read_files([found]))])
        return clinic.states()[NAME]

    assert look() == "waiting"
    os.utime(path, (1, 1))
    assert look() == "rejected"
    assert "cut off" in clinic.reason(NAME)


def test_odd_names_stay_text(clinic):
    patient_id = "O'Brien; DROP TABLE exams; %é"
    clinic.put(f"{patient_id}/2024-03-31_OD.txt", export().replace(b"Esame :", b"Esame : \0"))
    clinic.put(os.fsdecode(b"caf\xe9.txt"), export(copy=1))
    assert clinic.ingest() == {"stored": 1, "held": 1}
    assert not clinic.ingest()
    assert clinic.column("SELECT patient_id FROM eye_status") == [patient_id]


def test_due_dates_follow_status_and_settings(clinic):
    clinic.put_series("P1", "OD", [30, 40, 50])
    clinic.put_series("P2", "OD", [30, 30, 30])
    clinic.put(f"P3/{date.today()}_OD.txt", export())
    clinic.ingest()
    due = day(2) + timedelta(30)
    query = "SELECT due_date, days_overdue, reason FROM follow_up ORDER BY patient_id"
    first, _, third = clinic.rows(query)
    assert first == (str(due), (date.today() - due).days, "OD: progressing")
    assert third[1] == 0
    clinic.configure("[follow_up]\nadult_days = 10")
    assert clinic.rows(query)[1][0] == str(day(2) + timedelta(10))
