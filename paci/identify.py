"""Who, which eye and when: from a file's content and its path, and never by guessing."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from functools import cache
from typing import Any, cast

from paci.errors import InvalidInput
from paci.exam import Identity
from paci.settings import DEFAULT_LAYOUTS, Source
from paci.spelling import (
    DATE,
    EYE,
    DateOrder,
    date_readings,
    evident_order,
    name_key,
    parse_date,
    parse_eye,
    parse_patient_id,
    reads_as_time,
)

_DATE = DATE.replace("/", "")  # or a date could swallow folders
_PATTERNS = {"patient": "[^/]+?", "eye": EYE, "date": _DATE, "birth_date": _DATE}
_NO_PATIENT = re.compile(
    r"(od|os|right|left)( eye)?|(new|untitled) folder.*|copy of .*|.* - copy.*|q[1-4].?\d{4}", re.I
)
_EARLIEST_VISIT = date(1980, 1, 1)
_CLOCK_SLACK = timedelta(days=1)
PENTACAM_STAMP = re.compile(r"_O[DS]_(\d{8})_\d{6}", re.I)
_CONTENT, _PATH = "content", "path"


def identify(path: str, labels: Mapping[str, str], source: Source) -> tuple[Identity, str | None]:
    """What is known of an exam and, if it has to be held, why. `path` is within the source."""
    said: dict[str, dict[Any, str]] = {name: {} for name in _PATTERNS}
    problems = {}
    try:
        order = _content_order(path, labels, source)
    except InvalidInput as error:
        order, problems["date"] = None, str(error)
    for witness, name, text in (*_from_content(labels, source), *_from_path(path, source)):
        if (witness, name) == (_PATH, "patient") and _is_own_name(text, labels):
            continue
        try:
            said[name].setdefault(
                _parse(name, text, order if witness == _CONTENT else source.date_order), witness
            )
        except InvalidInput as error:
            problems[name] = str(error)
    # What stands outside the layout cannot identify the file, but it can contradict.
    rest = _without_patient(path, said["patient"])
    if "last_name" in labels:  # its path can hold a name, such as Le, and the day of export
        rest = " ".join(re.findall(r"(?<![a-z])o[ds](?![a-z])", rest.rpartition("/")[2], re.I)[-1:])
    for name in ("eye", "date") if source.layouts == DEFAULT_LAYOUTS else ("eye",):
        for text in re.findall(_PATTERNS[name], rest, re.I) if said[name] else ():
            with suppress(InvalidInput):
                said[name].setdefault(_parse(name, text, source.date_order), _PATH)

    known = {}
    for name, values in said.items():
        if len(values) > 1:
            claims = " and ".join(
                f"the {witness} says {value}" for value, witness in values.items()
            )
            problems[name] = f"the {name.replace('_', ' ')} is in dispute: {claims}"
        elif values and name not in problems:
            (known[name],) = values
    by_name = "last_name" in labels and "birth_date" in known | problems  # the archive gives an id
    needed = ("eye", "date") if by_name else ("patient", "eye", "date")
    if missing := [name for name in needed if name not in known | problems]:
        problems["missing"] = (
            f"no {' and no '.join(missing)} where a layout expects it: "
            f"name files like {source.layouts[0]} within the export folder"
        )
        if missing == ["eye"] and "occhio" in labels and not source.cso_true_eye:
            problems["missing"] = (
                "the eye rests on CSO's undocumented Occhio flag alone: set cso_true_eye for this "
                "source, or put _OD or _OS right after the date"
            )
        elif missing == ["patient"] and "last_name" in labels:
            problems["missing"] = "the export has a name, but neither an id nor a birth date"
    if known.get("birth_date", date.min) > known.get("date", date.max):
        problems["birth_date"] = f"the birth date {known.pop('birth_date')} is after the scan"
    identity = Identity(*(known.get(name) for name in _PATTERNS))
    return identity, "; ".join(problems.values()) or None


def _parse(name: str, text: str, order: DateOrder | None) -> object:
    if name == "patient":
        return parse_patient_id(text)
    if name == "eye":
        return parse_eye(text)
    day = parse_date(text, order)
    if name == "date":
        check_visit_date(day)
    return day


def check_visit_date(day: date) -> None:
    if not _EARLIEST_VISIT <= day <= date.today() + _CLOCK_SLACK:
        raise InvalidInput(f"{day} cannot be the date of a scan")


def _content_order(path: str, labels: Mapping[str, str], source: Source) -> DateOrder | None:
    """As the format has it, as its dates or a Pentacam's file name prove, or as the source says."""
    if "date" not in labels:
        return source.date_order
    if labels.get("date_order"):
        return cast(DateOrder, labels["date_order"])
    dates = [labels.get(name, "") for name in ("date", "birth_date", "export_date")]
    named = _pentacam_date(path)
    fitting = [order for order, day in date_readings(labels["date"]).items() if day == named]
    return evident_order(dates) or (fitting[0] if len(fitting) == 1 else source.date_order)


def _pentacam_date(path: str) -> date | None:
    stamp = PENTACAM_STAMP.search(path.rpartition("/")[2])
    return date_readings(stamp[1]).get("day-first") if stamp else None


def _from_content(labels: Mapping[str, str], source: Source) -> Iterator[tuple[str, str, str]]:
    for name in _PATTERNS:
        if text := labels.get("patient_id" if name == "patient" else name):
            yield _CONTENT, name, text
    flag = labels.get("occhio", "").lower()
    if source.cso_true_eye and flag in ("true", "false"):
        yield _CONTENT, "eye", "OD" if (flag == "true") == (source.cso_true_eye == "OD") else "OS"
    for label, pattern in (("paziente", source.paziente_pattern), ("esame", source.esame_pattern)):
        if pattern and (match := pattern.search(labels.get(label, ""))):
            yield from ((_CONTENT, name, text) for name, text in match.groupdict().items() if text)


def _from_path(path: str, source: Source) -> Iterator[tuple[str, str, str]]:
    folders = path.split("/")[:-1]
    if day := _pentacam_date(path):
        yield _PATH, "date", str(day)
    for layout in source.layouts:
        if match := _compile(layout).fullmatch(path):
            for name, text in match.groupdict().items():
                if not (name == "patient" and text in folders and _names_no_patient(text.strip())):
                    yield _PATH, name, text


def _is_own_name(text: str, labels: Mapping[str, str]) -> bool:
    """A name in the path is no id, and two patients can share it."""
    last, first = (name_key(labels.get(part, "")) for part in ("last_name", "first_name"))
    return bool(last) and name_key(text.replace("_", "")) in (last, last + first, first + last)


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
