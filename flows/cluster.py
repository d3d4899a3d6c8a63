"""Measuring on a Dask cluster, through prefect-dask.

Workers get a file's bytes and give back its results. They are sent plain functions, not Prefect
tasks, so that they need no route to the export folders, the database or Prefect's API.
"""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, TypeVar
from urllib.parse import urlsplit

from paci.archive.workers import Pool, run_job
from paci.errors import InvalidInput, ServiceError
from paci.indices.results import METHOD_VERSION
from paci.settings import is_loopback

T = TypeVar("T")
_WAIT_SECONDS = 30
_RELEASE = version("paci"), METHOD_VERSION


@dataclass(frozen=True)
class _Job:
    """Dask logs a failed call and its error, so neither shows what was in a file."""

    work: Callable[[Any], Any] = field(repr=False)
    items: list[Any] = field(repr=False)
    release: tuple[str, int]


def _run(job: _Job) -> list[Any]:
    if job.release != _RELEASE:
        raise ServiceError("a Dask worker has another release of paci: install the same on all")
    try:
        return run_job(job.work, job.items)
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
        self._executor: Any = None

    def submit(self, work: Callable[[Any], T], items: list[Any]) -> Future[list[T]]:
        if not self._executor:
            self._connect()
        job: Future[list[T]] = self._executor.submit(_run, _Job(work, items, _RELEASE))
        return job

    def stop(self) -> None:
        self._executor = None
        self._open.close()

    def check(self) -> None:
        try:
            super().check()
        except ServiceError:
            raise
        except Exception as error:
            raise ServiceError(f"the Dask cluster runs no job ({type(error).__name__})") from None

    def _connect(self) -> None:
        from prefect_dask.task_runners import DaskTaskRunner

        runner = DaskTaskRunner(address=self._address, client_kwargs={"timeout": _WAIT_SECONDS})
        try:
            client = self._open.enter_context(runner).client
            client.wait_for_workers(1, _WAIT_SECONDS)
        except Exception as error:
            self.stop()
            raise ServiceError(
                f"no Dask worker answers through {self._address} ({type(error).__name__}): check "
                "the scheduler, its workers and the TLS settings"
            ) from None
        self._executor = client.get_executor(pure=False)
        self.check()
