import csv
import json
import subprocess
import sys

import pytest

import paci
from support import day, export, hide, run


def test_analyze_goes_on_past_bad_files_and_lists_the_worst_first(tmp_path):
    contents = {
        "a": export(0),
        "b": b"junk",
        "c": export(60),
        "d": export(40),
        "e": hide(export(), 2),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    done = run("analyze", tmp_path, tmp_path / "missing", "--format", "json", code=1)
    rows = json.loads(done.stdout)
    assert [(row["file"][-1], row["diagnosis"]) for row in rows] == [
        *(("c", "irregular"), ("d", "irregular"), ("a", "normal")),
    ]
    assert all(cause in done.stderr for cause in ("not a known", "fewer than 5", "No such file"))
    with pytest.warns(UserWarning, match="not a known|fewer than 5"):
        assert paci.analyze(tmp_path) == rows
    with pytest.raises(paci.PaciError):
        paci.analyze(tmp_path / "b")


def test_simulate_and_convert_write_tables_that_analyze_reads(tmp_path):
    run("simulate", tmp_path / "a.txt", "--rings", 9, "--displacement-mm", 0.2)
    run("convert", tmp_path / "a.txt", tmp_path / "b.txt")
    assert "exists already" in run("simulate", tmp_path / "a.txt", code=1).stderr
    rows = csv.DictReader(
        run("analyze", tmp_path, "--rings", 8, "--format", "csv").stdout.splitlines()
    )
    assert [(row["rings"], row["diagnosis"], row["kmax_d"]) for row in rows] == [
        ("8", "irregular", "")
    ] * 2


def test_evolution_takes_dates_from_names_and_mixes_no_eyes(tmp_path):
    for visit in range(3):
        (tmp_path / f"{3 - visit} scan {day(visit)} OD.txt").write_bytes(export(30 + 10 * visit))
    assert [row["status"] for row in paci.evolution(tmp_path)] == [
        "baseline",
        "possible",
        "progressing",
    ]
    (tmp_path / f"{day(0)}_OS.txt").write_bytes(export(0))
    assert "both eyes" in run("evolution", tmp_path, code=1).stderr
    (tmp_path / "undated OD.txt").write_bytes(export(1))
    done = run("evolution", tmp_path, "--eye", "right", code=1)
    assert "progressing" in done.stdout
    assert "needs exactly one date" in done.stderr


def test_a_clinics_week(clinic, tmp_path):
    run("simulate", "--clinic", clinic.exports)
    plan = clinic.json("ingest", clinic.exports, "--dry-run")
    assert (len(plan), clinic.states()) == (66, {})
    (summary,) = clinic.json("ingest", clinic.exports)
    assert {state: n for state, n in summary.items() if n} == {
        "stored": 64,
        "held": 1,
        "rejected": 1,
    }
    assert [row["action"] for row in clinic.json("worklist")] == [*["review"] * 3, "rescan"]
    assert "Confirms the change" in clinic.run("patient", "P0002").stdout

    held = clinic.run("review", "--format", "csv").stdout.replace(
        "held,,,,", "held,N1,R,2024-03-31,"
    )
    (tmp_path / "held.csv").write_text(held)
    clinic.run("assign", "--csv", tmp_path / "held.csv", "--by", "Dr A")
    clinic.run("dismiss", "P0002", "right", "--note", "warpage")
    assert [row["patient_id"] for row in clinic.json("worklist")] == ["T0001", "P0004", "P0005"]
    clinic.run("undo", 2)
    assert [row["action"] for row in clinic.json("audit")] == ["assign", "dismiss", "undo 2"]
    assert clinic.json("sql", "select eye, usable from exam_results where patient_id = 'N1'") == [
        {"eye": "OD", "usable": 1}
    ]
    assert clinic.json("recompute") == []
    clinic.run("verify")


def test_a_large_folder_on_every_core_gives_the_librarys_rows(tmp_path):
    for number in range(310):
        (tmp_path / f"{number}.txt").write_bytes(export(number % 7 * 10, points=32))
    (tmp_path / "broken.txt").write_bytes(b"no export")
    done = run("analyze", tmp_path, "--format", "json", code=1)
    assert "broken.txt: not a known export" in done.stderr
    assert json.loads(done.stdout) == paci.analyze(tmp_path, on_error=lambda *_: None)


def test_a_dry_run_makes_no_archive(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/P1_2024-03-31_OD.txt").write_bytes(export())
    assert (
        "stored" in run("ingest", tmp_path / "in", "--dry-run", "--home", tmp_path / "home").stdout
    )
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["patient", "nobody"], 1, "no patient has the id 'nobody'"),
        (["sql", "select * from nowhere"], 1, "no such table"),
        (["ingest", "/no/such/folder"], 1, "is not a folder"),
        (["ingest"], 2, "name a folder"),
        (["worklist", "--format", "xml"], 2, "--format"),
    ],
)
def test_failures_and_wrong_calls(new_clinic, arguments, code, cause):
    done = new_clinic().run(*arguments, code=code)
    assert cause in done.stderr
    assert not done.stdout


def test_a_misspelt_setting_is_named(tmp_path):
    (tmp_path / "paci.toml").write_text("[[source]]\npath = 'x'\ndate_oder = 'day-first'")
    assert "source.0.date_oder" in run("worklist", "--home", tmp_path, code=1).stderr


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (
            "import paci; paci.analyze(sys.argv[1])",
            {"prefect", "watchdog", "sqlalchemy", "pandas", "scipy"},
        ),
        ("import paci.cli", {"numpy", "sqlalchemy"}),
        ("import paci.archive.workers", {"sqlalchemy"}),
        ("import paci.archive.intake", {"prefect", "alembic", "sklearn", "scipy", "matplotlib"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(tmp_path, code, unwanted):
    (tmp_path / "scan.txt").write_bytes(export())
    script = f"import sys; {code}; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "scan.txt"], text=True
    )
    assert not unwanted & set(loaded.split())
