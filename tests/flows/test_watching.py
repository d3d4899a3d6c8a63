"""One real service, put through what happens to watched folders. Every path holds a name."""

import base64
import itertools
import os
import re
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from paci.archive.integrity import verify
from running import Running
from support import SAMPLES, Clinic, day, export, needs_samples, wait_for

NAME = "Zebedee"
_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("watching"))
    clinic.configure("[schedule]\nsweep_seconds = 3")
    clinic.put(f"{NAME}0/2020-01-01_OD.txt", export())
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with Running(clinic, "--port", str(port)) as running:
        running.port = port
        yield running
    clinic.close()


def new_file():
    number = next(_numbers)
    content = export(30, number).replace(b"Paziente :", f"Paziente : {NAME}".encode())
    return f"{NAME}{number}/2024-03-31_OD.txt", content


def drop(service):
    name, content = new_file()
    service.clinic.put(name, content)
    return name


def test_what_was_already_there_is_taken_in(service):
    service.expect(f"{NAME}0/2020-01-01_OD.txt", "stored")
    wait_for(lambda: service.flow_runs("paci-ingest", "COMPLETED"))
    assert httpx.get(f"http://127.0.0.1:{service.port}/health", trust_env=False).text == "ok\n"
    assert {row["problem"] for row in service.clinic.json("status")} == {None}


def test_visits_out_of_order_end_as_progressing(service):
    for visit in (2, 0, 3, 1):
        name = f"{NAME}/{day(visit)}_OS.txt"
        service.clinic.put(name, export(30 + 8 * visit, 999))
        service.expect(name, "stored")
    assert service.clinic.statuses(NAME, "OS") == [
        "baseline",
        "possible",
        "progressing",
        "progressing",
    ]


@needs_samples
def test_real_exports(service):
    for path in (SAMPLES / "cso").iterdir():
        service.clinic.put(name := f"{path.stem}/2024-03-31_OD.txt", path.read_bytes())
        service.expect(name, "stored")


def test_a_change_that_raises_no_event_is_swept_up_on_schedule(service, tmp_path):
    service.expect(name := drop(service), "stored")
    os.link(service.clinic.exports / name, tmp_path / "unwatched")
    (tmp_path / "unwatched").write_bytes(new_file()[1])
    wait_for(lambda: service.clinic.rows("SELECT 1 FROM file_status WHERE version = 2"))
    wait_for(
        lambda: any(run["auto_scheduled"] for run in service.flow_runs("paci-sweep", "COMPLETED"))
    )


def test_half_a_file_waits_for_the_rest(service):
    name, content = new_file()
    path = service.clinic.put(name, content[:90_000])
    service.expect(name, "waiting")
    time.sleep(1.5)
    with path.open("ab") as file:
        file.write(content[90_000:])
    service.expect(name, "stored")
    assert service.clinic.column(f"SELECT version FROM file_status WHERE path = '{path}'") == [1]


def test_a_file_that_stays_cut_off_is_rejected(service):
    name, content = new_file()
    service.clinic.put(name, content[:90_000])
    service.expect(name, "rejected")
    service.clinic.run("status", code=1)


def test_a_temporary_name_renamed_into_place(service):
    name, content = new_file()
    service.clinic.put(f"{name}.tmp", content).rename(service.clinic.exports / name)
    service.expect(name, "stored")
    wait_for(lambda: f"{name}.tmp" not in service.clinic.states())


def test_a_busy_file_is_tried_again(service):
    with service.fault("busy"):
        service.expect(name := drop(service), "waiting")
    service.expect(name, "stored")


def test_listing_fails_for_a_while(service):
    def problem():
        return service.clinic.column("SELECT problem FROM source_status")[0]

    before = service.clinic.states()
    with service.fault("unlistable"):
        assert "Input/output error" in wait_for(problem)
    wait_for(lambda: not problem())
    assert service.clinic.states() == before


@pytest.mark.parametrize("meanwhile", ["gone", "empty"])
def test_the_folder_vanishes_and_returns(service, meanwhile):
    exports, before = service.clinic.exports, service.clinic.states()
    away = exports.rename(exports.with_name("away"))
    if meanwhile == "empty":
        exports.mkdir()
    sweeps = len(service.flow_runs("paci-sweep", "COMPLETED"))
    wait_for(lambda: len(service.flow_runs("paci-sweep", "COMPLETED")) > sweeps + 1)
    away.replace(exports)
    service.expect(name := drop(service), "stored")
    assert service.clinic.states() == before | {name: "stored"}


