"""Screening figures: one exam, a folder, and one eye's indices over time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paci.exam import Exam, Rings
from paci.indices.placido import (
    CAP,
    DIAGNOSES,
    IRREGULAR_GLPI,
    MAX_RINGS,
    PRIMARY,
    SUSPECT_GLPI,
    placido_indices,
)
from paci.progression.history import FLAGS
from paci.reports.drawing import AMBER, BLUE, FONT_POINTS, GREEN, INK, MUTED, RED, over_dates, tidy
from paci.reports.map_figures import map_kinds, plot_map

Rows = Sequence[Mapping[str, Any]]

_COLOURS: dict[str, str] = dict(zip(DIAGNOSES, (GREEN, AMBER, RED), strict=True))
_MARKERS = "osD^"
_MOST_FILES_NAMED = 20
_LABEL_END = 20  # characters kept at each end of a long name


def plot_exam(exam: Exam | Rings, rings: int = MAX_RINGS) -> Figure:
    """The mires, with GLPI and the indices on their bands. An export without gives its map."""
    if isinstance(exam, Exam) and exam.rings is None:
        return plot_map(exam, next(iter(map_kinds(exam)), "axial"), exam.labels.get("eye"))
    indices = placido_indices(exam, rings)
    figure = Figure(figsize=(11, 4), layout="constrained")
    mires, glpi, primary = figure.subplots(1, 3, width_ratios=(4, 1.1, 5))
    _draw_mires(mires, exam.mires() if isinstance(exam, Exam) else exam, indices.rings)
    tidy(glpi, indices.diagnosis.capitalize())
    _draw_bars(glpi, {"GLPI": indices.glpi}, 100)
    tidy(primary, "Primary indices")
    _draw_bars(primary, {name.upper(): getattr(indices, name) for name in PRIMARY}, CAP)
    _name_bands(primary)
    return figure


def plot_mires(mires: Rings) -> Figure:
    figure = Figure(figsize=(2.9, 2.6), layout="constrained")
    _draw_mires(figure.subplots(), mires, len(mires.complete().x_mm))
    return figure


def plot_summary(rows: Rows) -> Figure:
    """Of the rows that `analyze` gives: the diagnoses, the worst files, and each index's spread."""
    indexed = [row for row in rows if row["glpi"] is not None]
    figure = Figure(figsize=(14 if indexed else 9, 4.4), layout="constrained")
    ratios = (3, 3.5, 5) if indexed else (3, 3.5)
    counts, files, *spread = figure.subplots(1, len(ratios), width_ratios=ratios)

    found = Counter(row["diagnosis"] or "none" for row in rows)
    names = [*DIAGNOSES, *(found.keys() - set(DIAGNOSES))]
    colours = [_COLOURS.get(name, MUTED) for name in names]
    counts.bar_label(counts.bar(names, [found[name] for name in names], color=colours))
    tidy(counts, f"{len(rows)} exams").set_yticks([])

    name, label = ("glpi", "GLPI") if len(indexed) == len(rows) else ("kmax_d", "Kmax, D")
    known = [row for row in rows if row[name] is not None]
    worst = sorted(known, key=lambda row: -round(row[name], 6))[:_MOST_FILES_NAMED]
    colours = [_COLOURS.get(row["diagnosis"], MUTED) for row in worst]
    bars = files.barh(range(len(worst)), [row[name] for row in worst], color=colours)
    files.bar_label(bars, fmt="%.1f", padding=2, fontsize=FONT_POINTS)
    paths = ["/".join(PurePath(row["file"]).parts[-2:]) for row in worst]
    labels = [
        f"{x[:_LABEL_END]}…{x[-_LABEL_END:]}" if len(x) > 2 * _LABEL_END else x for x in paths
    ]
    files.set_yticks(range(len(worst)), labels, parse_math=False)
    files.margins(x=0.15)
    tidy(files, f"{label}, highest first").invert_yaxis()

    for axes in spread:
        values = [[row[name] for row in indexed] for name in PRIMARY]
        axes.boxplot(values, tick_labels=[n.upper() for n in PRIMARY], medianprops={"color": BLUE})
        _draw_bands(tidy(axes, f"Primary indices of {len(indexed)} exams"), CAP)
        _name_bands(axes)
    return figure


