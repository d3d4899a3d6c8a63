"""Drop good, broken and doubled files on a service that is killed again and again.

    python benchmarks/soak.py [--files 20000] [--kills 50]

Set PACI_DATABASE_URL to an empty database to soak PostgreSQL. Exits 0 if every file is accounted
for exactly once and the archive verifies.
"""

import argparse
import random
import sys
import time
from collections import Counter
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from common import await_ready, exports, put, serve

from paci.archive.database import Archive
from paci.archive.integrity import verify
from paci.archive.queries import select_rows
from paci.settings import load_settings


def main(scratch: Path, files: int, kills: int) -> bool:
    folder, home, rng = scratch / "exports", scratch / "home", random.Random(0)
    folder.mkdir()
    supply, expected = exports(files), Counter[str]()

    def drop(count: int) -> None:
        good = None
        for name, content in islice(supply, count):
            state = (
                rng.choices(["stored", "rejected", "duplicate"], [90, 5, 5])[0]
                if good
                else "stored"
            )
            if state == "rejected":
                content = content[: rng.randrange(len(content) - 100)]
            elif state == "duplicate" and good:
                name, content = good[0] + f" copy {expected[state]}", good[1]
            else:
                good = name, content
            put(folder / name, content)
            expected[state] += 1

    for kill in range(kills):
        service = serve(folder, home)
        if (
            kill % 5
        ):  # every fifth dies while it starts, the first of them during the first migration
            await_ready(service)
        drop(files // kills)
        time.sleep(rng.uniform(0, 3))
        service.kill()
        service.wait()
    drop(files)

    service = serve(folder, home)
    await_ready(service)
    with Archive.open(load_settings(home)) as archive:
        deadline, states = time.monotonic() + 900, Counter[str]()
        while states != expected and time.monotonic() < deadline:
            time.sleep(2)
            with archive.read() as connection:
                seen = select_rows(connection, "SELECT path, state FROM file_status")
                (exams,) = select_rows(connection, "SELECT COUNT(*) AS n FROM exam_results")
            states = Counter(row["state"] for row in seen)
        service.terminate()
        service.wait()
        faults = verify(archive)
    once = sorted(row["path"] for row in seen) == sorted(map(str, folder.glob("*/*")))
    print(f"dropped {dict(expected)}\nfound   {dict(states)}")
    print(f"each path once: {once}; exams: {exams['n']}; faults: {faults}")
    return states == expected and once and exams["n"] == expected["stored"] and not faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--kills", type=int, default=50)
    with TemporaryDirectory() as made:
        passed = main(Path(made).resolve(), **vars(parser.parse_args()))
    sys.exit(0 if passed else 1)
