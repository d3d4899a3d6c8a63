"""Files and folders analysed on the spot, with no archive."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from paci import formats
from paci.errors import InvalidInput, PaciError, TooFewRings
from paci.exam import Exam
from paci.folders import walk, why_no_export
from paci.indices.placido import DIAGNOSES, MAX_RINGS, check_ring_count
from paci.indices.results import Results, measure
from paci.spelling import DATE, EYE, DateOrder, name_key, parse_date, parse_eye

Row = dict[str, Any]
OnError = Callable[[Path, Exception], None]


def _warn(path: Path, error: Exception) -> None:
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
        for file, _, results in _measure_all(Path(path), rings, on_error)
    ]
    return sorted(rows, key=_worst_first)


def _worst_first(row: Row) -> tuple[float | str, ...]:
    """GLPI saturates, so PI_1 orders the worst among themselves."""
    grade = DIAGNOSES.index(row["diagnosis"]) if row["diagnosis"] else -1
    scores = (-round(row[name] or 0, 6) for name in ("glpi", "pi_1_uncapped", "kisa_pct"))
    return -grade, *scores, row["file"]


def evolution(
    folder: str | os.PathLike[str],
    *,
    eye: str | None = None,
    date_order: DateOrder | None = None,
    on_error: OnError | None = None,
) -> list[Row]:
    """A row for each visit of one eye, oldest first, from exports with dates in their paths."""
    from paci.identify import identify
    from paci.progression.assessment import assess
    from paci.progression.history import Scan
    from paci.progression.visits import group_visits
    from paci.settings import Source

    folder, on_error = Path(folder), on_error or _warn
    if not folder.is_dir():
        raise InvalidInput(f"{folder} is not a folder")
    wanted = parse_eye(eye) if eye else None
    scans: dict[str, Scan] = {}
    eyes, patients = set(), set()
    for file, exam, results in _measure_all(folder, MAX_RINGS, on_error):
        name = file.relative_to(folder).as_posix()
        identity, problem = identify(name, exam.labels, Source(path=folder, date_order=date_order))
        says_when = "date" in exam.labels
        named = {identity.eye} if says_when else set(map(parse_eye, re.findall(EYE, name, re.I)))
        if wanted and named != {wanted}:
            continue
        try:
            texts = [] if says_when else re.findall(DATE, name, re.I)
            days = {parse_date(text, date_order) for text in texts}
            if says_when and identity.visit_date and identity.eye:
                days = {identity.visit_date}
            if len(days) != 1:
                raise InvalidInput(problem if says_when else "its path needs exactly one date")
        except InvalidInput as error:
            on_error(file, error)
            continue
        eyes |= named
        patient = name_key(exam.labels.get("first_name", "") + exam.labels.get("last_name", ""))
        patients.add(patient or identity.patient_id)
        measured = results.values, results.maps, results.ring_fits
        scan = Scan(exam.id, days.pop(), exam.device, *measured, **vars(results.quality))
        if scans.setdefault(exam.id, scan).visit_date != scan.visit_date:
            on_error(file, InvalidInput("the very same measurement also stands under another date"))
    if len(patients - {None}) > 1:
        raise InvalidInput(f"{folder} holds several patients: give the folder of one")
    if len(eyes) > 1:
        raise InvalidInput(f"{folder} holds both eyes: choose the eye, OD or OS")
    if not scans:
        raise InvalidInput(f"{folder} holds no dated export{f' of {wanted}' if wanted else ''}")
    (visits,) = group_visits({wanted or "OD": list(scans.values())}, {}).values()
    return [found.as_row() for found in assess(visits)]


def _measure_all(
    path: Path, rings: int, on_error: OnError | None
) -> Iterator[tuple[Path, Exam, Results]]:
    files = [path]
    if path.is_dir():
        report = on_error = on_error or _warn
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
