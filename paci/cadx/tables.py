"""A table of labelled features, from a file."""

import gzip
import io
import re
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from paci import formats
from paci.errors import InvalidInput, UnreadableFile
from paci.exam import Floats, Mask
from paci.formats.sheets import read_whole_table, simplified
from paci.formats.text import NUMBER

_NAMES_TOLD = 30
_MISSING = ("", "na", "nan", "n/a", "#n/a")
_FEATURES_OF_A_COPY = 3  # fewer fractions than this can be equal by chance
_SHORTEST_COUNT = 5
_IS_NUMBER = re.compile(NUMBER, re.ASCII).fullmatch


@dataclass(frozen=True, eq=False)
class Labelled:
    """`unused` are the columns of text, of row numbers, or of one value."""

    names: list[str]
    features: Floats
    labels: Mask
    groups: list[str]
    classes: tuple[str, str]  # negative, positive
    unused: list[str]
    joined: int  # patients who share a row with another

    def summary(self) -> str:
        def few(names: list[str]) -> str:
            return ", ".join(names[:_NAMES_TOLD]) + ", …" * (len(names) > _NAMES_TOLD)

        gaps = np.isnan(self.features).sum()
        lines = [
            f"{len(self.labels)} rows of {len(set(self.groups))} patients: "
            f"{self.labels.sum()} of {self.classes[1]} against the rest, of {self.classes[0]}.",
            f"{len(self.names)} features: {few(self.names)}",
            self.unused and f"Not used, as text, row numbers or constant: {few(self.unused)}",
            self.joined
            and f"{self.joined} patient(s) count as another, who has the very same row.",
            gaps and f"{gaps} empty cell(s) stand at the training rows' mean.",
        ]
        return "\n".join(map(str, filter(None, lines)))


def read_labelled(
    path: Path,
    label: str,
    group: str | None,
    *,
    group_pattern: str | None = None,
    positive: Collection[str] = (),
    negative: Collection[str] = (),
    ignore: Collection[str] = (),
) -> Labelled:
    """Every other column of numbers is a feature. With no `group`, each row is a patient."""
    header, body = read_whole_table(_unzipped(formats.load(path)), label)
    label_at, group_at = _place(header, label), _place(header, group) if group else None
    labels = {
        number: _cell(row, label_at, number, header).casefold() for number, row in body.items()
    }
    sides = _classes(set(labels.values()), positive, negative)
    body = {number: row for number, row in body.items() if labels[number] in sides[0] | sides[1]}

    left_out = {label_at, group_at, *(_place(header, name) for name in ignore)}
    cells = {
        place: {number: row[place] for number, row in body.items()}
        for place in range(len(header))
        if place not in left_out
    }
    numeric = {place: x for place, x in cells.items() if _holds_numbers(header[place], x)}
    _check_commas([x for column in numeric.values() for x in column.values() if "," in x])
    columns = {place: _numbers(column) for place, column in numeric.items()}
    columns = {place: x for place, x in columns.items() if header[place] and _is_a_measure(x)}
    if not columns:
        raise InvalidInput("the table has no column of numbers that vary")
    features = np.column_stack(list(columns.values()))
    named = [
        str(n) if group_at is None else _patient(_cell(row, group_at, n, header), group_pattern, n)
        for n, row in body.items()
    ]
    groups = _joined_by_copies(named, features)
    return Labelled(
        [header[place] for place in columns],
        features,
        np.array([labels[number] in sides[1] for number in body]),
        groups,
        (", ".join(sorted(sides[0])), ", ".join(sorted(sides[1]))),
        [header[place] for place in cells if place not in columns and header[place]],
        len(set(named)) - len(set(groups)),
    )


def _joined_by_copies(patients: list[str], features: Floats) -> list[str]:
    """Patients who share a row of measurements are one, or a copy could be tested on itself."""
    joined, first = DisjointSet(patients), dict[bytes, str]()
    for patient, row in zip(patients, features, strict=True):
        if len(np.unique(row[np.nan_to_num(row) % 1 != 0])) >= _FEATURES_OF_A_COPY:
            joined.merge(first.setdefault(row.tobytes(), patient), patient)
    return [joined[patient] for patient in patients]


def _unzipped(content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(formats.MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableFile(f"the file cannot be unpacked: {error}") from None
    if len(content) > formats.MAX_FILE_BYTES:
        raise UnreadableFile(f"the file unpacks to over {formats.MAX_FILE_BYTES // 10**6} MB")
    return content


def _place(header: list[str], name: str) -> int:
    exact = [place for place, own in enumerate(header) if own == name]
    found = exact or [
        place for place, own in enumerate(header) if simplified(own) == simplified(name)
    ]
    if len(found) != 1:
        raise InvalidInput(f"the table has {len(found) or 'no'} columns called {name}")
    return found[0]


def _cell(row: list[str], place: int, number: int, header: list[str]) -> str:
    if row[place].casefold() in _MISSING:
        raise InvalidInput(f"row {number} has no {header[place]}")
    return row[place]


def _patient(cell: str, pattern: str | None, number: int) -> str:
    """Ids that differ only in case or leading zeros are kept together, as the safe side."""
    try:
        found = re.search(pattern or ".+", cell, re.I | re.S)
    except re.error as error:
        raise InvalidInput(f"{pattern!r} is no regular expression: {error}") from None
    if not found:
        raise InvalidInput(f"row {number}: {cell!r} does not fit {pattern!r}")
    return re.sub(r"(?<!\d)0+(?=\d)", "", found[min(1, found.re.groups)] or found[0]).casefold()


def _classes(
    found: set[str], positive: Collection[str], negative: Collection[str]
) -> tuple[set[str], set[str]]:
    """Of just two labels either may be the positive: the AUC is the same."""
    listed = ", ".join(sorted(found)[:12]) or "none"
    yes, no = ({label.casefold() for label in side} for side in (positive, negative))
    if unknown := (yes | no) - found:
        raise InvalidInput(f"no row has the label {min(unknown)!r}; the labels are: {listed}")
    if not yes and not no and len(found) == 2:
        yes = {max(found)}
    yes, no = yes or (found - no if no else set()), no or found - yes
    if not yes or not no or yes & no:
        raise InvalidInput(
            f"two classes are needed: choose with --positive and --negative from {listed}"
        )
    return no, yes


def _holds_numbers(name: str, cells: dict[int, str]) -> bool:
    given = {number: x for number, x in cells.items() if x.casefold() not in _MISSING}
    words = [number for number, x in given.items() if not _IS_NUMBER(x)]
    if len(words) * 2 > len(given):
        return False
    if words:
        raise InvalidInput(
            f"row {words[0]} has {given[words[0]][:30]!r} for {name}, where a number belongs: "
            "mend it, or --ignore the column"
        )
    if all(any(mark in x for x in given.values()) for mark in ".,"):
        raise InvalidInput(f"{name} has both points and commas in its numbers: write them one way")
    return True


def _check_commas(numbers: list[str]) -> None:
    if numbers and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", x) for x in numbers):
        raise InvalidInput(f"the comma in {numbers[0]} may mark thousands: write points, or none")


def _numbers(cells: dict[int, str]) -> Floats:
    texts = ("nan" if x.casefold() in _MISSING else x.replace(",", ".") for x in cells.values())
    return np.array([float(text) for text in texts])


def _is_a_measure(values: Floats) -> bool:
    """Not constant, and not a row number, which often gives the label away."""
    is_count = len(values) > _SHORTEST_COUNT and (np.diff(values) == 1).all()
    return len(np.unique(values[~np.isnan(values)])) > 1 and not is_count
