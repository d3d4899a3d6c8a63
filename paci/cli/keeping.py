"""Looking after the archive: health, calibration, recomputing, backups, exports and erasure."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from paci.cli.common import By, Dask, Format, Home, on_workers, open_archive, progress_bar, who
from paci.cli.correcting import correcting
from paci.cli.printing import say, show

app = typer.Typer()


@app.command()
def status(how: Format = "table", home: Home = None) -> None:
    """Show the service, sources and schedules. Exits 1 if a person is needed."""
    from paci.archive.health import check

    with open_archive(home) as archive:
        checks = check(archive)
    show([vars(found) for found in checks], how)
    raise typer.Exit(1 if any(found.problem for found in checks) else 0)


@app.command()
def calibrate(
    apply: Annotated[bool, typer.Option("--apply", help="Use the estimates from now on.")] = False,
    how: Format = "table",
    by: By = None,
    home: Home = None,
) -> None:
    """Estimate each device's noise from the archive's own scans."""
    from paci.archive import calibrating
    from paci.progression.calibration import MIN_SAMPLES

    with open_archive(home) as archive, archive.read() as connection:
        table = calibrating.calibrate(connection)
    show(table, how)
    if all(row["found_between_days"] is None for row in table):
        say(f"Too little data: an estimate needs {MIN_SAMPLES} runs of three visits on one device.")
    elif apply:
        with correcting("calibrate", by, home) as ledger:
            calibrating.apply_calibration(ledger, table)
    else:
        say("Nothing was changed. --apply uses these estimates and reassesses every eye.")


@app.command()
def recompute(dask: Dask = None, how: Format = "table", by: By = None, home: Home = None) -> None:
    """Redo all results from the originals, and list each status that changed."""
    from paci.archive import recomputing

    with open_archive(home) as archive:
        file_ids = recomputing.stored_files(archive)
        with progress_bar("Recomputing", len(file_ids)) as advance:
            redo = partial(recomputing.recompute, archive, who(by), file_ids, advance=advance)
            changed = on_workers(archive, dask, "recompute", redo)
    show(changed, how)
    say(f"Files recomputed: {len(file_ids)}. Statuses changed: {len(changed)}.")


@app.command()
def backup(
    path: Annotated[
        Path | None, typer.Argument(help="A new file, or a folder. Default: the backup folder.")
    ] = None,
    home: Home = None,
) -> None:
    """Write the whole archive to one file, while the service runs."""
    from paci.archive.backup import back_up

    with open_archive(home, must_exist=True) as archive:
        print(back_up(archive, path))


@app.command()
def restore(
    path: Path,
    accept_faults: Annotated[
        bool, typer.Option("--accept-faults", help="Even if it does not verify.")
    ] = False,
    home: Home = None,
) -> None:
    """Fill a new archive from a backup, or from another archive's paci.db."""
    from paci.archive import backup as backups
    from paci.archive.database import Archive
    from paci.settings import load_settings

    os.umask(0o077)
    with Archive(load_settings(home)) as archive:
        backups.restore(path, archive, accept_faults=accept_faults)
    say(f"Restored. {path} is still a full copy of the patients' data: guard it or delete it.")


@app.command()
def verify(
    repair: Annotated[
        bool, typer.Option("--repair", help="Mend originals from the export folders.")
    ] = False,
    home: Home = None,
) -> None:
    """Check every original against its hash, and the archive's consistency."""
    from paci.archive import integrity

    with open_archive(home, must_exist=True) as archive:
        if repair:
            say(f"Originals mended: {integrity.repair(archive)}")
        faults = integrity.verify(archive)
    print("\n".join(faults) or "The archive is whole.")
    raise typer.Exit(1 if faults else 0)


@app.command()
def export(
    path: Annotated[Path, typer.Argument(help="A .csv, .xlsx or .parquet file, or a new folder.")],
    view: Annotated[str, typer.Option(help="Which view to write.")] = "exam_results",
    pseudonymise: Annotated[
        bool, typer.Option("--pseudonymise", help="Replace ids, shift dates and drop free text.")
    ] = False,
    originals: Annotated[
        bool, typer.Option("--originals", help="Write the original files to the folder instead.")
    ] = False,
    patient: Annotated[
        str | None, typer.Option(help="With --originals: one patient's only.")
    ] = None,
    home: Home = None,
) -> None:
    """Write a view as CSV, xlsx or Parquet, or give back the originals."""
    from paci.archive import exporting

    if originals and pseudonymise:
        raise typer.BadParameter("originals cannot be pseudonymised")
    if patient and not originals:
        raise typer.BadParameter("--patient goes with --originals")
    with open_archive(home) as archive:
        if originals:
            say(f"Files written to {path}: {exporting.export_originals(archive, path, patient)}")
        else:
            exporting.export_view(archive, view, path, pseudonymise=pseudonymise)
            say(f"Wrote {path}")


@app.command()
def erase(
    patient_id: str,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    by: By = None,
    home: Home = None,
) -> None:
    """Remove a patient for good. No sweep brings them back."""
    from paci.archive import erasing

    if not yes:
        typer.confirm(
            f"Erase {patient_id}, and any ids merged into it, for good?", abort=True, err=True
        )
    with open_archive(home) as archive:
        files = erasing.erase(archive, who(by), patient_id)
    say(f"Erased, with {files} files. Export folders, earlier backups and digests are not touched.")
