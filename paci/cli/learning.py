"""The CADx method: on a table or on volumes, and on the archive."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from paci.cli.common import By, Format, Home, Plot, open_archive, progress_bar, who
from paci.cli.printing import say, show

app = typer.Typer(help="Learn from labelled data, tested by patient.", no_args_is_help=True)
ReducerName = Literal["pca", "sammon", "tsne", "xom", "mi", "none"]
Extension = Annotated[
    Literal["shepard", "grbf"] | None,
    typer.Option(case_sensitive=False, help="How a mapping places new rows. Default: shepard."),
]
Dims = Annotated[int | None, typer.Option(min=1, max=50, help="Dimensions to reduce to.")]
Repeats = Annotated[int, typer.Option(min=1, max=1000, help="Random splits by patient.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31)]
Labels = list[str] | None


@app.command()
def features(
    cubes: Annotated[
        Path, typer.Argument(help="A list with volume, x, y, z (a cube's centre), label, patient.")
    ],
    size: Annotated[int, typer.Option(min=2, max=200, help="A cube's edge, in voxels.")] = 25,
    radius: Annotated[float, typer.Option(min=0.1, max=10, help="In voxels.")] = 1.0,
    grey_scale: Annotated[
        float | None, typer.Option(help="How many voxels one grey level counts as. Default: 1.")
    ] = None,
    median: Annotated[
        int, typer.Option(min=1, max=15, help="The median filter's window. The paper's is 5.")
    ] = 1,
    how: Format = "csv",
) -> None:
    """Print the nine scaling-index quantiles of labelled cubes in NIfTI or npy volumes."""
    from paci.cadx.volumes import cube_features, read_cubes

    listed = read_cubes(cubes)
    with progress_bar("Measuring", len(listed)) as advance:
        rows = cube_features(
            listed,
            cubes.parent,
            size=size,
            radius=radius,
            grey_scale=grey_scale,
            median=median,
            advance=advance,
        )
    show(rows, how)


@app.command()
def evaluate(
    table: Annotated[Path, typer.Argument(help="CSV, gzipped CSV or xlsx, with a row a sample.")],
    label: Annotated[str, typer.Option(help="The column that holds the class.")],
    group: Annotated[str | None, typer.Option(help="The column that names the patient.")] = None,
    group_pattern: Annotated[
        str | None,
        typer.Option(
            help="A regular expression for the patient's part of it, or with a group for it."
        ),
    ] = None,
    independent: Annotated[
        bool, typer.Option("--independent", help="No two rows are of one patient.")
    ] = False,
    positive: Annotated[Labels, typer.Option(help="A label of the diseased. Repeatable.")] = None,
    negative: Annotated[Labels, typer.Option(help="One of the healthy. Default: the rest.")] = None,
    ignore: Annotated[Labels, typer.Option(help="A column that is no feature. Repeatable.")] = None,
    reducer: Annotated[
        ReducerName | None,
        typer.Option(case_sensitive=False, help="Default: the paper's whole comparison."),
    ] = None,
    extension: Extension = None,
    dims: Dims = None,
    repeats: Repeats = 50,
    rows: Annotated[
        int | None, typer.Option(min=1, help="From each patient. Default: the fewest that any has.")
    ] = None,
    seed: Seed = 0,
    plot: Plot = None,
    how: Format = "table",
) -> None:
    """Test reducers and a linear SVR on a table of features, by patient."""
    if bool(group) == independent:
        raise typer.BadParameter(
            "give --group COLUMN or, if each row is another patient's, --independent"
        )
    from paci.cadx import protocol
    from paci.cadx.tables import read_labelled

    data = read_labelled(
        table,
        label,
        group,
        group_pattern=group_pattern,
        positive=positive or (),
        negative=negative or (),
        ignore=ignore or (),
    )
    say(data.summary())
    if group and len(set(data.groups)) == len(data.groups):
        say(
            f"No two rows have the same {group}. If it only holds the patient, use --group-pattern."
        )
    chosen = protocol.configurations(reducer, extension, dims, len(data.names))
    with progress_bar("Testing", len(chosen) * repeats) as advance:
        evaluation = protocol.evaluate(
            *(data.features, data.labels, data.groups, chosen),
            repeats=repeats,
            rows_each=rows,
            seed=seed,
            n_jobs=-1,
            advance=advance,
        )
    say(f"Each repeat drew {evaluation.rows_each} row(s) from each patient who has that many.")
    if evaluation.rows_each * len(set(data.groups)) < len(data.groups) / 2 and not rows:
        say("That is under half of the rows. --rows N draws more, without patients who have fewer.")
    show(evaluation.table(), how, decimals=3)
    if plot:
        from paci.reports.cadx_figures import plot_evaluation
        from paci.reports.drawing import save

        save(plot_evaluation(evaluation, data), plot)


@app.command()
def train(
    target: Annotated[
        Literal["keratoconus", "suspect", "either"], typer.Option(help="What to tell from normal.")
    ] = "either",
    device: Annotated[
        str | None, typer.Option(help="CSO, Pentacam or Medmont. Default: the best supplied.")
    ] = None,
    reducer: Annotated[ReducerName, typer.Option(case_sensitive=False)] = "pca",
    extension: Extension = None,
    dims: Annotated[int, typer.Option(min=2, max=20, help="The map shows the first two.")] = 2,
    repeats: Repeats = 50,
    by: By = None,
    how: Format = "table",
    home: Home = None,
) -> None:
    """Train a model on the archive's diagnosed eyes, and test it beside GLPI and NBI."""
    from paci.archive.training import Training
    from paci.cadx.fitting import Configuration
    from paci.flows import prefect_for_a_command, run_steps

    if reducer == "none":
        raise typer.BadParameter("the map needs a reducer", param_hint="--reducer")
    with open_archive(home) as archive:
        training = Training(
            archive, who(by), target, Configuration(reducer, dims, extension), repeats, device
        )
        with prefect_for_a_command(archive.settings), progress_bar("Testing", repeats) as advance:
            run_steps("cadx-train", training.steps(-1, advance))
    say(training.account())
    show(training.table, how, decimals=3)
    say(
        f"Stored model {training.version}. It scores nothing until a person runs "
        f"`paci cadx activate {training.version}`."
    )


@app.command()
def models(how: Format = "table", home: Home = None) -> None:
    """List the stored models."""
    from paci.archive.scoring import list_models

    with open_archive(home) as archive, archive.read() as connection:
        rows = list_models(connection)
    show(rows, how)
    if not rows:
        say("No model yet. Import diagnoses, and run `paci cadx train`.")


@app.command()
def activate(
    version: Annotated[int, typer.Argument(min=1, max=2**31 - 1)], by: By = None, home: Home = None
) -> None:
    """Score every exam, and each new one, with this model."""
    from paci.archive import scoring

    with open_archive(home) as archive:
        exam_ids = scoring.activate(archive, who(by), version)
        with progress_bar("Scoring", len(exam_ids)) as advance:
            scoring.catch_up(archive, exam_ids, advance)
    say(f"Model {version} is active. The view exam_scores has its scores.")


@app.command()
def deactivate(by: By = None, home: Home = None) -> None:
    """Stop scoring, and hide the scores."""
    from paci.archive import scoring

    with open_archive(home) as archive:
        scoring.activate(archive, who(by), None)
    say("No model is active.")
