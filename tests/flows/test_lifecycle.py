"""Starting, stopping, killing, and what the service depends on going away."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

from paci.archive.integrity import verify
from running import Running
from support import ROOT, export, run, wait_for


def test_killed_mid_run_then_restarted(clinic):
    for number in range(500):
        clinic.put(f"P{number}/2024-03-31_OD.txt", export(30, number, points=32))
    with Running(clinic) as service:
        wait_for(lambda: service.flow_runs("paci-ingest", "RUNNING"))
        service.end(service.process.kill)
    assert "not running" in clinic.run("status", code=1).stdout
    with Running(clinic) as service:
        wait_for(lambda: len(clinic.states()) == 500)
        assert "already running" in clinic.run("serve", clinic.exports, code=1).stderr
        wait_for(lambda: not service.flow_runs("paci-ingest", "RUNNING", "PENDING"))
        # As Ctrl-C does: to every process at once.
        assert service.end(lambda: os.killpg(service.process.pid, signal.SIGINT)) == 0
    assert not service.has_logged("Traceback")
    assert set(clinic.states().values()) == {"stored"}
    assert clinic.column("SELECT COUNT(*) FROM exam_results") == [500]
    assert verify(clinic.archive) == []


def test_events_alone_follow_a_replaced_root_and_a_flood(new_clinic):
    clinic = new_clinic()
    clinic.configure("[schedule]\nsweep_seconds = 3600\n[service]\nsettle_seconds = 0.1")
    (clinic.home / "prefect").mkdir()
    (clinic.home / "prefect/prefect.db").write_bytes(b"damaged beyond repair" * 100)
    with Running(clinic) as service:
        for number, remove in enumerate(
            [shutil.rmtree, lambda root: root.rename(root.with_name("old"))]
        ):
            remove(clinic.exports)
            for eye in ("OD", "OS"):
                clinic.put(
                    name := f"P{number}/2024-03-31_{eye}.txt", export(30 + number, ord(eye[1]))
                )
                service.expect(name, "stored")

        service.process.suspend()  # 10,000 files overflow the kernel's queue of events
        for number in range(10_000):
            clinic.put(f"P1/note {number}.txt", b"no export")
        clinic.put("P1/2025-01-01_OD.txt", export(31, 5))
        service.process.resume()
        wait_for(
            lambda: (
                clinic.column("SELECT COUNT(*) FROM files WHERE state = 'rejected'") == [10_000]
            ),
            180,
        )
        service.expect("P1/2025-01-01_OD.txt", "stored")


def test_a_sweep_that_prefect_fails_is_run_again(new_clinic, tmp_path):
    clinic = new_clinic()
    clinic.configure("[schedule]\nsweep_seconds = 3600")
    with Running(clinic) as service:
        wait_for(lambda: service.flow_runs("paci-sweep", "COMPLETED"))
        server = service.prefect_server()
        with closing(sqlite3.connect(clinic.home / "prefect/prefect.db", timeout=30)) as theirs:
            refusal = "BEFORE INSERT ON flow_run BEGIN SELECT RAISE(ABORT, 'no'); END"
            theirs.execute(f"CREATE TRIGGER refusal {refusal}")
            # A folder put in place raises no event for its files.
            (tmp_path / "P1").mkdir()
            (tmp_path / (name := "P1/2024-03-31_OD.txt")).write_bytes(export())
            tmp_path.replace(clinic.exports)
            wait_for(lambda: service.has_logged("The sweep waits for Prefect"))
            theirs.execute("DROP TRIGGER refusal")
        service.expect(name, "stored")
        assert service.prefect_server() == server


def test_the_database_goes_away_and_returns(new_clinic, postgres):
    clinic = new_clinic(postgres.new_database())
    with Running(clinic) as service:
        postgres.stop()
        try:
            clinic.put(name := "P1/2024-03-31_OD.txt", export())
            wait_for(lambda: service.has_logged("Taking in failed"))
            assert "the database failed" in clinic.run("status", code=1).stderr
        finally:
            postgres.start()
        service.expect(name, "stored")
        wait_for(lambda: clinic.run("status", code=None).returncode == 0)


def test_a_clinics_own_prefect_server(new_clinic):
    host, guest = new_clinic(), new_clinic()
    with Running(host) as theirs:
        environment = theirs.prefect_server().environ()
        url, auth = environment["PREFECT_API_URL"], environment["PREFECT_API_AUTH_STRING"]
        guest.configure(f"[service]\nprefect_api_url = '{url}'\nprefect_auth = '{auth}'")
        with Running(guest) as ours:
            guest.put(name := "P1/2024-03-31_OD.txt", export())
            ours.expect(name, "stored")
            wait_for(lambda: theirs.flow_runs("paci-ingest", "COMPLETED"))
    assert not (guest.home / "prefect/prefect.db").exists()


def test_the_demo_from_a_wheel(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True, capture_output=True)
    shutil.rmtree(source)
    assert {path.name.split("-")[0] for path in (tmp_path / "site").iterdir()} == {"bin", "paci"}
    packaged = {path.stem for path in (tmp_path / "site/paci").iterdir()}
    assert {path.stem for path in (ROOT / "paci").glob("[a-z]*")} <= packaged
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    rows = [
        line.split()[1:4]
        for line in run("demo", "--once", cwd=tmp_path, env=environment).stdout.splitlines()
    ]
    assert sorted(rows[1:]) == [
        ["P0002", "OD", "progressing"],
        ["P0004", "OS", "progressing"],
        ["P0005", "OS", "possible"],
        ["T0001", "OD", "progressing"],
    ]
