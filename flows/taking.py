"""The service's two lanes into the archive: arrivals at once, and a back-fill that gives way."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from paci.archive.database import Archive
from paci.archive.intake import Settling
from paci.archive.reading import Found, Reading, examine
from paci.archive.workers import BATCH_FILES, LocalPool, Pool, one_ahead, start_reading

from .inbox import Inbox

log = logging.getLogger("paci.service")

_WAIT_SECONDS = 0.5
_GIVE_WAY_SECONDS = 0.6
_LOOK_AGAIN_SECONDS = 1.0
_TELL_SECONDS = 10.0


class _Lane:
    def __init__(self, inbox: Inbox, pool: Pool) -> None:
        self.inbox, self.pool = inbox, pool
        self.most = BATCH_FILES
        self.in_hand: list[list[Found]] = []

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """After a fault, start from single files: one that cannot be stored stops no other."""
        try:
            yield
        except Exception:
            self.most = 1
            raise
        finally:
            while self.in_hand:
                self.inbox.done(self.in_hand.pop(0), failed=True)

    def finish_oldest(self) -> None:
        self.inbox.done(self.in_hand.pop(0))
        self.most = min(BATCH_FILES, self.most * 4)


class Taking:
    """Arrivals have a process of their own, so that they queue behind no back-fill."""

    def __init__(self, archive: Archive, inbox: Inbox, bulk: Pool, stop: threading.Event) -> None:
        self._archive, self._inbox, self._stop = archive, inbox, stop
        self._settling = Settling(archive.settings.service.settle_seconds)
        self._arrivals, self._bulk = _Lane(inbox, LocalPool(1)), _Lane(inbox, bulk)
        self._readings: list[Reading] = []
        self._seconds_a_file = 0.0
        self.files_taken = 0

    @contextmanager
    def running(self, tag: str) -> Iterator[None]:
        from .definitions import steps_flow

        self._tag = tag
        steps = {"read": self._read_arrivals, "store": self._store_arrivals}
        self._ingest = steps_flow("ingest", steps, retried=["store"])
        self._ingest_backlog = steps_flow("ingest", {"back-fill": self._empty_backlog})
        with self._arrivals.pool as pool, self._bulk.pool:
            pool.submit(examine, [])  # so that the first file does not wait for a process to start
            yield

    def backlog(self) -> str:
        left = timedelta(seconds=round((files := len(self._inbox)) * self._seconds_a_file))
        return f"with a backlog of {files} files{f', about {left} to go' if left else ''}"

    def take_arrivals(self) -> None:
        batch: list[Found] = []
        while not batch and not self._stop.is_set():
            batch = self._inbox.take_arrivals(self._arrivals.most, _WAIT_SECONDS)
        if batch:
            self._arrivals.in_hand.append(batch)
            self._run(self._ingest, self._arrivals)

    def back_fill(self) -> None:
        while not self._stop.is_set():
            if self._inbox.wait_for_backlog(_WAIT_SECONDS):
                with self._bulk.pool:  # which then stops, to free its memory
                    self._run(self._ingest_backlog, self._bulk)
                return

    def _run(self, flow: Callable[[], None], lane: _Lane) -> None:
        from prefect import tags

        with lane.attempt(), tags(self._tag):
            flow()

    def _read_arrivals(self) -> None:
        self._readings = start_reading(self._arrivals.pool, self._arrivals.in_hand[0])()

    def _store_arrivals(self) -> None:
        _tell(self._store(self._arrivals, self._readings))
        self._readings = []

    def _empty_backlog(self) -> None:
        lane, states, done = self._bulk, Counter[str](), 0
        began = told = time.monotonic()

        def started() -> Iterator[Callable[[], list[Reading]]]:
            while batch := self._inbox.take_backlog(lane.most):
                lane.in_hand.append(batch)
                yield start_reading(lane.pool, batch)

        try:
            for readings in one_ahead(started()):
                self._inbox.give_way(_GIVE_WAY_SECONDS)
                states += self._store(lane, readings)
                done += len(readings)
                self._seconds_a_file = (time.monotonic() - began) / done
                if self._stop.is_set():
                    break
                if time.monotonic() - told > _TELL_SECONDS:
                    told = time.monotonic()
                    log.info("Back-fill: %d files taken, %s", done, self.backlog())
        finally:
            self._seconds_a_file = 0.0
            _tell(states)

    def _store(self, lane: _Lane, readings: list[Reading]) -> Counter[str]:
        states, waiting = self._settling.store(self._archive, readings)
        del states["waiting"]
        self.files_taken += states.total()
        # What cannot even be opened is left to the sweep.
        self._inbox.add([x.found for x in waiting if x.sha256], _LOOK_AGAIN_SECONDS)
        lane.finish_oldest()
        return states


def _tell(states: Counter[str]) -> None:
    if states:
        log.info("Files: %s", ", ".join(f"{count} {state}" for state, count in states.items()))
