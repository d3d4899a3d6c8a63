"""The Prefect flows. They batch and retry plain functions, and show Prefect no patient data.

Prefect stores a flow's parameters and a failure's text. So flows take no parameters: each is made
around the work that it is to do.
"""

from collections.abc import Callable, Collection, Mapping

from prefect import Flow, flow, task
from prefect.cache_policies import NO_CACHE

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
