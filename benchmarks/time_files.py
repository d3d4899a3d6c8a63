"""The library and the commands that need no archive."""

from pathlib import Path

import numpy as np
from common import Report, put, seconds
from scipy.spatial.distance import cdist

import paci
from paci import cadx
from paci.reports.drawing import render
from paci.simulate.exports import Sitting, medmont_export, pentacam_files


def time_files(report: Report, scratch: Path, singles: list[Path], pentacam: Path | None) -> None:
    for what, work in {
        "placido_indices(read(path))": lambda: [
            paci.placido_indices(paci.read(p)) for p in singles
        ],
        "analyze(path), CSO": lambda: paci.analyze(*singles),
    }.items():
        report.time(what, seconds(work, 60), len(singles))
    for name, content in {
        **pentacam_files(Sitting()),
        "one.mxf": medmont_export(Sitting()),
    }.items():
        put(scratch / name, content)
    for path in (pentacam or next(scratch.glob("*_CUR.CSV")), scratch / "one.mxf"):
        report.time(f"analyze(path), {path.name[-7:]}", seconds(lambda p=path: paci.analyze(p), 60))
    exam = paci.read(singles[0])
    report.time("plot_map, as SVG", seconds(lambda: render(paci.plot_map(exam), "svg"), 9))
    report.command("paci --help", "--help", repeats=7)
    report.command("paci analyze FILE", "analyze", singles[0], repeats=7)
    report.command("paci analyze FILE --plot", "analyze", singles[0], "--plot", scratch / "one.png")


def time_cadx(report: Report, scratch: Path, scale: float) -> None:
    rng = np.random.default_rng(0)
    cube = rng.normal(size=(25, 25, 25))
    points = np.column_stack([np.argwhere(np.isfinite(cube)), cube.ravel()])

    def all_pairs() -> None:
        for part in np.array_split(points, 500):
            u = np.minimum(cdist(part, points, "sqeuclidean"), 60)  # underflow would slow it
            weights = np.exp(-u)
            np.einsum("ij,ij->i", u, weights) / weights.sum(axis=1)

    ours, theirs = seconds(lambda: cadx.scaling_index(cube), 15), seconds(all_pairs, 3)
    report.time(f"scaling_index of 25³, {theirs / ours:.0f} times as fast as all pairs", ours)

    patients = np.arange(1000) // 10
    hidden = (
        rng.normal(size=(1000, 3)) + rng.normal(size=(100, 3))[patients] + patients[:, None] % 2
    )
    features = hidden @ rng.normal(size=(3, 9)) + rng.normal(0, 0.5, (1000, 9))
    table, header = scratch / "table.csv", ",".join(["id", "ill", *"abcdefghi"])
    np.savetxt(
        table, np.c_[patients, patients % 2, features], "%g", ",", header=header, comments=""
    )
    asked = "cadx", "evaluate", table, "--label", "ill", "--group", "id"
    report.command("paci cadx evaluate, 1,000 rows: PCA, 50 repeats", *asked, "--reducer", "pca")
    repeats = max(1, round(10 * scale))
    report.command(f"the whole comparison, {repeats} repeats", *asked, "--repeats", repeats)
