"""Removing a patient for good."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, RowMapping, select

from paci.archive import audit, rows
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
    t.diagnoses,
    t.merges,
)


def erase(archive: Archive, by: str, patient_id: str) -> int:
    """Returns the number of files erased. Only digests stay, so that no sweep retakes them."""
    with archive.write() as connection:
        if (survivor := surviving_id(connection, patient_id)) != patient_id:
            raise InvalidInput(
                f"{patient_id} was merged into {survivor}: erase that id, or undo it"
            )
        aliases = rows.lookup(connection, t.merges.c.into_id, [patient_id])
        ids = {patient_id} | _column(aliases, "patient_id")
        exam_ids, sightings = _own_exams(connection, ids)
        files = rows.lookup(connection, t.files.c.id, _column(sightings, "file_id"))
        unread = t.files.select().where(t.files.c.state.in_(["rejected", "ignored"]))
        files += _named(connection, unread, ids, {_exam_name(f["path"]) for f in files} - {""})
        if not files and not any(rows.lookup(connection, x.c.patient_id, ids) for x in _RECORDS):
            raise InvalidInput(f"no patient has the id {patient_id!r}")

        for table in _RECORDS:
            rows.delete(connection, table.c.patient_id, ids)
        for sighting in sightings:
            key = {name: sighting[name] for name in ("file_id", "exam_id")}
            for table in (t.assignments, t.sightings):
                connection.execute(table.delete().filter_by(**key))
        for table in (t.scan_rulings, t.scores, t.exams, t.results):
            rows.delete(connection, table.c.exam_id, exam_ids)
        waiting = _named(connection, t.waiting_files.select(), ids)
        rows.delete(connection, t.waiting_files.c.path, _column(waiting, "path"))
        file_ids, digests = _erase_files(connection, files)
        rows.replace(connection, t.tombstones, [{"digest": d} for d in digests | exam_ids])
        conclude(connection, exam_ids=_column(sightings, "exam_id") - exam_ids, patient_ids=ids)
        _thin_audit(connection, {"patient_id": ids, "exam_id": exam_ids, "file_id": file_ids})
        audit.record(connection, by, "erase", [])
    if archive.is_sqlite:  # the log still holds the pages as they were
        with archive.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    return len(files)


def _own_exams(connection: Connection, ids: set[str]) -> tuple[set[str], list[RowMapping]]:
    """The patient's exams, and the sightings to erase: theirs, and held copies of others' scans."""
    s = t.sightings.c
    held = (
        select(t.sightings, t.files.c.path, t.files.c.source_id)
        .join(t.files)
        .where(s.state == "held")
    )
    claimed = rows.fetch(connection, held, s.patient_id, ids)
    claimed += _named(connection, held.where(s.patient_id.is_(None)), ids)
    placed = rows.lookup(connection, t.exams.c.exam_id, _column(claimed, "exam_id"))
    exam_ids = _column(claimed, "exam_id") - _column(placed, "exam_id")
    exam_ids |= _column(rows.lookup(connection, t.exams.c.patient_id, ids), "exam_id")
    sightings = rows.lookup(connection, s.exam_id, exam_ids)
    for sighting in sightings:
        if sighting["state"] == "held" and sighting["patient_id"] not in {None, *ids}:
            raise InvalidInput(
                f"held file {sighting['file_id']} says that one of the scans is "
                f"{sighting['patient_id']}'s: settle whose it is with paci assign, then erase"
            )
    return exam_ids, sightings + claimed


def _erase_files(connection: Connection, files: list[RowMapping]) -> tuple[set[int], set[str]]:
    """Returns their ids and digests. One that also holds others' exams loses only its original."""
    remaining = rows.lookup(connection, t.sightings.c.file_id, _column(files, "id"))
    shared = _column(remaining, "file_id")
    rows.update(connection, t.files, [{"id": file_id, "sha256": None} for file_id in shared])
    gone = [file for file in files if file["id"] not in shared]
    for column in (t.ignored_files.c.file_id, t.files.c.id):
        rows.delete(connection, column, _column(gone, "id"))
    hashes = _column(files, "sha256") - {None}
    hashes -= _column(rows.lookup(connection, t.files.c.sha256, hashes), "sha256")
    rows.delete(connection, t.originals.c.sha256, hashes)
    stamps = {file_tombstone(f["path"], f["size_bytes"], f["mtime_ns"]) for f in gone}
    return _column(gone, "id"), stamps | (hashes & _column(gone, "sha256"))


def _named(
    connection: Connection, files: Any, ids: set[str], exam_names: Collection[str] = ()
) -> list[RowMapping]:
    """Those of the files whose path names the patient, a folder of theirs or one of their exams."""
    sources = registered(connection)

    def names_patient(file: RowMapping) -> bool:
        source = sources[file["source_id"]]
        if by_layout := identity_columns(file["path"], {}, source)["patient_id"]:
            return by_layout in ids
        folders = Path(file["path"]).relative_to(source.path).parts[:-1]
        return _exam_name(file["path"]) in exam_names or not ids.isdisjoint(folders)

    return list(filter(names_patient, connection.execute(files).mappings()))


def _exam_name(path: str) -> str:
    """What a Pentacam exam's files have in common."""
    stamp = PENTACAM_STAMP.search(name := Path(path).name)
    return name[: stamp.end()] if stamp else ""


def _thin_audit(connection: Connection, erased: dict[str, set[Any]]) -> None:
    """Who did what and when stays. What was changed goes, where it is about the patient."""
    c = t.audit_changes.c
    rows.set_property(connection, "erasing", "")
    for change in connection.execute(select(t.audit_changes)).all():
        sides = [side for side in (change.before, change.after) if side]
        if any(side.get(name) in values for side in sides for name, values in erased.items()):
            which = (c.audit_id == change.audit_id) & (c.position == change.position)
            connection.execute(t.audit_changes.delete().where(which))
    rows.delete(connection, t.properties.c.name, ["erasing"])


def _column(found: list[RowMapping], name: str) -> set[Any]:
    return {row[name] for row in found}
