"""The files that are waiting to be read. Losing it loses nothing: the sweep finds them again."""

import threading
import time
from collections.abc import Iterable

from paci.archive.intake import batches
from paci.archive.reading import Found


class Inbox:
    """New arrivals go ahead of the backlog, each once it has been quiet for its delay."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._arrivals: dict[str, tuple[float, Found]] = {}
        self._backlog: dict[str, Found] = {}
        self._in_hand = 0

    def __len__(self) -> int:
        with self._changed:
            return len(self._arrivals) + len(self._backlog) + self._in_hand

    def add(self, files: Iterable[Found], delay_seconds: float) -> None:
        with self._changed:
            for found in files:
                self._backlog.pop(found.path, None)
                self._arrivals[found.path] = time.monotonic() + delay_seconds, found
            self._changed.notify()

    def add_backlog(self, files: Iterable[Found]) -> None:
        with self._changed:
            self._backlog |= {f.path: f for f in files if f.path not in self._arrivals}
            self._changed.notify()

    def take(self, most: int, wait_seconds: float) -> list[Found]:
        """The next batch, or none after a wait. It counts as in hand until the next call."""
        with self._changed:
            now = time.monotonic()
            ready = [found for due, found in reversed(self._arrivals.values()) if due <= now]
            queue = self._arrivals if ready else self._backlog
            batch = next(batches(ready or self._backlog.values(), most), [])
            for found in batch:
                del queue[found.path]
            self._in_hand = len(batch)
            if not batch:
                delays = (due - now for due, _ in self._arrivals.values())
                self._changed.wait(min(delays, default=wait_seconds))
            return batch
