"""The service: starts its parts, keeps them alive, and stops them."""

import hashlib
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from itertools import permutations
from typing import Self

from paci.archive import backup, digest, health, integrity, sources
from paci.archive.database import Archive
from paci.archive.service_lock import ServiceLock
from paci.archive.workers import LocalPool
from paci.errors import ServiceError
from paci.memory import freeze_libraries, release_memory, share_one_heap
from paci.settings import Source

from .cluster import DaskPool
from .faults import StepFailed, harmless
from .inbox import Inbox
from .server import PrefectServer
from .taking import Taking
from .watcher import Watcher

log = logging.getLogger("paci.service")

_TICK_SECONDS = 1.0
_POLL_SECONDS = 5.0  # between questions to Prefect
_RETRY_SECONDS = 2.0
# Listing a source takes at most these shares of the time, and of a core.
_SWEEP_SHARE, _SWEEP_CPU_SHARE = 0.05, 0.02


class Service:
    """Runs inside a `with` block. Setting `stop` also cuts its start short."""

    def __init__(
        self,
        archive: Archive,
        watched: Sequence[Source],
        stop: threading.Event,
        dask: str | None = None,
    ) -> None:
        self._sources = {source.path: source for source in watched}
        if any(inner.is_relative_to(outer) for inner, outer in permutations(self._sources, 2)):
            raise ServiceError("one watched folder lies inside another: watch only one of them")
        self._archive, self._stop = archive, stop
        self._inbox = Inbox()
        self._taking = Taking(archive, self._inbox, DaskPool(dask) if dask else LocalPool(), stop)
        self._sweep_wanted = threading.Event()
        self._next_sweep: dict[int, float] = {}
        self._failing: dict[str, str] = {}
        self._swept = False

    @property
    def files_taken(self) -> int:
        return self._taking.files_taken

    @property
    def is_idle(self) -> bool:
        return self._swept and not self._inbox

    @property
    def is_well(self) -> bool:
        return self._swept and not self._failing

    def recent_runs(self) -> list[health.Run] | None:
        """None while Prefect does not answer."""
        try:
            return self._scheduler.recent_runs()
        except Exception:
            return None

    def __enter__(self) -> Self:
        share_one_heap()
        with ExitStack() as parts:
            self._lock = parts.enter_context(ServiceLock(self._archive))
            self._prefect = PrefectServer(self._archive.settings)
            parts.enter_context(self._prefect.running())
            self._start_parts(parts)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._parts.close()
        log.info("Stopped")

    def _start_parts(self, parts: ExitStack) -> None:
        from .schedules import Job, Scheduler

        archive, times = self._archive, self._archive.settings.schedule
        self._folders = {sources.register(archive, s): path for path, s in self._sources.items()}
        self._watchers = [
            Watcher(source_id, folder, archive.settings.home, self._inbox, self._sweep_wanted.set)
            for source_id, folder in self._folders.items()
        ]
        for watcher in self._watchers:
            parts.callback(watcher.stop)
        place = os.fsencode(f"{socket.gethostname()}{archive.settings.home}")
        tag = f"paci-{hashlib.sha256(place).hexdigest()[:8]}"
        parts.enter_context(self._taking.running(tag))
        jobs = [
            Job("sweep", self._sweep, timedelta(seconds=times.sweep_seconds)),
            Job("backup", partial(backup.nightly, archive), times.backup_at),
            Job("verify", self._verify, times.verify_at),
            Job("digest", self._digest, times.digest_at),
        ]
        self._scheduler = Scheduler(jobs, tag, self._record_job)
        if not self._prefect.wait_until_up(self._stop):
            return
        self._scheduler.deploy()
        freeze_libraries()
        for name in health.begin_serving(archive, list(self._folders)):
            self._scheduler.start(name)
        self._sweep_wanted.set()
        self._keep_watchers()
        self._repeat("Watching", self._keep_watchers, _TICK_SECONDS)
        self._repeat("Scheduling", self._keep_schedules, min(_POLL_SECONDS, times.sweep_seconds))
        self._repeat("Recording health", self._record_health, _POLL_SECONDS)
        parts.callback(self._repeat("Taking in", self._taking.take_arrivals, 0).join, 10)
        parts.callback(self._repeat("The back-fill", self._taking.back_fill, 0).join, 10)

    def _repeat(
        self, name: str, step: Callable[[], None], pause_seconds: float
    ) -> threading.Thread:
        def loop() -> None:
            while not self._stop.wait(_RETRY_SECONDS if name in self._failing else pause_seconds):
                with self._surviving(name):
                    step()

        thread = threading.Thread(target=loop, name=name, daemon=True)
        thread.start()
        return thread

    @contextmanager
    def _surviving(self, name: str) -> Iterator[None]:
        """Log a fault when it begins and when it ends, and carry on."""
        try:
            yield
        except Exception as error:
            if self._failing.get(name) != (fault := harmless(error)) and not self._stop.is_set():
                log.warning("%s failed, and will be tried again: %s", name, fault)
            self._failing[name] = fault
        else:
            if self._failing.pop(name, None):
                log.info("%s works again", name)

    def _keep_watchers(self) -> None:
        for watcher in self._watchers:
            if watcher.keep_watching():
                self._sweep_wanted.set()
        if self._sweep_wanted.is_set() and not self._scheduler.is_running("sweep"):
            self._sweep_wanted.clear()
            self._next_sweep.clear()
            self._scheduler.start("sweep")

    def _sweep(self) -> None:
        for source_id, folder in self._folders.items():
            began, cpu_began = time.monotonic(), time.thread_time()
            if began >= self._next_sweep.get(source_id, 0):
                self._inbox.add_swept(sources.sweep(self._archive, source_id, folder).changed)
                self._next_sweep[source_id] = began + max(
                    (time.monotonic() - began) / _SWEEP_SHARE,
                    (time.thread_time() - cpu_began) / _SWEEP_CPU_SHARE,
                )
        self._swept = True

    def _verify(self) -> None:
        if faults := integrity.verify(self._archive):
            raise StepFailed(f"{len(faults)} fault(s): run paci verify")

    def _digest(self) -> None:
        self._prefect.prune_storage()
        digest.publish(self._archive)

    def _record_job(self, name: str, problem: str | None) -> None:
        with self._surviving("Recording health"):
            health.record_job(self._archive, name, problem)
        release_memory()

    def _record_health(self) -> None:
        self._lock.keep()
        health.record_service(self._archive, self._taking.backlog(), dict(self._failing))

    def _keep_schedules(self) -> None:
        if "Scheduling" in self._failing or self._prefect.has_exited:
            if not self._prefect.answers():
                log.warning("The Prefect server does not answer")
                self._prefect.stop()
                self._prefect.start()
                if not self._prefect.wait_until_up(self._stop):
                    return
            self._scheduler.deploy()
            self._sweep_wanted.set()
        self._scheduler.run_due()
