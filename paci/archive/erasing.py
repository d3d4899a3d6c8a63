"""Removing a patient for good."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, RowMapping, select

from paci.archive import ledger, rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.placing import conclude
from paci.archive.queries import surviving_id
from paci.archive.reading import file_tombstone
from paci.archive.sources import identity_columns, registered
from paci.errors import InvalidInput
from paci.identify import PENTACAM_STAMP

_RECORDS = (
    t.people,
    t.patient_details,
    t.treatments,
    t.lens_wear,
    t.baselines,
    t.flag_reviews,
    t.merges,
)


def erase(archive: Archive, by: str, patient_id: str) -> int:
    """Returns the number of files erased. Only digests stay, so that no sweep retakes them."""
    with archive.write() as connection:
        survivor = surviving_id(connection, patient_id)
        aliases = rows.lookup(connection, t.merges.c.into_id, [survivor])
        ids = {survivor} | _column(aliases, "patient_id")
        exam_ids, files, bystanders = _belongings(connection, ids)
        if not files and not any(rows.lookup(connection, x.c.patient_id, ids) for x in _RECORDS):
            raise InvalidInput(f"no patient has the id {patient_id!r}")
        file_ids = _column(files, "id")

        for table in _RECORDS:
            rows.delete(connection, table.c.patient_id, ids)
        for table in (t.assignments, t.ignored_files, t.sightings):
            rows.delete(connection, table.c.file_id, file_ids)
        for table in (t.scan_rulings, t.exams, t.results):
            rows.delete(connection, table.c.exam_id, exam_ids)
        rows.delete(connection, t.files.c.id, file_ids)
        rows.delete(
            connection,
            t.waiting_files.c.path,
            _column(_named(connection, t.waiting_files.select(), ids), "path"),
        )
        hashes = _column(files, "sha256") - {None}
        hashes -= _column(rows.lookup(connection, t.files.c.sha256, hashes), "sha256")
        rows.delete(connection, t.originals.c.sha256, hashes)
        conclude(connection, exam_ids=bystanders, patient_ids=ids)

        stamps = {file_tombstone(f["path"], f["size_bytes"], f["mtime_ns"]) for f in files}
        rows.replace(connection, t.tombstones, [{"digest": d} for d in stamps | hashes | exam_ids])
        _thin_audit(connection, {"patient_id": ids, "exam_id": exam_ids, "file_id": file_ids})
        ledger.record(connection, by, "erase", [])
    if archive.is_sqlite:  # the log still holds the pages as they were
        with archive.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return len(files)


def _belongings(
    connection: Connection, ids: set[str]
) -> tuple[set[str], list[RowMapping], set[str]]:
    """The patient's exams and files, and other patients' exams of which those files are copies."""
    claimed = rows.lookup(connection, t.sightings.c.patient_id, ids)
    placed = rows.lookup(connection, t.exams.c.exam_id, _column(claimed, "exam_id"))
    others = {exam["exam_id"] for exam in placed if exam["patient_id"] not in ids}
    own = rows.lookup(connection, t.exams.c.patient_id, ids)
    exam_ids = (_column(own, "exam_id") | _column(claimed, "exam_id")) - others
    file_ids = _column(rows.lookup(connection, t.sightings.c.exam_id, exam_ids), "file_id")
    file_ids |= {sighting["file_id"] for sighting in claimed if sighting["state"] == "held"}
    unread = t.files.select().where(t.files.c.state.in_(["rejected", "ignored"]))
    files = rows.lookup(connection, t.files.c.id, file_ids)
    files += _named(connection, unread, ids, {_exam_name(file["path"]) for file in files} - {""})
    return exam_ids, files, others


def _named(
    connection: Connection, files: Any, ids: set[str], exam_names: Collection[str] = ()
) -> list[RowMapping]:
    """Those of the files whose path names the patient, a folder of theirs or one of their exams."""
    sources = registered(connection)

    def names_patient(file: RowMapping) -> bool:
        if _exam_name(file["path"]) in exam_names:
            return True
        source = sources[file["source_id"]]
        folders = Path(file["path"]).relative_to(source.path).parts[:-1]
        by_layout = identity_columns(file["path"], {}, source)["patient_id"]
        return by_layout in ids or (by_layout is None and not ids.isdisjoint(folders[:1]))

    return list(filter(names_patient, connection.execute(files).mappings()))


def _exam_name(path: str) -> str:
    """What a Pentacam exam's files have in common."""
    stamp = PENTACAM_STAMP.search(name := Path(path).name)
    return name[: stamp.end()] if stamp else ""


def _thin_audit(connection: Connection, erased: dict[str, set[Any]]) -> None:
    """Who did what and when stays. What was changed goes, where it is about the patient."""
    c = t.audit_changes.c
    rows.insert(connection, t.properties, [{"name": "erasing", "value": ""}])
    for change in connection.execute(select(t.audit_changes)).all():
        sides = [side for side in (change.before, change.after) if side]
        if any(side.get(name) in values for side in sides for name, values in erased.items()):
            which = (c.audit_id == change.audit_id) & (c.position == change.position)
            connection.execute(t.audit_changes.delete().where(which))
    rows.delete(connection, t.properties.c.name, ["erasing"])


def _column(found: list[RowMapping], name: str) -> set[Any]:
    return {row[name] for row in found}
