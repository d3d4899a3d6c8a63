"""Exams read again from their stored originals, in the full detail that a picture needs."""

from dataclasses import replace

from sqlalchemy import Connection, select

from paci import formats
from paci.archive import packing
from paci.archive import tables as t
from paci.exam import Exam

_CONTENTS = select(t.originals).select_from(t.files.join(t.originals))


def load_original(connection: Connection, file_id: int) -> bytes | None:
    found = connection.execute(_CONTENTS.where(t.files.c.id == file_id)).first()
    return packing.decompress(found.content, found.sha256) if found else None


def load_exam(connection: Connection, *exam_ids: str) -> Exam | None:
    """The fullest part of the first, with any's thickness map. An erasure can leave none."""
    query = _CONTENTS.join(t.sightings).where(t.sightings.c.exam_id.in_(exam_ids))
    originals = {row.sha256: row.content for row in connection.execute(query)}
    parts = [
        exam
        for sha256, content in sorted(originals.items())
        for exam in formats.parse(packing.decompress(content, sha256))
        if exam.id in exam_ids
    ]
    parts.sort(key=lambda part: (exam_ids.index(part.id), -part.completeness))
    thickness = next((part.thickness for part in parts if part.thickness), None)
    return replace(parts[0], thickness=thickness) if parts else None
