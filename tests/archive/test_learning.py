"""From diagnoses to a model, its scores and its map."""

import re
import shutil
from datetime import date

import pytest

from browsing import page_of, signed_in, words
from paci.archive import backup, importing, scoring
from paci.archive.erasing import erase
from paci.archive.training import Training, labelled_scans
from paci.cadx import Configuration
from paci.errors import InvalidInput
from paci.simulate.clinic import write_diagnosed
from paci.simulate.cornea import Cornea
from paci.simulate.exports import Sitting, medmont_export, pentacam_files
from support import day


@pytest.fixture(scope="module")
def diagnosed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diagnosed")
    return folder, write_diagnosed(folder)


def fill(clinic, diagnosed):
    shutil.copytree(diagnosed[0], clinic.exports, dirs_exist_ok=True)
    clinic.put_series("P1", "OD", [5, 25, 50])
    clinic.ingest()
    clinic.correct(importing.import_list, diagnosed[1], None)


@pytest.mark.parametrize("reducer", ["pca", "sammon"])
def test_a_model_scores_only_once_active_and_changes_no_status(
    clinic, diagnosed, reducer, new_clinic
):
    fill(clinic, diagnosed)
    training = Training(clinic.archive, "ada", "either", Configuration(reducer), repeats=3)
    for step in training.steps().values():
        step()
    assert [row["reducer"] for row in training.table] == [reducer, "GLPI", "NBI"]
    assert training.table[0]["auc_mean"] > 0.85
    before = clinic.views()
    assert clinic.rows("SELECT * FROM exam_scores") == []
    scoring.catch_up(clinic.archive, scoring.activate(clinic.archive, "ada", training.version))
    assert clinic.views() | {"exam_scores": []} == before

    def path(patient_id):
        own = f"patient_id = '{patient_id}' ORDER BY visit_date"
        return clinic.column(f"SELECT score FROM exam_scores WHERE {own}")

    clinic.put_series("New", "OD", [5, 25, 50])
    for name, content in pentacam_files(Sitting(patient_id="OtherDevice")).items():
        clinic.put(name, content)
    clinic.ingest()
    assert path("New") == pytest.approx(path("P1"), abs=0.01)
    assert path("New")[0] < 0.5 < path("New")[2]
    assert path("OtherDevice") == []

    with page_of(clinic) as page:
        client = signed_in(clinic, page, "viewer")
        shown = client.get(client.patient_address("P1"))
    assert "The eye&#39;s path on the map" in shown.text
    assert re.search(r"Its course New OD \S+ ▲ Progressing", words(shown))

    erase(clinic.archive, "ada", "S0002")
    assert not clinic.rows("SELECT * FROM eye_diagnoses WHERE patient_id = 'S0002'")
    copy = new_clinic()
    backup.restore(backup.back_up(clinic.archive), copy.archive)
    everything = "SELECT * FROM exam_scores ORDER BY exam_id"
    assert sorted(copy.rows(everything)) == sorted(clinic.rows(everything))


def test_the_commands(new_clinic, diagnosed):
    clinic = new_clinic()
    assert "0 normal and 0 keratoconus or suspect" in clinic.run("cadx", "train", code=1).stderr
    fill(clinic, diagnosed)
    assert (
        "each class needs 10" in clinic.run("cadx", "train", "--target", "suspect", code=1).stderr
    )
    assert clinic.json("cadx", "train", "--repeats", 2)[1]["reducer"] == "GLPI"
    assert b"paci-cadx-train" in b"".join(x.read_bytes() for x in clinic.home.glob("*/prefect.db*"))
    assert "no model 2" in clinic.run("cadx", "activate", 2, code=1).stderr
    clinic.run("cadx", "activate", 1)
    assert [(x["is_active"], x["patients"]) for x in clinic.json("cadx", "models")] == [(1, 24)]
    assert clinic.column("SELECT COUNT(*) FROM exam_scores") == [51]
    clinic.run("cadx", "deactivate")
    assert clinic.column("SELECT COUNT(*) FROM exam_scores") == [0]


def test_a_model_cannot_learn_the_device_in_place_of_the_disease(new_clinic):
    clinic, listed = new_clinic(), "id,eye,diagnosis"
    for n in range(10):
        clinic.put_series(f"C{n}", "OD", [n / 10])
        clinic.put(f"{n}.mxf", medmont_export(Sitting(Cornea(cone_um=n / 10), patient_id=f"M{n}")))
        listed += f"\nC{n},OD,normal\nM{n},OD,keratoconus"
    clinic.ingest()
    clinic.correct(importing.import_list, listed.encode(), None)
    with pytest.raises(InvalidInput, match=r"one kind of device\. 10 normal and 0 .* 10 of 20"):
        Training(clinic.archive, "ada", "either", Configuration(), repeats=3)


def test_which_scan_a_diagnosis_labels(clinic):
    for patient_id in ("Dated", "Undated", "Treated", "Late"):
        clinic.put_series(patient_id, "OD", [30, 31, 32])
    clinic.ingest()
    listed = (
        f"MRN,side,Dx,date\nDated,R,Forme fruste,{day(1)}\nDated,R,KC,{day(2)}\n"
        f"Undated,OU,normal,\nTreated,OD,kc,\nLate,OD,KC,{day(6)}"
    )
    for content in (listed, f"id,eye,date,treatment,diagnosis\nTreated,OD,{day(1)},cxl,any text"):
        clinic.correct(importing.import_list, content.encode(), None)
    with clinic.archive.read() as connection:
        found = {
            x["patient_id"]: (x["visit_date"], x["diagnosis"]) for x in labelled_scans(connection)
        }
    assert found == {
        "Dated": (day(1), "suspect"),
        "Undated": (day(2), "normal"),
        "Treated": (day(1), "keratoconus"),
    }
    for row, cause in {
        "KC?,": "not a known diagnosis",
        f"KC,{date.max.replace(2099)}": "future",
    }.items():
        with pytest.raises(InvalidInput, match=cause):
            clinic.correct(importing.import_list, f"id,eye,dx,date\nLate,OD,{row}".encode(), None)
