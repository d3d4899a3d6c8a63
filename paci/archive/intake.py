"""Taking files in: read in parallel, wait for those that may be unfinished, and store."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from paci.archive.database import Archive
from paci.archive.reading import Found, Reading
from paci.archive.storing import store
from paci.archive.workers import Pool, one_ahead, start_reading

_BATCH_BYTES = 100_000_000
INGEST_FILES = 500  # each commit writes the pages of every index again
_INGEST_SETTLE_SECONDS = 2.0  # someone is waiting, and a later run takes the file if it grows


class Settling:
    """Keeps a file that cannot be read yet `waiting`, until it has been still for a while."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._first_seen: dict[str, tuple[Found, float]] = {}

    def store(
        self, archive: Archive, readings: list[Reading]
    ) -> tuple[Counter[str], list[Reading]]:
        """Returns the count of each state, and the readings of files to look at again."""
        settled = [self.apply(reading) for reading in readings]
        return store(archive, settled), [x for x in settled if x.state == "waiting"]

    def apply(self, reading: Reading) -> Reading:
        found = reading.found
        earlier, since = self._first_seen.pop(found.path, (None, 0.0))
        if reading.state != "rejected" or reading.sha256 is None:
            return reading
        since = since if earlier == found else time.monotonic()
        # Our own clock ends the wait where a share's clock runs ahead.
        if max(time.time() - found.mtime_ns / 1e9, time.monotonic() - since) >= self._seconds:
            return reading
        self._first_seen[found.path] = found, since
        return replace(reading, state="waiting", reason=f"waiting for the rest: {reading.reason}")


def batches(files: Iterable[Found], most: int) -> Iterator[list[Found]]:
    batch: list[Found] = []
    size_bytes = 0
    for found in files:
        batch.append(found)
        size_bytes += found.size_bytes
        if len(batch) == most or size_bytes >= _BATCH_BYTES:
            yield batch
            batch, size_bytes = [], 0
    if batch:
        yield batch


def ingest(
    archive: Archive,
    files: Sequence[Found],
    pool: Pool,
    advance: Callable[[int], None] = lambda files: None,
) -> Counter[str]:
    """Take in the files and count their states. `advance` is told as files are done."""
    settling = Settling(_INGEST_SETTLE_SECONDS)
    states: Counter[str] = Counter()

    def take(files: Sequence[Found]) -> list[Found]:
        waiting = []
        started = (start_reading(pool, batch) for batch in batches(files, INGEST_FILES))
        for readings in one_ahead(started):
            stored, unfinished = settling.store(archive, readings)
            states.update(stored)
            waiting += [reading.found for reading in unfinished]
            advance(len(readings) - len(unfinished))
        return waiting

    if waiting := take(files):
        time.sleep(_INGEST_SETTLE_SECONDS)
        del states["waiting"]
        advance(len(take(waiting)))
    return states
