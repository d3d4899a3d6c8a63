"""Options that many commands share, and opening the archive."""

import gc
import getpass
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from paci.cli.printing import FormatName, say
from paci.errors import ArchiveError

if TYPE_CHECKING:
    from paci.archive.database import Archive
    from paci.archive.workers import Pool

T = TypeVar("T")
_TELL_SECONDS = 30
Format = Annotated[FormatName, typer.Option("--format", case_sensitive=False, help="How to print.")]
Home = Annotated[
    Path | None,
    typer.Option("--home", help="The archive's folder. Default: PACI_HOME, else your data folder."),
]
Order = Annotated[
    Literal["day-first", "month-first"] | None,
    typer.Option("--date-order", help="How to read dates such as 01/02/2024."),
]
Plot = Annotated[
    Path | None, typer.Option("--plot", help="Also draw a figure, to a .png, .svg or .pdf file.")
]
Dask = Annotated[
    str | None,
    typer.Option("--dask", metavar="ADDRESS", help="Measure on this Dask scheduler's workers."),
]
By = Annotated[str | None, typer.Option("--by", help="Who, for the audit. Default: your login.")]


def who(by: str | None) -> str:
    return by or getpass.getuser()


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"paci {version('paci')}")
        raise typer.Exit


def remember_home(
    home: Home = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version)] = False,
) -> None:
    """So that `--home` can also stand before the command."""
    if home:
        os.environ["PACI_HOME"] = str(home)


def open_archive(home: Path | None, *, must_exist: bool = False) -> "Archive":
    from paci.archive.database import Archive, has_database
    from paci.settings import load_settings

    os.umask(0o077)  # whatever comes of an archive is patient data
    settings = load_settings(home)
    if must_exist and not has_database(settings):
        raise ArchiveError(f"there is no archive in {settings.home}: check --home or PACI_HOME")
    return Archive.open(settings)


def on_workers(archive: "Archive", dask: str | None, name: str, work: Callable[["Pool"], T]) -> T:
    """On this machine's cores, with no server, or as a flow on a Dask cluster."""
    gc.set_threshold(50_000)  # a batch's rows hold no cycles, so searching them is time lost
    try:
        if dask:
            from paci.flows import run_on_cluster

            return run_on_cluster(archive.settings, dask, name, work)
        from paci.archive.workers import LocalPool

        with LocalPool() as pool:
            return work(pool)
    except KeyboardInterrupt:
        say(f"Stopped. What was stored stays: run paci {name} again to finish.")
        raise


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields the function that advances it. Away from a terminal, it says a line twice a minute."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task, told = bar.add_task(label, total=total), time.monotonic()

        def advance(steps: int) -> None:
            nonlocal told
            bar.advance(task, steps)
            if not console.is_terminal and time.monotonic() - told > _TELL_SECONDS:
                told, state = time.monotonic(), bar.tasks[0]
                left = f", about {state.time_remaining:.0f} s left" if state.time_remaining else ""
                console.print(f"{label}: {state.completed:.0f} of {total}{left}")

        yield advance
