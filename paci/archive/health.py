"""Whether anything needs a person: the service, its jobs, the sources, and unsettled files."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, func, select

from paci.archive import rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.queries import select_rows
from paci.archive.service_lock import ServiceLock
from paci.settings import Settings

DAILY_JOBS = ("backup", "verify", "digest")
_DAILY_LATE = timedelta(hours=26)
_STUCK = timedelta(minutes=10)


@dataclass(frozen=True)
class Check:
    """`last` is in local time. `problem` is what a person should look into."""

    item: str
    name: str
    detail: str
    last: datetime | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Run:
    """A flow run, as Prefect recorded it."""

    flow: str
    state: str
    began: datetime
    seconds: float


def begin_serving(archive: Archive, source_ids: list[int]) -> list[str]:
    """Note what the service watches. Returns the daily jobs that were missed while it was off."""
    with archive.write() as connection:
        known = _service(connection)
        since = known.get("since", rows.now().isoformat())
        _save(
            connection,
            {"since": since, "sources": source_ids, "backlog": "starting", "failing": {}},
        )
        runs = _job_runs(connection)
    last = {job: runs[job].finished_at for job in runs if not runs[job].problem}
    first = datetime.fromisoformat(since)
    return [job for job in DAILY_JOBS if rows.now() - last.get(job, first) > timedelta(days=1)]


def record_service(archive: Archive, backlog: str, failing: dict[str, str]) -> None:
    with archive.write() as connection:
        known = _service(connection)
        if (updated := known | {"backlog": backlog, "failing": failing}) != known:
            _save(connection, updated)


def record_job(archive: Archive, job: str, problem: str | None) -> None:
    with archive.write() as connection:
        run = {"job": job, "finished_at": rows.now(), "problem": problem}
        rows.replace(connection, t.job_runs, [run])


def check(archive: Archive) -> list[Check]:
    running = ServiceLock(archive).is_taken()
    with archive.read() as connection:
        service = _service(connection)
        return [
            _check_service(service, running),
            *check_sources(connection, archive.settings),
            *_check_files(connection),
            *_check_jobs(connection, service, archive.settings),
        ]


def check_sources(connection: Connection, settings: Settings) -> list[Check]:
    """Only a watched source can be silent: one that was taken in once is expected to be."""
    watched = _service(connection).get("sources", [])
    f = t.files.c
    newest = select(func.max(f.seen_at)).where(f.source_id == t.sources.c.id, f.state != "ignored")
    checks = []
    for source in connection.execute(
        select(t.sources, newest.scalar_subquery().label("last_file"))
    ):
        problem = source.problem if source.id in watched else None
        quiet_days = (rows.now() - (source.last_file or source.added_at)).days
        if source.id in watched and quiet_days >= settings.service.silent_days:
            problem = problem or f"silent: no new file for {quiet_days} days"
        detail = f"last file {local_time(source.last_file) or 'never'}"
        checks.append(Check("source", source.path, detail, local_time(source.swept_at), problem))
    return checks


def _check_service(service: dict[str, Any], running: bool) -> Check:
    if not running:
        problem = "it is not running, so no new file is taken in" if service else None
        return Check("service", "service", "stopped" if service else "never started", None, problem)
    faults = "; ".join(f"{name}: {fault}" for name, fault in service.get("failing", {}).items())
    detail = f"running, {service.get('backlog', 'starting')}"
    return Check("service", "service", detail, None, faults or None)


def _check_files(connection: Connection) -> list[Check]:
    query = "SELECT state, COUNT(*) AS n FROM file_status GROUP BY state"
    counts = {row["state"]: row["n"] for row in select_rows(connection, query)}
    oldest = connection.scalar(select(func.min(t.waiting_files.c.since)))
    problems = {
        "held": "see paci review",
        "rejected": "see paci review",
        "waiting": "stuck: see file_status" if oldest and rows.now() - oldest > _STUCK else None,
    }
    return [
        Check("files", state, str(counts.get(state, 0)), None, problem if state in counts else None)
        for state, problem in problems.items()
    ]


def _check_jobs(connection: Connection, service: dict[str, Any], settings: Settings) -> list[Check]:
    if not service:
        return []
    runs, checks = _job_runs(connection), []
    sweep_late = _STUCK + timedelta(seconds=3 * settings.schedule.sweep_seconds)
    for job in ("sweep", *DAILY_JOBS):
        finished, problem = (
            (runs[job].finished_at, runs[job].problem) if job in runs else (None, None)
        )
        age = rows.now() - (finished or datetime.fromisoformat(service["since"]))
        detail = "failed" if problem else "succeeded" if finished else "not run yet"
        if age > (_DAILY_LATE if job in DAILY_JOBS else sweep_late):
            problem = problem or "overdue"
        checks.append(Check("schedule", job, detail, local_time(finished), problem))
    return checks


def _service(connection: Connection) -> dict[str, Any]:
    return dict(json.loads(rows.get_property(connection, "service") or "{}"))


def _save(connection: Connection, service: dict[str, Any]) -> None:
    rows.set_property(connection, "service", json.dumps(service))


def _job_runs(connection: Connection) -> dict[str, Any]:
    return {run.job: run for run in connection.execute(t.job_runs.select())}


def local_time(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(tzinfo=UTC).astimezone().replace(tzinfo=None)
