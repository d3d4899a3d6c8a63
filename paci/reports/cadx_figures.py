"""The paper's figures for an evaluation, and an eye's path on a model's map."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paci.cadx.model import standardised
from paci.exam import Floats, Mask
from paci.reports.drawing import AMBER, BLUE, FONT_POINTS, INK, MUTED, tidy

if TYPE_CHECKING:
    from paci.cadx.protocol import Evaluation, Outcome
    from paci.cadx.tables import Labelled

_MARKS = ((MUTED, "o"), (AMBER, "^"))  # negative, positive
_ACROSS = 3
_MOST_FEATURES_NAMED = 12


def plot_evaluation(evaluation: "Evaluation", data: "Labelled") -> Figure:
    """AUCs by configuration, each class's features, and test rows as each reducer placed them."""
    layouts: dict[str, Outcome] = {}
    for found in evaluation.outcomes:
        if found.configuration.reducer != "none" and found.places.shape[1] == 2:
            layouts.setdefault(found.configuration.reducer, found)
    rows = 2 + len(layouts) // _ACROSS
    figure = Figure(figsize=(13.5, 3.6 * rows), layout="constrained")
    grid = figure.add_gridspec(rows, _ACROSS)

    aucs = tidy(figure.add_subplot(grid[0, :]), "AUC over the repeats")
    labels = [
        "\n".join(str(x) for x in vars(y.configuration).values() if x) for y in evaluation.outcomes
    ]
    aucs.boxplot(
        [x.aucs for x in evaluation.outcomes], tick_labels=labels, medianprops={"color": BLUE}
    )
    aucs.tick_params(axis="x", labelsize=FONT_POINTS - 2)

    _draw_quartiles(tidy(figure.add_subplot(grid[1, 0]), "Features: median and quartiles"), data)
    for place, (reducer, found) in enumerate(layouts.items(), start=_ACROSS + 1):
        axes = figure.add_subplot(grid[place])
        _scatter(axes, found.places, found.labels, data.classes)
        tidy(axes, f"{reducer}: test rows, Dunn's index {found.dunn_indices[0]:.3f}")
    return figure


def plot_path(learnt: Floats, classes: Sequence[str], path: Floats, similar: Floats) -> Figure:
    """`learnt` has x, y and the class of training eyes. `path` is oldest first."""
    figure = Figure(figsize=(4.4, 3.3))
    axes = figure.add_axes((0.02, 0.17, 0.96, 0.81))
    _scatter(axes, learnt[:, :2], learnt[:, 2] > 0, classes)
    axes.plot(*similar.T, "s", color=INK, fillstyle="none", markersize=8, mew=0.7, label="similar")
    axes.plot(*path.T, ".-", color=BLUE, linewidth=1.6)
    axes.plot(*path[-1], "*", color=BLUE, markersize=14, mec="white", label="this eye, latest")
    figure.legend(loc="lower center", ncols=2, frameon=False, fontsize=FONT_POINTS, handletextpad=0)
    tidy(axes)
    return figure


def _scatter(axes: Axes, places: Floats, labels: Mask, classes: Sequence[str]) -> None:
    for side, name, (colour, marker) in zip((~labels, labels), classes, _MARKS, strict=True):
        axes.plot(
            *places[side].T, marker, color=colour, markersize=4, alpha=0.55, mew=0, label=name
        )
    axes.set(xticks=[], yticks=[])


def _draw_quartiles(axes: Axes, data: "Labelled") -> None:
    features = standardised(
        data.features, np.nanmean(data.features, 0), np.nanstd(data.features, 0)
    )
    across = np.arange(len(data.names))
    for side, name, (colour, marker) in zip(
        (~data.labels, data.labels), data.classes, _MARKS, strict=True
    ):
        low, middle, high = np.percentile(features[side], (25, 50, 75), axis=0)
        axes.fill_between(across, low, high, color=colour, alpha=0.2, linewidth=0)
        axes.plot(middle, color=colour, marker=marker, markevery=1 + len(across) // 30, label=name)
    if len(across) <= _MOST_FEATURES_NAMED:
        axes.set_xticks(across, data.names, rotation=45, ha="right", parse_math=False)
    axes.set_ylabel("standard deviations", color=MUTED)
    for text in axes.legend(frameon=False).get_texts():
        text.set_parse_math(False)
