"""Exams in several files, and patients known by name."""

import random
import shutil
from dataclasses import replace
from datetime import date, datetime, time

import pytest

from paci.archive import corrections, erasing, importing, ledger, people
from paci.archive.integrity import verify
from paci.errors import InvalidInput
from paci.exam import Identity
from paci.simulate.cornea import Cornea
from paci.simulate.exports import Sitting, medmont_export, pentacam_files
from support import CLINICAL_VIEWS, SAMPLES, day, needs_samples


def sitting(visit=0, **changes):
    front = Cornea(43, 44 + visit / 100 + len(str(changes)) / 1000)
    return replace(Sitting(front, taken=datetime.combine(day(visit), time(9))), **changes)


def put(clinic, *sittings):
    for one in sittings:
        clinic.put(*next(iter(pentacam_files(one).items())))
    return clinic.ingest()


def patient_ids(clinic):
    return clinic.column("SELECT patient_id FROM exam_results ORDER BY visit_date")


@pytest.mark.parametrize("seed", range(3))
def test_siblings_in_any_order_and_both_formats_are_one_exam(new_clinic, new_url, seed):
    at_once, by_turns, one = new_clinic(), new_clinic(new_url()), sitting(patient_id="P1")
    files = [*pentacam_files(one).items(), *pentacam_files(one, csv=False).items(), ("x.DIF", b"?")]
    random.Random(seed).shuffle(files)
    for name, content in files:
        at_once.put(name, content)
    at_once.ingest()
    for name, content in files:
        by_turns.put(name, content)
        by_turns.ingest()
    at_once.recompute()
    assert by_turns.views() == at_once.views()
    assert by_turns.rows(
        "SELECT scans, thinnest_um, back_radius_3mm_mm > 6 FROM visit_results"
    ) == [(1, 540, 1)]
    assert sorted(by_turns.states().values()) == [*["duplicate"] * 3, "ignored", *["stored"] * 3]
    assert verify(by_turns.archive) == []


def test_name_and_birth_date_make_one_patient_and_near_matches_are_only_offered(clinic):
    put(clinic, sitting(0, last_name="De La Cruz"), sitting(1, last_name="DELACRUZ "))
    clinic.put("a.mxf", medmont_export(sitting(2, last_name="de la cruz")))
    put(clinic, sitting(3, last_name="De La Crus"), sitting(4, last_name="Other"))
    put(clinic, sitting(5, last_name="De La Cruz", birth_date=date(2001, 5, 21)))
    first, second, third, misspelt, other, misdated = patient_ids(clinic)
    assert first == second == third
    assert len({first, misspelt, other, misdated}) == 4
    assert clinic.statuses(first) == ["baseline", "no_change", "baseline"]
    views = clinic.views()
    assert [view for view in CLINICAL_VIEWS if "cruz" in str(views[view]).lower()] == [
        "patient_list"
    ]
    with clinic.archive.read() as connection:
        pairs = [{row["patient_id"], row["other_id"]} for row in people.near_matches(connection)]
    assert sorted(map(sorted, pairs)) == sorted(map(sorted, [{first, misspelt}, {first, misdated}]))
    clinic.correct(corrections.merge, misdated, first)
    assert patient_ids(clinic)[-1] == first


@pytest.mark.parametrize("list_first", [True, False])
def test_a_patient_list_links_the_name_to_the_clinics_id(clinic, list_first):
    listed = b'id,name,dob\n007,"SIMULATED, Patient",2001-05-20\n008,Patient Simulated,2002-05-20'
    if not list_first:
        put(clinic, sitting(0))
    before = patient_ids(clinic)
    audit_id = clinic.correct(importing.import_list, listed, None)
    put(clinic, sitting(0), sitting(1))
    assert patient_ids(clinic) == ["007", "007"]
    if not list_first:
        clinic.correct(ledger.undo, audit_id)
        assert patient_ids(clinic) == before * 2


