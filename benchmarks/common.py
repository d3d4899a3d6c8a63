"""Many distinct simulated exports, quickly, and the service as a process."""

import subprocess
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from paci.simulate.clinic import clinic_scans

PACI = [sys.executable, "-m", "paci"]
HEADER_LINES = 9


def exports(count: int) -> Iterator[tuple[str, bytes]]:
    """Five visits an eye. Sixty scans are reused, each time with a first radius of its own."""
    scans = [
        s.content.split(b"\r\n", HEADER_LINES + 1) for s in clinic_scans(6, 5, date.today(), 1)
    ]
    for number in range(count):
        *header, radius, rest = scans[number % len(scans)]
        day = date(2020, 1, 1) + timedelta(number % 5 * 182)
        name = f"P{number // 10:06d}/{day}_{'OS' if number // 5 % 2 else 'OD'}.txt"
        yield name, b"\r\n".join([*header, b"%s%08d1" % (radius[:6], number), rest])


def put(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def serve(folder: Path, home: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [*PACI, "serve", folder, "--home", home], stderr=subprocess.PIPE, text=True
    )


def await_ready(service: subprocess.Popen[str]) -> None:
    log = ""
    for line in service.stderr or ():
        if "Ready" in line:
            return
        log += line
    raise SystemExit(f"the service did not start:\n{log}")
