"""Checking that an archive is whole."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, RowMapping, text

from paci import formats
from paci.archive import packing, rows
from paci.archive import tables as t
from paci.archive.database import Database
from paci.errors import ArchiveError, PaciError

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
        return faults + [
            f"the original of {files[0]['path']} is damaged"
            for files in _damaged(connection).values()
        ]


def repair(database: Database) -> int:
    """Store damaged originals afresh, where the export folder still has the same bytes."""
    with database.read() as connection:
        damaged = _damaged(connection)
    mended = {}
    for sha256, files in damaged.items():
        for file in files:
            with suppress(OSError, PaciError):
                if packing.sha256(content := formats.load(Path(file["path"]))) == sha256:
                    mended[sha256] = {"sha256": sha256, "content": packing.compress(content)}
    with database.write() as connection:
        rows.update(connection, t.originals, list(mended.values()))
    return len(mended)


def _damaged(connection: Connection) -> dict[str, list[RowMapping]]:
    """The files of each damaged original."""
    hashes = []
    for sha256, stored in connection.execute(t.originals.select().execution_options(yield_per=50)):
        try:
            packing.decompress(stored, sha256)
        except ArchiveError:
            hashes.append(sha256)
    return rows.grouped(rows.lookup(connection, t.files.c.sha256, hashes), "sha256")
