"""One measure of one eye over real dates, as the assessment saw it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from paci.progression.measures import Measure
from paci.reports.drawing import BLUE, FONT_POINTS, MUTED, RED, over_dates, tidy

Row = Mapping[str, Any]

TREND_KEY = (
    "Dashed: the baseline. Band: the noise limit for the whole series so far. "
    "▲ or ▼: worse beyond noise. ○: not compared."
)


def plot_trend(
    measure: Measure, visits: Sequence[Row], evidence: Sequence[Row], treatments: Sequence[Row]
) -> Figure:
    """From one eye's rows of `visit_results`, `visit_evidence` and `eye_treatments`."""
    figure = Figure(figsize=(3.4, 2))
    axes = figure.add_axes((0.135, 0.14, 0.8, 0.71))
    weighed = {(e["visit_date"], e["device"]): e for e in evidence if e["measure"] == measure.name}
    series = defaultdict(list)
    for found in weighed.values():
        series[found["device"], found["baseline_date"]].append(found)
    for compared in series.values():
        _draw_series(axes, compared, "^" if measure.sign > 0 else "v")

    drawn = weighed.keys() | {(day, device) for device, day in series}
    alone = [
        visit
        for visit in visits
        if (visit["visit_date"], visit["device"]) not in drawn and visit[measure.name] is not None
    ]
    points = [visit["visit_date"] for visit in alone], [visit[measure.name] for visit in alone]
    axes.plot(*points, "o", color=MUTED, markerfacecolor="white", markersize=5)

    days: list[date] = [visit["visit_date"] for visit in visits]
    for treatment in treatments:
        if not treatment["planned"]:
            days.append(day := treatment["treatment_date"])
            axes.axvline(day, color=MUTED, linewidth=1, linestyle=":")
            label = axes.annotate(
                treatment["treatment"], (day, 1), xycoords=("data", "axes fraction")
            )
            label.set(rotation=90, va="top", ha="right", color=MUTED, size=FONT_POINTS - 1)
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.ticklabel_format(axis="y", useOffset=False)
    over_dates(tidy(axes, measure.heading), days)
    return figure


def _draw_series(axes: Axes, compared: list[Row], worse: str) -> None:
    """Values are on the area that the visits shared, so the baseline can shift a little."""
    first = compared[0]
    start = {**first, "visit_date": first["baseline_date"], "value": first["baseline_value"]}
    days, values, baselines, limits = (
        [row[name] for row in (start, *compared)]
        for name in ("visit_date", "value", "baseline_value", "noise_limit")
    )
    low, high = ([b + side * x for b, x in zip(baselines, limits, strict=True)] for side in (-1, 1))
    axes.fill_between(days, low, high, color=BLUE, alpha=0.1, linewidth=0)
    axes.plot(days, baselines, color=MUTED, linewidth=0.9, linestyle="--")
    axes.plot(days, values, "o-", color=BLUE, linewidth=1.4, markersize=4)
    crossed = [row for row in compared if row["crossed"]]
    points = [row["visit_date"] for row in crossed], [row["value"] for row in crossed]
    axes.plot(*points, worse, color=RED, markersize=8)
