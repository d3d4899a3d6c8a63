"""Staff's lists into the archive: patients, treatments, lens wear, and whose held files are."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from sqlalchemy import Table, select, union

from paci.archive import corrections
from paci.archive import tables as t
from paci.archive.ledger import Ledger
from paci.archive.vocabulary import (
    ASSIGNMENT_COLUMNS,
    BOTH_EYES,
    COLUMNS,
    LENSES,
    PLANNED,
    TREATMENTS,
    word,
)
from paci.errors import InvalidInput, PaciError
from paci.exam import Identity
from paci.formats.sheets import SheetRow, read_sheets, simplified
from paci.spelling import DateOrder, evident_order, parse_date, parse_eye, parse_patient_id

_ERRORS_SHOWN = 50
_MANGLED_NUMBER = re.compile(r"\d+[.,]\d+E\+\d+|\d+\.0+", re.I)


def import_list(ledger: Ledger, content: bytes, order: DateOrder | None) -> Counter[str]:
    """Returns how many rows of each kind the list held, and how many ids are new to the archive."""
    sheet = read_sheets(content, COLUMNS, key="patient_id")
    importer = _Importer(ledger, order or _order_of(sheet))
    _all_or_none(sheet, importer.take)
    return importer.counts


def import_assignments(ledger: Ledger, content: bytes, order: DateOrder | None) -> None:
    """Rows that name no patient are passed over, so `paci review`'s list can be half done."""
    sheet = read_sheets(content, ASSIGNMENT_COLUMNS, key="patient_id")
    order, known = order or _order_of(sheet), _KnownIds(ledger)

    def take(cells: dict[str, str]) -> None:
        if cells["patient_id"] and cells.get("state") != "rejected":
            eye, day = cells.get("eye"), cells.get("date")
            identity = Identity(
                known.check(cells["patient_id"]),
                parse_eye(eye) if eye else None,
                parse_date(day, order) if day else None,
            )
            corrections.assign(ledger, cells.get("file_id") or _needed(cells, "path"), identity)

    _all_or_none(sheet, take)


def _all_or_none(sheet: Sequence[SheetRow], take: Callable[[dict[str, str]], None]) -> None:
    if not sheet:
        raise InvalidInput("the list has a header but no rows")
    errors = []
    for row in sheet:
        try:
            if row.fault:
                raise InvalidInput(row.fault)
            take(row.cells)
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
        raise InvalidInput(f"the {name.replace('_', ' ')} is missing")
    return cells[name]


class _KnownIds:
    """Catches ids that a spreadsheet or a typist has changed, rather than make a new patient."""

    def __init__(self, ledger: Ledger) -> None:
        tables = (t.patients, t.patient_details, t.merges)
        self.exact = set(
            ledger.connection.scalars(union(*(select(x.c.patient_id) for x in tables)))
        )
        self._near = {self._loosely(patient_id): patient_id for patient_id in self.exact}

    def check(self, text: str) -> str:
        patient_id = parse_patient_id(text)
        if patient_id not in self.exact:
            if near := self._near.get(self._loosely(patient_id)):
                raise InvalidInput(
                    f"the archive has {near!r} but no {patient_id!r}: write it exactly"
                )
            if _MANGLED_NUMBER.fullmatch(patient_id):
                raise InvalidInput(
                    f"the id {patient_id!r} was saved as a number: format it as text"
                )
        return patient_id

    @staticmethod
    def _loosely(patient_id: str) -> str:
        return patient_id.casefold().lstrip("0'")


class _Importer:
    def __init__(self, ledger: Ledger, order: DateOrder | None) -> None:
        self._ledger, self._order, self._known = ledger, order, _KnownIds(ledger)
        self._seen: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._new_ids: set[str] = set()
        self.counts: Counter[str] = Counter()

    def take(self, cells: dict[str, str]) -> None:
        patient_id = self._known.check(_needed(cells, "patient_id"))
        lists_patients = cells.keys() & {"name", "first_name", "last_name", "birth_date"}
        if lists_patients:
            self._patient(patient_id, cells)
        if cells.get("treatment"):
            self._treatment(patient_id, cells)
        if cells.get("lens"):
            self._lens(patient_id, cells)
        dated = any(cells.get(name) for name in ("date", "treatment_date", "start_date"))
        if not (cells.get("treatment") or cells.get("lens")) and (dated or not lists_patients):
            raise InvalidInput("the treatment or the lens is missing")
        if patient_id not in self._known.exact and patient_id not in self._new_ids:
            self._new_ids.add(patient_id)
            self.counts["new ids"] += 1

    def _patient(self, patient_id: str, cells: dict[str, str]) -> None:
        parts = (cells.get("first_name") or cells.get("name"), cells.get("last_name"))
        name = (
            " ".join(filter(None, parts)) if "last_name" in cells else cells.get("name") or parts[0]
        )
        if name and "\0" in name:
            raise InvalidInput("the name has hidden characters")
        born = self._date(cells, "birth_date")
        if born and born > date.today():
            raise InvalidInput(f"the birth date {born} is in the future")
        given = {key: x for key, x in {"name": name, "birth_date": born}.items() if x}
        self._put(t.patient_details, patient_id=patient_id, **given)
        self.counts["patients"] += 1

    def _treatment(self, patient_id: str, cells: dict[str, str]) -> None:
        treatment = word(cells["treatment"], TREATMENTS, "treatment")
        day = self._first_date(cells, "treatment_date")
        planned = day > date.today()
        if cells.get("status"):
            planned = word(cells["status"], PLANNED, "status") == "planned"
        if day > date.today() and not planned:
            raise InvalidInput(f"the treatment is marked as done, but {day} is in the future")
        for eye in _eyes(_needed(cells, "eye")):
            key = {"patient_id": patient_id, "eye": eye, "treatment_date": day}
            self._put(t.treatments, **key, treatment=treatment, planned=planned)
        self.counts["treatments"] += 1

    def _lens(self, patient_id: str, cells: dict[str, str]) -> None:
        lens = word(cells["lens"], LENSES, "lens")
        start, end = self._first_date(cells, "start_date"), self._date(cells, "end_date")
        if end and end < start:
            raise InvalidInput(f"the lens wear ends on {end}, before it starts on {start}")
        for eye in _eyes(_needed(cells, "eye")):
            key = {"patient_id": patient_id, "eye": eye, "start_date": start}
            self._put(t.lens_wear, **key, lens=lens, end_date=end)
        self.counts["lens wear"] += 1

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


def _eyes(text: str) -> tuple[str, ...]:
    return ("OD", "OS") if simplified(text) in BOTH_EYES else (parse_eye(text),)
