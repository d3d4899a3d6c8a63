"""Time the library, the commands and the service, in seconds and in yardsticks.

    python benchmarks/speed.py [FOLDER OF CSO EXPORTS] [--pentacam X_CUR.CSV] [--files 3000]

One yardstick (Y) is the time that numpy.loadtxt takes for the numbers of one export, in this run.
Without a folder, simulated exports are used throughout.
"""

import argparse
import io
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from common import PACI, await_ready, exports, put, serve
from sqlalchemy import text

import paci
from paci.archive.database import Archive
from paci.settings import Settings
from paci.simulate.exports import Sitting, medmont_export, pentacam_files


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def command(*arguments: object) -> Callable[[], object]:
    return lambda: subprocess.run([*PACI, *map(str, arguments)], check=True, capture_output=True)


def main(scratch: Path, samples: Path | None, pentacam: Path | None, files: int) -> None:
    folder, home = scratch / "exports", scratch / "home"
    for name, content in exports(files):
        put(folder / name, content)
    paths = sorted(samples.iterdir()) if samples else sorted(folder.glob("P000001/*"))
    bodies = [b"\n".join(p.read_bytes().splitlines()[-12288:]).replace(b",", b".") for p in paths]
    y = seconds(lambda: [np.loadtxt(io.BytesIO(body)) for body in bodies], 60) / len(paths)

    def report(what: str, taken: float, each: int = 1) -> None:
        print(f"{what:<46}{taken / each * 1000:>10.1f} ms{taken / each / y:>10.2f} Y", flush=True)

    report("numpy.loadtxt", y)
    for what, work in {
        "placido_indices(read(path))": lambda: [paci.placido_indices(paci.read(p)) for p in paths],
        "analyze(path)": lambda: paci.analyze(*paths),
    }.items():
        report(what, seconds(work, 60), len(paths))
    for name, content in {
        **pentacam_files(Sitting()),
        "one.mxf": medmont_export(Sitting()),
    }.items():
        put(scratch / name, content)
    for path in (pentacam or next(scratch.glob("*_CUR.CSV")), scratch / "one.mxf"):
        report(f"analyze(path), {path.name[-7:]}", seconds(lambda p=path: paci.analyze(p), 60))
    report("paci --help", seconds(command("--help"), 7))
    report("paci analyze FILE", seconds(command("analyze", paths[0]), 7))
    report("paci analyze FOLDER, a file", seconds(command("analyze", folder)), files)
    for what in ("paci ingest, a file", "paci ingest with nothing new, a file"):
        report(what, seconds(command("ingest", folder, "--home", home)), files)
    for name in ("recompute", "calibrate", "backup", "verify"):
        report(f"paci {name}, a file", seconds(command(name, "--home", home)), files)
    report("paci worklist", seconds(command("worklist", "--home", home), 3))
    report(
        "paci sql", seconds(command("sql", "SELECT COUNT(*) FROM eye_status", "--home", home), 3)
    )
    time_service(scratch, paths, report)


def time_service(scratch: Path, paths: list[Path], report: Callable[[str, float], None]) -> None:
    folder, home = scratch / "watched", scratch / "served"
    folder.mkdir()
    drops = [path.read_bytes() for path in paths]
    for start in ("first", "later"):
        service = serve(folder, home)
        try:
            report(f"paci serve ready, {start} start", seconds(lambda s=service: await_ready(s)))
            if start == "first":
                with Archive.open(Settings(home=home)) as archive:
                    times = [drop(archive, folder, number, x) for number, x in enumerate(drops)]
                report(f"drop to exam_results, median of {len(times)}", median(times))
                report("the same, slowest", max(times))
        finally:
            service.terminate()
            service.wait()


def drop(archive: Archive, folder: Path, number: int, content: bytes) -> float:
    time.sleep(1)
    start = time.perf_counter()
    put(folder / f"D{number}/2024-03-31_OD.txt", content)
    while time.perf_counter() - start < 60:
        with archive.read() as connection:
            if connection.scalar(text("SELECT COUNT(*) FROM exam_results")) > number:
                break
        time.sleep(0.01)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="?", type=Path)
    parser.add_argument("--pentacam", type=Path)
    parser.add_argument("--files", type=int, default=3000)
    with TemporaryDirectory() as made:
        main(Path(made), **vars(parser.parse_args()))
