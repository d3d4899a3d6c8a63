"""Files are read in other processes: on every core, and where one file cannot stop the rest."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Self

from paci.archive.reading import Found, Reading, read_file
from paci.archive.rows import chunks

_FILES_A_JOB = 20
_ATTEMPTS_ALONE = 3
_TIMEOUT_SECONDS = 120

Read = Callable[[Found], Reading]


class Workers:
    def __init__(self, read: Read = read_file) -> None:
        self._read = read
        self._pool = new_pool()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_pool()

    def start(self, batch: Sequence[Found]) -> Callable[[], list[Reading]]:
        """Begin reading. Call what is returned to wait for the readings."""
        jobs = [(files, self._submit(files)) for files in chunks(batch, _FILES_A_JOB)]
        return lambda: [reading for files, job in jobs for reading in self._collect(files, job)]

    def warm_up(self) -> None:
        """So that the first file does not wait for a process to start."""
        self._submit([])

    def _submit(self, files: list[Found]) -> Future[list[Reading]]:
        try:
            return self._pool.submit(_read_all, self._read, files)
        except BrokenExecutor:
            self._renew_pool()
            return self._pool.submit(_read_all, self._read, files)

    def _collect(self, files: list[Found], job: Future[list[Reading]]) -> list[Reading]:
        try:
            return job.result(_TIMEOUT_SECONDS)
        except Exception:
            return [self._read_alone(found) for found in files]

    def _read_alone(self, found: Found) -> Reading:
        for _ in range(_ATTEMPTS_ALONE):
            try:
                return self._submit([found]).result(_TIMEOUT_SECONDS)[0]
            except (TimeoutError, MemoryError):
                self._renew_pool()
                return Reading(found, "waiting", "reading it ran out of time or memory")
            except Exception as error:
                fault = type(error).__name__
        # The file is to blame only if a reader that is given no file lives.
        self._submit([]).result(_TIMEOUT_SECONDS)
        return Reading(found, "rejected", f"it stopped its reader every time ({fault})")

    def _renew_pool(self) -> None:
        self._stop_pool()
        self._pool = new_pool()

    def _stop_pool(self) -> None:
        # Readers write nothing, so killing them loses nothing. Python 3.14 has a public call.
        for process in list((self._pool._processes or {}).values()):
            process.kill()
        self._pool.shutdown()


def new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"), initializer=_attach)


def _attach() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _read_all(read: Read, files: list[Found]) -> list[Reading]:
    return [read(found) for found in files]
