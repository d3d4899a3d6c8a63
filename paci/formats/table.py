"""rPACI's table: optional lines of text, optional column names, then x, y and ring index."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from paci.errors import InvalidInput, UnreadableFile
from paci.exam import Exam, Rings, fingerprint
from paci.formats.text import HEAD_CHARACTERS, NUMBER, numbers, with_semicolons

DEVICE = "rPACI table"
_SEPARATORS = (";", "\t", "|", ",", ":", " ")
_RING_NAME = re.compile(r"ring(?:[ ._]?(?:index|number))?", re.I)


@dataclass(frozen=True)
class _Layout:
    start: int  # where the rows begin in the text
    separator: str
    width: int
    columns: list[int]  # of x, y and ring


def recognises(head: str) -> bool:
    return _layout(head) is not None


def parse(text: str) -> list[Exam]:
    layout = _layout(text)
    assert layout
    header, body = text[: layout.start], with_semicolons(text[layout.start :], layout.separator)
    columns = numbers(body, width=layout.width, columns=layout.columns, above=header)
    rows = columns.T[~np.isnan(columns).all(axis=0)]
    if not rows.size:
        raise UnreadableFile("the table has no rows")
    try:
        rings = Rings.from_table(rows)
    except InvalidInput as error:
        raise UnreadableFile(str(error)) from None
    for name, count in zip(("rings", "pointsPerRing"), rings.x_mm.shape, strict=True):
        stated = re.search(rf"(?<![^\r\n]){name} = ([0-9]{{1,9}})\b", header)
        if stated and int(stated[1]) != count:
            raise UnreadableFile(
                f"the table is cut off or miscounted: its header says {stated[0]}, not {count}"
            )
    return [Exam(fingerprint(np.nan_to_num(rings.table())), DEVICE, rings)]


def write_table(
    mires: Exam | Rings, path: str | os.PathLike[str], notes: Mapping[str, object] | None = None
) -> None:
    """Write the complete rings as a table that rPACI reads, under `name = value` lines of notes."""
    Path(path).write_text(table_text(mires, notes or {}), encoding="utf-8")


def table_text(mires: Exam | Rings, notes: Mapping[str, object]) -> str:
    rings = (mires.mires() if isinstance(mires, Exam) else mires).complete()
    count, points = rings.x_mm.shape
    # The size is stated so that a copy cut off between two rings can be told from a whole one.
    header = {"rings": count, "pointsPerRing": points, **notes}
    lines = [f"{name} = {value}" for name, value in header.items()]
    lines.append('"x","y","ring index"')
    lines += [f"{x!r},{y!r},{ring:.0f}" for x, y, ring in rings.table().tolist()]
    return "\n".join(lines) + "\n"


def _layout(text: str) -> _Layout | None:
    """By the column names if there are any, else by the first two rows of three numbers."""
    start, unnamed = 0, None
    for line in text[:HEAD_CHARACTERS].splitlines(keepends=True):
        start += len(line)
        for separator in [candidate for candidate in _SEPARATORS if candidate in line]:
            row = with_semicolons(_RING_NAME.sub("ring", line).strip("\r\n"), separator)
            cells = [cell.strip(" \t\"'\xa0").lower() for cell in row.split(";")]
            if {"x", "y", "ring"} <= set(cells):
                columns = [cells.index(name) for name in ("x", "y", "ring")]
                return _Layout(start, separator, len(cells), columns)
            numeric = [n for n, cell in enumerate(cells) if re.fullmatch(NUMBER, cell)]
            if len(numeric) == 3 == sum(map(bool, cells)):
                if unnamed:
                    return unnamed
                unnamed = _Layout(start - len(line), separator, len(cells), numeric)
                break
        else:
            unnamed = unnamed if line.isspace() else None
    return None