def plot_evolution(rows: Rows) -> Figure:
    """Of the rows that `evolution` gives: the indices, and what else the device measured."""
    panels = {
        "GLPI": (("glpi",), 100.0),
        "Primary indices": (PRIMARY[:4], CAP),
        "Power, D": (("kmax_d", "k2_d"), None),
        "Thinnest point, µm": (("thinnest_um",), None),
        "Back radius, mm": (("back_radius_3mm_mm",), None),
    }
    known = {
        title: panel
        for title, panel in panels.items()
        if any(row[name] is not None for row in rows for name in panel[0])
    } or {"No usable scan": ((), None)}
    figure = Figure(figsize=(4.6 * len(known), 3.8), layout="constrained")
    all_axes = figure.subplots(1, len(known), squeeze=False)[0]
    for axes, (title, (names, top)) in zip(all_axes, known.items(), strict=True):
        for name, marker in zip(names, _MARKERS, strict=False):
            label = {"kmax_d": "Kmax", "k2_d": "steep K"}.get(name, name.upper())
            style = {"marker": marker, "color": f"C{names.index(name)}", "clip_on": False}
            for device in sorted({row["device"] for row in rows}):  # no line joins two devices
                own = [row for row in rows if row["device"] == device and row[name] is not None]
                days, values = [row["visit_date"] for row in own], [row[name] for row in own]
                axes.plot(days, values, label=label, **style)
                label = "_"
        if len(names) > 1:
            where = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.08)}
            axes.legend(**where, ncols=4, frameon=False, fontsize=FONT_POINTS, columnspacing=1)
        if top:
            _draw_bands(axes, top)
            _name_bands(axes)
        for row in (row for row in rows if row["status"] in FLAGS):
            axes.axvline(row["visit_date"], color=RED, linewidth=0.8, linestyle=":")
            mark = axes.annotate(
                row["status"], (row["visit_date"], 0.02), xycoords=("data", "axes fraction")
            )
            mark.set(rotation=90, ha="right", color=RED, size=FONT_POINTS - 1)
        over_dates(tidy(axes, title), [row["visit_date"] for row in rows])
    return figure


def _draw_mires(axes: Axes, mires: Rings, used: int) -> None:
    x_mm, y_mm = (
        np.pad(part, ((0, 0), (0, 1)), mode="wrap").T for part in (mires.x_mm, mires.y_mm)
    )
    axes.plot(x_mm[:, :used], y_mm[:, :used], color=INK, linewidth=0.9)
    axes.plot(x_mm[:, used:], y_mm[:, used:], color=MUTED, linewidth=0.5, alpha=0.6)
    tidy(axes, f"Mires in mm, {used} used").set_aspect("equal")


def _draw_bars(axes: Axes, values: dict[str, float], top: float) -> None:
    bars = axes.bar(list(values), list(values.values()), width=0.5, color=BLUE, zorder=2)
    axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=FONT_POINTS)
    axes.set_xlim(-0.6, len(values) - 0.4)
    _draw_bands(axes, top)


def _draw_bands(axes: Axes, top: float) -> None:
    edges = (0, SUSPECT_GLPI, IRREGULAR_GLPI, top * 1.08)
    for colour, low, high in zip(_COLOURS.values(), edges, edges[1:], strict=False):
        axes.axhspan(low, high, color=colour, alpha=0.11, linewidth=0)
    axes.set(ylim=(0, edges[-1]), yticks=[*edges[:3], top])


def _name_bands(axes: Axes) -> None:
    edges = (*axes.get_yticks()[:3], axes.get_ylim()[1])
    for name, low, high in zip(DIAGNOSES, edges, edges[1:], strict=False):
        label = axes.text(1.01, (low + high) / 2, name, transform=axes.get_yaxis_transform())
        label.set(rotation=90, va="center", color=_COLOURS[name], size=FONT_POINTS)
