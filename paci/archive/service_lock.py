"""One service to an archive. The lock ends with its process, so it also shows a dead service."""

from typing import Self

from filelock import FileLock, Timeout
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from paci.archive.database import Database
from paci.errors import ServiceError

_KEY = 0x70616373
_GRACE_SECONDS = 2  # `paci status` takes the lock for a moment to test it


class ServiceLock:
    def __init__(self, database: Database) -> None:
        self._engine = database.engine
        path = f"{database.engine.url.database}.lock"
        self._file = FileLock(path, mode=0o600, thread_local=False) if database.is_sqlite else None
        self._session: Connection | None = None

    def __enter__(self) -> Self:
        if not self._acquire(_GRACE_SECONDS):
            raise ServiceError("another service is already running on this archive")
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.release()
        elif self._session:
            self._session.invalidate()  # ends the session, and the lock with it
            self._session.close()
            self._session = None

    def is_taken(self) -> bool:
        try:
            return not self._acquire(0.05)
        finally:
            self.__exit__()

    def keep(self) -> None:
        """Take the lock again if a restart of the database dropped it."""
        try:
            if self._session:
                self._session.execute(text("SELECT 1"))
        except DBAPIError:
            self.__exit__()
        if not self._file and not self._session:
            self.__enter__()

    def _acquire(self, wait_seconds: float) -> bool:
        try:
            if self._file:
                self._file.acquire(timeout=wait_seconds)
                return True
        except Timeout:
            return False
        self._session = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        try:
            self._session.execute(text(f"SET lock_timeout = {round(wait_seconds * 1000)}"))
            self._session.execute(text(f"SELECT pg_advisory_lock({_KEY})"))
        except DBAPIError:
            self.__exit__()
            return False
        return True
