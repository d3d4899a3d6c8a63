"""The append-only record of who did what, and when."""

from datetime import date

from sqlalchemy import Connection, Date, Table, select

from paci.archive import rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.queries import Row

# The audit also has recomputed statuses, and who looked at whom. Neither can be undone.
NO_DECISIONS = (t.visits.name, t.patients.name, t.files.name)


def record(
    connection: Connection,
    by: str,
    action: str,
    changes: list[tuple[Table, Row | None, Row | None]],
) -> int:
    entry = t.audit.insert().values(made_at=rows.now(), made_by=by, action=action)
    audit_id = int(connection.execute(entry.returning(t.audit.c.id)).scalar_one())
    details = [
        {"audit_id": audit_id, "position": position, "table_name": table.name}
        | {"before": _to_json(before), "after": _to_json(after)}
        for position, (table, before, after) in enumerate(changes)
    ]
    rows.insert(connection, t.audit_changes, details)
    return audit_id


def record_view(archive: Archive, by: str, what: str, **whose: object) -> None:
    """`whose` is a `patient_id` or a `file_id`, or nothing for a list of many."""
    table = t.files if "file_id" in whose else t.patients
    with archive.write() as connection:
        record(connection, by, f"view {what}", [(table, None, whose)] if whose else [])


def history(
    connection: Connection, latest: range | None = None, *, views: bool = True
) -> list[Row]:
    """Oldest first. `latest` counts entries back from the newest."""
    a, c = t.audit.c, t.audit_changes.c
    entries = select(a.id) if views else select(a.id).where(~a.action.startswith("view "))
    if latest:
        entries = entries.order_by(a.id.desc()).slice(latest.start, latest.stop)
    query = select(t.audit, c.table_name, c.before, c.after).outerjoin(t.audit_changes)
    query = query.where(a.id.in_(entries.correlate(None)))
    return [dict(row) for row in connection.execute(query.order_by(a.id, c.position)).mappings()]


def _to_json(row: Row | None) -> Row | None:
    return row and {name: str(x) if isinstance(x, date) else x for name, x in row.items()}


def from_json(table: Table, row: Row | None) -> Row | None:
    return row and {
        name: date.fromisoformat(x) if x and isinstance(table.c[name].type, Date) else x
        for name, x in row.items()
    }
