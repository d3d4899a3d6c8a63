"""Files and folders analysed on the spot, with no archive."""

import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from paci import formats
from paci.errors import PaciError, TooFewRings
from paci.exam import Exam
from paci.folders import walk, why_no_export
from paci.indices.placido import DIAGNOSES, MAX_RINGS, check_ring_count
from paci.indices.results import Results, measure

Row = dict[str, Any]
OnError = Callable[[Path, Exception], None]


def warn(path: Path, error: Exception) -> None:
    warnings.warn(f"{path}: {error}", stacklevel=2)


def analyze(
    *paths: str | os.PathLike[str], rings: int = MAX_RINGS, on_error: OnError | None = None
) -> list[Row]:
    """A row of measures for each export in the files and folders, worst first.

    A bad file goes to `on_error` and the rest go on. Without it, one that was named raises, and
    one inside a folder warns.
    """
    check_ring_count(rings)
    rows = [
        {"file": str(file), **results.values, **vars(results.quality)}
        for path in paths
        for file, _, results in measure_all(Path(path), rings, on_error)
    ]
    return sorted(rows, key=_worst_first)


def _worst_first(row: Row) -> tuple[float | str, ...]:
    """GLPI saturates, so PI_1 orders the worst among themselves."""
    grade = DIAGNOSES.index(row["diagnosis"]) if row["diagnosis"] else -1
    scores = (-round(row[name] or 0, 6) for name in ("glpi", "pi_1_uncapped", "kisa_pct"))
    return -grade, *scores, row["file"]


def measure_all(
    path: Path, rings: int, on_error: OnError | None
) -> Iterator[tuple[Path, Exam, Results]]:
    """Each exam in a file or folder. One in several files comes once, from the fullest."""
    files = [path]
    if path.is_dir():
        report = on_error = on_error or warn
        entries = walk(path, lambda error: report(Path(error.filename), error))
        files = sorted(Path(e) for e in entries if e.is_file() and not why_no_export(e.name))
    parts: dict[str, tuple[Path, Exam, Results]] = {}
    for file in files:
        try:
            for exam in formats.parse(formats.load(file)):
                results = measure(exam, rings)
                if exam.rings and results.ring_fits is None:
                    raise TooFewRings(f"{results.quality.retake_reason}: retake the scan")
                if exam.part == "whole":
                    yield file, exam, results
                elif exam.id not in parts or exam.completeness > parts[exam.id][1].completeness:
                    parts[exam.id] = file, exam, results
        except (PaciError, OSError) as error:
            if on_error is None:
                raise
            on_error(file, error)
    yield from parts.values()
