"""Every result again, from the stored originals. Decisions are untouched, so they still apply."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, select

from paci.archive import audit, packing, rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.placing import conclude
from paci.archive.queries import Row
from paci.archive.reading import Measured, measure_contents
from paci.archive.storing import add_exams
from paci.archive.workers import BATCH_FILES, Pool, one_ahead
from paci.batching import chunks

_ORIGINALS = select(t.files.c.id, t.originals).join(t.originals)
_VISIT = ("patient_id", "eye", "visit_date", "device")


def stored_files(archive: Archive) -> list[int]:
    query = select(t.files.c.id).where(t.files.c.sha256.is_not(None)).order_by(t.files.c.path)
    with archive.read() as connection:
        return list(connection.scalars(query))


def recompute(
    archive: Archive,
    by: str,
    file_ids: list[int],
    pool: Pool,
    advance: Callable[[int], None] = lambda files: None,
) -> list[Row]:
    """Returns each visit whose status changed. Rejected files are tried again too."""
    with archive.read() as connection:
        before = _statuses(connection)

    def start(chunk: list[int]) -> Callable[[], list[tuple[int, list[Measured]]]]:
        with archive.read() as connection:
            stored = rows.fetch(connection, _ORIGINALS, t.files.c.id, chunk)
        return pool.map(_measure, ((row["id"], row["content"], row["sha256"]) for row in stored))

    for by_file in one_ahead(map(start, chunks(file_ids, BATCH_FILES))):
        with archive.write() as connection:
            _replace_results(connection, dict(by_file))
        advance(len(by_file))
    with archive.write() as connection:
        changed = [
            (dict(zip(_VISIT, key, strict=True)), was, became)
            for key, was, became in rows.differences(before, _statuses(connection))
        ]
        audited: list[Any] = [
            (t.visits, visit | {"status": was}, visit | {"status": became})
            for visit, was, became in changed
        ]
        audit.record(connection, by, "recompute", audited)
    return [visit | {"before": was, "after": became} for visit, was, became in changed]


def _measure(originals: list[tuple[int, bytes, str]]) -> list[tuple[int, list[Measured]]]:
    found = measure_contents(
        [packing.decompress(stored, sha256) for _, stored, sha256 in originals]
    )
    return [(file_id, exams) for (file_id, *_), (exams, _) in zip(originals, found, strict=True)]


def _replace_results(connection: Connection, by_file: dict[int, list[Measured]]) -> None:
    sightings = rows.lookup(connection, t.sightings.c.file_id, by_file)
    known = {(row["file_id"], row["exam_id"]) for row in sightings}
    stored = rows.lookup(connection, t.results.c.exam_id, {exam_id for _, exam_id in known})
    results, new = {row["exam_id"]: dict(row) for row in stored}, dict[int, list[Measured]]()
    for file_id, exams in by_file.items():
        for exam in exams:
            if (file_id, exam_id := exam.results["exam_id"]) in known:
                results[exam_id] = packing.combine(exam.results, results[exam_id])
            else:
                new.setdefault(file_id, []).append(exam)
    rows.update(connection, t.results, list(results.values()))
    conclude(connection, exam_ids=add_exams(connection, new) | results.keys())


def _statuses(connection: Connection) -> dict[tuple[Any, ...], str]:
    query = select(*(t.visits.c[name] for name in _VISIT), t.visits.c.status)
    return {tuple(key): status for *key, status in connection.execute(query)}
