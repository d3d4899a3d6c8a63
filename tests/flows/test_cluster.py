"""A real Dask scheduler and worker processes, on loopback, with the TLS set-up of deploy/."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from paci.archive.intake import INGEST_FILES
from running import Running
from support import ROOT, day, export, unavailable, wait_for

FILES = 5 * INGEST_FILES


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        unavailable("openssl is not installed")
    subprocess.run(["sh", ROOT / "deploy/dask/make-keys.sh", tmp_path / "tls"], check=True)
    settings = (ROOT / "deploy/dask/dask.yaml").read_text().replace("/etc/dask", str(tmp_path))
    (tmp_path / "dask.yaml").write_text(settings)
    monkeypatch.setenv("DASK_CONFIG", str(tmp_path / "dask.yaml"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tls://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, *local, "--nthreads", "1", "--no-nanny"]
    with (tmp_path / "dask.log").open("w") as log:
        processes = [
            subprocess.Popen([sys.executable, "-m", "dask", *role], cwd=tmp_path, stderr=log)
            for role in (
                ["scheduler", *local, "--protocol", "tls", "--port", str(port)],
                worker,
                worker,
            )
        ]
    try:
        wait_for(lambda: (tmp_path / "dask.log").read_text().count("Registered to") == 2)
        yield SimpleNamespace(address=address, processes=processes, log=tmp_path / "dask.log")
    finally:
        for process in processes:
            process.kill()
            process.wait()


def fill(clinic, files, name="Zebedee"):
    header, first, rest = export(30, points=32).rpartition(b"Semimeridiani : 32\r\n")
    for number in range(files):
        content = header + first + rest[:8] + b"%06d" % number + rest[14:]
        clinic.put(f"{name}{number // 3}/{day(number % 3)}_OD.txt", content)


def test_a_killed_worker_changes_nothing(cluster, new_clinic, postgres):
    local, spread = new_clinic(), new_clinic(postgres.new_database())
    for clinic in (local, spread):
        fill(clinic, FILES)
        clinic.put_series("Worse", "OS", [30, 40, 50])
        clinic.put("Zebedee.txt", b"no export")
        os.utime(clinic.exports / "Zebedee.txt", (0, 0))
    local.run("ingest", local.exports)
    with ThreadPoolExecutor() as thread:
        run = thread.submit(spread.json, "ingest", spread.exports, "--dask", cluster.address)
        stored = wait_for(lambda: run.done() or spread.column("SELECT COUNT(*) FROM files")[0], 150)
        cluster.processes[1].kill()
        assert run.result()[0]["stored"] == FILES + 3
    assert 1 < stored < FILES - 2 * INGEST_FILES  # so it was killed with files still to be read
    assert (spread.views(), spread.states()) == (local.views(), local.states())

    assert spread.json("recompute", "--dask", cluster.address) == []
    fill(spread, 60 + FILES)
    with Running(spread, "--dask", cluster.address) as service:
        wait_for(lambda: len(spread.states()) == FILES + 64)
        assert set((service.faults / "addresses").read_text().split()) <= {"127.0.0.1", "unix"}
    assert cluster.log.read_text().count("Receive client connection") >= 3
    assert "Zebedee" not in cluster.log.read_text()


def test_a_lost_scheduler_rejects_no_file(cluster, new_clinic):
    clinic = new_clinic()
    fill(clinic, FILES)
    asked = ["ingest", clinic.exports, "--dask", cluster.address, "--home", clinic.home]
    with subprocess.Popen([sys.executable, "-m", "paci", *asked], stderr=subprocess.PIPE) as run:
        wait_for(lambda: run.poll() is not None or clinic.rows("SELECT 1 FROM files LIMIT 1"), 150)
        cluster.processes[0].kill()
        assert b"the Dask scheduler has gone" in run.communicate(timeout=100)[1]
    assert run.returncode == 1
    (resumed,) = clinic.json("ingest", clinic.exports)
    assert min(resumed["stored"], resumed["unchanged"]) > 0
    assert list(clinic.states().values()) == ["stored"] * FILES


def test_a_job_of_a_stopped_pool_fails_at_once(cluster, tmp_path):
    script = f"""
import pathlib, time
from paci.flows.commands import run_on_cluster
from paci.settings import Settings
def work(pool):
    job = pool.submit(time.sleep, 300)
    pool.stop()
    pool.result(job)
run_on_cluster(Settings(home=pathlib.Path.cwd()), {cluster.address!r}, "test", work)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, timeout=100
    )
    assert b"CancelledError" in done.stderr


def test_patient_data_crosses_no_network_in_the_clear(new_clinic):
    clinic = new_clinic()
    fill(clinic, 1)
    refused = clinic.run("ingest", clinic.exports, "--dask", "tcp://cluster.invalid:8786", code=1)
    assert "tls://" in refused.stderr
    assert clinic.states() == {}
