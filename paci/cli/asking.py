"""Questions to the archive."""

from typing import TYPE_CHECKING, Annotated

import typer

from paci.cli.common import Format, FormatName, Home, open_archive
from paci.cli.printing import say, show, show_rows

if TYPE_CHECKING:
    from paci.archive.database import Archive

app = typer.Typer()
_RECORD = {
    "patient_list": ("patient_id", "name", "birth_date"),
    "eye_status": ("eye", "status", "visits", "last_visit", "reason"),
    "eye_treatments": ("eye", "treatment_date", "treatment", "planned"),
    "visit_results": ("eye", "visit_date", "device", "k2_d", "kmax_d", "status", "reason"),
    "exam_results": ("exam_id", "eye", "visit_date", "diagnosis", "usable", "retake_reason"),
    "follow_up": ("due_date", "days_overdue", "reason"),
}


@app.command()
def worklist(
    overdue: Annotated[bool, typer.Option("--overdue", help="Add overdue patients.")] = False,
    how: Format = "table",
    home: Home = None,
) -> None:
    """List whom to see: flagged eyes, then scans to confirm or retake."""
    with open_archive(home) as archive:
        show_worklist(archive, how, overdue=overdue)


def show_worklist(archive: "Archive", how: FormatName, *, overdue: bool = False) -> None:
    from paci.archive import queries

    with archive.read() as connection:
        rows = queries.worklist(connection, overdue=overdue)
        late = 0 if overdue else queries.overdue_count(connection)
        (files,) = queries.select_rows(
            connection, "SELECT COUNT(*) AS n FROM file_status WHERE state IN ('held', 'rejected')"
        )
        (eyes,) = queries.select_rows(connection, "SELECT COUNT(*) AS n FROM eye_status")
    brief = ("action", "patient_id", "eye", "status", "last_visit", "reason")
    show(rows, how, brief if how == "table" else queries.WORKLIST_COLUMNS)
    if not eyes["n"]:
        say(f"The archive in {archive.settings.home} holds no identified scan yet.")
    elif not rows:
        say("No eye is flagged, and no scan needs a retake.")
    if late:
        say(f"Overdue patients: {late}. `paci worklist --overdue` lists them.")
    if files["n"]:
        say(f"Held or rejected files, not counted above: {files['n']}. `paci review` lists them.")


@app.command()
def patient(patient_id: str, how: Format = "table", home: Home = None) -> None:
    """Show one patient. CSV and JSON give a row for each visit."""
    from paci.archive.queries import patient_record

    with open_archive(home) as archive, archive.read() as connection:
        record = patient_record(connection, patient_id)
    if how != "table":
        show(record["visit_results"], how)
        return
    for view, columns in _RECORD.items():
        if record[view]:
            show(record[view], how, columns)
            print()


@app.command()
def sql(query: str, how: Format = "table", home: Home = None) -> None:
    """Run one read-only query, such as "select * from eye_status"."""
    from paci.archive.queries import run_sql

    with open_archive(home) as archive, run_sql(archive, query) as (columns, rows):
        show_rows(columns, rows, how)
