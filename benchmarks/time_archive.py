"""The commands, the views and the page, on a small archive and on a large one."""

import os
import re
import secrets
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from pathlib import Path

import httpx
from common import Report, exports, megabytes, put, seconds
from threadpoolctl import threadpool_limits
from time_service import serving, time_back_fill, time_idle, time_starts

from paci.archive import accounts, queries, sources
from paci.archive.database import Archive
from paci.archive.reading import read_files
from paci.archive.storing import store
from paci.archive.workers import BATCH_FILES
from paci.batching import STACK, chunks
from paci.settings import load_settings
from paci.simulate.cornea import Cornea
from paci.simulate.exports import Sitting, pentacam_files
from paci.web.sealing import Sealer

QUESTIONS = Path(__file__).parents[1] / "docs/questions.md"


class Exports:
    """A large folder, of which the first so many files can be linked into another."""

    def __init__(self, folder: Path, scale: float) -> None:
        self._folder, self.scale = folder, scale
        self.sizes = [max(300, round(size * scale, -1)) for size in (3000, 30_000, 100_000)]

    @cached_property
    def _paths(self) -> list[Path]:
        if not self._folder.exists():
            for name, content in exports(int(self.sizes[-1])):
                put(self._folder / name, content)
        return sorted(self._folder.glob("*/*"))

    def link(self, folder: Path, first: float, last: float) -> int:
        for path in (chosen := self._paths[int(first) : int(last)]):
            (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            os.link(path, folder / path.parent.name / path.name)
        return len(chosen)


def time_archive(
    report: Report, scratch: Path, many: Exports, new_url: Callable[[], str | None]
) -> None:
    def new_home(name: str) -> Path:
        later = f"'{(datetime.now().hour + 12) % 24}:00'"  # so that no nightly job joins in
        jobs = "".join(f"{job}_at = {later}\n" for job in ("backup", "verify", "digest"))
        url = new_url()
        put(
            scratch / name / "paci.toml",
            f"{f'database_url = {url!r}' * bool(url)}\n[schedule]\n{jobs}".encode(),
        )
        return scratch / name

    folder, home, taken = scratch / "exports", new_home("small"), 0
    files = many.link(folder, 0, many.sizes[0])
    report.command(
        f"paci ingest, each of {files:,} files", "ingest", folder, "--home", home, each=files
    )
    time_stages(report, folder, new_home("stages"))
    _time_upkeep(report, folder, home, files)
    _time_questions(report, folder, home, files)

    home, files = new_home("large"), files + many.link(folder, *many.sizes[:2])
    with_backlog = new_home("back-fill")
    time_starts(report, scratch / "empty", with_backlog)
    time_back_fill(report, folder, with_backlog, files)
    for more in (0, many.sizes[2] - many.sizes[1]):
        files += many.link(folder, files, files + more)
        what = f"paci ingest, each of {files - taken:,} files onto {taken:,}"
        report.command(what, "ingest", folder, "--home", home, each=files - taken)
        taken = files
    report.command(
        f"paci ingest with nothing new, {files:,} files", "ingest", folder, "--home", home
    )
    _time_questions(report, folder, home, files)
    time_idle(report, folder, home, many.scale)


def time_stages(report: Report, folder: Path, home: Path) -> None:
    """Reading spreads over any number of cores, and storing does not."""
    with Archive.open(load_settings(home)) as archive, threadpool_limits(1):
        source_id = sources.register(archive, archive.settings.source_at(folder))
        files, readings = sources.sweep(archive, source_id, folder).changed, []
        read = seconds(lambda: [readings.extend(read_files(part)) for part in chunks(files, STACK)])
        stored = seconds(lambda: [store(archive, part) for part in chunks(readings, BATCH_FILES)])
    report.time("of that, on one core: read, measure and compress", read, len(files))
    report.time("store and assess", stored, len(files))


def _time_upkeep(report: Report, folder: Path, home: Path, files: int) -> None:
    report.command("paci analyze FOLDER, a file", "analyze", folder, each=files)
    for name in ("recompute", "calibrate", "backup", "verify"):
        report.command(f"paci {name}, a file", name, "--home", home, each=files)
    report.command(
        "paci export, a file", "export", home / "all.parquet", "--home", home, each=files
    )
    patients = sorted(path.name for path in folder.iterdir())
    labels = "".join(f"\n{x},OD,{('normal', 'keratoconus')[n % 2]}" for n, x in enumerate(patients))
    put(home / "labels.csv", f"id,eye,diagnosis{labels}".encode())
    report.command(
        f"paci import of {len(patients)} rows", "import", home / "labels.csv", "--home", home
    )
    report.command("paci cadx train on them", "cadx", "train", "--home", home)
    report.command("paci cadx activate, a file", "cadx", "activate", 1, "--home", home, each=files)


def _time_questions(report: Report, folder: Path, home: Path, files: int) -> None:
    def time(what: str, work: Callable[[], object]) -> None:
        report.time(f"{files:,} exams: {what}", seconds(work, 5))

    patient_id = sorted(path.name for path in folder.iterdir())[files // 20]
    for arguments in (
        ("sql", "SELECT COUNT(*) FROM eye_status"),
        ("worklist",),
        ("report", patient_id, "--output", home / "report.pdf"),
    ):
        report.command(
            f"{files:,} exams: paci {arguments[0]}", *arguments, "--home", home, repeats=3
        )
    with Archive.open(load_settings(home)) as archive:

        def answer(query: str) -> None:
            with queries.run_sql(archive, query) as (_, rows):
                list(rows)

        with archive.read() as connection:
            time("one patient's history", lambda: queries.patient_record(connection, patient_id))
        weekly = re.findall(r"```sql\n(.*?)```", QUESTIONS.read_text("utf-8"), re.DOTALL)
        times = {
            n: seconds(lambda q=query: answer(q), 3) for n, query in enumerate(weekly, start=1)
        }
        for number in sorted(times, key=times.__getitem__)[-3:]:
            report.time(
                f"{files:,} exams: weekly query {number}, of the slowest three", times[number]
            )

        accounts.add(archive, "benchmark", "timer", "viewer", password := secrets.token_urlsafe())
        seal = Sealer(archive).seal
    _add_pentacam_patient(report, home)
    pages = {
        "the worklist page": "/",
        "a search": f"/?q={seal('search', patient_id)}",
        "a CSO patient's page": f"/patients/{seal('patient', patient_id)}",
        "a Pentacam patient's page": f"/patients/{seal('patient', 'Pentacam')}",
        "the service's page": "/service",
    }
    with (
        serving(home.with_name("empty"), home) as (service, address),
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        client.post("/sign-in", data={"name": "timer", "password": password})
        for what, page in pages.items():
            time(what, lambda page=page: client.get(page).raise_for_status())
        report.say("the service, having drawn those pages", f"{megabytes(service):.0f} MB")


def _add_pentacam_patient(report: Report, home: Path) -> None:
    """With every map and trend on both eyes: the most that a patient's page draws."""
    for visit in range(10):
        sitting = Sitting(
            Cornea(cone_um=20 + visit),
            eye=("OD", "OS")[visit % 2],
            taken=datetime(2020 + visit // 2, 1, 20),
            patient_id="Pentacam",
        )
        for name, content in pentacam_files(sitting).items():
            put(home.with_name("pentacam") / name, content)
    report.command(
        "paci ingest of 30 Pentacam files", "ingest", home.with_name("pentacam"), "--home", home
    )
