"""Views out to CSV, xlsx or Parquet, and the originals back out as files."""

import hmac
import secrets
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path, PurePath
from typing import Any

from sqlalchemy import case, func, inspect, select

from paci.archive import packing
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.queries import DATE_COLUMNS, run_sql, surviving_id
from paci.errors import InvalidInput
from paci.folders import check_folders
from paci.indices.results import COLUMNS
from paci.output import plain, write_csv

Rows = Iterable[Sequence[Any]]
_DATES = set(DATE_COLUMNS) - {"birth_date", "due_date"}  # those two would undo the shift
# Only these leave under a pseudonym. Free text holds dates, and an age would undo the shift.
_IMPERSONAL = {
    *COLUMNS,
    *t.evidence.c.keys(),
    *t.rule_results.c.keys(),
    *("status", "usable", "possible_mix_up", "scans", "usable_scans", "visits", "lens_changed"),
    *("method_version", "review", "rate_d_per_year", "treatment", "planned", "exam_id", *_DATES),
    *("action", "priority", "model_version", "score", "map_x", "map_y"),
}
_MAX_SHIFT_DAYS = 365
_XLSX_ROWS = 1_048_575


def export_view(archive: Archive, view: str, path: Path, *, pseudonymise: bool) -> None:
    writers = {".csv": _write_csv, ".xlsx": _write_xlsx, ".parquet": _write_parquet}
    if path.suffix.lower() not in writers:
        raise InvalidInput(f"{path} must end in one of {', '.join(writers)}")
    if path.exists():
        raise InvalidInput(f"{path} exists already: choose another name")
    check_folders([path.parent])
    if view not in (views := sorted(inspect(archive.engine).get_view_names())):
        raise InvalidInput(f"{view!r} is not a view: choose from {', '.join(views)}")
    with run_sql(archive, f"SELECT * FROM {view} ORDER BY 1, 2, 3") as (columns, found):
        rows: Rows = ([plain(value) for value in row] for row in found)
        if pseudonymise:
            columns, rows = _pseudonymised(view, columns, rows)
        try:
            writers[path.suffix.lower()](columns, rows, path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise


def export_originals(archive: Archive, folder: Path, patient_id: str | None = None) -> int:
    """Every version of every file, byte for byte, under source-N/ or, if older, version-N/."""
    if folder.exists() and any(folder.iterdir()):
        raise InvalidInput(f"{folder} is not empty: choose a new folder")
    f = t.files.c
    query = select(t.files, t.sources.c.path.label("source"), t.originals.c.content)
    query = query.select_from(t.files.join(t.sources).join(t.originals))
    count = 0
    with archive.read() as connection:
        if patient_id:  # not a file that also holds, or is named for, someone else
            s, e = t.sightings.c, t.exams.c
            is_own = (e.patient_id == surviving_id(connection, patient_id)) & (s.state != "held")
            own = select(s.file_id).outerjoin(t.exams, e.exam_id == s.exam_id).group_by(s.file_id)
            query = query.where(f.id.in_(own.having(func.min(case((is_own, 1), else_=0)) == 1)))
        for file in connection.execute(query.execution_options(yield_per=50)):
            top = f"source-{file.source_id}" + (
                "" if file.is_current else f"-version-{file.version}"
            )
            path = folder / top / PurePath(file.path).relative_to(file.source)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(packing.decompress(file.content, file.sha256))
            count += 1
    if not count:
        raise InvalidInput("there are no such originals: check the patient's id")
    return count


def _pseudonymised(view: str, columns: list[str], rows: Rows) -> tuple[list[str], Rows]:
    """The key is made for this export and thrown away. Each patient's dates shift together."""
    if "eye" not in columns:
        raise InvalidInput(
            f"{view} cannot be pseudonymised: choose a view of eyes, visits or exams"
        )
    key, kept = secrets.token_bytes(), [name for name in columns if name in _IMPERSONAL]

    def disguise(row: dict[str, Any]) -> Iterator[Any]:
        secret = hmac.digest(key, f"shift {row['patient_id']}".encode(), "sha256")
        shift = timedelta(1 + int.from_bytes(secret) % _MAX_SHIFT_DAYS)
        for name in kept:
            if name in ("patient_id", "exam_id"):
                yield "x" + hmac.digest(key, f"{name} {row[name]}".encode(), "sha256").hex()[:12]
            elif name in _DATES and row[name]:
                yield str(date.fromisoformat(row[name]) - shift)
            else:
                yield row[name]

    # Sorted anew, or the order would give the true ids away.
    disguised = [list(disguise(dict(zip(columns, row, strict=True)))) for row in rows]
    patient = kept.index("patient_id")
    return kept, sorted(disguised, key=lambda row: (row[patient], *map(str, row[:4])))


def _write_csv(columns: list[str], rows: Rows, path: Path) -> None:
    with path.open(
        "w", encoding="utf-8-sig", newline=""
    ) as file:  # the mark tells Excel it is UTF-8
        write_csv(columns, rows, file)


def _write_xlsx(columns: list[str], rows: Rows, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("paci")

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("?", value))
        text.data_type = "s"  # or "=..." would be a formula
        return text

    sheet.append(columns)
    for count, row in enumerate(rows, start=1):
        if count > _XLSX_ROWS:
            raise InvalidInput("the view has more rows than a sheet holds: export CSV or Parquet")
        sheet.append([cell(value) for value in row])
    book.save(path)


def _write_parquet(columns: list[str], rows: Rows, path: Path) -> None:
    import pandas as pd

    pd.DataFrame(rows, columns=columns).to_parquet(path, index=False)
