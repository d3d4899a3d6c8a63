"""The Prefect flows. They batch and retry plain functions, and show Prefect no patient data.

Prefect stores a flow's parameters and a failure's text. So flows take no parameters: each is made
around the work that it is to do.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from prefect import Flow, flow, task
from prefect.cache_policies import NO_CACHE

from paci.archive.database import Archive
from paci.archive.intake import Settling
from paci.archive.reading import Found, Reading
from paci.archive.storing import store
from paci.archive.workers import Workers

from .faults import StepFailed, harmless


def steps_flow(
    name: str,
    steps: Mapping[str, Callable[[], object]],
    on_error: Callable[[Exception], None] = lambda error: None,
    retried: Collection[str] = (),
) -> Flow[[], None]:
    """A flow with a task for each step. Only `on_error` sees a step's own error."""

    def as_task(step: str, work: Callable[[], object]) -> Callable[[], None]:
        @task(name=step, cache_policy=NO_CACHE, retries=int(step in retried), retry_delay_seconds=1)
        def run() -> None:
            try:
                work()
                return
            except Exception as error:
                on_error(error)
                fault = harmless(error)
            raise StepFailed(fault)  # outside the handler, so that it carries no trace of the cause

        return run

    tasks = [as_task(*step) for step in steps.items()]

    @flow(name=f"paci-{name}")
    def in_order() -> None:
        for run in tasks:
            run()

    return in_order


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

        self._flow = steps_flow("ingest", {"read": read, "store": store_batch}, retried=["store"])

    def __call__(self, batch: list[Found]) -> tuple[Counter[str], list[Reading]]:
        """Returns the count of each state, and the readings of files to look at again."""
        self._batch = batch
        try:
            self._flow()
            return self._states, [r for r in self._readings if r.state == "waiting"]
        finally:
            self._readings = []
