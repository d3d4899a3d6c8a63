"""Many distinct simulated exports, timing, and paci as a process."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import psutil

from paci.simulate.clinic import clinic_scans

PACI = [sys.executable, "-m", "paci"]
HEADER_LINES = 9


def exports(count: int, first: int = 0) -> Iterator[tuple[str, bytes]]:
    """Five visits an eye. Sixty scans are reused, each time with a first radius of its own."""
    scans = [
        s.content.split(b"\r\n", HEADER_LINES + 1) for s in clinic_scans(6, 5, date.today(), 1)
    ]
    for number in range(first, first + count):
        *header, radius, rest = scans[number % len(scans)]
        day = date(2020, 1, 1) + timedelta(number % 5 * 182)
        name = f"P{number // 10:06d}/{day}_{'OS' if number // 5 % 2 else 'OD'}.txt"
        yield name, b"\r\n".join([*header, b"%s%08d1" % (radius[:6], number), rest])


def put(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def megabytes(process: psutil.Process) -> float:
    """Resident in a process and all below it. What they share counts once for each."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in family(process):
            total += member.memory_info().rss
    return total / 1e6


@contextmanager
def peak_megabytes(process: psutil.Process) -> Iterator[list[float]]:
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            peak[0] = max(peak[0], megabytes(process))

    threading.Thread(target=watch).start()
    try:
        yield peak
    finally:
        done.set()


class Report:
    """Prints each figure as a row of a table, in seconds and in yardsticks."""

    def __init__(self, yardstick_seconds: float) -> None:
        self._yardstick_seconds = yardstick_seconds

    def time(self, what: str, taken: float, each: int = 1, peak_mb: float = 0) -> None:
        ratio, memory = taken / each / self._yardstick_seconds, f"{peak_mb:.0f} MB" * (peak_mb > 0)
        self.say(what, f"{taken / each * 1000:>10.2f} ms{ratio:>11.2f} Y{memory:>10}")

    def say(self, what: str, figure: str) -> None:
        print(f"{what:<66}{figure}", flush=True)

    def command(self, what: str, *arguments: object, each: int = 1, repeats: int = 1) -> None:
        """A whole process, with the peak memory of it and its children."""
        peaks = []

        def run() -> None:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
            process = psutil.Popen([*PACI, *map(str, arguments)], **quiet)
            with peak_megabytes(process) as peak:
                _, said = process.communicate()
            if process.returncode:
                raise SystemExit(f"{what} failed:\n{said}")
            peaks.append(peak[0])

        self.time(what, seconds(run, repeats), each, max(peaks))


def serve(folder: Path, home: Path) -> psutil.Popen:
    command = [*PACI, "serve", folder, "--home", home, "--port", "0"]
    return psutil.Popen(command, stderr=subprocess.PIPE, text=True)


def await_ready(service: psutil.Popen) -> str:
    """Returns the page's address. The rest of the log is dropped."""
    log = ""
    for line in service.stderr:
        if "Ready" in line:
            threading.Thread(target=service.stderr.read, daemon=True).start()
            return str(line.split()[-1])
        log += line
    raise SystemExit(f"the service did not start:\n{log}")
