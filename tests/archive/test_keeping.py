"""Migrations, backups, exports, erasure and read-only SQL."""

import csv
import shutil
import sqlite3
import threading
from contextlib import closing
from datetime import date

import openpyxl
import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, make_url, text
from sqlalchemy.exc import ProgrammingError

from paci.archive import backup, corrections, database, erasing, exporting, importing, tables
from paci.archive.database import Archive
from paci.archive.integrity import repair, verify
from paci.errors import ArchiveError, InvalidInput
from paci.exam import Identity
from paci.settings import Settings
from support import ROOT, day, export


@pytest.fixture
def clinic(clinic):
    clinic.put_series("Zebedee", "OD", [30, 40, 50])
    clinic.put_series("=1+1", "OS", [20])
    clinic.put("Zebedee/2024-01-01_OS.txt", b"Zebedee's broken file")
    clinic.put("scan.txt", export())
    clinic.ingest()
    clinic.correct(importing.import_list, b"id,name,dob\nZebedee,Zebedee Z,2001-01-01", None)
    return clinic


def execute(clinic, statement):
    with clinic.archive.write() as connection:
        connection.execute(text(statement))


def test_the_migrations_build_the_tables_that_the_code_uses(clinic):
    with clinic.archive.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_newer_archive_is_refused_untouched(clinic):
    execute(clinic, "UPDATE alembic_version SET version_num = '9999'")
    before = clinic.views()
    with pytest.raises(ArchiveError, match="newer release"):
        Archive.open(clinic.archive.settings)
    assert clinic.views() == before
    assert not (clinic.home / "backups").exists()


def test_a_backup_precedes_a_migration(clinic, monkeypatch):
    monkeypatch.setattr(database, "REVISIONS", [*database.REVISIONS, "9999"])
    with Archive.open(clinic.archive.settings):
        assert len(list(clinic.home.glob("backups/*-before-9999.db"))) == 1


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_backup_under_load_restores_to_the_same_views(clinic, new_clinic, target, request):
    snapshots, stop = [clinic.views()], threading.Event()

    def load():
        while not stop.is_set():
            clinic.put_series(f"L{len(snapshots)}", "OD", [30 + len(snapshots)])
            clinic.ingest()
            snapshots.append(clinic.views())

    (loader := threading.Thread(target=load)).start()
    path = backup.back_up(clinic.archive)
    stop.set()
    loader.join()
    copy = new_clinic(
        request.getfixturevalue("postgres").new_database() if target != "sqlite" else None
    )
    backup.restore(path, copy.archive)
    assert copy.views() in snapshots
    assert verify(copy.archive) == []
    assert path.stat().st_mode & 0o077 == 0
    copy.put("new.txt", export(33))
    assert copy.ingest() == {"held": 1}
    assert copy.correct(corrections.assign, "new.txt", Identity("N", "OD", day(0))) == 2
    with pytest.raises(ArchiveError, match="not empty"):
        backup.restore(path, copy.archive)


def test_moving_from_sqlite_to_postgresql(new_clinic, postgres):
    clinic = new_clinic()
    clinic.put_series("P1", "OD", [30, 40, 50])
    clinic.ingest()
    before, clinic.url = clinic.views(), postgres.new_database()
    (clinic.home / "paci.toml").write_text(f"database_url = '{clinic.url}'")
    clinic.run("restore", clinic.home / "paci.db")
    clinic.configure()
    assert (clinic.views(), clinic.ingest()) == (before, {})


def test_nightly_backups_are_pruned_and_others_kept(clinic):
    clinic.configure("[schedule]\nbackups_kept = 2")
    backup.back_up(clinic.archive)
    for _ in range(3):
        backup.nightly(clinic.archive)
    kinds = [path.stem.split("-")[-1] for path in sorted(clinic.home.glob("backups/*"))]
    assert kinds == ["manual", "nightly", "nightly"]


def test_damage_is_found_and_mended_and_spreads_to_nothing(clinic, new_clinic):
    path = backup.back_up(clinic.archive)
    swap = "UPDATE originals SET content = (SELECT content FROM originals ORDER BY sha256 LIMIT 1)"
    execute(clinic, swap)
    assert len(verify(clinic.archive)) == 5
    with pytest.raises(ArchiveError, match="damaged"):
        exporting.export_originals(clinic.archive, clinic.home / "out")
    clinic.configure("[schedule]\nbackups_kept = 1")
    path = path.rename(path.with_name("paci-0-nightly.db"))
    with pytest.raises(ArchiveError, match="older ones were kept"):
        backup.nightly(clinic.archive)
    assert (repair(clinic.archive), verify(clinic.archive)) == (5, [])
    with closing(sqlite3.connect(path)) as damaged, damaged:
        damaged.execute(swap)
    for bad in (path, clinic.exports / "scan.txt"):
        with pytest.raises(ArchiveError, match="not a sound backup"):
            backup.restore(bad, new_clinic().archive)
    backup.restore(path, (salvaged := new_clinic()).archive, accept_faults=True)
    assert salvaged.views() == clinic.views()


