"""Colour maps of a cornea, seen from in front. Scales are fixed, so that any two maps compare."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from paci.errors import InvalidInput
from paci.exam import Exam, Floats, directions
from paci.indices.maps import Grid, Maps, Powers
from paci.reports.drawing import FONT_POINTS, INK, MUTED
from paci.spelling import parse_eye

MapKind = Literal["axial", "tangential", "thickness"]

_GRID = Grid(step_mm=0.15, rings=30, meridians=72)
_REACH_MM = 4.5
_ZONES_MM = (3, 6, 9)


@dataclass(frozen=True, eq=False)
class _Scale:
    """`colours` has one for each step, and one for all beyond each end."""

    unit: str
    levels: Floats
    colours: Floats
    ticks: tuple[float, ...]
    spelling: str = "g"


def _colours(name: str, levels: Floats, anchors: dict[float, float]) -> Floats:
    """`anchors` ties values to places along the colour map."""
    middles = np.concatenate([levels[:1], (levels[:-1] + levels[1:]) / 2, levels[-1:]])
    return np.asarray(colormaps[name](np.interp(middles, list(anchors), list(anchors.values()))))


# Smolek and Klyce's steps (Ophthalmology 2002), with a normal cornea in green.
_DIOPTRES = np.arange(30, 68, 1.5)
_POWER = _Scale(
    "D",
    _DIOPTRES,
    _colours("turbo", _DIOPTRES, {30: 0.0, 43: 0.42, 52: 0.78, 67.5: 1.0}),
    (30, 36, 42, 48, 54, 60, 66),
)
_MICRONS = np.arange(340.0, 741, 20)
_THICKNESS = _Scale(
    "µm",
    _MICRONS,
    _colours("turbo", _MICRONS, {340: 1.0, 440: 0.78, 550: 0.42, 740: 0.0}),
    (340, 440, 540, 640, 740),
)
_STEPS_D = np.arange(-4.25, 4.5, 0.5)
_DIFFERENCE = _Scale(
    "D", _STEPS_D, _colours("RdBu_r", _STEPS_D, {-4.25: 0, 4.25: 1}), (-4, -2, 0, 2, 4), "+g"
)


def map_kinds(exam: Exam) -> list[MapKind]:
    """The maps that an exam can give."""
    kinds: list[MapKind] = ["axial", "tangential"] if exam.surface else []
    return [*kinds, "thickness"] if exam.thickness else kinds


def plot_map(exam: Exam, kind: MapKind = "axial", eye: str | None = None) -> Figure:
    """Nasal and temporal are marked if `eye` is given."""
    if kind == "thickness" and exam.thickness:
        thickness = exam.thickness
        return _draw("Thickness", thickness.radius_mm, thickness.thickness_um, _THICKNESS, eye)
    if kind not in ("axial", "tangential"):
        raise InvalidInput(f"this export has no {kind} map")
    maps = _maps(exam)
    power_d = maps.axial_d if kind == "axial" else maps.tangential_d
    return _draw(kind.capitalize(), _GRID.radius_mm, power_d, _POWER, eye)


def plot_difference(earlier: Exam, later: Exam, eye: str | None = None) -> Figure:
    """The change in axial power, where both scans saw the cornea. Red is steeper."""
    return _draw("Axial change", _GRID.radius_mm, _maps(later) - _maps(earlier), _DIFFERENCE, eye)


def _maps(exam: Exam) -> Maps:
    if exam.surface is None:
        raise InvalidInput("this export has no curvature map")
    return Powers.of(exam.surface).maps(_GRID)


def _draw(title: str, radius_mm: Floats, values: Floats, scale: _Scale, eye: str | None) -> Figure:
    figure = Figure(figsize=(2.9, 2.6))
    figure.text(0.02, 0.93, title, color=INK, fontsize=FONT_POINTS + 1, fontweight="bold")
    axes = figure.add_axes((0, 0, 2.36 / 2.9, 2.36 / 2.6))
    axes.set_axis_off()
    axes.add_patch(Circle((0, 0), _REACH_MM, color="#dfe4e9", zorder=0))  # what was not seen

    cos, sin = directions(values.shape[1])
    x_mm, y_mm, closed = (
        np.pad(np.vstack([centre, part]), ((0, 0), (0, 1)), mode="wrap")
        for centre, part in (
            (0 * cos, radius_mm * cos),
            (0 * sin, radius_mm * sin),
            (np.full_like(cos, values[0].mean()), values),
        )
    )
    if not np.isnan(values).all():
        axes.contourf(x_mm, y_mm, closed, scale.levels, colors=scale.colours, extend="both")
    for diameter_mm in _ZONES_MM:
        axes.add_patch(Circle((0, 0), diameter_mm / 2, fill=False, color=INK, lw=0.4, alpha=0.5))
    axes.plot(0, 0, "+", color=INK, markersize=5, markeredgewidth=0.6)
    if eye:
        # Facing the patient, the right eye's nose side is on the viewer's right.
        for side, word in zip((-1, 1), "TN" if parse_eye(eye) == "OD" else "NT", strict=True):
            axes.text(side * 4.95, 0, word, ha="center", va="center", color=INK, weight="bold")
    axes.set(xlim=(-5.4, 5.4), ylim=(-5.4, 5.4))
    _draw_scale(figure.add_axes((0.84, 0.06, 0.035, 0.78)), scale)
    return figure


def _draw_scale(axes: Axes, scale: _Scale) -> None:
    """By hand, as Matplotlib's colour bar takes longer to draw than the map."""
    axes.set_axis_off()
    axes.pcolormesh([0, 1], scale.levels, scale.colours[1:-1, None], edgecolors="face")
    for tick in scale.ticks:
        label = f"{tick:{scale.spelling}}" if tick else "0"
        axes.text(1.4, tick, label, va="center", color=MUTED, fontsize=FONT_POINTS)
    axes.text(0, 1.05, scale.unit, transform=axes.transAxes, color=MUTED, fontsize=FONT_POINTS)
