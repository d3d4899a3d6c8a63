"""Commands that work on files alone, with no archive."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from paci.batching import chunks
from paci.cli.common import Format, Order, Plot, progress_bar
from paci.cli.printing import describe, say, show
from paci.errors import InvalidInput

app = typer.Typer()
_FILES_WORTH_A_POOL = 300
_SCREENING = ("diagnosis", "rings", "glpi", "nbi", "pi_1", "pi_2", "pi_3", "sl")


class _Failures(list[Path]):
    def report(self, path: Path, error: Exception) -> None:
        self.append(path)
        say(
            f"Error: {describe(error)}" if isinstance(error, OSError) else f"Error: {path}: {error}"
        )


def _on_every_core(work: Callable[[list[Path]], list[Any]], files: list[Path]) -> Iterator[Any]:
    from paci.analysis import in_this_process

    if len(files) < _FILES_WORTH_A_POOL:
        yield from in_this_process(work, files)
        return
    from paci.archive.workers import BATCH_FILES, LocalPool, one_ahead

    with LocalPool() as pool, progress_bar("Analysing", len(files)) as advance:
        for results in one_ahead(pool.map(work, batch) for batch in chunks(files, BATCH_FILES)):
            yield from results
            advance(len(results))


@app.command()
def analyze(
    paths: Annotated[list[Path], typer.Argument(help="Export files, or folders of them.")],
    rings: Annotated[int, typer.Option(min=5, max=15, help="Use at most this many rings.")] = 15,
    plot: Plot = None,
    how: Format = "table",
) -> None:
    """Compute the indices of files or folders, worst first."""
    from paci import analysis, formats

    failures = _Failures()
    rows = analysis.analyze(*paths, rings=rings, on_error=failures.report, spread=_on_every_core)
    if how == "table" and len(rows) == 1:
        known = {name: value for name, value in rows[0].items() if value is not None}
        show([{"measure": name, "value": value} for name, value in known.items()], how)
    else:
        show(rows, how, ("file", *_SCREENING, "kmax_d", "retake_reason"))
    if not rows and not failures:
        raise InvalidInput("no export files were found")
    if plot and rows:
        from paci.reports.drawing import save
        from paci.reports.placido_figures import plot_exam, plot_summary

        only = formats.read(rows[0]["file"]) if len(rows) == 1 else None
        figure = plot_exam(only, rings) if only else plot_summary(rows)
        if only:
            figure.supxlabel(Path(rows[0]["file"]).name, y=0, fontsize=7, parse_math=False)
        save(figure, plot)
    raise typer.Exit(1 if failures else 0)


@app.command()
def evolution(
    folder: Annotated[Path, typer.Argument(help="One eye's exports, with dates in their paths.")],
    eye: Annotated[str | None, typer.Option(help="OD or OS, if the folder holds both.")] = None,
    date_order: Order = None,
    plot: Plot = None,
    how: Format = "table",
) -> None:
    """Follow one eye over time."""
    from paci import following

    failures = _Failures()
    rows = following.evolution(folder, eye=eye, date_order=date_order, on_error=failures.report)
    show(rows, how, ("visit_date", "diagnosis", "glpi", "pi_1", "kmax_d", "status", "reason"))
    if plot:
        from paci.reports.drawing import save
        from paci.reports.placido_figures import plot_evolution

        save(plot_evolution(rows), plot)
    raise typer.Exit(1 if failures else 0)


@app.command()
def convert(export: Path, table: Path) -> None:
    """Write an export's complete rings as an rPACI table."""
    import paci

    paci.write_table(paci.read(export), _unused(table))


@app.command()
def simulate(
    output: Annotated[
        Path | None, typer.Argument(help="The table to write (default: print it), or the folder.")
    ] = None,
    clinic: Annotated[bool, typer.Option("--clinic", help="Write a clinic's exports.")] = False,
    patients: Annotated[int, typer.Option(min=1, help="For a clinic.")] = 6,
    visits: Annotated[int, typer.Option(min=1, max=100, help="For a clinic.")] = 4,
    rings: int = 15,
    points_per_ring: int = 256,
    diameter_mm: float = 12.0,
    radii_perturbation: float = 0.0,
    displacement_mm: float = 0.0,
    displacement_angle_deg: float = 0.0,
    displacement_perturbation: float = 0.0,
    axis_ratio: float = 1.0,
    rotation_deg: float = 0.0,
    noise: float = 0.0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write simulated mires as an rPACI table, or a simulated clinic."""
    options = dict(locals())
    from inspect import signature

    from paci.formats.table import table_text, write_table
    from paci.simulate.clinic import write_clinic
    from paci.simulate.mires import simulate_mires

    if clinic:
        if output is None:
            raise typer.BadParameter("--clinic needs a folder to write to")
        if output.is_dir() and any(output.iterdir()):
            raise InvalidInput(f"{output} is not empty: simulated patients need their own folder")
        write_clinic(output, patients, visits, seed)
        say(f"Wrote a simulated clinic of {patients} patients to {output}")
        return
    parameters = {name: options[name] for name in signature(simulate_mires).parameters}
    mires = simulate_mires(**parameters)
    if output:
        write_table(mires, _unused(output), parameters)
    else:
        sys.stdout.write(table_text(mires, parameters))


def _unused(path: Path) -> Path:
    if path.exists():
        raise InvalidInput(f"{path} exists already: choose another name, or remove it")
    return path
