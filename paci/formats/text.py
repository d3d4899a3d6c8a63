"""Bytes to text, and text to columns of numbers.

Arrow loads at first use, since it takes 30 MB in processes that may never read an export.
"""

import re
import reprlib
from collections.abc import Sequence

import charset_normalizer
import numpy as np
from numpy.typing import NDArray

from paci.errors import UnreadableFile
from paci.exam import Floats

NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
HEAD_CHARACTERS = 8192  # a header ends, and a format shows itself, within this much
MAX_ROWS = 1_000_000  # eighty times a real export
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_QUOTED_COMMA = re.compile(r'"([-+]?\d*),(\d[-+\deE]*)"')
_MISSING = ["", "NA", "NaN"]


def decode(content: bytes) -> str:
    if len(content) > MAX_ROWS and max(content.count(b"\n"), content.count(b"\r")) > MAX_ROWS:
        raise UnreadableFile(f"the file has over {MAX_ROWS:,} lines, far more than any export")
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise UnreadableFile("not a known export: the file is not text")
    text = str(match)
    if not text or text.isspace():
        raise UnreadableFile("the file is empty")
    return text


def with_semicolons(rows: str, separator: str) -> str:
    if separator == " ":
        return re.sub(r"(?<=\S) +(?=\S)", ";", rows)
    if separator == "," and '"' in rows:
        rows = _QUOTED_COMMA.sub(r"\1.\2", rows)
    return rows.replace(separator, ";")


def numbers(body: str, *, width: int, columns: Sequence[int], above: str) -> Floats:
    """Chosen columns of semicolon-separated rows, as (columns, rows). An empty cell is NaN.

    `above` is the text before the body, so that an error can give the line's number in the file.
    """
    import pyarrow as pa
    from pyarrow import csv

    names = [str(column) for column in columns]
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(_tidy(body))),
            csv.ReadOptions(column_names=[str(n) for n in range(width)], use_threads=False),
            csv.ParseOptions(delimiter=";"),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.float64()),
                include_columns=names,
                null_values=_MISSING,
            ),
        )
    except pa.ArrowInvalid:
        raise UnreadableFile(_first_fault(body, width, columns, above, _MISSING)) from None
    # By way of a tensor, since Arrow's other routes to NumPy import pandas.
    batches = [np.asarray(batch.to_tensor(null_to_nan=True)) for batch in table.to_batches()]
    return np.concatenate([np.empty((0, len(names))), *batches]).T


def number_lines(body: str, *, above: str) -> Floats:
    """One number a line. Casting the lines where they lie takes half the CSV reader's time."""
    import pyarrow as pa
    from pyarrow import compute

    tidy = _tidy(body)
    breaks = (tidy == ord("\n")) | (tidy == ord("\r"))
    starts = np.concatenate([[0], np.flatnonzero(breaks[:-1] > breaks[1:]) + 1, [len(tidy)]])
    buffers = pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(tidy)
    lines = pa.StringArray.from_buffers(len(starts) - 1, *buffers)
    trimmed = compute.ascii_trim(lines, '\r\n \t"')
    try:
        return np.asarray(np.from_dlpack(trimmed.cast(pa.float64())), dtype=float)
    except pa.ArrowInvalid:
        raise UnreadableFile(_first_fault(body, 1, [0], above, missing=[])) from None


def _tidy(body: str) -> NDArray[np.uint8]:
    """With decimal points, and no blanks before a value. Arrow itself trims the other end."""
    content = body.encode()
    if b" " in content or b"\t" in content:
        content = re.sub(rb"(?<![^;\r\n])[ \t]+", b"", content)
    codes = np.frombuffer(content, np.uint8)
    return np.asarray(codes + (codes == ord(",")).view(np.uint8) * (ord(".") - ord(",")))


def _first_fault(
    body: str, width: int, columns: Sequence[int], above: str, missing: list[str]
) -> str:
    lines = body.rstrip().splitlines()
    for number, line in enumerate(lines, start=1):
        cells = [cell.strip(' \t"') for cell in line.split(";")]
        if cells == [""]:
            continue
        if len(cells) != width:
            fault = f"has {len(cells)} values instead of {width}"
        elif bad := [
            cells[column]
            for column in columns
            if cells[column] not in missing and not re.fullmatch(NUMBER, cells[column], re.ASCII)
        ]:
            fault = f"holds {reprlib.repr(bad[0])} where a number belongs"
        else:
            continue
        last = ": the file may be cut off" if number == len(lines) else ""
        return f"line {len(above.splitlines()) + number} {fault}{last}"
    return "the numbers are missing or cannot be read"
