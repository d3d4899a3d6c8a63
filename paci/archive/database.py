"""Opening an archive, and its two kinds of transaction."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError

from paci.errors import ArchiveError
from paci.settings import Settings

SQLITE_NAME = "paci.db"
# Each migration's file is named `rNNNN_what`, so the revisions are known without loading Alembic.
_MIGRATIONS = " ".join(file.name for file in files("paci.migrations.versions").iterdir())
REVISIONS = sorted(re.findall(r"\br(\d{4})_", _MIGRATIONS))
_BUSY_SECONDS = 120
_WRITER_LOCK = 0x70616369  # "paci"


class Database:
    def __init__(self, url: str | URL) -> None:
        self.engine = _engine(url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @property
    def is_sqlite(self) -> bool:
        return self.engine.dialect.name == "sqlite"

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot, which blocks no writer."""
        with self.engine.connect() as connection:
            repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else repeatable)
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Writers take turns, on both databases, so conclusions never rest on stale rows."""
        with self.engine.begin() as connection:
            lock = f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})"
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else lock)
            yield connection

    def revision(self) -> str | None:
        """None for an empty database. One from a newer release is refused."""
        with self.read() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            revision: str | None = connection.scalar(
                text("SELECT version_num FROM alembic_version")
            )
        if revision and revision not in REVISIONS:
            raise ArchiveError(
                f"this archive has format {revision}, from a newer release of paci: upgrade paci"
            )
        return revision

    def migrate(self, revision: str = "head") -> None:
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA page_size = 16384")  # originals are large
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.write() as connection:
            upgrade(connection, revision)


def upgrade(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "paci.migrations:")
    command.upgrade(config, revision)


class Archive(Database):
    """A database with its settings. Use `open`, which also brings it up to date."""

    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        super().__init__(settings.database_url or sqlite_url(settings.home / SQLITE_NAME))
        self.settings = settings

    @classmethod
    def open(cls, settings: Settings) -> Self:
        archive = cls(settings)
        revision = archive.revision()
        if revision != REVISIONS[-1]:
            if revision:
                from paci.archive.backup import back_up

                back_up(archive, label=f"before-{REVISIONS[-1]}")
            archive.migrate()
        with archive.read() as connection:
            applied = connection.scalar(
                text("SELECT value FROM properties WHERE name = 'follow_up'")
            )
        if applied != settings.follow_up.model_dump_json():
            from paci.archive.follow_up import apply_intervals

            with archive.write() as connection:
                apply_intervals(connection, settings.follow_up)
        return archive


class Rehearsal(Archive):
    """An archive whose every write is rolled back. If there is none yet, none is made."""

    def __init__(self, settings: Settings) -> None:
        if not has_database(settings):
            self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
            settings = settings.model_copy(update={"home": Path(self._scratch.name)})
        with Archive.open(settings):
            super().__init__(settings)
        self._undo = ExitStack()
        self._connection = self._undo.enter_context(super().write())
        self._undo.callback(self._connection.rollback)

    def __exit__(self, *_: object) -> None:
        self._undo.close()
        super().__exit__()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        yield self._connection

    read = write


def has_database(settings: Settings) -> bool:
    return bool(settings.database_url) or (settings.home / SQLITE_NAME).exists()


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def _engine(address: str | URL) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    # Parameters are patient data, so they are kept out of errors.
    if url.get_backend_name() == "sqlite" and url.database:
        if not Path(url.database).exists():
            Path(url.database).touch(mode=0o600)  # its journal files take the same mode
        options = {"timeout": _BUSY_SECONDS, "isolation_level": None}
        engine = create_engine(url, hide_parameters=True, connect_args=options)
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    if url.get_backend_name() != "postgresql":
        raise ArchiveError("the database URL must be sqlite:///FILE or postgresql+psycopg://...")
    try:
        return create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=True,
            paramstyle="format",  # by position, as SQLite's are
            connect_args={"connect_timeout": 10},
        )
    except ImportError:
        raise ArchiveError('PostgreSQL needs its driver: pip install ".[postgresql]"') from None


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")
