"""The files that are waiting to be read. Losing it loses nothing: the sweep finds them again."""

import threading
import time
from collections.abc import Iterable, Sequence

from paci.archive.intake import batches
from paci.archive.reading import Found

_MOST_ARRIVALS = 40  # more at once are an archive being copied in, not a clinic's day


class Inbox:
    """Arrivals are due once they have been quiet for their delay. The backlog gives way to them.

    A file that has been taken is in hand, and is not given out again, until it is `done`.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._arrivals: dict[str, tuple[float, Found]] = {}
        self._backlog: dict[str, Found] = {}
        self._in_hand: dict[str, bool] = {}  # whether it came as an arrival

    def __len__(self) -> int:
        with self._changed:
            return len(self._arrivals) + len(self._backlog) + len(self._in_hand)

    def add(self, files: Iterable[Found], delay_seconds: float) -> None:
        with self._changed:
            for found in files:
                self._backlog.pop(found.path, None)
                self._arrivals[found.path] = time.monotonic() + delay_seconds, found
            self._changed.notify_all()

    def add_swept(self, files: Sequence[Found]) -> None:
        """What no earlier sweep had found goes first."""
        with self._changed:
            known = self._arrivals.keys() | self._backlog.keys() | self._in_hand.keys()
            new = {found.path: found for found in files if found.path not in known}
            if len(new) <= _MOST_ARRIVALS:
                self.add(new.values(), 0)
            else:
                self._backlog = new | self._backlog
                self._changed.notify_all()

    def take_arrivals(self, most: int, wait_seconds: float) -> list[Found]:
        """The newest that are due, or none after a wait."""
        with self._changed:
            now = time.monotonic()
            free = [pair for path, pair in self._arrivals.items() if path not in self._in_hand]
            ready = [found for due, found in free if due <= now]
            if not ready:
                self._changed.wait(min((due - now for due, _ in free), default=wait_seconds))
                return []
            for found in ready[:-_MOST_ARRIVALS]:
                self._backlog[found.path] = self._arrivals.pop(found.path)[1]
            batch = next(batches(reversed(ready[-_MOST_ARRIVALS:]), most))
            for found in batch:
                del self._arrivals[found.path]
                self._in_hand[found.path] = True
            self._changed.notify_all()
            return batch

    def take_backlog(self, most: int) -> list[Found]:
        with self._changed:
            batch = next(batches(self._backlog.values(), most), [])
            for found in batch:
                del self._backlog[found.path]
                self._in_hand[found.path] = False
            return batch

    def done(self, files: Iterable[Found], *, failed: bool = False) -> None:
        """Those that failed go to the back of their queue."""
        with self._changed:
            for found in files:
                was_arrival = self._in_hand.pop(found.path)
                if failed and was_arrival:
                    self._arrivals = {found.path: (0.0, found)} | self._arrivals
                elif failed and found.path not in self._arrivals:
                    self._backlog[found.path] = found
            self._changed.notify_all()

    def wait_for_backlog(self, seconds: float) -> bool:
        with self._changed:
            return bool(self._changed.wait_for(lambda: self._backlog, seconds))

    def give_way(self, seconds: float) -> None:
        """Wait, for at most so long, for the arrivals of the moment, unless they are a flood."""
        with self._changed:
            soon = time.monotonic() + seconds / 2
            awaited = {path for path, (due, _) in self._arrivals.items() if due < soon}
            awaited |= {path for path, is_arrival in self._in_hand.items() if is_arrival}

            def are_in() -> bool:
                return not any(
                    path in self._arrivals or self._in_hand.get(path) for path in awaited
                )

            if len(awaited) <= _MOST_ARRIVALS:
                self._changed.wait_for(are_in, seconds)
