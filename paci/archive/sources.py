"""Export folders: registering them, and finding what in them the archive has not seen."""

import json
import os
import time
from collections.abc import Collection
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, union

from paci.archive import rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.people import name_patients
from paci.archive.placing import conclude
from paci.archive.reading import Found, storable
from paci.errors import InvalidInput
from paci.folders import walk
from paci.identify import identify
from paci.settings import Source

_DAY_NS = 86_400 * 10**9


class Swept(NamedTuple):
    changed: list[Found]
    unchanged: int
    errors: list[OSError]


def register(archive: Archive, source: Source) -> int:
    """The source's id. If its rules have changed, its files are identified again."""
    if source.path == archive.settings.home:
        raise InvalidInput("the archive's own folder cannot be an export folder")
    path, rules = storable(str(source.path)), source.model_dump_json(exclude={"path"})
    with archive.write() as connection:
        known = connection.execute(t.sources.select().where(t.sources.c.path == path)).first()
        if known is None:
            added = t.sources.insert().values(path=path, rules=rules, added_at=rows.now())
            return int(connection.execute(added.returning(t.sources.c.id)).scalar_one())
        if known.rules != rules:
            rows.update(connection, t.sources, [{"id": known.id, "rules": rules}])
            # A name, once given, stays with its files: a new one may mean a new machine.
            unnamed = (t.files.c.source_id == known.id) & t.files.c.device.is_(None)
            connection.execute(t.files.update().where(unnamed).values(device=source.device))
            identify_again(connection, t.files.c.source_id == known.id)
        return int(known.id)


def registered(connection: Connection) -> dict[int, Source]:
    return {
        row.id: Source(path=row.path, **json.loads(row.rules))
        for row in connection.execute(t.sources.select())
    }


def identity_columns(name: str, labels: dict[str, str], source: Source) -> dict[str, Any]:
    identity, problem = identify(PurePath(name).relative_to(source.path).as_posix(), labels, source)
    return {**vars(identity), "problem": problem}


def identify_again(connection: Connection, which_files: Any) -> None:
    sources = registered(connection)
    columns = t.sightings.c.file_id, t.sightings.c.exam_id, t.sightings.c.labels
    query = select(*columns, t.files.c.path, t.files.c.source_id).join(t.files).where(which_files)
    changes = [
        {"file_id": row.file_id, "exam_id": row.exam_id, "labels": row.labels}
        | identity_columns(row.path, row.labels, sources[row.source_id])
        for row in connection.execute(query)
    ]
    relinked = name_patients(connection, changes)
    rows.update(connection, t.sightings, changes)
    conclude(connection, exam_ids=relinked | {change["exam_id"] for change in changes})


def _stamp(entry: os.DirEntry[str]) -> tuple[int, int] | None:
    """Its size and time, or None if it has gone."""
    try:
        stats = entry.stat(follow_symlinks=False)
    except FileNotFoundError:
        return None
    except PermissionError:
        return -1, 0  # reading it will say why
    return stats.st_size, stats.st_mtime_ns


def sweep(archive: Archive, source_id: int, folder: Path) -> Swept:
    """Compare what is under a folder with what the archive has seen there."""
    with archive.read() as connection:
        known, unseen = _known(connection, source_id, os.path.join(storable(str(folder)), ""))
    changed, listed, errors = {}, 0, list[OSError]()
    for entry in walk(folder, errors.append, skip=archive.settings.home):
        if stamp := _stamp(entry):
            listed += 1
            unseen.discard(name := storable(entry.path))
            if hash((name, *stamp)) not in known:
                found = Found(source_id, entry.path, *stamp)
                changed[found.tombstone] = found
    with archive.read() as connection:
        for erased in rows.lookup(connection, t.tombstones.c.digest, list(changed)):
            del changed[erased["digest"]]
    with archive.write() as connection:
        problem = f"it cannot be listed in full: {errors[0].strerror}" if errors else None
        swept = {"id": source_id, "swept_at": rows.now(), "problem": problem}
        rows.update(connection, t.sources, [swept])
        if listed and not errors:  # an empty folder may be a share that has come unmounted
            _forget_missing(connection, source_id, unseen)
    # Today's files first. Within each part a patient's files stay together, to be assessed once.
    recent_ns = time.time_ns() - _DAY_NS
    in_order = sorted(changed.values(), key=lambda found: (found.mtime_ns < recent_ns, found.path))
    return Swept(in_order, listed - len(changed), errors)


def _known(connection: Connection, source_id: int, prefix: str) -> tuple[set[int], set[str]]:
    """The hash of each file's path, size and time, and the paths of those that ask for attention.

    A file that is waiting has no hash, so it is always read again.
    """
    f = t.files.c
    stamps = select(f.path, f.size_bytes, f.mtime_ns).where(
        f.is_current,
        f.path.startswith(prefix, autoescape=True),
        # A file that was held under another folder's layouts gets this one's.
        (f.source_id == source_id) | (f.state != "held"),
        f.path.not_in(select(t.waiting_files.c.path)),
    )
    found = connection.execute(stamps.execution_options(yield_per=2000))
    known = {hash(tuple(stamp)) for stamp in found}
    paths = union(select(t.waiting_files.c.path), _unsettled(source_id, f.path))
    return known, {name for name in connection.scalars(paths) if name.startswith(prefix)}


def _unsettled(source_id: int, *columns: Any) -> Any:
    f = t.files.c
    return select(*columns).where(
        f.source_id == source_id, f.is_current, f.state.in_(["held", "rejected", "ignored"])
    )


def _forget_missing(connection: Connection, source_id: int, unseen: Collection[str]) -> None:
    """Files that were renamed or removed stop asking for attention. Their originals stay."""

    def missing(name: str) -> bool:
        return name in unseen and not os.path.lexists(name)

    if not unseen:
        return
    waiting = connection.scalars(select(t.waiting_files.c.path)).all()
    rows.delete(connection, t.waiting_files.c.path, filter(missing, waiting))
    unsettled = _unsettled(source_id, t.files.c.id, t.files.c.path)
    gone = [row.id for row in connection.execute(unsettled) if missing(row.path)]
    rows.update(connection, t.files, [{"id": file_id, "is_current": False} for file_id in gone])
    sightings = rows.lookup(connection, t.sightings.c.file_id, gone)
    conclude(connection, exam_ids={sighting["exam_id"] for sighting in sightings})
