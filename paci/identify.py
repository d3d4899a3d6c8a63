"""Who, which eye and when: from a file's content and its path, and never by guessing."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from typing import Any

from paci.errors import InvalidInput
from paci.exam import Identity
from paci.settings import DEFAULT_LAYOUTS, Source
from paci.spelling import DATE, EYE, parse_date, parse_eye, parse_patient_id, reads_as_time

_DATE = DATE.replace("/", "")  # or a date could swallow folders
_PATTERNS = {"patient": "[^/]+?", "eye": EYE, "date": _DATE, "birth_date": _DATE}
_NO_PATIENT = re.compile(
    r"(od|os|right|left)( eye)?|(new|untitled) folder.*|copy of .*|.* - copy.*|q[1-4].?\d{4}", re.I
)
_EARLIEST_VISIT = date(1980, 1, 1)
_CLOCK_SLACK = timedelta(days=1)
_CONTENT, _PATH = "content", "path"


def identify(path: str, labels: Mapping[str, str], source: Source) -> tuple[Identity, str | None]:
    """What is known of an exam and, if it has to be held, why. `path` is within the source."""
    said: dict[str, dict[Any, str]] = {name: {} for name in _PATTERNS}
    problems = {}
    for witness, name, text in (*_from_content(labels, source), *_from_path(path, source)):
        try:
            said[name].setdefault(_parse(name, text, source), witness)
        except InvalidInput as error:
            problems[name] = str(error)
    # What stands outside the layout cannot identify the file, but it can contradict.
    rest = _without_patient(path, said["patient"])
    for name in ("eye", "date") if source.layouts == DEFAULT_LAYOUTS else ("eye",):
        for text in re.findall(_PATTERNS[name], rest, re.I) if said[name] else ():
            with suppress(InvalidInput):
                said[name].setdefault(_parse(name, text, source), _PATH)

    known = {}
    for name, values in said.items():
        if len(values) > 1:
            claims = " and ".join(
                f"the {witness} says {value}" for value, witness in values.items()
            )
            problems[name] = f"the {name.replace('_', ' ')} is in dispute: {claims}"
        elif values and name not in problems:
            (known[name],) = values
    if missing := [name for name in ("patient", "eye", "date") if name not in known | problems]:
        problems["missing"] = (
            f"no {' and no '.join(missing)} where a layout expects it: "
            f"name files like {source.layouts[0]} within the export folder"
        )
        if missing == ["eye"] and "occhio" in labels and not source.cso_true_eye:
            problems["missing"] = (
                "the eye rests on CSO's undocumented Occhio flag alone: set cso_true_eye for this "
                "source, or put _OD or _OS right after the date"
            )
    identity = Identity(*(known.get(name) for name in _PATTERNS))
    return identity, "; ".join(problems.values()) or None


def _parse(name: str, text: str, source: Source) -> object:
    if name == "patient":
        return parse_patient_id(text)
    if name == "eye":
        return parse_eye(text)
    day = parse_date(text, source.date_order)
    if name == "date":
        check_visit_date(day)
    return day


def check_visit_date(day: date) -> None:
    if not _EARLIEST_VISIT <= day <= date.today() + _CLOCK_SLACK:
        raise InvalidInput(f"{day} cannot be the date of a scan")


def _from_content(labels: Mapping[str, str], source: Source) -> Iterator[tuple[str, str, str]]:
    flag = labels.get("occhio", "").lower()
    if source.cso_true_eye and flag in ("true", "false"):
        yield _CONTENT, "eye", "OD" if (flag == "true") == (source.cso_true_eye == "OD") else "OS"
    for label, pattern in (("paziente", source.paziente_pattern), ("esame", source.esame_pattern)):
        if pattern and (match := pattern.search(labels.get(label, ""))):
            yield from ((_CONTENT, name, text) for name, text in match.groupdict().items() if text)


def _from_path(path: str, source: Source) -> Iterator[tuple[str, str, str]]:
    folders = path.split("/")[:-1]
    for layout in source.layouts:
        if match := _compile(layout).fullmatch(path):
            for name, text in match.groupdict().items():
                if not (name == "patient" and text in folders and _names_no_patient(text.strip())):
                    yield _PATH, name, text


def _names_no_patient(folder: str) -> bool:
    return reads_as_time(folder) or bool(_NO_PATIENT.fullmatch(folder))


def _without_patient(path: str, patients: Mapping[str, str]) -> str:
    for patient_id in patients:
        path = path.replace(patient_id, "", 1)
    return path


@cache
def _compile(layout: str) -> re.Pattern[str]:
    def piece(text: str) -> str:
        if text[1:-1] in _PATTERNS and text[0] == "{":
            return f"(?P<{text[1:-1]}>{_PATTERNS[text[1:-1]]})"
        return "[^/]*" if text == "*" else re.escape(text)

    pieces = re.split(r"(\{\w+\}|\*)", layout.replace("\\", "/"))
    return re.compile("".join(map(piece, pieces)), re.I)
