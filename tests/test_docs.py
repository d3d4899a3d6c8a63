"""The manual is complete, and what it shows runs."""

import re
import shutil
import subprocess
import sys
import tomllib
from datetime import date

import pytest
import typer
from sqlalchemy import inspect

from paci.archive import corrections, importing
from paci.cli import app
from paci.settings import Settings
from support import ROOT, day, export, hide, unavailable


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_every_command_is_documented():
    names = typer.main.get_command(app).commands
    assert names
    assert [name for name in names if f"`paci {name}" not in page("commands")] == []


def test_every_view_and_column_is_documented(clinic):
    views, manual = inspect(clinic.archive.engine), page("views") + page("measures")
    names = {c["name"] for view in views.get_view_names() for c in views.get_columns(view)}
    names = {name for name in names if not re.fullmatch(r"ar_[234]|.*_uncapped", name)}
    assert [name for name in names | set(views.get_view_names()) if f"`{name}`" not in manual] == []


def test_the_examples_run(new_clinic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("commands", "cadx"):
        exec(blocks(name, "python")[0], {})
    clinic = new_clinic()
    clinic.configure(blocks("settings", "toml")[0])
    clinic.correct(importing.import_list, blocks("corrections", "csv")[0].encode(), None)
    assert clinic.column("SELECT planned FROM eye_treatments ORDER BY patient_id") == [0, 1, 1]


def test_the_example_settings_show_the_defaults():
    stated = tomllib.loads((ROOT / "deploy/paci.toml").read_text())
    assert Settings(home=".", **stated) == Settings(home=".", source=stated["source"])


def test_the_systemd_unit_verifies(tmp_path):
    if not shutil.which("systemd-analyze"):
        unavailable("systemd-analyze is not installed")
    unit = (ROOT / "deploy/paci.service").read_text().replace("/opt/paci/bin/paci", sys.executable)
    (tmp_path / "paci.service").write_text(unit)
    done = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "paci.service"], capture_output=True
    )
    assert (done.returncode, b"paci" in done.stderr) == (0, False)


def test_the_fifteen_weekly_questions(clinic):
    series = {
        ("Fast", "OD"): [30, 40, 50],
        ("Once", "OD"): [30, 30, 45],
        ("Quiet", "OD"): [0, 0, 0, 0],
        ("Child", "OD"): [45],
        ("Waits", "OD"): [30, 40, 50],
        ("Treated", "OD"): [30],
        ("Fellow", "OD"): [0, 6],
        ("Fellow", "OS"): [50, 50],
        ("Creep", "OD"): range(30, 42, 2),
        ("Overruled", "OD"): [30, 45],
    }
    for (patient_id, eye), cones_um in series.items():
        clinic.put_series(patient_id, eye, cones_um)
    clinic.put(f"Quiet/{day(0)}_OD_2.txt", export(0, 1))
    clinic.put(f"Today/{clinic.column('SELECT CURRENT_DATE')[0]}_OD.txt", hide(export(), 3, [0]))
    clinic.put("stray.txt", export(copy=3))
    clinic.ingest()
    for content in (
        f"id,dob\nChild,{date.today().year - 12}-01-01",
        f"id,eye,date,treatment,status\nWaits,OD,{day(3)},cxl,listed\nTreated,OD,{day(1)},cxl,done",
        f"id,eye,lens,from,to\nOnce,OD,rigid,{day(-1)},{day(1)}",
    ):
        clinic.correct(importing.import_list, content.encode(), None)
    clinic.correct(corrections.review_flag, "Waits", "OD", "confirmed", "listed")
    clinic.correct(corrections.review_flag, "Overruled", "OD", "dismissed", "dry eye")

    expected = [
        {"Fast", "Once", "Fellow", "Creep"},
        {"Once", "Fellow"},
        {patient_id for patient_id, _ in series},
        {"Child"},
        {"Waits"},
        {"Fast", "Waits", "Creep"},
        {"Treated"},
        {"Fellow"},
        {"Creep"},
        {"Once"},
        {"Today"},
        {"held", "last file"},
        {"Fast", "Once", "Waits", "Overruled"},
        {"Quiet"},
        {"CSO"},
    ]
    answers = [clinic.rows(query) for query in blocks("questions", "sql")]
    assert [{row[0] for row in rows} for rows in answers] == expected
    assert answers[-1] == [("CSO", 1, pytest.approx(0, abs=0.01), 1)]
