"""The `paci` command. Each one parses, calls and prints, and imports what it needs as it runs."""

import atexit
import io
import os
import sys

import typer

from paci.cli import accounts, archiving, asking, correcting, files, keeping, learning, serving
from paci.cli.common import remember_home
from paci.cli.printing import describe, say
from paci.errors import PaciError

app = typer.Typer(
    help="Keratoconus indices and progression from corneal topographers' exports.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    callback=remember_home,
)
for group in (serving, archiving, asking, files, correcting, keeping):
    app.add_typer(group.app)
app.add_typer(accounts.app, name="user")
app.add_typer(learning.app, name="cadx")


def _end_resource_tracker() -> None:
    """Python 3.11 leaves this helper of multiprocessing behind, for the system to collect."""
    if tracker := sys.modules.get("multiprocessing.resource_tracker"):
        tracker._resource_tracker._stop()


def main() -> None:
    atexit.register(_end_resource_tracker)  # first, so that it runs last
    # The arrays are small, and the cores are better spent on one file each.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except Exception as error:
        from sqlalchemy.exc import DBAPIError

        if isinstance(error, DBAPIError):
            say(f"Error: the database failed: {str(error.orig).splitlines()[0]}")
        elif isinstance(error, PaciError | OSError):
            say(f"Error: {describe(error)}")
        else:
            raise
        sys.exit(1)
