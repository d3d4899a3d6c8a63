"""Checking that an archive is whole."""

from collections.abc import Iterator

import zstandard
from sqlalchemy import Connection, text

from paci.archive import packing
from paci.archive import tables as t
from paci.archive.database import Database

# Each counts rows that a half-finished write would have left.
_LOOSE_ENDS = {
    "files that were read but hold no exam": """
        files f WHERE state IN ('stored', 'duplicate', 'held')
        AND NOT EXISTS (SELECT 1 FROM sightings s WHERE s.file_id = f.id)""",
    "paths with two current versions": """
        (SELECT path FROM files WHERE is_current GROUP BY path HAVING COUNT(*) > 1) AS doubled""",
    "exams that are not stored exactly once": """
        exams e WHERE NOT (
            SELECT COUNT(*) > 0 AND COUNT(*) = COUNT(DISTINCT part) FROM sightings s
            WHERE s.exam_id = e.exam_id AND state = 'stored')""",
    "exams without a visit": """
        exams e WHERE NOT EXISTS (
            SELECT 1 FROM visits v
            WHERE (v.patient_id, v.eye, v.visit_date, v.device)
                = (e.patient_id, e.eye, e.visit_date, e.device))""",
    "files without their original": """
        files f WHERE sha256 IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM originals o WHERE o.sha256 = f.sha256)""",
}


def verify(database: Database) -> list[str]:
    """Every fault found. Each original is unpacked and checked against its hash."""
    with database.read() as connection:
        faults = []
        if database.is_sqlite:
            faults += [
                line for line in connection.scalars(text("PRAGMA integrity_check")) if line != "ok"
            ]
        for what, query in _LOOSE_ENDS.items():
            if count := connection.scalar(text(f"SELECT COUNT(*) FROM {query}")):
                faults.append(f"{count} {what}")
        return faults + list(_damaged_originals(connection))


def _damaged_originals(connection: Connection) -> Iterator[str]:
    for sha256, stored in connection.execute(t.originals.select().execution_options(yield_per=50)):
        try:
            whole = packing.sha256(packing.decompress(stored)) == sha256
        except zstandard.ZstdError:
            whole = False
        if not whole:
            yield f"the original with SHA-256 {sha256} is damaged"
