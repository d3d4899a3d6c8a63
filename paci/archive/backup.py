"""Backups and restores. A backup of either database is one SQLite file: a whole archive."""

import os
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection, Integer, MetaData, Table, func, select
from sqlalchemy.exc import DatabaseError

from paci.archive.database import Archive, Database, sqlite_url, upgrade
from paci.archive.integrity import verify
from paci.archive.service_lock import ServiceLock
from paci.errors import ArchiveError

_ROWS_AT_ONCE = 200
_NIGHTLY = "nightly"
# These describe a machine, not a clinic.
_HOUSEKEEPING = ("alembic_version", "properties", "job_runs", "sessions")


def back_up(archive: Archive, path: Path | None = None, *, label: str = "manual") -> Path:
    """Copy one snapshot, while work goes on. The file has its name only once it is whole."""
    folder = archive.settings.home / archive.settings.schedule.backup_folder
    if path is None or path.is_dir() or not path.suffix:
        path = (path or folder) / f"paci-{datetime.now():%Y%m%d-%H%M%S-%f}-{label}.db"
    if path.exists():
        raise ArchiveError(f"{path} exists already: choose another name")
    # Not its parents too: their absence means that a disk is not mounted.
    path.parent.mkdir(mode=0o700, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        _discard(partial)
        with (
            Database(sqlite_url(partial)) as copy,
            copy.write() as target,
            archive.read() as source,
        ):
            upgrade(target, archive.revision() or "head")
            _copy_rows(source, target)
        os.replace(partial, path)
    finally:
        _discard(partial)
    return path


def nightly(archive: Archive) -> None:
    """Back up and, if the copy is whole, drop the oldest nightly backups. Others stay."""
    schedule = archive.settings.schedule
    for abandoned in (archive.settings.home / schedule.backup_folder).glob(
        f"*-{_NIGHTLY}.db.partial"
    ):
        _discard(abandoned)
    path = back_up(archive, label=_NIGHTLY)
    with Database(sqlite_url(path)) as copy:
        if verify(copy):
            raise ArchiveError("the new backup has faults, so older ones were kept")
    for old in sorted(path.parent.glob(f"paci-*-{_NIGHTLY}.db"))[: -schedule.backups_kept]:
        old.unlink()


def restore(path: Path, archive: Archive, *, accept_faults: bool = False) -> None:
    """Fill an empty archive from a backup or from another archive's SQLite file, in one go."""
    if not path.is_file():
        raise ArchiveError(f"{path} is not a file")
    with Database(sqlite_url(path)) as copy:
        try:
            revision = copy.revision()
            faults = verify(copy) if revision else ["it holds no archive"]
        except DatabaseError as error:
            revision, faults = None, [str(error.orig)]
        if not revision or (faults and not accept_faults):
            remedy = "; --accept-faults restores it as it is" if revision else ""
            raise ArchiveError(f"{path} is not a sound backup: {faults[0]}{remedy}")
        if archive.revision() not in (None, revision):
            raise ArchiveError("restore this older backup into a new folder or a new database")
        with ServiceLock(archive), archive.write() as target, copy.read() as source:
            upgrade(target, revision)
            if any(target.scalar(select(func.count()).select_from(t)) for t in _tables(target)):
                raise ArchiveError(
                    "the archive is not empty, and a restore overwrites nothing: "
                    "restore into a new folder (--home) or a new database"
                )
            _copy_rows(source, target)
    archive.migrate()


def _tables(connection: Connection) -> list[Table]:
    """As they are in the database, so that an older format can be copied too."""
    metadata = MetaData()
    metadata.reflect(connection)
    return [table for table in metadata.sorted_tables if table.name not in _HOUSEKEEPING]


def _copy_rows(source: Connection, target: Connection) -> None:
    from_tables = {table.name: table for table in _tables(source)}
    for table in _tables(target):
        for column in table.columns:
            if hasattr(column.type, "none_as_null"):
                column.type.none_as_null = True
        query = from_tables[table.name].select().execution_options(yield_per=_ROWS_AT_ONCE)
        for chunk in source.execute(query).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in chunk])
        serial = table.autoincrement_column
        if (
            target.dialect.name == "postgresql"
            and serial is not None
            and isinstance(serial.type, Integer)
        ):
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(select(func.setval(sequence, func.max(serial))))


def _discard(partial: Path) -> None:
    partial.unlink(missing_ok=True)
    partial.with_name(f"{partial.name}-journal").unlink(missing_ok=True)
