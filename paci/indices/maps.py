"""Power and height maps of a surface, on a polar grid that is the same for every scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from paci.exam import DIOPTRE_MM, Floats, Mask, Surface, directions

_EDGE_MARGIN_DEG = 5.0  # a mire bends this far before it vanishes under a lid or a lash
_SPIKE_D = 2.5  # twice the sharpest bend in a real scan of advanced keratoconus
_STEEPEST_SINE = 0.99


@dataclass(frozen=True)
class Grid:
    """`rings` radii, `step_mm` apart from `step_mm` outwards, on `meridians` half-meridians."""

    step_mm: float
    rings: int
    meridians: int

    @cached_property
    def radius_mm(self) -> Floats:
        """As a column, so that it broadcasts against a map."""
        return np.arange(1.0, self.rings + 1)[:, None] * self.step_mm

    @cached_property
    def position_mm(self) -> np.ndarray:
        """Of every node, as x + iy."""
        cos, sin = directions(self.meridians)
        return np.asarray(self.radius_mm * (cos + 1j * sin))

    @cached_property
    def central_area(self) -> Floats:
        """Each node's share of the central 6 mm."""
        area = np.where(self.radius_mm <= 3.0, np.abs(self.position_mm), 0.0)
        return np.asarray(area / area.sum())

    def coverage(self, seen: Mask) -> float:
        """The share of the central 6 mm that lies in `seen`."""
        return float(self.central_area[seen].sum())


STANDARD_GRID = Grid(step_mm=0.25, rings=16, meridians=36)


@dataclass(frozen=True, eq=False)
class Maps:
    """Maps are (..., rings, half-meridians) of `grid`, with NaN where the scan saw nothing."""

    axial_d: Floats
    sag_mm: Floats
    grid: Grid = STANDARD_GRID

    @property
    def seen(self) -> Mask:
        return ~np.isnan(self.axial_d)

    @property
    def tangential_d(self) -> Floats:
        """The curvature along each meridian: d(r · axial) / dr."""
        turn = self.axial_d * self.grid.radius_mm
        return np.asarray(np.gradient(turn, self.grid.step_mm, axis=-2))

    @property
    def mean_power_d(self) -> Floats:
        """Mean curvature, as half the divergence of the normal. Tilting the eye does not change it.

        Axial power, by contrast, is taken about the vertex, which moves when fixation does.
        """
        radius_mm, step = self.grid.radius_mm, 2 * np.pi / self.grid.meridians

        def around(values: Floats) -> Floats:
            # Dividing by the sine makes the difference exact for a tilt.
            wrapped = _wrapped(values, 1)
            across = wrapped[..., 2:] - wrapped[..., :-2]
            return np.asarray(across / (2 * np.sin(step) * radius_mm))

        radial = _slope(self.axial_d, radius_mm)
        lateral = around(self.sag_mm)
        length = np.sqrt(1 + radial**2 + lateral**2)
        outward = radial / length
        along = np.gradient(outward, self.grid.step_mm, axis=-2)
        return np.asarray(DIOPTRE_MM / 2 * (along + outward / radius_mm + around(lateral / length)))

    @classmethod
    def stack(cls, maps: Sequence[Self]) -> Self:
        """Several scans' maps as one, on the area that they all saw."""
        stacked = cls(np.array([m.axial_d for m in maps]), np.array([m.sag_mm for m in maps]))
        return stacked.within(np.logical_and.reduce(stacked.seen))

    def within(self, area: Mask) -> Self:
        axial_d, sag_mm = np.where(area, [self.axial_d, self.sag_mm], np.nan)
        return type(self)(axial_d, sag_mm, self.grid)

    def __sub__(self, earlier: Self) -> Floats:
        """The axial difference map, which covers only what both scans saw."""
        return self.axial_d - earlier.axial_d


def axial_power_d(surface: Surface) -> Floats:
    """At each of the surface's own samples: 337.5 over r·√(1 + s²) / s, for the slope s."""
    slope = _spline_slopes(surface) if surface.slope is None else surface.slope
    return DIOPTRE_MM * slope / (surface.radius_mm * np.sqrt(1 + slope * slope))


def spikes(axial_d: Floats) -> Mask:
    """Samples far from the mean of their two neighbours, along the ring or across the rings."""
    reach = max(1, round(_EDGE_MARGIN_DEG / 360 * axial_d.shape[1]))
    wrapped = _wrapped(axial_d, reach)
    beside = (wrapped[:, : -2 * reach] + wrapped[:, 2 * reach :]) / 2
    found: Mask = np.abs(axial_d - beside) > _SPIKE_D
    # The innermost ring is always noisy, so it accuses no neighbour.
    found[2:-1] |= np.abs(np.diff(axial_d[1:], 2, axis=0)) / 2 > _SPIKE_D
    return found


