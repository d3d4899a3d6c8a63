"""Slows the guessing of passwords."""

import threading
from time import monotonic

_LONGEST_WAIT_SECONDS = 300
_FORGET_SECONDS = 3600


class Throttle:
    """After `free` tries under one key, each further one must wait twice as long as the last."""

    def __init__(self, free: int) -> None:
        self._free = free
        self._tries: dict[str, tuple[int, float]] = {}  # how many, and when the last was
        self._lock = threading.Lock()

    def wait_seconds(self, key: str) -> float:
        """0 admits the try, and counts it at once, so that tries in parallel gain nothing."""
        with self._lock:
            now = monotonic()
            self._tries = {k: x for k, x in self._tries.items() if now - x[1] < _FORGET_SECONDS}
            count, last = self._tries.get(key, (0, now))
            if count >= self._free:
                pause = min(2 << (count - self._free), _LONGEST_WAIT_SECONDS)
                if (left := last + pause - now) > 0:
                    return left
            self._tries[key] = count + 1, now
            return 0

    def forgive(self, key: str) -> None:
        with self._lock:
            self._tries.pop(key, None)
