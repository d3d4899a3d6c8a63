"""The service: starting, taking a dropped file in, and standing idle."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from common import Report, await_ready, exports, family, megabytes, peak_megabytes, put, serve
from sqlalchemy import text

from paci.archive.database import Archive
from paci.settings import load_settings

_UNUSED_NUMBER = 5_000_000
_IDLE_SECONDS = 120  # two sweeps


@contextmanager
def serving(folder: Path, home: Path) -> Iterator[tuple[psutil.Popen, str]]:
    folder.mkdir(exist_ok=True)
    service = serve(folder, home)
    try:
        yield service, await_ready(service)
    finally:
        service.terminate()
        service.wait()


def time_starts(report: Report, folder: Path, home: Path) -> None:
    for which in ("first", "later"):
        began = time.perf_counter()
        with serving(folder, home):
            report.time(f"paci serve ready, {which} start", time.perf_counter() - began)


def time_back_fill(report: Report, folder: Path, home: Path, files: int) -> None:
    with serving(folder, home) as (service, _), Archive.open(load_settings(home)) as archive:
        began = time.perf_counter()

        def is_filling() -> bool:
            return _ask(archive, "SELECT COUNT(*) FROM files WHERE path NOT LIKE '%drops%'") < files

        with peak_megabytes(service) as peak:
            _time_drops(report, "during a back-fill", archive, folder, 1.0, lambda _: is_filling())
        report.time("the back-fill meanwhile, a file", time.perf_counter() - began, files, peak[0])


def time_idle(report: Report, folder: Path, home: Path, scale: float) -> None:
    def memory_now() -> str:
        """In brackets, with pages that the processes share counted once."""
        once = sum(getattr(x.memory_full_info(), "pss", np.nan) for x in family(service))
        return f"{megabytes(service):.0f} ({once / 1e6:.0f})"

    def cpu_seconds() -> float:
        return sum(sum(member.cpu_times()[:2]) for member in family(service))

    with serving(folder, home) as (service, _), Archive.open(load_settings(home)) as archive:
        time.sleep(10)
        before, span = cpu_seconds(), _IDLE_SECONDS * min(1, scale * 10)
        time.sleep(span)
        share = (cpu_seconds() - before) / span
        report.say("idle service", f"{share:.1%} of a core, {memory_now()} MB")
        runs, memory = max(10, round(2000 * scale)), []

        def goes_on(done: int) -> bool:
            if done and done % (runs // 10) == 0:
                memory.append(memory_now())
            return done < runs

        _time_drops(report, "when idle", archive, folder, 0.02, goes_on)
        report.say(f"memory after each tenth of those {runs} flow runs", f"{', '.join(memory)} MB")


def _time_drops(
    report: Report,
    when: str,
    archive: Archive,
    folder: Path,
    pause_seconds: float,
    goes_on: Callable[[int], bool],
) -> None:
    times: list[float] = []
    for number, (_, content) in enumerate(exports(10**6, _UNUSED_NUMBER)):
        time.sleep(pause_seconds)
        if not goes_on(number) and times:
            break
        began, patient_id = time.perf_counter(), f"drops{number}"
        put(folder / patient_id / "2024-03-31_OD.txt", content)
        while not _ask(
            archive, f"SELECT COUNT(*) FROM eye_status WHERE patient_id = '{patient_id}'"
        ):
            time.sleep(0.01)
        times.append(time.perf_counter() - began)
    for dropped in folder.glob("drops*"):
        shutil.rmtree(dropped)
    for percentile in (50, 99):
        what = f"drop to eye_status {when}, percentile {percentile} of {len(times)}"
        report.time(what, float(np.percentile(times, percentile)))


def _ask(archive: Archive, query: str) -> int:
    with archive.read() as connection:
        return int(connection.scalar(text(query)))
