"""The service's own Prefect server: a child process on loopback, with all calling-out off."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import httpx

from paci.errors import ServiceError
from paci.settings import Settings

_HOST = "127.0.0.1"
_START_SECONDS = 120.0
_SCRIPT = Path(__file__).with_name("server_process.py")
_SWITCHED_OFF = (
    # These reach the internet.
    "SERVER_ANALYTICS_ENABLED",
    "CLOUD_ENABLE_ORCHESTRATION_TELEMETRY",
    "TELEMETRY_ENABLE_RESOURCE_METRICS",
    "SERVER_EPHEMERAL_ENABLED",
    "SERVER_UI_SHOW_PROMOTIONAL_CONTENT",
    "SERVER_UI_ENABLED",
    # These would keep what passes through a flow.
    "LOGGING_TO_API_ENABLED",
    "RESULTS_PERSIST_BY_DEFAULT",
    # These cost time or memory for features that paci does not use.
    "SERVER_REGISTER_BLOCKS_ON_START",
    "SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION",
    "CLIENT_SERVER_VERSION_CHECK_ENABLED",
    "CLIENT_CSRF_SUPPORT_ENABLED",
    "SERVER_SERVICES_EVENT_PERSISTER_ENABLED",
    "SERVER_SERVICES_TRIGGERS_ENABLED",
    "SERVER_SERVICES_FOREMAN_ENABLED",
    "SERVER_SERVICES_LATE_RUNS_ENABLED",
    "SERVER_SERVICES_PAUSE_EXPIRATIONS_ENABLED",
    "SERVER_SERVICES_CANCELLATION_CLEANUP_ENABLED",
    "SERVER_SERVICES_CLEANUP_RECONCILER_ENABLED",
)


class PrefectServer:
    """Make this before importing Prefect, which reads its settings once, from the environment.

    With `prefect_api_url` in the settings it stands for that server, and starts nothing.
    """

    def __init__(self, settings: Settings, folder_name: str = "prefect") -> None:
        self.folder = settings.home / folder_name
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.is_own = settings.service.prefect_api_url is None
        self._child: subprocess.Popen[bytes] | None = None
        self._port = _free_port()
        url = settings.service.prefect_api_url or f"http://{_HOST}:{self._port}/api"
        auth = f"paci:{secrets.token_urlsafe()}" if self.is_own else settings.service.prefect_auth
        _configure(self.folder, url, auth, is_own=self.is_own)
        self._http = httpx.Client(base_url=url, timeout=5)

    @contextmanager
    def running(self) -> Iterator[None]:
        with chdir(self.folder):  # Prefect reads .env and prefect.toml from the working folder
            try:
                self.start()
                from prefect.events.worker import EventsWorker

                try:
                    yield
                finally:
                    EventsWorker.drain_all(timeout=2)
            finally:
                self.stop()

    def wait_until_up(self, stop: threading.Event) -> bool:
        """False if `stop` was set first."""
        deadline, exits = time.monotonic() + _START_SECONDS, 0
        while not self.answers():
            if stop.wait(0.1):
                return False
            if time.monotonic() > deadline or exits > 2:
                hint = (
                    f"see {self.folder.name}/server.log" if self.is_own else "check prefect_api_url"
                )
                raise ServiceError(f"the Prefect server does not answer: {hint}")
            if self.has_exited:
                self.stop()
                if (exits := exits + 1) > 1:
                    self._forget_history()
                self.start()
        return True

    def start(self) -> None:
        if self.is_own:
            with (self.folder / "server.log").open("wb") as log:
                self._child = subprocess.Popen(
                    [sys.executable, "-P", _SCRIPT, str(self._port)],
                    cwd=self.folder,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                )

    def stop(self) -> None:
        if self._child:
            try:
                self._child.communicate(timeout=3)  # closes its standard input
            except subprocess.TimeoutExpired:
                self._child.kill()
                self._child.wait()
            self._child = None

    def _forget_history(self) -> None:
        """For a server that will not start. Its database holds nothing but the list of runs."""
        for file in self.folder.glob("prefect.db*"):
            file.unlink()

    def prune_storage(self) -> None:
        """Prefect writes each failed run's exception to a file, and never removes it."""
        shutil.rmtree(self.folder / "storage", ignore_errors=True)

    @property
    def has_exited(self) -> bool:
        return self._child is not None and self._child.poll() is not None

    def answers(self) -> bool:
        try:
            return self._http.get("/health").is_success
        except httpx.HTTPError:
            return False


def _configure(folder: Path, url: str, auth: str | None, *, is_own: bool) -> None:
    for name in [name for name in os.environ if name.startswith(("PREFECT_", "OTEL_"))]:
        del os.environ[name]
    chosen = dict.fromkeys(_SWITCHED_OFF, "false") | {
        "HOME": str(folder),
        "API_URL": url,
        "API_REQUEST_TIMEOUT": "10",
        "CLIENT_MAX_RETRIES": "1",  # the service does its own retrying
        "LOGGING_LEVEL": "CRITICAL",
        "SERVER_API_CORS_ALLOWED_ORIGINS": "http://localhost",
        "SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P2D",
        # Tagged tasks leave leases in the server's memory, which only this service removes.
        "SERVER_SERVICES_REPOSSESSOR_LOOP_SECONDS": "120",
    }
    if auth:
        chosen |= {"API_AUTH_STRING": auth, "SERVER_API_AUTH_STRING": auth}
    os.environ.update(
        {f"PREFECT_{name}": value for name, value in chosen.items()}, DO_NOT_TRACK="1"
    )
    if is_own:
        os.environ.update(NO_PROXY="*", no_proxy="*")


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])
