"""Lists that staff keep, as CSV or xlsx: rows of text under a header that is found by its names."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

from paci.errors import UnreadableFile
from paci.formats.text import decode

MAX_ROWS = 200_000
_MAX_COLUMNS = 200
_MAX_UNZIPPED_BYTES = 200_000_000
_HEADER_WITHIN_ROWS = 30
_SEPARATORS = ",;\t|"
_TIME_OF_DAY = re.compile(r"(?<=\d)[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?$", re.I)


@dataclass(frozen=True)
class SheetRow:
    """`cells` has each known column of the sheet. `fault` is set if they cannot be trusted."""

    place: str
    cells: dict[str, str]
    fault: str | None = None
    heading: str = ""  # the sheet's name, and any text above its header
    other_columns: tuple[str, ...] = ()


def simplified(text: str) -> str:
    """Letters and digits alone, in lower case: "Date of Birth" and "date_of_birth" are alike."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def read_sheets(content: bytes, spellings: Mapping[str, Sequence[str]], key: str) -> list[SheetRow]:
    """The rows of every sheet whose header has the `key` column and another of `spellings`."""
    columns = {simplified(text): name for name, texts in spellings.items() for text in texts}

    def header_of(rows: Iterable[list[str]]) -> tuple[int, list[str | None]] | None:
        for number, row in enumerate(islice(rows, _HEADER_WITHIN_ROWS)):
            # A remark in brackets, such as "(dd/mm/yyyy)", is no part of the name.
            names = [columns.get(simplified(cell.partition("(")[0])) for cell in row]
            if len(set(names) - {None}) > (1 if key in names else 2):
                return number, names
        return None

    found: list[SheetRow] = []
    any_header = False
    sheets = _sheets(content, header_of, _MAX_COLUMNS)
    for title, rows in sheets.items():
        if header := header_of(rows):
            any_header = True
            sheet = f"sheet {title}, " if len(sheets) > 1 else ""
            if key not in header[1]:
                raise UnreadableFile(f"{sheet}row {header[0] + 1}: the header lacks {key}")
            found += _body(sheet, title, rows, *header)
    if not any_header:
        expected = ", ".join(texts[0] for name, texts in spellings.items() if name != key)
        raise UnreadableFile(
            f"no header row has a column {spellings[key][0]} and any of: {expected}"
        )
    return found


def read_whole_table(content: bytes, column: str) -> tuple[list[str], dict[int, list[str]]]:
    """Every column of the first table that has this one: its header, and its rows by number."""

    def top_of(rows: Iterable[list[str]]) -> list[int]:
        head = enumerate(islice(rows, _HEADER_WITHIN_ROWS))
        return [n for n, row in head if len(row) > 1 and simplified(column) in map(simplified, row)]

    for rows in _sheets(content, top_of, None).values():
        for top in top_of(rows):
            header, body = [name.strip() for name in rows[top]], {}
            for number, row in enumerate(rows[top + 1 :], start=top + 2):
                cells = [cell.strip() for cell in row] + [""] * (len(header) - len(row))
                if any(cells[len(header) :]):
                    raise UnreadableFile(f"row {number} has more cells than the header")
                if any(cells) and row != rows[top]:
                    body[number] = cells[: len(header)]
            return header, body
    raise UnreadableFile(f"no header row has a column called {column}")


def _sheets(
    content: bytes, has_header: Callable[[Iterable[list[str]]], object], columns: int | None
) -> dict[str, list[list[str]]]:
    """By title. A CSV file is one sheet, with the separator that shows its header."""
    if content.startswith(b"PK"):
        return _xlsx_sheets(content, columns)
    text = decode(content)
    try:
        fitting = (s for s in _SEPARATORS if has_header(_csv_rows(text[:65_536], s, strict=False)))
        return {"": _limited(_csv_rows(text, next(fitting, ","), strict=True))}
    except csv.Error as error:
        raise UnreadableFile(
            f"the file is not valid CSV, perhaps for a stray quote: {error}"
        ) from None


def _body(
    sheet: str, title: str, rows: list[list[str]], top: int, names: list[str | None]
) -> Iterator[SheetRow]:
    if doubled := [name for name in names if name and names.count(name) > 1]:
        both = [text for text, name in zip(rows[top], names, strict=True) if name == doubled[0]]
        raise UnreadableFile(f"{sheet}the columns {both} all mean {doubled[0]}: keep one")
    heading = " ".join([title, *(cell for row in rows[:top] for cell in row)])
    others = tuple(text for text, name in zip(rows[top], names, strict=True) if text and not name)
    for number, row in enumerate(rows[top + 1 :], start=top + 2):
        texts = [_TIME_OF_DAY.sub("", " ".join(cell.split())) for cell in row]
        if not any(texts) or row == rows[top]:
            continue
        texts += [""] * (len(names) - len(texts))
        cells = {name: text for name, text in zip(names, texts, strict=False) if name}
        fault = "it has more cells than the header" if any(texts[len(names) :]) else None
        yield SheetRow(f"{sheet}row {number}", cells, fault, heading, others)


def _csv_rows(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _limited(rows: Iterable[list[str]]) -> list[list[str]]:
    kept = list(islice(rows, MAX_ROWS + 1))
    if len(kept) > MAX_ROWS:
        raise UnreadableFile(f"the list has over {MAX_ROWS:,} rows: split it")
    return kept


def _xlsx_sheets(content: bytes, columns: int | None) -> dict[str, list[list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as parts:
            if sum(part.file_size for part in parts.infolist()) > _MAX_UNZIPPED_BYTES:
                raise UnreadableFile("the workbook unpacks to over 200 MB: split it")
        sheets = {}
        for sheet in openpyxl.load_workbook(
            io.BytesIO(content), read_only=True, data_only=True
        ).worksheets:
            sheet.reset_dimensions()  # the size that a sheet states is often wrong
            rows = ([_as_shown(cell) for cell in row[:columns]] for row in sheet.iter_rows())
            sheets[sheet.title] = _limited(rows)
    except UnreadableFile:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part raises
        raise UnreadableFile(f"the file is not a readable xlsx workbook ({error})") from None
    return sheets


def _as_shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, date):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 1
        return f"{int(value):0{digits}d}"  # an id shown as 007 is stored as 7
    return "" if value is None else str(value)
