"""The Prefect flows. They batch and retry plain functions, and show Prefect no patient data.

Prefect stores a flow's parameters and a failure's text. So flows take no parameters: each is made
around the work that it is to do.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from prefect import Flow, flow, task
from prefect.cache_policies import NO_CACHE

from paci.archive.database import Archive
from paci.archive.intake import Settling
from paci.archive.reading import Found, Reading
from paci.archive.storing import store
from paci.archive.workers import Workers

from .faults import StepFailed, harmless

T = TypeVar("T")


def _step(name: str, work: Callable[[], T], retries: int = 0) -> Callable[[], T]:
    @task(name=name, cache_policy=NO_CACHE, retries=retries, retry_delay_seconds=1)
    def step() -> T:
        try:
            return work()
        except Exception as error:
            fault = harmless(error)
        raise StepFailed(fault)  # outside the handler, so that it carries no trace of the cause

    return step


class IngestFlow:
    """Reads a batch of files in parallel, and stores it in one transaction."""

    def __init__(self, archive: Archive, workers: Workers) -> None:
        settling = Settling(archive.settings.service.settle_seconds)
        self._batch: list[Found] = []
        self._readings: list[Reading] = []
        self._states: Counter[str] = Counter()

        def read() -> None:
            self._readings = [settling.apply(r) for r in workers.start(self._batch)()]

        def store_batch() -> None:
            self._states = store(archive, self._readings)

        steps = _step("read", read), _step("store", store_batch, retries=1)

        @flow(name="paci-ingest")
        def ingest() -> None:
            for step in steps:
                step()

        self._flow = ingest

    def __call__(self, batch: list[Found]) -> tuple[Counter[str], list[Reading]]:
        """Returns the count of each state, and the readings of files to look at again."""
        self._batch = batch
        try:
            self._flow()
            return self._states, [r for r in self._readings if r.state == "waiting"]
        finally:
            self._readings = []


def job_flow(name: str, work: Callable[[], object]) -> Flow[[], Any]:
    """A scheduled job as a flow of one task."""
    step = _step(name, work, retries=1)

    @flow(name=f"paci-{name}")
    def job() -> None:
        step()

    return job
