"""Staff's lists into the archive: patients, treatments, lens wear, and whose held files are."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from sqlalchemy import Table, func, select

from paci.archive import corrections
from paci.archive import tables as t
from paci.archive.corrections import KnownIds
from paci.archive.ledger import Ledger
from paci.archive.people import links
from paci.archive.vocabulary import (
    ASSIGNMENT_COLUMNS,
    BOTH_EYES,
    COLUMNS,
    DIAGNOSES,
    LENSES,
    STATUSES,
    TREATMENTS,
    YES_NO,
    word,
)
from paci.errors import InvalidInput, PaciError
from paci.formats.sheets import SheetRow, read_sheets, simplified
from paci.spelling import DateOrder, evident_order, parse_date, parse_eye

_ERRORS_SHOWN = 50
_WAITING_LIST = re.compile(r"\b(wait|plann|booked)", re.I)


def import_list(
    ledger: Ledger, content: bytes, order: DateOrder | None
) -> tuple[Counter[str], list[str]]:
    """Returns counts of what the list held, and the columns that were not understood."""
    sheet = read_sheets(content, COLUMNS, key="patient_id")
    known = KnownIds(
        ledger, [row.cells["patient_id"] for row in sheet if _lists_patients(row.cells)]
    )
    importer = _Importer(ledger, order or _order_of(sheet), known)
    _all_or_none(sheet, importer.take)
    importer.counts["records changed"] = sum(before is not None for _, before, _ in ledger.changes)
    importer.link_by_name()
    unused = {name for row in sheet for name in row.other_columns}
    if any("diagnosis" in row.cells and not _lists_diagnoses(row.cells) for row in sheet):
        unused.add("diagnosis (it needs a list of its own, with the eye)")
    return importer.counts, sorted(unused)


def summary(counts: Counter[str], unused: list[str]) -> list[str]:
    """What `import_list` returns, as sentences."""
    read = ", ".join(f"{what}: {count}" for what, count in counts.items() if count)
    return [f"Read {read}.", *[f"Columns not used: {', '.join(unused)}."] * bool(unused)]


def enter(ledger: Ledger, **cells: str) -> None:
    """One row, as typed into a form."""
    importer = _Importer(ledger, None, KnownIds(ledger))
    importer.take(SheetRow("the form", cells))
    importer.link_by_name()


def import_assignments(ledger: Ledger, content: bytes, order: DateOrder | None) -> None:
    """Rows left empty are passed over, so `paci review`'s list can be half done."""
    sheet = read_sheets(content, ASSIGNMENT_COLUMNS, key="patient_id")
    order, known = order or _order_of(sheet), KnownIds(ledger)

    def take(row: SheetRow) -> None:
        cells = row.cells
        patient_id, eye, day = (cells.get(name) or None for name in ("patient_id", "eye", "date"))
        if patient_id or eye or day:
            identity = corrections.typed_identity(ledger, patient_id, eye, day, order, known)
            file = cells.get("file_id") or _needed(cells, "path")
            corrections.assign(ledger, file, identity, cells.get("exam_id") or None)

    _all_or_none(sheet, take)


def _all_or_none(sheet: Sequence[SheetRow], take: Callable[[SheetRow], None]) -> None:
    if not sheet:
        raise InvalidInput("the list has a header but no rows")
    errors = []
    for row in sheet:
        try:
            if row.fault:
                raise InvalidInput(row.fault)
            take(row)
        except PaciError as error:
            errors.append(f"  {row.place}: {error}")
    if errors:
        more = [f"  and {len(errors) - _ERRORS_SHOWN} more"] * (len(errors) > _ERRORS_SHOWN)
        raise InvalidInput("\n".join(["nothing was imported:", *errors[:_ERRORS_SHOWN], *more]))


def _order_of(sheet: Sequence[SheetRow]) -> DateOrder | None:
    return evident_order(
        text for row in sheet for name, text in row.cells.items() if "date" in name
    )


def _needed(cells: dict[str, str], name: str) -> str:
    if not cells.get(name):
        column = "" if name in cells else f": no column is called {name}"
        raise InvalidInput(f"the {name.replace('_', ' ')} is missing{column}")
    return cells[name]