def test_a_file_that_kills_its_reader_holds_up_no_other(service):
    service.process.suspend()
    service.clinic.put(killer := f"{NAME}/kills-its-reader.txt", new_file()[1])
    bystander = drop(service)
    service.process.resume()
    service.expect(bystander, "stored")
    service.expect(killer, "rejected")
    assert "stopped its reader" in service.clinic.reason(killer)


def test_a_killed_reader_rejects_nothing(service):
    for child in service.process.children():
        if "spawn_main" in " ".join(child.cmdline()):
            child.kill()
    service.expect(drop(service), "stored")


def test_a_full_disk(service):
    limits = service.process.rlimit(psutil.RLIMIT_FSIZE)
    service.process.rlimit(psutil.RLIMIT_FSIZE, (4096, limits[1]))
    name = drop(service)
    wait_for(lambda: service.has_logged("Taking in failed"))
    assert name not in service.clinic.states()
    service.process.rlimit(psutil.RLIMIT_FSIZE, limits)
    service.expect(name, "stored")
    assert verify(service.clinic.archive) == []


@pytest.mark.parametrize("how", ["kill", "suspend"])
def test_the_prefect_server_dies_or_hangs(service, how):
    getattr(service.prefect_server(), how)()
    service.expect(drop(service), "stored", 180)


def test_a_second_service_is_refused(service):
    assert "already running" in service.clinic.run("serve", service.clinic.exports, code=1).stderr


def test_each_daily_job_runs_as_a_prefect_deployment(service):
    service.run_every_deployment()
    for job in ("backup", "verify", "digest"):
        wait_for(lambda job=job: service.flow_runs(f"paci-{job}", "COMPLETED"))
    assert (
        len([*service.clinic.home.glob("backups/*.db"), *service.clinic.home.glob("digests/*")])
        == 2
    )


def test_prefect_takes_writes_from_several_flows_at_once(service):
    (sweep,) = service.ask_prefect("/flows/filter", {"flows": {"name": {"any_": ["paci-sweep"]}}})
    body = {"flow_id": sweep["id"], "state": {"type": "CANCELLED"}}
    with ThreadPoolExecutor(6) as pool:
        runs = pool.map(lambda _: service.ask_prefect("/flow_runs/", body), range(60))
        assert len({run["id"] for run in runs}) == 60


def test_prefects_api_needs_the_secret(service):
    with service.prefect() as api:
        assert api.post("/flow_runs/filter", auth=None).status_code == 401


def test_nothing_leaks(service):
    """Last, after all the faults above, and after one whose error holds the name."""
    blocker = service.clinic.home / "backups"
    shutil.rmtree(blocker, ignore_errors=True)
    blocker.symlink_to(f"/{NAME}/nowhere")
    service.run_every_deployment()
    wait_for(lambda: service.flow_runs("paci-backup", "FAILED"))
    blocker.unlink()

    processes = [service.process, *service.process.children(recursive=True)]
    sockets = [
        end.ip for p in processes for c in p.net_connections() for end in (c.laddr, c.raddr) if end
    ]
    noted = (service.faults / "addresses").read_text().split()
    assert "127.0.0.1" in noted
    assert {*sockets, *noted} <= {"127.0.0.1", "::1", "unix"}

    assert service.end(service.process.terminate) == 0
    files = [path for path in (service.clinic.home / "prefect").rglob("*") if path.is_file()]
    assert any(path.name == "prefect.db" for path in files)
    for content in ["".join(service.log).encode(), *(path.read_bytes() for path in files)]:
        runs = re.findall(rb"[A-Za-z0-9+/]{16,}", content.replace(b"\\n", b""))
        decoded = [
            base64.b64decode(run[n : n + (len(run) - n) // 4 * 4]) for run in runs for n in range(4)
        ]
        for secret in (NAME.encode(), os.fsencode(service.clinic.exports)):
            assert not any(secret in text for text in (content, *decoded))
    ours = [path for path in service.clinic.home.rglob("*") if path.name != "paci.toml"]
    assert {path.stat().st_mode & 0o077 for path in ours} == {0}
