"""Exams read again from their stored originals, for a picture or to settle whose numbers count."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection, select

from paci import formats
from paci.archive import packing, rows
from paci.archive import tables as t
from paci.archive.reading import measure_contents
from paci.errors import ArchiveError
from paci.exam import Exam

_CONTENTS = select(t.originals).select_from(t.files.join(t.originals))


def load_original(connection: Connection, file_id: int) -> bytes | None:
    found = connection.execute(_CONTENTS.where(t.files.c.id == file_id)).first()
    return packing.decompress(found.content, found.sha256) if found else None


def prefer_files(connection: Connection, exam_ids: Mapping[int, set[str]]) -> None:
    """Give exams the results of these files, by id, unless another file's are fuller."""
    for file_id, wanted in exam_ids.items():
        with suppress(ArchiveError):  # a damaged original is for `verify` to report
            ((exams, _),) = measure_contents([load_original(connection, file_id) or b""])
            own = {exam.results["exam_id"]: exam.results for exam in exams}
            known = rows.lookup(connection, t.results.c.exam_id, wanted & own.keys())
            rows.update(
                connection, t.results, [packing.combine(own[x["exam_id"]], x) for x in known]
            )


def load_exam(connection: Connection, *exam_ids: str) -> Exam | None:
    """The fullest part of the first, with any's thickness map. An erasure can leave none."""
    query = _CONTENTS.join(t.sightings).where(t.sightings.c.exam_id.in_(exam_ids))
    stored_first = query.order_by(t.sightings.c.state != "stored", t.files.c.id)
    originals = {row.sha256: row.content for row in connection.execute(stored_first)}
    parts = [
        exam
        for sha256, content in originals.items()
        for exam in formats.parse(packing.decompress(content, sha256))
        if exam.id in exam_ids
    ]
    parts.sort(key=lambda part: (exam_ids.index(part.id), -part.completeness))
    thickness = next((part.thickness for part in parts if part.thickness), None)
    return replace(parts[0], thickness=thickness) if parts else None
