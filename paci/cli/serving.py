"""Running the service, on a clinic's folders or on a simulated clinic."""

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from paci.cli.asking import show_worklist
from paci.cli.common import Dask, Home, open_archive
from paci.cli.printing import say
from paci.folders import check_folders

if TYPE_CHECKING:
    from paci.archive.database import Archive

app = typer.Typer()
log = logging.getLogger("paci")
Port = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help="The page's port. Default: 8420, if it is free."),
]


@app.command()
def serve(
    folders: Annotated[
        list[Path] | None, typer.Argument(help="Folders to watch, besides those in paci.toml.")
    ] = None,
    port: Port = None,
    dask: Dask = None,
    home: Home = None,
) -> None:
    """Watch export folders, run the schedules and serve the page, until stopped."""
    from paci.flows import Service
    from paci.web import Page

    check_folders(folders or [])
    with _stop_signals(logging.INFO) as stop, open_archive(home) as archive:
        sources = [*archive.settings.source, *map(archive.settings.source_at, folders or [])]
        if not sources:
            raise typer.BadParameter("name a folder, or list a [[source]] in paci.toml")
        with Page(archive, port) as page, Service(archive, sources, stop, dask) as service:
            if not stop.is_set():
                page.start(service)
                if link := page.setup_link():
                    say(f"Set up the first account with this one-time link: {link}")
                log.info("Ready: watching %d folder(s). The page: %s", len(sources), page.address)
            _wait(stop)


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the worklist.")] = False,
    port: Port = None,
) -> None:
    """Run the whole service on a simulated clinic, in an archive of its own."""
    from paci.archive.database import Archive
    from paci.flows import Service
    from paci.settings import Service as ServiceSettings
    from paci.settings import Settings, Source
    from paci.simulate.clinic import write_clinic, write_diagnosed
    from paci.web import Page

    with _stop_signals(logging.WARNING) as stop, TemporaryDirectory(prefix="paci-demo-") as made:
        folder = Path(made).resolve()
        exports, home = folder / "exports", folder / "archive"
        say("Simulating a clinic and starting the service. No real patient is involved.")
        upcoming = next(scan for scan in write_clinic(exports) if scan.course == "late")
        (spare := folder / "next-visit.txt").write_bytes(upcoming.content)
        diagnoses = write_diagnosed(exports)
        settings = Settings(home=home, service=ServiceSettings(settle_seconds=2))
        with (
            Archive.open(settings) as archive,
            Page(archive, port) as page,
            Service(archive, [Source(path=exports)], stop) as service,
        ):
            shown = None
            while not stop.wait(0.2):
                if not service.is_idle or shown == service.files_taken:
                    continue
                show_worklist(archive, "table")
                if shown is None:
                    _learn(archive, diagnoses)
                if once:
                    break
                if shown is None:
                    page.start(service)
                    say(f"\nOpen the page. This link signs you in:\n  {page.demo_link()}")
                    copy = "copy" if sys.platform == "win32" else "cp"
                    say(
                        f"\nStill watching. {upcoming.patient_id} needs a confirming scan; "
                        f"drop it in from another terminal:\n"
                        f'  {copy} "{spare}" "{exports / upcoming.name}"\n'
                        f"Other commands work on this archive too:\n"
                        f'  "{sys.executable}" -m paci worklist --home "{home}"\n'
                        "Ctrl-C stops the demo and removes its files."
                    )
                shown = service.files_taken


def _learn(archive: "Archive", diagnoses: bytes) -> None:
    """As `paci import`, `paci cadx train` and `paci cadx activate` would."""
    from paci.archive import importing, ledger, scoring
    from paci.archive.training import Training
    from paci.cadx.fitting import Configuration
    from paci.flows import run_steps

    with ledger.correction(archive, "demo", "import") as changes:
        importing.import_list(changes, diagnoses, None)
    training = Training(archive, "demo", "either", Configuration(), repeats=10)
    run_steps("cadx-train", training.steps())
    scoring.catch_up(archive, scoring.activate(archive, "demo", training.version))
    say(
        f"Trained a model on simulated diagnoses: AUC {training.table[0]['auc_mean']:.2f}. "
        "Each patient's page shows its map."
    )


@contextmanager
def _stop_signals(log_level: int) -> Iterator[threading.Event]:
    """Starts the log, and yields an event that Ctrl-C and SIGTERM set."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(log_level)
    log.propagate = False
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From another thread: a handler that took the event's lock could find its own thread in it.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    yield stop


def _wait(stop: threading.Event) -> None:
    while not stop.wait(0.5):  # on Windows, an endless wait is deaf to Ctrl-C
        pass
