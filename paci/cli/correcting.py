"""Telling the archive what the files cannot: identities, clinical context and judgements."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paci.cli.common import By, Format, Home, Order, open_archive, who
from paci.cli.printing import say, show
from paci.spelling import parse_date, parse_eye

if TYPE_CHECKING:
    from paci.archive.ledger import Ledger

app = typer.Typer()
Note = Annotated[str, typer.Option("--note", help="Why. It is kept in the audit.")]
Patient = Annotated[str | None, typer.Option("--patient", help="The clinic's id.")]
EyeOption = Annotated[str | None, typer.Option("--eye", help="OD or OS.")]
Day = Annotated[str | None, typer.Option("--date", help="The day of the scan.")]


@contextmanager
def correcting(action: str, by: str | None, home: Path | None) -> Iterator["Ledger"]:
    from paci.archive.ledger import correction

    with open_archive(home) as archive, correction(archive, who(by), action) as ledger:
        yield ledger
    for change in ledger.status_changes:
        say(str(change))
    say(
        f"Done. `paci undo {ledger.audit_id}` reverses it."
        if ledger.audit_id
        else "Nothing changed."
    )


@app.command()
def review(how: Format = "table", home: Home = None) -> None:
    """List held and rejected files, with the reason for each."""
    from paci.archive.people import near_matches
    from paci.archive.queries import files_to_review

    with open_archive(home) as archive, archive.read() as connection:
        rows = files_to_review(connection)
        pairs = near_matches(connection)
    show(rows, how, ("file_id", "state", "path", "reason"))
    say("Settle each with `paci assign` or `paci ignore`." if rows else "No file needs attention.")
    if pairs:
        say(f"Patients who may be one person: {len(pairs)} pair(s). `paci matches` lists them.")


@app.command()
def assign(
    file: Annotated[str | None, typer.Argument(help="A held file's path or file_id.")] = None,
    patient: Patient = None,
    eye: EyeOption = None,
    day: Day = None,
    exam: Annotated[str | None, typer.Option(help="Which exam, if the file holds several.")] = None,
    csv: Annotated[
        Path | None,
        typer.Option(help="A list of them, such as `paci review --format csv` filled in."),
    ] = None,
    date_order: Order = None,
    by: By = None,
    home: Home = None,
) -> None:
    """Say whose a held file is."""
    from paci.archive import corrections, importing
    from paci.formats import load

    if bool(file) == bool(csv) or (csv and (patient or eye or day or exam)):
        raise typer.BadParameter("give either one file, or --csv alone")
    with correcting("assign", by, home) as ledger:
        if file:
            identity = corrections.typed_identity(ledger, patient, eye, day, date_order)
            corrections.assign(ledger, file, identity, exam)
        elif csv:
            importing.import_assignments(ledger, load(csv), date_order)


@app.command()
def ignore(file: str, note: Note, by: By = None, home: Home = None) -> None:
    """Take a held or rejected file off the review list."""
    from paci.archive import corrections

    with correcting("ignore", by, home) as ledger:
        corrections.ignore(ledger, file, note)


@app.command("import")
def import_(file: Path, date_order: Order = None, by: By = None, home: Home = None) -> None:
    """Import patients, treatments, lens wear or diagnoses from CSV or xlsx."""
    from paci.archive.importing import import_list, summary
    from paci.formats import load

    with correcting("import", by, home) as ledger:
        say("\n".join(summary(*import_list(ledger, load(file), date_order))))


@app.command()
def move(
    exam_id: str,
    patient: Patient = None,
    eye: EyeOption = None,
    day: Day = None,
    date_order: Order = None,
    by: By = None,
    home: Home = None,
) -> None:
    """Move a scan to another patient, eye or date."""
    from paci.archive import corrections

    with correcting("move", by, home) as ledger:
        identity = corrections.typed_identity(ledger, patient, eye, day, date_order)
        corrections.move(ledger, exam_id, identity)


@app.command()
def exclude(exam_id: str, note: Note, by: By = None, home: Home = None) -> None:
    """Leave a scan out of the assessment."""
    from paci.archive import corrections

    with correcting("exclude", by, home) as ledger:
        corrections.rule_on_scan(ledger, exam_id, note, usable=False)


@app.command()
def include(exam_id: str, note: Note, by: By = None, home: Home = None) -> None:
    """Use a scan that was excluded, judged poor or taken for a mix-up."""
    from paci.archive import corrections

    with correcting("include", by, home) as ledger:
        corrections.rule_on_scan(ledger, exam_id, note, usable=True)


@app.command()
def merge(patient_id: str, into_id: str, by: By = None, home: Home = None) -> None:
    """Merge the first patient into the second."""
    from paci.archive import corrections

    with correcting("merge", by, home) as ledger:
        corrections.merge(ledger, patient_id, into_id)


@app.command()
def matches(how: Format = "table", home: Home = None) -> None:
    """List patients whose names are so alike that they may be one person."""
    from paci.archive.people import near_matches

    with open_archive(home) as archive, archive.read() as connection:
        rows = near_matches(connection)
    show(rows, how)
    say("`paci merge PATIENT_ID OTHER_ID` joins a pair." if rows else "No near matches.")


@app.command()
def baseline(
    patient_id: str, eye: str, day: str, date_order: Order = None, by: By = None, home: Home = None
) -> None:
    """Start an eye's series afresh from one of its visits."""
    from paci.archive import corrections

    with correcting("baseline", by, home) as ledger:
        corrections.set_baseline(ledger, patient_id, parse_eye(eye), parse_date(day, date_order))


@app.command()
def confirm(patient_id: str, eye: str, note: Note, by: By = None, home: Home = None) -> None:
    """Agree with an eye's flag."""
    from paci.archive import corrections

    with correcting("confirm", by, home) as ledger:
        corrections.review_flag(ledger, patient_id, parse_eye(eye), "confirmed", note)


@app.command()
def dismiss(patient_id: str, eye: str, note: Note, by: By = None, home: Home = None) -> None:
    """Overrule an eye's flag. It returns only on new evidence."""
    from paci.archive import corrections

    with correcting("dismiss", by, home) as ledger:
        corrections.review_flag(ledger, patient_id, parse_eye(eye), "dismissed", note)


@app.command()
def undo(
    audit_id: Annotated[int, typer.Argument(min=1, max=2**31 - 1)], by: By = None, home: Home = None
) -> None:
    """Reverse a correction, by its id in the audit."""
    from paci.archive import ledger as audit_trail

    with correcting(f"undo {audit_id}", by, home) as ledger:
        audit_trail.undo(ledger, audit_id)


@app.command()
def audit(how: Format = "table", home: Home = None) -> None:
    """List every correction and view on the page: who, when (UTC), before and after."""
    from paci.archive.audit import history

    with open_archive(home) as archive, archive.read() as connection:
        rows = history(connection)
    for row in rows:
        for side in ("before", "after"):
            row[side] = row[side] and json.dumps(row[side], ensure_ascii=False)
    show(rows, how)
