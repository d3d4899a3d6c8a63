"""Files are read in other processes: on every core, and where one file cannot stop the rest."""

import multiprocessing
import os
import signal
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

from paci.archive.reading import Found, Reading, examine, fetch, read_files
from paci.batching import STACK, chunks
from paci.errors import ServiceError

T = TypeVar("T")
Work = Callable[[list[Any]], list[T]]  # a result for each item
BATCH_FILES = 200
_ATTEMPTS_ALONE = 3
JOB_SECONDS = 120


class PoolLost(ServiceError):
    """No job can run, so no file is to blame."""


class Pool(ABC):
    """Somewhere to run jobs. It starts at its first job, and again after `stop`."""

    sees_files: bool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @abstractmethod
    def submit(self, work: Work[T], items: list[Any]) -> Future[list[T]]: ...

    @abstractmethod
    def stop(self) -> None:
        """Jobs write nothing, so dropping them loses nothing."""

    def result(self, job: Future[list[T]]) -> list[T]:
        return job.result(JOB_SECONDS)

    def map(self, work: Work[T], items: Iterable[Any]) -> Callable[[], list[T]]:
        """Call what is returned to wait for the results."""
        jobs = [self.submit(work, part) for part in chunks(items, STACK)]
        return lambda: [result for job in jobs for result in self.result(job)]

    def check(self) -> None:
        """Raises unless a job with no file in it is done."""
        self.result(self.submit(examine, []))


class LocalPool(Pool):
    """With `processes` unset it takes every core, but yields them to whatever else runs."""

    sees_files = True

    def __init__(self, processes: int | None = None) -> None:
        self._processes = processes
        self._executor: ProcessPoolExecutor | None = None

    def submit(self, work: Work[T], items: list[Any]) -> Future[list[T]]:
        if self._executor:
            try:
                with _ctrl_c_held_back():
                    return self._executor.submit(work, items)
            except BrokenExecutor:
                self.stop()
        context = multiprocessing.get_context("spawn")
        self._executor = ProcessPoolExecutor(
            self._processes, context, _attach, (not self._processes,)
        )
        with _ctrl_c_held_back():
            return self._executor.submit(work, items)

    def stop(self) -> None:
        executor: Any = self._executor
        self._executor = None
        if executor:
            # Python 3.14 has a public call for this.
            for process in list(executor._processes.values()):
                process.kill()
            # Or the rest of a result that was being sent would be awaited for ever.
            executor._result_queue._writer.close()
            with suppress(RuntimeError):  # its thread was never started
                executor.shutdown()


def start_reading(pool: Pool, batch: Sequence[Found]) -> Callable[[], list[Reading]]:
    """Call what is returned to wait for the readings."""
    jobs = [(files, _submit(pool, files)) for files in chunks(batch, STACK)]
    return lambda: [reading for files, job in jobs for reading in _collect(pool, files, job)]


def one_ahead(started: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Each batch's results, once the next batch is under way."""
    pending = None
    for wait in started:
        if pending:
            yield pending()
        pending = wait
    if pending:
        yield pending()


def _submit(pool: Pool, files: list[Found]) -> Future[list[Reading]]:
    if pool.sees_files:
        return pool.submit(read_files, files)
    return pool.submit(examine, [fetch(found) for found in files])


def _collect(pool: Pool, files: list[Found], job: Future[list[Reading]]) -> list[Reading]:
    try:
        return pool.result(job)
    except PoolLost:
        raise
    except Exception:
        return [_read_alone(pool, found) for found in files]


def _read_alone(pool: Pool, found: Found) -> Reading:
    for _ in range(_ATTEMPTS_ALONE):
        try:
            return pool.result(_submit(pool, [found]))[0]
        except PoolLost:
            raise
        except (TimeoutError, MemoryError):
            pool.stop()
            reading = Reading(found, "waiting", "reading it ran out of time or memory")
            break
        except Exception as error:
            fault = type(error).__name__
            reading = Reading(found, "rejected", f"it stopped its reader every time ({fault})")
    pool.check()  # or the file is not to blame
    return reading


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A process that starts meanwhile inherits this, so Ctrl-C cannot break into its start."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _attach(yields: bool) -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if yields and hasattr(os, "nice"):
        os.nice(10)

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
