"""Questions to the archive."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paci.cli.common import Format, Home, open_archive
from paci.cli.printing import FormatName, say, show, show_rows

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
        wanted = queries.WorklistFilter(None if overdue else queries.TO_DO)
        rows = queries.worklist(connection, wanted)
        late = 0 if overdue else queries.overdue_count(connection)
        files, has_scans = queries.unsettled_count(connection), queries.has_scans(connection)
    brief = ("action", "patient_id", "eye", "status", "last_visit", "reason")
    show(rows, how, brief if how == "table" else queries.WORKLIST_COLUMNS)
    if not has_scans:
        say(f"The archive in {archive.settings.home} holds no identified scan yet.")
    elif not rows:
        say("No eye is flagged, and no scan needs a retake.")
    if late:
        say(f"Overdue patients: {late}. `paci worklist --overdue` lists them.")
    if files:
        say(f"Held or rejected files, not counted above: {files}. `paci review` lists them.")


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
def report(
    patient_id: str,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .pdf or .html file.")],
    home: Home = None,
) -> None:
    """Write a patient's report: a page fit for a referral, then each eye in full."""
    from paci.reports.chart import load_chart
    from paci.reports.html import html_report
    from paci.reports.pdf import pdf_report

    writers = {".pdf": pdf_report, ".html": html_report, ".htm": html_report}
    if output.suffix.lower() not in writers:
        raise typer.BadParameter("it must end in .pdf or .html", param_hint="--output")
    with open_archive(home) as archive, archive.read() as connection:
        chart = load_chart(connection, patient_id)
    output.write_bytes(writers[output.suffix.lower()](chart))
    say(f"Wrote {output}")


@app.command()
def sql(query: str, how: Format = "table", home: Home = None) -> None:
    """Run one read-only query, such as "select * from eye_status"."""
    from paci.archive.queries import run_sql

    with open_archive(home) as archive, run_sql(archive, query) as (columns, rows):
        show_rows(columns, rows, how)
