"""Time every feature through every interface, small and large, on both databases.

    python benchmarks/speed.py [--cso FOLDER] [--pentacam X_CUR.CSV] [--exports FOLDER] [--scale 1]

One yardstick (Y) is the time that numpy.loadtxt takes for the numbers of one export, in this run.
Exports are simulated, unless --cso names a few real ones and --exports 100,000 named by patient.
In full it takes about 40 minutes and 50 GB; --scale 0.03 is a quick look.
"""

import argparse
import io
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import Report, exports, put, seconds
from time_archive import Exports, time_archive
from time_files import time_cadx, time_files

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from postgres import Postgres, find_binaries

PARTS = ("files", "cadx", "sqlite", "postgresql")


def main(scratch: Path, asked: argparse.Namespace) -> None:
    for name, content in exports(4):
        put(scratch / "cso" / Path(name).name, content)
    singles = sorted((asked.cso or scratch / "cso").iterdir())
    lines = (path.read_bytes().splitlines()[-12288:] for path in singles)
    bodies = [b"\n".join(own).replace(b",", b".") for own in lines]
    yardstick = seconds(lambda: [np.loadtxt(io.BytesIO(body)) for body in bodies], 60) / len(bodies)
    report = Report(yardstick)
    report.time("numpy.loadtxt", yardstick)

    if "files" in asked.only:
        time_files(report, scratch, singles, asked.pentacam)
    if "cadx" in asked.only:
        time_cadx(report, scratch, asked.scale)
    many = Exports(asked.exports or scratch / "many", asked.scale)
    for database in (part for part in PARTS[2:] if part in asked.only):
        print(f"\n{database}")
        with ExitStack() as stack, TemporaryDirectory(dir=scratch) as own:
            server = None
            if database == "postgresql":
                if not (binaries := find_binaries()):
                    raise SystemExit("PostgreSQL is not installed")
                server = stack.enter_context(Postgres(binaries))
            time_archive(report, Path(own), many, server.new_database if server else lambda: None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--cso", "--pentacam", "--exports"):
        parser.add_argument(option, type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    with TemporaryDirectory() as made:
        main(Path(made).resolve(), parser.parse_args())