def trusted(axial_d: Floats) -> Floats:
    """Without the samples beside a lid, a gap or the rim, where mires are bent."""
    seen = ~np.isnan(axial_d)
    inside = seen.copy()
    inside[:-1] &= seen[1:]
    inside[1:] &= seen[:-1]
    inside[-1] = False
    margin = max(1, round(_EDGE_MARGIN_DEG / 360 * seen.shape[1]))
    wrapped = _wrapped(seen, margin)
    for shift in range(2 * margin + 1):
        inside &= wrapped[:, shift : shift + seen.shape[1]]
    return np.where(inside, axial_d, np.nan)


@dataclass(frozen=True, eq=False)
class Powers:
    """A surface's axial powers at its own samples, from the rawest to the safest."""

    surface: Surface
    spikes: Mask
    despiked_d: Floats
    trusted_d: Floats

    @classmethod
    def of(cls, surface: Surface) -> Self:
        axial_d = axial_power_d(surface)
        found = spikes(axial_d)
        despiked_d = np.where(found, np.nan, axial_d)
        return cls(surface, found, despiked_d, trusted(despiked_d))

    def maps(self, grid: Grid = STANDARD_GRID) -> Maps:
        return _resample(self.surface, self.trusted_d, grid)


def _resample(surface: Surface, axial_d: Floats, grid: Grid) -> Maps:
    """Linear interpolation that bridges no gap. It works on sag / r², which is nearly constant."""
    layers = np.stack([surface.radius_mm, axial_d, surface.sag_mm / surface.radius_mm**2])
    position = np.arange(grid.meridians) * (layers.shape[2] / grid.meridians)
    left = position.astype(int)
    share = position - left
    right = (left + (share > 0)) % layers.shape[2]
    layers = layers[..., left] * (1 - share) + layers[..., right] * share

    # One call serves all meridians, laid end to end, each between the vertex and a missing rim.
    layers = np.concatenate([layers[:, :1], layers, np.full_like(layers[:, :1], np.nan)], axis=1)
    layers[0, 0] = 0
    radius_mm = np.fmax.accumulate(layers[0]) + np.arange(layers.shape[1])[:, None] * 1e-9
    offset_mm = np.arange(grid.meridians) * 1000.0
    wanted, known = grid.radius_mm + offset_mm, (radius_mm + offset_mm).T.ravel()
    axial, shape = (np.interp(wanted, known, layer.T.ravel()) for layer in layers[1:])
    resampled = Maps(axial, shape * grid.radius_mm**2, grid)
    return resampled.within(~np.isnan(axial + shape))


def _wrapped(rings: np.ndarray, margin: int) -> np.ndarray:
    """With each end continued around the ring."""
    return np.concatenate([rings[..., -margin:], rings, rings[..., :margin]], axis=-1)


def _slope(axial_d: Floats, radius_mm: Floats) -> Floats:
    sine = np.clip(axial_d * radius_mm / DIOPTRE_MM, -_STEEPEST_SINE, _STEEPEST_SINE)
    return sine / np.sqrt(1 - sine * sine)


def _spline_slopes(surface: Surface) -> Floats:
    """Slopes of a cubic spline along each half-meridian, flat at the vertex, parabolic at its end.

    Every half-meridian has its own knots, which SciPy would fit one at a time. Here they share one
    sweep of the tridiagonal solver.
    """
    radius_mm = np.where(np.isnan(surface.sag_mm), np.nan, surface.radius_mm)
    reached_mm = np.fmax.accumulate(np.vstack([np.zeros(radius_mm.shape[1]), radius_mm[:-1]]))
    good = radius_mm > reached_mm + 1e-3  # false where missing, or where mires cross
    # The good samples of each half-meridian, moved up to close its gaps.
    order = np.argsort(~good, axis=0, kind="stable") * good.shape[1] + np.arange(good.shape[1])
    knot = good.take(order)
    width, rise = radius_mm.take(order), surface.sag_mm.take(order)
    for steps in (width, rise):
        steps[1:] -= steps[:-1].copy()
    width[~knot], rise[~knot] = 1.0, 0.0
    chord = rise / width

    # A last knot's row reads: the slope before it, plus its own, is twice the chord.
    below, diagonal, above, slope = *np.ones((2, *width.shape)), np.zeros_like(width), 2 * chord
    for rows, inner in (
        (below, width[1:]),
        (diagonal, 2 * (width[:-1] + width[1:])),
        (above, width[:-1]),
        (slope, 3 * (width[1:] * chord[:-1] + width[:-1] * chord[1:])),
    ):
        np.copyto(rows[:-1], inner, where=knot[1:])
    for row in range(1, len(slope)):
        factor = below[row] / diagonal[row - 1]
        diagonal[row] -= factor * above[row - 1]
        slope[row] -= factor * slope[row - 1]
    slope /= diagonal
    above /= diagonal
    for row in range(len(slope) - 2, -1, -1):
        slope[row] -= above[row] * slope[row + 1]

    slopes = np.empty(slope.size)
    slopes[order] = np.where(knot, slope, np.nan)
    return slopes.reshape(slope.shape)
