"""One eye over time, from a folder and with no archive."""

import os
import re
from datetime import date
from pathlib import Path

from paci.analysis import OnError, Row, measure_all, warn
from paci.errors import InvalidInput
from paci.exam import Exam, Eye
from paci.folders import check_folders
from paci.identify import identify
from paci.indices.placido import MAX_RINGS
from paci.progression.assessment import assess
from paci.progression.history import Scan
from paci.progression.visits import group_visits
from paci.settings import Source
from paci.spelling import DATE, EYE, DateOrder, name_key, parse_date, parse_eye


def evolution(
    folder: str | os.PathLike[str],
    *,
    eye: str | None = None,
    date_order: DateOrder | None = None,
    on_error: OnError | None = None,
) -> list[Row]:
    """A row for each visit, oldest first. An export that holds no date needs one in its path."""
    source, on_error = Source(path=Path(folder), date_order=date_order), on_error or warn
    check_folders([source.path])
    wanted = parse_eye(eye) if eye else None
    scans: dict[str, Scan] = {}
    eyes, patients = set[Eye](), set[str | None]()
    for file, exam, results in measure_all(source.path, MAX_RINGS, on_error):
        try:
            patient, named, day = _who_and_when(
                file.relative_to(source.path).as_posix(), exam, source
            )
            if wanted and named != {wanted}:
                continue
            measured = results.values, results.maps, results.ring_fits
            scan = Scan(exam.id, day, exam.device, *measured, **vars(results.quality))
            if scans.setdefault(exam.id, scan).visit_date != day:
                raise InvalidInput("the very same measurement also stands under another date")
        except InvalidInput as error:
            on_error(file, error)
        else:
            eyes |= named
            patients.add(patient)
    if len(patients - {None}) > 1:
        raise InvalidInput(f"{folder} holds several patients: give the folder of one")
    if len(eyes) > 1:
        raise InvalidInput(f"{folder} holds both eyes: choose the eye, OD or OS")
    if not scans:
        raise InvalidInput(f"{folder} holds no dated export{f' of {wanted}' if wanted else ''}")
    (visits,) = group_visits({wanted or "OD": list(scans.values())}, {}).values()
    return [found.as_row() for found in assess(visits)]


def _who_and_when(path: str, exam: Exam, source: Source) -> tuple[str | None, set[Eye], date]:
    """The user has said that this is one eye, so the path needs no layout: only a date."""
    identity, problem = identify(path, exam.labels, source)
    if "date" in exam.labels:
        if not (identity.eye and identity.visit_date):
            raise InvalidInput(problem)
        name = name_key(exam.labels.get("first_name", "") + exam.labels.get("last_name", ""))
        return (
            identity.patient_id or f"{name} {identity.birth_date}",
            {identity.eye},
            identity.visit_date,
        )
    days = {parse_date(text, source.date_order) for text in re.findall(DATE, path, re.I)}
    if len(days) != 1:
        raise InvalidInput("its path needs exactly one date, such as 2024-03-31")
    return identity.patient_id, set(map(parse_eye, re.findall(EYE, path, re.I))), days.pop()
