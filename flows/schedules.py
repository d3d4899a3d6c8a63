"""Prefect keeps the schedules, and this process runs what falls due.

Prefect's own runner starts a process for each run, which takes seconds of a core every time.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import count
from time import sleep
from uuid import UUID

import tzlocal
from prefect import get_client, states
from prefect.client.schemas import FlowRun
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.client.schemas.sorting import FlowRunSort
from prefect.flow_engine import run_flow

from paci.archive.health import Run

from .definitions import steps_flow
from .faults import StepFailed, harmless

log = logging.getLogger("paci.schedules")

_RETRY_SECONDS = 2.0
_RUNS_SHOWN = 4


@dataclass(frozen=True)
class Job:
    name: str
    work: Callable[[], object]
    when: time | timedelta  # daily at a time, or at an interval

    def schedule(self) -> CronSchedule | IntervalSchedule:
        if isinstance(self.when, timedelta):
            return IntervalSchedule(interval=self.when)
        zone = tzlocal.get_localzone_name()
        return CronSchedule(cron=f"{self.when.minute} {self.when.hour} * * *", timezone=zone)


class Scheduler:
    """`tag` tells this archive's deployments and runs from others' on a shared server."""

    def __init__(
        self, jobs: Sequence[Job], tag: str, on_finish: Callable[[str, str | None], None]
    ) -> None:
        self._jobs, self._tag, self._on_finish = jobs, tag, on_finish
        self._flows = {x.name: steps_flow(x.name, {x.name: x.work}, retried=[x.name]) for x in jobs}
        self._client = get_client(sync_client=True).__enter__()
        self._deployments: dict[UUID, str] = {}
        self._threads: dict[str, threading.Thread] = {}

    def deploy(self) -> None:
        """Register the schedules, and close the runs that a killed process left open."""
        unfinished = {
            "tags": {"all_": [self._tag]},
            "state": {"type": {"any_": ["RUNNING", "PENDING"]}},
        }
        for run in self._client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(unfinished)
        ):
            self._client.set_flow_run_state(run.id, states.Crashed(), force=True)
        self._deployments = {
            self._client.create_deployment(
                self._client.create_flow(self._flows[job.name]),
                name=self._tag,
                tags=[self._tag],
                schedules=[DeploymentScheduleCreate(schedule=job.schedule())],
            ): job.name
            for job in self._jobs
        }

    def run_due(self) -> None:
        """Of the runs that a job has missed, one is enough."""
        due = self._client.get_scheduled_flow_runs_for_deployments(
            list(self._deployments), scheduled_before=datetime.now(UTC)
        )
        for run in due:
            assert run.deployment_id
            name = self._deployments[run.deployment_id]
            if self.is_running(name):
                self._client.delete_flow_run(run.id)
            else:
                self._client.set_flow_run_state(run.id, states.Pending(), force=True)
                self.start(name, self._client.read_flow_run(run.id))

    def recent_runs(self) -> list[Run]:
        """The latest few of each flow, newest first."""
        begun = {"tags": {"all_": [self._tag]}, "start_time": {"is_null_": False}}
        runs = [
            Run(name, run.state_name or "", run.start_time, run.total_run_time.total_seconds())
            for name in ("ingest", *self._flows)
            for run in self._client.read_flow_runs(
                flow_filter=FlowFilter.model_validate({"name": {"any_": [f"paci-{name}"]}}),
                flow_run_filter=FlowRunFilter.model_validate(begun),
                sort=FlowRunSort.START_TIME_DESC,
                limit=_RUNS_SHOWN,
            )
            if run.start_time
        ]
        return sorted(runs, key=lambda run: run.began, reverse=True)

    def is_running(self, name: str) -> bool:
        return name in self._threads and self._threads[name].is_alive()

    def start(self, name: str, run: FlowRun | None = None) -> None:
        """Run a job now, on a thread of its own so that a backup delays no sweep."""
        self._threads[name] = threading.Thread(target=self._run, args=(name, run), daemon=True)
        self._threads[name].start()

    def _run(self, name: str, run: FlowRun | None) -> None:
        """A fault of Prefect's is not the job's, so the job waits it out."""
        problem = None
        for attempt in count():
            try:
                run = run or self._client.create_flow_run(self._flows[name], tags=[self._tag])
                run_flow(self._flows[name], flow_run=run)
                break
            except StepFailed as error:
                log.warning("The %s failed: %s", name, problem := str(error))
                break
            except Exception as error:
                if not attempt:
                    log.warning("The %s waits for Prefect: %s", name, harmless(error))
            run = None
            sleep(_RETRY_SECONDS)
        self._on_finish(name, problem)
