"""Results to standard output, and messages to standard error."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from paci.output import plain, write_csv, write_json

FormatName = Literal["table", "csv", "json"]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a terminal would obey these
_COLOURS = {
    **dict.fromkeys(("progressing", "irregular", "rejected"), "bold red"),
    **dict.fromkeys(("possible", "suspect", "held", "not_assessable"), "yellow"),
}
_PROSE = ("reason", "retake_reason", "path", "file", "note", "problem", "changes")
_MOST_STYLED_ROWS = 300  # Rich takes a millisecond a row


def say(message: str) -> None:
    print(_CONTROL.sub("?", message), file=sys.stderr, flush=True)


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def show(
    rows: Sequence[Mapping[str, Any]], how: FormatName, brief: Sequence[str] = (), decimals: int = 2
) -> None:
    """`brief` names the columns that a table keeps. CSV and JSON have them all."""
    columns = list(rows[0]) if rows and not (how == "table" and brief) else list(brief)
    show_rows(columns, ([row[name] for name in columns] for row in rows), how, decimals)


def show_rows(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], how: FormatName, decimals: int = 2
) -> None:
    if how == "json":
        write_json(columns, rows, sys.stdout)
    elif how == "csv" and columns:
        write_csv(columns, rows, sys.stdout)
    elif cells := [[_cell(value, decimals) for value in row] for row in rows]:
        styled = sys.stdout.isatty() and len(cells) <= _MOST_STYLED_ROWS
        (_styled_table if styled else _plain_table)(columns, cells)
    sys.stdout.flush()


def _cell(value: Any, decimals: int) -> str:
    if isinstance(value := plain(value), float):
        return f"{value:.{decimals}f}"
    return "" if value is None else _CONTROL.sub("?", str(value)).replace("\n", " ")


def _plain_table(columns: Sequence[str], cells: list[list[str]]) -> None:
    """A line a row, however long, for pipes and files."""
    lines = [list(columns), *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _styled_table(columns: Sequence[str], cells: list[list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console, table = Console(), Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    needed = 0
    for name, *values in zip(columns, *cells, strict=True):
        width = max(map(len, [name, *values]))
        needed += 2 + (min(width, 20) if name in _PROSE else width)
        table.add_column(Text(name), no_wrap=name not in _PROSE, overflow="fold")
    if needed > console.width:  # Rich would cut numbers short
        _plain_table(columns, cells)
        return
    for row in cells:
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    console.print(table)
