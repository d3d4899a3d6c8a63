"""Power and height maps of a surface, on a polar grid that is the same for every scan.

Arrays end in (rings, half-meridians). Any axes before those hold a stack of scans.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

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

    def coverage(self, seen: Mask) -> Floats:
        """The share of the central 6 mm that lies in `seen`."""
        return np.asarray((self.central_area * seen).sum(axis=(-2, -1)))


STANDARD_GRID = Grid(step_mm=0.25, rings=16, meridians=36)


@dataclass(frozen=True, eq=False)
class Maps:
    """At the nodes of `grid`, with NaN where the scan saw nothing."""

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
    def shared(cls, groups: Sequence[Sequence[Self]]) -> Self:
        """Equally large groups as one stack, each on the area that all of its scans saw."""
        layers = np.array([[(m.axial_d, m.sag_mm) for m in group] for group in groups])
        unseen = np.isnan(layers[:, :, :1]).any(axis=1, keepdims=True)
        np.copyto(layers, np.nan, where=unseen)
        return cls(layers[:, :, 0], layers[:, :, 1])

    def __getitem__(self, scans: Any) -> Self:
        return type(self)(self.axial_d[scans], self.sag_mm[scans], self.grid)

    def __sub__(self, earlier: Self) -> Floats:
        """The axial difference map, which covers only what both scans saw."""
        return self.axial_d - earlier.axial_d


def axial_power_d(surface: Surface) -> Floats:
    """At each of the surface's own samples: 337.5 over r·√(1 + s²) / s, for the slope s."""
    slope = _spline_slopes(surface) if surface.slope is None else surface.slope
    return DIOPTRE_MM * slope / (surface.radius_mm * np.sqrt(1 + slope * slope))


def spikes(axial_d: Floats) -> Mask:
    """Samples far from the mean of their two neighbours, along the ring or across the rings."""
    reach, twice_d = _edge_margin(axial_d), 2 * axial_d

    def bent(before_d: Floats, twice_middle_d: Floats, after_d: Floats) -> Mask:
        bend_d = before_d + after_d
        bend_d -= twice_middle_d
        return np.asarray(np.abs(bend_d, out=bend_d) > 2 * _SPIKE_D)

    wrapped = _wrapped(axial_d, reach)
    found = bent(wrapped[..., : -2 * reach], twice_d, wrapped[..., 2 * reach :])
    # The innermost ring is always noisy, so it accuses no neighbour.
    found[..., 2:-1, :] |= bent(axial_d[..., 1:-2, :], twice_d[..., 2:-1, :], axial_d[..., 3:, :])
    return found


def trusted(seen: Mask) -> Mask:
    """Without the samples beside a lid, a gap or the rim, where mires are bent."""
    inside = seen.copy()
    inside[..., :-1, :] &= seen[..., 1:, :]
    inside[..., 1:, :] &= seen[..., :-1, :]
    inside[..., -1, :] = False
    margin = _edge_margin(seen)
    wrapped = _wrapped(seen, margin)
    for shift in range(2 * margin + 1):
        inside &= wrapped[..., shift : shift + seen.shape[-1]]
    return inside


@dataclass(frozen=True, eq=False)
class Powers:
    """A surface's axial powers at its own samples, and which of them to believe."""

    surface: Surface
    axial_d: Floats
    spikes: Mask
    seen: Mask  # and no spike
    trusted: Mask

    @classmethod
    def of(cls, surface: Surface) -> Self:
        axial_d = axial_power_d(surface)
        found = spikes(axial_d)
        seen = ~(np.isnan(axial_d) | found)
        return cls(surface, axial_d, found, seen, trusted(seen))

    def maps(self, grid: Grid = STANDARD_GRID) -> Maps:
        """Linear interpolation that bridges no gap, with sag as the nearly constant sag / r²."""
        left, right, share = between_meridians(self.axial_d.shape[-1], grid.meridians)

        def layers(at: np.ndarray) -> Floats:
            radius_mm = self.surface.radius_mm[..., at]
            axial_d = np.where(self.trusted[..., at], self.axial_d[..., at], np.nan)
            return np.array([radius_mm, axial_d, self.surface.sag_mm[..., at] / radius_mm**2])

        axial_d, shape = _along_meridians(layers(left) * (1 - share) + layers(right) * share, grid)
        unseen = np.isnan(axial_d + shape)
        axial_d[unseen] = shape[unseen] = np.nan
        return Maps(axial_d, shape * grid.radius_mm**2, grid)


def between_meridians(known: int, wanted: int) -> tuple[np.ndarray, np.ndarray, Floats]:
    """For each wanted half-meridian, the known ones on either side, and the second's weight."""
    position = np.arange(wanted) * (known / wanted)
    left = position.astype(int)
    share = position - left
    return left, (left + (share > 0)) % known, share