class _Importer:
    def __init__(self, ledger: Ledger, order: DateOrder | None, known: KnownIds) -> None:
        self._ledger, self._order, self._known = ledger, order, known
        self._seen: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._new_ids: set[str] = set()
        self.counts: Counter[str] = Counter()

    def take(self, row: SheetRow) -> None:
        cells = row.cells
        patient_id = self._known.check(_needed(cells, "patient_id"))
        lists_patients = _lists_patients(cells)
        if lists_patients:
            self._patient(patient_id, cells)
        if cells.get("treatment"):
            self._treatment(patient_id, row)
        if cells.get("lens"):
            self._lens(patient_id, cells)
        if _lists_diagnoses(cells) and (cells["diagnosis"] or not lists_patients):
            self._diagnosis(patient_id, cells)
        dated = any(cells.get(name) for name in ("date", "treatment_date", "start_date"))
        has_entry = cells.get("treatment") or cells.get("lens") or _lists_diagnoses(cells)
        if not has_entry and (dated or not lists_patients):
            raise InvalidInput("the treatment or the lens is missing")
        if patient_id not in self._known.exact and patient_id not in self._new_ids:
            self._new_ids.add(patient_id)
            self.counts["new ids"] += 1

    def link_by_name(self) -> None:
        """Join the listed patients to exports that know them only by name and birth date."""
        changes = self._ledger.changes
        born = {
            new["birth_date"] for table, _, new in changes if table is t.patient_details and new
        }
        for link in list(links(self._ledger.connection, born)):
            self._ledger.put(t.merges, **link)
            self.counts["patients linked by name"] += 1

    def _patient(self, patient_id: str, cells: dict[str, str]) -> None:
        parts = (cells.get("first_name") or cells.get("name"), cells.get("last_name"))
        name = (
            " ".join(filter(None, parts)) if "last_name" in cells else cells.get("name") or parts[0]
        )
        if name and (not any(map(str.isalpha, name)) or re.search(r"[\x00-\x1f]", name)):
            raise InvalidInput(f"{name!r} is not a name")
        born = self._date(cells, "birth_date")
        first_scan = select(func.min(t.exams.c.visit_date)).filter_by(patient_id=patient_id)
        if born and born > (self._ledger.connection.scalar(first_scan) or date.today()):
            raise InvalidInput(
                f"the birth date {born} is in the future, or after a scan of the patient"
            )
        given = {key: x for key, x in {"name": name, "birth_date": born}.items() if x}
        self._put(t.patient_details, patient_id=patient_id, **given)
        self.counts["patients"] += 1

    def _treatment(self, patient_id: str, row: SheetRow) -> None:
        treatment = word(row.cells["treatment"], TREATMENTS, "treatment")
        day = self._first_date(row.cells, "treatment_date")
        status = _treatment_status(row, day)
        for eye in _eyes(_needed(row.cells, "eye")):
            key = {
                "patient_id": patient_id,
                "eye": eye,
                "treatment_date": day,
                "treatment": treatment,
            }
            known = self._ledger.get(t.treatments, key)
            if status == "cancelled":
                self._ledger.remove(t.treatments, **key)
            elif status == "planned" and known and not known["planned"]:
                raise InvalidInput("it is recorded as done: if it was not, cancel it first")
            else:
                self._put(t.treatments, **key, planned=status == "planned")
        self.counts[f"treatments {status}"] += 1

    def _lens(self, patient_id: str, cells: dict[str, str]) -> None:
        lens = word(cells["lens"], LENSES, "lens")
        start, end = self._first_date(cells, "start_date"), self._date(cells, "end_date")
        if end and end < start:
            raise InvalidInput(f"the lens wear ends on {end}, before it starts on {start}")
        for eye in _eyes(_needed(cells, "eye")):
            key = {"patient_id": patient_id, "eye": eye, "start_date": start}
            self._put(t.lens_wear, **key, lens=lens, end_date=end)
        self.counts["lens wear"] += 1

    def _diagnosis(self, patient_id: str, cells: dict[str, str]) -> None:
        diagnosis = word(_needed(cells, "diagnosis"), DIAGNOSES, "diagnosis")
        day = self._date(cells, "diagnosis_date") or self._date(cells, "date")
        if day and day > date.today():
            raise InvalidInput(f"the diagnosis is dated {day}, which is in the future")
        for eye in _eyes(_needed(cells, "eye")):
            key = {"patient_id": patient_id, "eye": eye, "since": day or t.UNDATED}
            self._put(t.diagnoses, **key, diagnosis=diagnosis)
        self.counts["diagnoses"] += 1

    def _date(self, cells: dict[str, str], name: str) -> date | None:
        return parse_date(cells[name], self._order) if cells.get(name) else None

    def _first_date(self, cells: dict[str, str], name: str) -> date:
        """From the column of that name, or else from the one called "date"."""
        return self._date(cells, name) or parse_date(_needed(cells, "date"), self._order)

    def _put(self, table: Table, **row: Any) -> None:
        earlier = self._seen.setdefault((table.name, *(row[c.name] for c in table.primary_key)), {})
        for name, value in row.items():
            if earlier.setdefault(name, value) != value:
                what = name.replace("_", " ")
                raise InvalidInput(
                    f"the {what} {value} contradicts {earlier[name]} in an earlier row"
                )
        self._ledger.put(table, **row)


def _treatment_status(row: SheetRow, day: date) -> str:
    """A treatment that was done lowers the eye's flag, so any doubt of that is refused."""
    said = set()
    if "status" in row.cells:
        said.add(word(_needed(row.cells, "status"), STATUSES, "status"))
    for column, otherwise in (("done", "planned"), ("planned", "done")):
        if column in row.cells:
            said.add(
                column
                if word(row.cells[column], YES_NO, f"answer to {column}") == "yes"
                else otherwise
            )
    if not said and day > date.today():
        return "planned"
    if len(said) > 1 or (
        not said and _WAITING_LIST.search(" ".join([row.heading, *row.other_columns]))
    ):
        raise InvalidInput("it is unclear whether this was done: give a status, planned or done")
    if said == {"done"} and day > date.today():
        raise InvalidInput(f"the treatment is marked as done, but {day} is in the future")
    return said.pop() if said else "done"


def _lists_patients(cells: dict[str, str]) -> bool:
    return not cells.keys().isdisjoint(["name", "first_name", "last_name", "birth_date"])


def _lists_diagnoses(cells: dict[str, str]) -> bool:
    """Other lists often have such a column too, as free text or for no one eye."""
    return {"diagnosis", "eye"} <= cells.keys() and cells.keys().isdisjoint(["treatment", "lens"])


def _eyes(text: str) -> tuple[str, ...]:
    return ("OD", "OS") if simplified(text) in BOTH_EYES else (parse_eye(text),)