def test_a_name_that_two_listed_patients_share_is_not_linked(clinic):
    twins = b"id,name,dob\nA,Patient Simulated,2001-05-20\nB,Patient Simulated,2001-05-20"
    clinic.correct(importing.import_list, twins, None)
    put(clinic, sitting())
    assert patient_ids(clinic)[0].startswith("paci-")


def test_what_is_in_doubt_is_held(clinic):
    first = sitting(1, patient_id="P1")
    (name, content), *_ = pentacam_files(sitting(2, last_name="Le")).items()
    (_, early), *_ = pentacam_files(
        sitting(taken=datetime(2024, 3, 4), birth_date=date(2001, 2, 1))
    ).items()
    put(clinic, first)
    assert put(clinic, replace(first, patient_id="P2", last_name="Copy")) == {"held": 1}
    assert put(clinic, sitting(3, patient_id="P1", birth_date=date(1990, 1, 30))) == {"held": 1}
    cases = {
        name.replace("_OD_", "_OS_"): (content, "eye is in dispute"),
        name.replace("2023_", "2022_"): (content, "date is in dispute"),
        "renamed.csv": (early, "day-first or month-first"),
    }
    for path, (held, cause) in cases.items():
        clinic.put(path, held)
        assert clinic.ingest() == {"held": 1}
        assert cause in clinic.reason(path)
    clinic.put(name, content)
    clinic.put("X_Y_OD_04032024_000000_CUR.CSV", early)
    assert clinic.ingest() == {"stored": 2}
    assert clinic.column("SELECT MAX(visit_date) FROM exam_results") == ["2024-03-04"]


def test_a_held_file_keeps_its_name(clinic):
    (name, content), *_ = pentacam_files(sitting()).items()
    clinic.put(name := name.replace("_OD_", "_OS_"), content)
    put(clinic, sitting(1))
    audit_id = clinic.correct(corrections.assign, name, Identity(eye="OD"))
    first, second = patient_ids(clinic)
    assert first == second
    clinic.correct(
        corrections.move, clinic.column("SELECT exam_id FROM assignments")[0], Identity("P7")
    )
    with clinic.archive.read() as connection:
        assert [
            (row["patient_id"], row["other_id"]) for row in people.near_matches(connection)
        ] == [(first, "P7")]
    clinic.correct(ledger.undo, audit_id + 1)
    clinic.correct(ledger.undo, audit_id)
    assert erasing.erase(clinic.archive, "tester", first) == 2


def test_an_exam_exported_again_with_its_id_filled_in_counts_once(clinic):
    put(clinic, sitting())
    (name, content), *_ = pentacam_files(replace(sitting(), patient_id="P5")).items()
    clinic.put(f"again/{name}", content)
    assert (clinic.ingest(), patient_ids(clinic)) == ({"duplicate": 1}, ["P5"])
    assert clinic.rows("SELECT made_by, action FROM audit") == [("paci", "link by name")]
    assert verify(clinic.archive) == []


def test_a_late_sibling_follows_a_move(clinic):
    curvature, _, pachymetry = pentacam_files(sitting()).items()
    clinic.put(*pachymetry)
    clinic.ingest()
    clinic.correct(corrections.move, clinic.column("SELECT exam_id FROM exams")[0], Identity("P9"))
    clinic.put(*curvature)
    assert (clinic.ingest(), patient_ids(clinic)) == ({"stored": 1}, ["P9"])


def test_a_name_in_the_path_is_no_id_and_no_one_is_scanned_unborn(clinic):
    clinic.put(f"Simulated Patient/{day(0)}_OD.mxf", medmont_export(sitting()))
    assert put(clinic, sitting(1, birth_date=date(2025, 6, 15))) == {"stored": 1, "held": 1}
    assert patient_ids(clinic)[0].startswith("paci-")


def test_one_medmont_file_with_several_exams(clinic):
    clinic.put(
        "all.mxf", medmont_export(sitting(0, patient_id="A"), sitting(1, patient_id="B", eye="OS"))
    )
    assert clinic.ingest() == {"stored": 1}
    assert clinic.rows("SELECT patient_id, eye, visit_date FROM exam_results ORDER BY 1") == [
        ("A", "OD", str(day(0))),
        ("B", "OS", str(day(1))),
    ]


