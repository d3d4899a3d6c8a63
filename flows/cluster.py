"""Measuring on a Dask cluster, through prefect-dask.

Workers get a file's bytes and give back its results. They are sent plain functions, not Prefect
tasks, so that they need no route to the export folders, the database or Prefect's API.
"""

import logging
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, TypeVar
from urllib.parse import urlsplit
from weakref import WeakSet

from paci.archive.workers import JOB_SECONDS, Pool, PoolLost, Work
from paci.errors import InvalidInput, ServiceError
from paci.indices.results import METHOD_VERSION
from paci.settings import is_loopback

T = TypeVar("T")
_WAIT_SECONDS = 30
_RELEASE = version("paci"), METHOD_VERSION


@dataclass(frozen=True)
class _Job:
    """Dask logs a failed call and its error, so neither shows what was in a file."""

    work: Work[Any] = field(repr=False)
    items: list[Any] = field(repr=False)
    release: tuple[str, int]


def _run(job: _Job) -> list[Any]:
    if job.release != _RELEASE:
        raise ServiceError("a Dask worker has another release of paci: install the same on all")
    try:
        return job.work(job.items)
    except Exception as error:
        fault = type(error).__name__
    raise ServiceError(f"a job failed on a Dask worker ({fault})")


class DaskPool(Pool):
    sees_files = False

    def __init__(self, address: str) -> None:
        if not find_spec("prefect_dask"):
            raise InvalidInput('--dask needs its extra: pip install ".[dask]"')
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        if parts.scheme != "tls" and not (parts.scheme == "tcp" and is_loopback(parts.hostname)):
            raise InvalidInput("exports are patient data: beyond loopback, give a tls:// address")
        self._address, self._open = address, ExitStack()
        self._client: Any = None
        self._executor: Any = None
        self._jobs: WeakSet[Future[Any]] = WeakSet()

    def submit(self, work: Work[T], items: list[Any]) -> Future[list[T]]:
        if not self._client:
            self._connect()
        self._check_connected()
        job: Future[list[T]] = self._executor.submit(_run, _Job(work, items, _RELEASE))
        self._jobs.add(job)
        return job

    def result(self, job: Future[list[T]]) -> list[T]:
        """A lost scheduler ends no job, so it is looked for meanwhile."""
        for _ in range(JOB_SECONDS):
            is_done = job.cancelled() or wait([job], timeout=1).done
            if self._client:
                self._check_connected()
            if is_done:
                break
        return job.result(0)

    def stop(self) -> None:
        for job in list(self._jobs):  # or each would wait out its own time limit
            job.cancel()
        self._client = None
        self._open.close()

    def check(self) -> None:
        try:
            super().check()
        except ServiceError:
            raise
        except Exception as error:
            raise ServiceError(f"the Dask cluster runs no job ({type(error).__name__})") from None

    def _check_connected(self) -> None:
        if self._client.status != "running":
            raise PoolLost("the Dask scheduler has gone. What was stored stays: run it again")

    def _connect(self) -> None:
        from prefect_dask.task_runners import DaskTaskRunner

        # A lost connection is told once, by paci, and not by each library in a traceback.
        for name in ("distributed", "distributed.client", "tornado.application"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        runner = DaskTaskRunner(address=self._address, client_kwargs={"timeout": _WAIT_SECONDS})
        fault = "no Dask scheduler answers at {}: check that it runs, and any TLS settings"
        try:
            client = self._open.enter_context(runner).client
            fault = "the Dask scheduler at {} has no worker"
            client.wait_for_workers(1, _WAIT_SECONDS)
        except Exception:
            self.stop()
            raise PoolLost(fault.format(self._address)) from None
        self._client, self._executor = client, client.get_executor(pure=False)
        self.check()