def _along_meridians(layers: Floats, grid: Grid) -> Floats:
    """Two layers of values, after a first of their radii, at the grid's radii."""
    # One call serves a scan's meridians, laid end to end, each from the vertex to a missing rim.
    first = layers[..., :1, :]
    radius_mm, *values = np.concatenate([first, layers, np.full_like(first, np.nan)], axis=-2)
    radius_mm[..., 0, :] = 0
    offset_mm = np.arange(grid.meridians) * 1000.0
    radius_mm = _reached(radius_mm) + np.arange(radius_mm.shape[-2])[:, None] * 1e-9 + offset_mm
    wanted_mm = (grid.radius_mm + offset_mm).T
    known = np.array([radius_mm.mT, *(layer.mT for layer in values)])
    scans = known.reshape(3, -1, known.shape[-2] * known.shape[-1]).swapaxes(0, 1)
    found = [[np.interp(wanted_mm, scan[0], scan[layer]).T for scan in scans] for layer in (1, 2)]
    return np.array(found).reshape(2, *radius_mm.shape[:-2], grid.rings, grid.meridians)


def _reached(radius_mm: Floats) -> Floats:
    """The furthest radius up to each ring. A loop over rings beats NumPy's own accumulate."""
    reached_mm = radius_mm.copy()
    for inner, outer in pairwise(reached_mm.swapaxes(0, -2)):
        np.fmax(inner, outer, out=outer)
    return reached_mm


def _edge_margin(samples: np.ndarray) -> int:
    return max(1, round(_EDGE_MARGIN_DEG / 360 * int(samples.shape[-1])))


def _wrapped(rings: np.ndarray, margin: int) -> np.ndarray:
    """With each end continued around the ring."""
    return np.concatenate([rings[..., -margin:], rings, rings[..., :margin]], axis=-1)


def _slope(axial_d: Floats, radius_mm: Floats) -> Floats:
    sine = np.clip(axial_d * radius_mm / DIOPTRE_MM, -_STEEPEST_SINE, _STEEPEST_SINE)
    return sine / np.sqrt(1 - sine * sine)


def _spline_slopes(surface: Surface) -> Floats:
    """Slopes of a cubic spline along each half-meridian, flat at the vertex, parabolic at its end.

    Every half-meridian has its own knots, which SciPy would fit one at a time. Here each is a
    column, and they share one sweep of the tridiagonal solver.
    """
    by_ring = np.moveaxis(surface.radius_mm + 0 * surface.sag_mm, -2, 0)  # NaN where either is
    radius_mm = by_ring.reshape(len(by_ring), -1)
    sag_mm = np.moveaxis(surface.sag_mm, -2, 0).reshape(radius_mm.shape)
    knot = radius_mm > 1e-3
    knot[1:] &= ~(radius_mm[1:] <= _reached(radius_mm[:-1]) + 1e-3)  # or the mires cross
    slopes = _unbroken_slopes(radius_mm, sag_mm, knot)
    if (broken := np.flatnonzero((knot[1:] > knot[:-1]).any(axis=0))).size:
        gapless = np.argsort(~knot[:, broken], axis=0, kind="stable"), broken
        slopes[gapless] = _unbroken_slopes(radius_mm[gapless], sag_mm[gapless], knot[gapless])
    return np.ascontiguousarray(np.moveaxis(slopes.reshape(by_ring.shape), 0, -2))


def _unbroken_slopes(radius_mm: Floats, sag_mm: Floats, knot: Mask) -> Floats:
    """For columns whose knots come first. The equations are divided by the steps' widths."""
    weight, pull = np.zeros((2, len(knot) + 1, knot.shape[1]))
    np.divide(1, np.diff(radius_mm, axis=0, prepend=0), out=weight[:-1], where=knot)
    np.multiply(np.diff(sag_mm, axis=0, prepend=0), weight[:-1] ** 2, out=pull[:-1], where=knot)
    # A last knot's row reads: the slope before it, plus its own, is twice the chord.
    goes_on = weight[1:] != 0
    diagonal = weight[:-1] * (1 + goes_on) + 2 * weight[1:] + ~knot
    slope = pull[:-1] * (2 + goes_on) + 3 * pull[1:]
    factor = np.empty_like(slope)
    for row in range(1, len(slope)):
        np.divide(weight[row], diagonal[row - 1], out=factor[row])
        diagonal[row] -= factor[row] * weight[row]
        slope[row] -= factor[row] * slope[row - 1]
    slope /= diagonal
    for row in range(len(slope) - 1, 0, -1):
        slope[row - 1] -= factor[row] * slope[row]
    slope[~knot] = np.nan
    return np.asarray(slope)
