"""The one way to change a decision: audited, undoable, and reassessed in the same transaction."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Table, select

from paci.archive import audit, rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.placing import conclude
from paci.archive.queries import Row, surviving_id
from paci.archive.reassessing import StatusChange
from paci.errors import InvalidInput


class Ledger:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.changes: list[tuple[Table, Row | None, Row | None]] = []
        self.status_changes: list[StatusChange] = []
        self.audit_id: int | None = None  # set once the correction is made, if it changed anything

    def get(self, table: Table, key: Mapping[str, Any]) -> Row | None:
        row = self.connection.execute(table.select().where(*_match(table, key))).mappings().first()
        return dict(row) if row else None

    def put(self, table: Table, **row: Any) -> None:
        """Add a row, or change the given columns of the one that has its key."""
        before = self.get(table, row)
        self._set(table, before, (before or dict.fromkeys(table.c.keys())) | row)

    def remove(self, table: Table, **key: Any) -> None:
        self._set(table, self.get(table, key), None)

    def _set(self, table: Table, before: Row | None, after: Row | None) -> None:
        if before == after:
            return
        if before:
            self.connection.execute(table.delete().where(*_match(table, before)))
        if after:
            self.connection.execute(table.insert(), after)
        self.changes.append((table, before, after))


@contextmanager
def correction(archive: Archive, by: str, action: str) -> Iterator[Ledger]:
    """All the changes made inside, or none. `action` is never erased, so it names no patient."""
    with archive.write() as connection:
        ledger = Ledger(connection)
        yield ledger
        if ledger.changes:
            ledger.audit_id = audit.record(connection, by, action, ledger.changes)
            _reassess(ledger)


def undo(ledger: Ledger, audit_id: int) -> None:
    """Reverse a correction, unless a later one has changed the same thing."""
    changes = rows.lookup(ledger.connection, t.audit_changes.c.audit_id, [audit_id])
    if not changes or changes[0]["table_name"] in audit.NO_DECISIONS:
        raise InvalidInput(f"there is no correction {audit_id} to undo: see paci audit")
    for change in sorted(changes, key=lambda change: -change["position"]):
        table = t.metadata.tables[change["table_name"]]
        before, after = (
            audit.from_json(table, change["before"]),
            audit.from_json(table, change["after"]),
        )
        if ledger.get(table, after or before or {}) != after:
            raise InvalidInput(f"what correction {audit_id} set has changed since: see paci audit")
        if before:
            ledger.put(table, **before)
        elif after:
            ledger.remove(table, **after)


def _reassess(ledger: Ledger) -> None:
    connection = ledger.connection
    # No status rests on a diagnosis.
    changes = [change for change in ledger.changes if change[0] is not t.diagnoses]

    def named(column: str, *tables: Table) -> set[Any]:
        changed = (pair for table, *pair in changes if not tables or table in tables)
        return {row[column] for pair in changed for row in pair if row and column in row}

    def related(wanted: str, column: Any, keys: set[Any]) -> set[Any]:
        found = rows.fetch(connection, select(column.table.c[wanted]).distinct(), column, keys)
        return {row[wanted] for row in found}

    # A merge or a birth date can change where exams belong, not only how they are assessed.
    renamed = named("patient_id", t.merges, t.patient_details) | named("into_id")
    exam_ids = named("exam_id") | related("exam_id", t.sightings.c.file_id, named("file_id"))
    for table in (t.sightings, t.assignments):
        exam_ids |= related("exam_id", table.c.patient_id, renamed)
    patient_ids = {surviving_id(connection, patient_id) for patient_id in named("patient_id")}
    patient_ids |= named("into_id") | related("patient_id", t.exams.c.device, named("device"))
    ledger.status_changes = conclude(connection, exam_ids, patient_ids)


def _match(table: Table, row: Mapping[str, Any]) -> list[Any]:
    return [column == row[column.name] for column in table.primary_key]
