"""Rows as CSV or JSON, in which users' text stays text."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, TextIO

from paci.errors import InvalidInput

# What a spreadsheet would run as a formula. A plain signed number is left as it is.
_FORMULA = re.compile(r"(?![-+][\d.]+\Z)\s*[-=+@\t\r]")


def plain(value: Any) -> Any:
    """A value as both databases would give it: dates as ISO text, and truth as 1 or 0."""
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, bytes):
        return value.hex()
    return value if value is None or isinstance(value, int | float | str) else str(value)


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]], file: TextIO) -> None:
    def cell(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else plain(value)

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(cell, row) for row in rows)


def write_json(columns: Sequence[str], rows: Iterable[Sequence[Any]], file: TextIO) -> None:
    if len(set(columns)) < len(columns):
        raise InvalidInput("two columns have the same name, which JSON cannot hold: rename one")
    separator = "[\n"
    for row in rows:
        file.write(separator + json.dumps(dict(zip(columns, map(plain, row), strict=True))))
        separator = ",\n"
    file.write("[]\n" if separator == "[\n" else "\n]\n")
