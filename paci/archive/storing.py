"""A batch of readings into the archive: originals, results and conclusions in one transaction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, RowMapping, select

from paci.archive import packing, rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.people import name_patients
from paci.archive.placing import conclude
from paci.archive.reading import Measured, Reading
from paci.archive.sources import identify_again, identity_columns, registered


def store(archive: Archive, readings: Sequence[Reading]) -> Counter[str]:
    """Returns how many of the files ended in each state. Storing a batch twice changes nothing."""
    with archive.write() as connection:
        return _store(connection, readings)


def _store(connection: Connection, readings: Sequence[Reading]) -> Counter[str]:
    _note_waiting(connection, readings)
    states: Counter[str] = Counter(r.state for r in readings if r.state == "waiting")
    settled = _not_erased(connection, [r for r in readings if r.state not in ("waiting", "gone")])
    by_version = t.files.select().order_by(t.files.c.version)
    earlier = rows.fetch(connection, by_version, t.files.c.path, [r.found.name for r in settled])
    latest = {row["path"]: row for row in earlier}

    new, same = [], []
    for reading in settled:
        known = latest.get(reading.found.name)
        if known and _is_unchanged(reading, known):
            same.append((reading, known))
        else:
            new.append(reading)
    states["unchanged"] = len(same) - len(adopted := _touch(connection, same))
    superseded = [latest[r.found.name]["id"] for r in new if r.found.name in latest]
    rows.update(connection, t.files, [{"id": id_, "is_current": False} for id_ in superseded])
    file_ids = _add_files(connection, new, latest)

    exam_ids = add_exams(connection, {id_: r.exams for id_, r in zip(file_ids, new, strict=True)})
    replaced = rows.lookup(connection, t.sightings.c.file_id, superseded)
    conclude(connection, exam_ids=exam_ids | {row["exam_id"] for row in replaced})
    taken = rows.fetch(connection, select(t.files.c.state), t.files.c.id, file_ids + adopted)
    return states + Counter(row["state"] for row in taken)


def add_exams(connection: Connection, by_file: dict[int, list[Measured]]) -> set[str]:
    """Record the exams that files hold. Returns their ids, for `conclude`."""
    measured = [exam.results for exams in by_file.values() for exam in exams]
    exam_ids = {results["exam_id"] for results in measured}
    known = {row["exam_id"]: row for row in rows.lookup(connection, t.results.c.exam_id, exam_ids)}
    combined: dict[str, Any] = dict(known)
    for results in measured:
        earlier = combined.get(results["exam_id"])
        combined[results["exam_id"]] = packing.combine(earlier, results) if earlier else results
    rows.insert(connection, t.results, [row for id_, row in combined.items() if id_ not in known])
    rows.update(connection, t.results, [combined[exam_id] for exam_id in known])

    sources = registered(connection)
    sightings = [
        {"file_id": file["id"], "exam_id": exam.results["exam_id"], "state": "held"}
        | {"part": exam.part, "labels": exam.labels}
        | identity_columns(file["path"], exam.labels, sources[file["source_id"]])
        for file in rows.lookup(connection, t.files.c.id, by_file)
        for exam in by_file[file["id"]]
    ]
    relinked = name_patients(connection, sightings)
    rows.insert(connection, t.sightings, sightings)
    return exam_ids | relinked


def _note_waiting(connection: Connection, readings: Sequence[Reading]) -> None:
    names = [reading.found.name for reading in readings]
    since = {
        row["path"]: row["since"] for row in rows.lookup(connection, t.waiting_files.c.path, names)
    }
    rows.delete(connection, t.waiting_files.c.path, since)
    waiting = [
        {"path": r.found.name, "source_id": r.found.source_id, "reason": r.reason}
        | {"since": since.get(r.found.name, rows.now())}
        for r in readings
        if r.state == "waiting"
    ]
    rows.insert(connection, t.waiting_files, waiting)


def _not_erased(connection: Connection, readings: list[Reading]) -> list[Reading]:
    """Leave out copies of what was erased, and remember them so that no sweep reads them again."""
    exam_ids = {exam.results["exam_id"] for reading in readings for exam in reading.exams}
    marks = exam_ids | {mark for r in readings for mark in (r.found.tombstone, r.sha256)}
    erased = {row["digest"] for row in rows.lookup(connection, t.tombstones.c.digest, marks)}
    kept, copies = [], set()
    for reading in readings:
        exams = [exam for exam in reading.exams if exam.results["exam_id"] not in erased]
        if erased & {reading.found.tombstone, reading.sha256} or (reading.exams and not exams):
            copies.add(reading.found.tombstone)
        elif len(exams) < len(reading.exams):  # others' exams count, but the bytes cannot be kept
            kept.append(replace(reading, exams=exams, sha256=None, compressed=None))
        else:
            kept.append(reading)
    rows.insert(connection, t.tombstones, [{"digest": digest} for digest in copies - erased])
    return kept


def _is_unchanged(reading: Reading, known: RowMapping) -> bool:
    if reading.sha256 or known["sha256"]:
        return bool(reading.sha256 == known["sha256"])
    return not reading.exams and reading.reason == known["reason"]


def _touch(connection: Connection, same: list[tuple[Reading, RowMapping]]) -> list[int]:
    """Note new times on unchanged content. Returns held files that came back or changed source."""
    stamps = [{"id": known["id"], "is_current": True, **_stamp(reading)} for reading, known in same]
    rows.update(connection, t.files, stamps)
    adopted = {
        known["id"]: reading.found.source_id
        for reading, known in same
        if not known["is_current"]
        or (known["state"] == "held" and known["source_id"] != reading.found.source_id)
    }
    if adopted:
        sources = registered(connection)
        moves = [{"id": i, "source_id": s, "device": sources[s].device} for i, s in adopted.items()]
        rows.update(connection, t.files, moves)
        identify_again(connection, t.files.c.id.in_(adopted))
    return list(adopted)


def _add_files(
    connection: Connection, new: list[Reading], latest: dict[str, RowMapping]
) -> list[int]:
    if not new:
        return []
    originals = {r.sha256: {"sha256": r.sha256, "content": r.compressed} for r in new if r.sha256}
    key = t.originals.c.sha256
    for present in rows.fetch(connection, select(key), key, list(originals)):
        del originals[present["sha256"]]
    rows.insert(connection, t.originals, list(originals.values()))
    sources = registered(connection)
    files = [
        {
            "source_id": r.found.source_id,
            "path": r.found.name,
            "version": latest[r.found.name]["version"] + 1 if r.found.name in latest else 1,
            "is_current": True,
            **_stamp(r),
            "sha256": r.sha256,
            "device": sources[r.found.source_id].device,
            "state": "held" if r.state == "read" else r.state,
            "reason": r.reason,
            "seen_at": rows.now(),
        }
        for r in new
    ]
    added = connection.execute(t.files.insert().returning(t.files.c.path, t.files.c.id), files)
    ids = {row.path: row.id for row in added}
    return [ids[reading.found.name] for reading in new]


def _stamp(reading: Reading) -> dict[str, int]:
    return {"size_bytes": reading.found.size_bytes, "mtime_ns": reading.found.mtime_ns}