def test_held_exams_in_one_file_are_assigned_one_by_one(clinic):
    clinic.put("all.mxf", medmont_export(sitting(0, last_name=""), sitting(1, last_name="")))
    assert clinic.ingest() == {"held": 1}
    with pytest.raises(InvalidInput, match="several exams"):
        clinic.correct(corrections.assign, "all.mxf", Identity("A"))
    in_order = clinic.column("SELECT exam_id FROM sightings ORDER BY visit_date")
    for patient_id, exam_id in zip("AB", in_order, strict=True):
        clinic.correct(corrections.assign, "all.mxf", Identity(patient_id), exam_id)
    assert (patient_ids(clinic), clinic.states()) == (["A", "B"], {"all.mxf": "stored"})


def test_an_eye_that_changes_only_behind_is_flagged_and_thinning_after_cross_linking_is_not(clinic):
    for visit in range(4):
        thinner = {"thinnest_um": 520 - 20 * visit}
        put(
            clinic,
            sitting(
                visit, patient_id="P1", back=Cornea(51.5, 53, cone_um=20 + 30 * visit), **thinner
            ),
        )
        put(clinic, sitting(visit, patient_id="P2", first_name="Treated", **thinner))
    assert clinic.statuses("P1")[-1] == clinic.statuses("P2")[-1] == "progressing"
    first, second = clinic.column("SELECT reason FROM eye_status ORDER BY patient_id")
    assert first.startswith("Back surface and thickness worse")
    assert second.startswith("Thickness worse")
    clinic.correct(
        importing.import_list, f"id,eye,date,treatment\nP2,OD,{day(-3)},CXL".encode(), None
    )
    assert clinic.statuses("P2") == ["baseline", *["no_change"] * 3]


def test_erasing_leaves_no_name_and_spares_others_in_a_shared_file(clinic):
    named = sitting(last_name="Zebedee", patient_id="P1")
    for name, content in pentacam_files(named).items():
        clinic.put(name, content)
    clinic.put(name.replace("_PAC.CSV", ".DIF"), b"?")
    clinic.put("all.mxf", medmont_export(named, sitting(1, patient_id="P2")))
    clinic.ingest()
    erasing.erase(clinic.archive, "tester", "P1")
    assert not clinic.ingest()
    assert (
        clinic.rows("SELECT patient_id FROM people")
        == clinic.rows("SELECT patient_id FROM exam_results")
        == [("P2",)]
    )
    assert list(clinic.states()) == ["all.mxf"]
    clinic.put("all.mxf", medmont_export(named, sitting(2, patient_id="P2")))
    assert (clinic.ingest(), patient_ids(clinic)) == ({"stored": 1}, ["P2", "P2"])
    assert not clinic.rows("SELECT sha256 FROM originals")
    assert verify(clinic.archive) == []


@needs_samples
def test_the_real_samples(clinic):
    for device in ("pentacam", "medmont"):
        shutil.copytree(SAMPLES / device, clinic.exports / device, copy_function=shutil.copyfile)
    assert clinic.ingest() == {"stored": 12, "duplicate": 1}
    assert clinic.rows(
        "SELECT eye, scans, usable_scans FROM visit_results JOIN patient_list USING (patient_id)"
        "WHERE name = 'Test SAMPLED' ORDER BY eye"
    ) == [("OD", 2, 2), ("OS", 2, 2)]
    measured = "FROM exam_results WHERE k1_d IS NOT NULL"
    query = "SELECT COUNT(*), MAX(ABS(k1_d - device_k1_d)), MAX(ABS(k2_d - device_k2_d))"
    ((count, k1_d, k2_d, kmax_d),) = clinic.rows(
        f"{query}, MAX(ABS(kmax_d - device_kmax_d)) {measured}"
    )
    assert (count, max(k1_d, k2_d) < 0.3, kmax_d < 0.1) == (7, True, True)
    assert set(clinic.column("SELECT thinnest_um FROM exam_results")) == {
        517,
        486,
        542,
        546,
        534,
        545,
        None,
    }
