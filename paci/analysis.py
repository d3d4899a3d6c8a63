"""Files and folders analysed on the spot, with no archive."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from paci import formats
from paci.batching import STACK, chunks
from paci.errors import PaciError, TooFewRings
from paci.exam import Exam
from paci.folders import walk, why_no_export
from paci.indices.placido import DIAGNOSES, MAX_RINGS, check_ring_count
from paci.indices.results import Results, measure

Row = dict[str, Any]
OnError = Callable[[Path, Exception], None]
OnFiles = Callable[[list[Path]], list[Any]]
Spread = Callable[[OnFiles, list[Path]], Iterable[Any]]


def warn(path: Path, error: Exception) -> None:
    warnings.warn(f"{path}: {error}", stacklevel=2)


def in_this_process(work: OnFiles, files: list[Path]) -> Iterator[Any]:
    for some in chunks(files, STACK):
        yield from work(some)


def analyze(
    *paths: str | os.PathLike[str],
    rings: int = MAX_RINGS,
    on_error: OnError | None = None,
    spread: Spread = in_this_process,
) -> list[Row]:
    """A row of measures for each export in the files and folders, worst first.

    A bad file goes to `on_error` and the rest go on. Without it, one that was named raises, and
    one inside a folder warns. `spread` decides where the work is done.
    """
    check_ring_count(rings)
    rows = [
        {"file": str(file), **results.values, **vars(results.quality)}
        for path in paths
        for file, _, results in measure_all(Path(path), rings, on_error, spread)
    ]
    return sorted(rows, key=_worst_first)


def _worst_first(row: Row) -> tuple[float | str, ...]:
    """GLPI saturates, so PI_1 orders the worst among themselves."""
    grade = DIAGNOSES.index(row["diagnosis"]) if row["diagnosis"] else -1
    scores = (-round(row[name] or 0, 6) for name in ("glpi", "pi_1_uncapped", "kisa_pct"))
    return -grade, *scores, row["file"]


def measure_all(
    path: Path, rings: int, on_error: OnError | None, spread: Spread = in_this_process
) -> Iterator[tuple[Path, Exam, Results]]:
    """Each exam in a file or folder. One in several files comes once, from the fullest."""
    files = [path]
    if path.is_dir():
        report = on_error = on_error or warn
        entries = walk(path, lambda error: report(Path(error.filename), error))
        files = sorted(Path(e) for e in entries if e.is_file() and not why_no_export(e.name))
    parts: dict[str, tuple[Path, Exam, Results]] = {}
    for file, found in zip(files, spread(partial(_measure_files, rings), files), strict=True):
        if isinstance(found, Exception):
            if on_error is None:
                raise found
            on_error(file, found)
            continue
        for exam, results in found:
            if exam.part == "whole":
                yield file, exam, results
            elif exam.id not in parts or exam.completeness > parts[exam.id][1].completeness:
                parts[exam.id] = file, exam, results
    yield from parts.values()


def _measure_files(rings: int, files: list[Path]) -> list[list[tuple[Exam, Results]] | Exception]:
    """The exams come without their samples, which a large folder would have no room for."""
    parsed = [_parse(file) for file in files]
    results = iter(
        measure([x for exams in parsed if isinstance(exams, list) for x in exams], rings)
    )

    def outcome(exams: list[Exam]) -> list[tuple[Exam, Results]] | Exception:
        found = [(exam, next(results)) for exam in exams]
        for exam, own in found:
            if exam.rings and own.ring_fits is None:
                return TooFewRings(f"{own.quality.retake_reason}: retake the scan")
        bare: Any = dict.fromkeys(("rings", "surface", "back", "thickness"))
        return [(replace(exam, **bare), own) for exam, own in found]

    return [outcome(exams) if isinstance(exams, list) else exams for exams in parsed]


def _parse(file: Path) -> list[Exam] | Exception:
    try:
        return formats.parse(formats.load(file))
    except (PaciError, OSError) as error:
        return error