def test_exports_keep_text_as_text(clinic, tmp_path):
    for suffix in ("csv", "xlsx", "parquet"):
        exporting.export_view(
            clinic.archive, "eye_status", tmp_path / f"e.{suffix}", pseudonymise=False
        )
    rows = csv.DictReader((tmp_path / "e.csv").read_text("utf-8-sig").splitlines())
    assert {row["patient_id"] for row in rows} == {"'=1+1", "Zebedee"}
    cells = openpyxl.load_workbook(tmp_path / "e.xlsx").active["A"][1:]
    assert {(cell.value, cell.data_type) for cell in cells} == {("=1+1", "s"), ("Zebedee", "s")}
    assert set(pd.read_parquet(tmp_path / "e.parquet").patient_id) == {"=1+1", "Zebedee"}


def test_a_pseudonymised_export_keeps_intervals_and_nothing_personal(clinic, tmp_path):
    path = tmp_path / "study.csv"
    exporting.export_view(clinic.archive, "visit_results", path, pseudonymise=True)
    table = pd.read_csv(path).query("eye == 'OD'")
    days = [date.fromisoformat(text) for text in table.visit_date]
    assert "Zebedee" not in path.read_text()
    assert "reason" not in table
    assert days[0] < day(0)
    assert days[2] - days[0] == day(2) - day(0)
    with pytest.raises(InvalidInput, match="cannot be pseudonymised"):
        exporting.export_view(clinic.archive, "file_status", tmp_path / "f.csv", pseudonymise=True)


def test_an_erased_patient_leaves_no_trace_and_does_not_return(clinic):
    clinic.correct(corrections.review_flag, "Zebedee", "OD", "confirmed", "Zebedee agrees")
    clinic.correct(corrections.assign, "scan.txt", Identity("Zebedee", "OS", day(0)))
    clinic.put("Zebedee/old/rescan.txt", export(33))
    clinic.ingest()
    assert erasing.erase(clinic.archive, "tester", "Zebedee") == 6
    assert not clinic.ingest()
    shutil.copytree(
        clinic.exports / "Zebedee", clinic.exports / "Zebedee again", copy_function=shutil.copy
    )
    assert not clinic.ingest()
    assert clinic.states() == {f"=1+1/{day(0)}_OS.txt": "stored"}
    assert verify(clinic.archive) == []
    backup.back_up(clinic.archive)
    assert not any(b"Zebedee" in path.read_bytes() for path in clinic.home.rglob("*.db*"))


def test_erasing_takes_nothing_that_may_be_another_patients(clinic):
    clinic.put(f"Other/{day(0)}_OD.txt", (clinic.exports / f"Zebedee/{day(0)}_OD.txt").read_bytes())
    clinic.ingest()
    with pytest.raises(InvalidInput, match="one of the scans is Other's"):
        erasing.erase(clinic.archive, "tester", "Zebedee")
    assert exporting.export_originals(clinic.archive, clinic.home / "out", "Zebedee") == 3
    clinic.correct(corrections.merge, "=1+1", "Zebedee")
    with pytest.raises(InvalidInput, match="merged into Zebedee"):
        erasing.erase(clinic.archive, "tester", "=1+1")
    assert erasing.erase(clinic.archive, "tester", "Other") == 1
    assert len(clinic.statuses("Zebedee")) == 3


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM eyes",
        "SELECT 1; COMMIT; DELETE FROM eyes",
        "WITH gone AS (DELETE FROM eyes RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copied FROM eyes",
        "DROP VIEW eye_status",
        "PRAGMA user_version = 5",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'other.db' AS other",
    ],
)
def test_sql_cannot_write(clinic, statement):
    with pytest.raises(ArchiveError, match=r"read-only|INTO"):
        clinic.rows(statement)
    assert clinic.column("SELECT COUNT(*) FROM eye_status WHERE reason LIKE '%:%'") == [2]


def test_the_read_only_role(new_clinic, postgres):
    clinic = new_clinic(postgres.new_database())
    with clinic.archive.write() as connection:
        connection.exec_driver_sql((ROOT / "deploy/read_only_role.sql").read_text())
        connection.exec_driver_sql("CREATE ROLE reader LOGIN IN ROLE paci_reader")
    engine = create_engine(
        make_url(clinic.url).set(username="reader"), isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as reader:
        assert reader.execute(text("SELECT * FROM worklist")).all() == []
        for statement in ("SELECT * FROM originals", "DELETE FROM visit_results"):
            with pytest.raises(ProgrammingError, match="permission denied"):
                reader.execute(text(statement))
    engine.dispose()


def test_a_new_archive_is_for_its_owner_only(tmp_path):
    with Archive.open(Settings(home=tmp_path / "home")):
        paths = [tmp_path / "home", *tmp_path.glob("home/*")]
        assert len(paths) > 2
        assert {path.stat().st_mode & 0o077 for path in paths} == {0}
