"""Flows that a command runs, outside the service."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from paci.archive.workers import Pool
from paci.settings import Settings

from .cluster import DaskPool
from .server import PrefectServer

T = TypeVar("T")


@contextmanager
def prefect_for_a_command(settings: Settings) -> Iterator[None]:
    """A Prefect server for the length of a command, apart from any running service's."""
    server = PrefectServer(settings, "prefect-commands")
    with server.running():
        server.wait_until_up(threading.Event())
        yield


def run_steps(name: str, steps: Mapping[str, Callable[[], object]]) -> None:
    """As one flow. A step's own error, which Prefect is not shown, is raised afterwards."""
    from .definitions import steps_flow

    errors: list[Exception] = []
    try:
        steps_flow(name, steps, errors.append)()
    except Exception:
        if errors:
            raise errors[-1] from None
        raise


def run_on_cluster(settings: Settings, address: str, name: str, work: Callable[[Pool], T]) -> T:
    """As a flow of one step."""
    pool, results = DaskPool(address), []
    with prefect_for_a_command(settings), pool:
        run_steps(name, {name: lambda: results.append(work(pool))})
    return results[0]
