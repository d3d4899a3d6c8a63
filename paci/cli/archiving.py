"""Taking exports into the archive."""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from paci.cli.common import Dask, Format, Home, on_workers, open_archive, progress_bar
from paci.cli.printing import describe, say, show
from paci.folders import check_folders

app = typer.Typer()
_STATES = ("stored", "duplicate", "held", "rejected", "ignored", "waiting", "unchanged")


@app.command()
def ingest(
    folders: Annotated[
        list[Path] | None, typer.Argument(help="Export folders. Default: those in paci.toml.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would happen, and store nothing.")
    ] = False,
    dask: Dask = None,
    how: Format = "table",
    home: Home = None,
) -> None:
    """Take in what is in the folders, and exit."""
    from paci.archive import intake, sources
    from paci.archive.database import Rehearsal
    from paci.archive.queries import select_rows
    from paci.settings import load_settings

    settings = load_settings(home)
    chosen = [folder.resolve() for folder in folders or [s.path for s in settings.source]]
    if not chosen:
        raise typer.BadParameter("name a folder, or list a [[source]] in paci.toml")
    check_folders(chosen)
    with ExitStack() as stack:
        archive = stack.enter_context(Rehearsal(settings) if dry_run else open_archive(home))
        swept = [
            sources.sweep(archive, sources.register(archive, settings.source_at(folder)), folder)
            for folder in chosen
        ]
        changed = list({found.path: found for one in swept for found in one.changed}.values())
        states = Counter(unchanged=sum(one.unchanged for one in swept))
        if changed:
            with progress_bar("Taking in", len(changed)) as advance:
                take = partial(intake.ingest, archive, changed, advance=advance)
                states.update(on_workers(archive, dask, "ingest", take))
        if dry_run:
            with archive.read() as connection:
                listed = select_rows(connection, _PLAN)
            taken = {found.name for found in changed}
            show([row for row in listed if row["path"] in taken], how)
            say(f"Nothing was stored. It would be: {_summary(states)}.")
        else:
            show([{state: states[state] for state in _STATES}], how)
            if states["held"] or states["rejected"]:
                say(f"{_summary(states)}. `paci review` gives the reasons.")
    errors = [error for one in swept for error in one.errors]
    for error in errors:
        say(f"Error: {describe(error)}")
    raise typer.Exit(1 if errors else 0)


_PLAN = """SELECT f.path, f.state, s.patient_id, s.eye, s.visit_date, f.reason
    FROM file_status f LEFT JOIN sightings s ON s.file_id = f.file_id ORDER BY f.path"""


def _summary(states: Counter[str]) -> str:
    return ", ".join(f"{states[state]} {state}" for state in _STATES if states[state]) or "no files"
