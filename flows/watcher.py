"""File-system events, as hints of where to look."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from paci.archive.reading import Found
from paci.folders import why_no_export

from .inbox import Inbox

_QUIET_SECONDS = 0.1
_ARRIVALS = ("created", "modified", "moved", "closed")


class Watcher(events.FileSystemEventHandler):
    """Watches one source. What it cannot name file by file, it leaves to `request_sweep`."""

    def __init__(
        self,
        source_id: int,
        folder: Path,
        home: Path,
        inbox: Inbox,
        request_sweep: Callable[[], None],
    ) -> None:
        self._source_id, self._folder = source_id, folder
        self._skipped = home if home.is_relative_to(folder) else None
        self._inbox, self._request_sweep = inbox, request_sweep
        self._observer: BaseObserver | None = None
        self._watched: tuple[int, int] | None = None

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = Path(os.fsdecode(event.dest_path or event.src_path))
        if isinstance(event, events.EventsLostEvent):
            self._request_sweep()
        elif not event.is_directory and event.event_type in _ARRIVALS and self._is_wanted(path):
            self._inbox.add([Found(self._source_id, str(path), 0, 0)], _QUIET_SECONDS)

    def keep_watching(self) -> bool:
        """Start again if the folder was replaced or the observer died. Returns whether it did."""
        try:
            stats = self._folder.stat()
        except OSError:
            self.stop()
            return False
        folder = stats.st_dev, stats.st_ino
        threads = [self._observer, *self._observer.emitters] if self._observer else []
        if folder == self._watched and all(thread.is_alive() for thread in threads):
            return False
        self.stop()
        self._watched = folder
        # Where the system has no watches to spare, the sweep does the work alone.
        with suppress(OSError):
            observer = Observer()
            observer.schedule(self, str(self._folder), recursive=True)
            observer.start()
            self._observer = observer
        return True

    def stop(self) -> None:
        if self._observer:
            self._observer.stop()
        self._observer = self._watched = None

    def _is_wanted(self, path: Path) -> bool:
        if not path.is_relative_to(self._folder) or why_no_export(path.name):
            return False
        hidden = any(part.startswith(".") for part in path.relative_to(self._folder).parts)
        return not hidden and not (self._skipped and path.is_relative_to(self._skipped))
