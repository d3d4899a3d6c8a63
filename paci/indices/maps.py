"""Power and height maps of a surface, on a polar grid that is the same for every scan.

Arrays end in (rings, half-meridians). Any axes before those hold a stack of scans.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from paci.exam import DIOPTRE_MM, Floats, Mask, Surface, directions
from paci.indices.spline import reached_mm, spline_slopes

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
    slope = spline_slopes(surface) if surface.slope is None else surface.slope
    return DIOPTRE_MM * slope / (surface.radius_mm * np.sqrt(1 + slope * slope))


def spikes(axial_d: Floats) -> Mask:
    """Samples far from the mean of their two neighbours, along the ring or across the rings."""
    reach = _edge_margin(axial_d)

    def is_bent(before_d: Floats, middle_d: Floats, after_d: Floats) -> Mask:
        return np.asarray(np.abs((before_d + after_d) / 2 - middle_d) > _SPIKE_D)

    wrapped = _wrapped(axial_d, reach)
    found = is_bent(wrapped[..., : -2 * reach], axial_d, wrapped[..., 2 * reach :])
    # The innermost ring is always noisy, so it accuses no neighbour.
    inner_d, middle_d, outer_d = axial_d[..., 1:-2, :], axial_d[..., 2:-1, :], axial_d[..., 3:, :]
    found[..., 2:-1, :] |= is_bent(inner_d, middle_d, outer_d)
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
    """From layers of radius, power and shape, the last two at the grid's radii."""
    # One call serves a scan's meridians, laid end to end, each from the vertex to a missing rim.
    first = layers[..., :1, :]
    layers = np.concatenate([first, layers, np.full_like(first, np.nan)], axis=-2)
    layers[0, ..., 0, :] = 0
    offset_mm = np.arange(grid.meridians) * 1000.0
    layers[0] = reached_mm(layers[0]) + np.arange(layers.shape[-2])[:, None] * 1e-9 + offset_mm
    wanted_mm = grid.radius_mm + offset_mm
    radii_mm, *values = layers.mT.reshape(3, -1, layers.shape[-2] * grid.meridians)
    found = [list(map(partial(np.interp, wanted_mm), radii_mm, layer)) for layer in values]
    return np.reshape(found, (2, *layers.shape[1:-2], *wanted_mm.shape))


def _edge_margin(samples: np.ndarray) -> int:
    return max(1, round(_EDGE_MARGIN_DEG / 360 * int(samples.shape[-1])))


def _wrapped(rings: np.ndarray, margin: int) -> np.ndarray:
    """With each end continued around the ring."""
    return np.concatenate([rings[..., -margin:], rings, rings[..., :margin]], axis=-1)


def _slope(axial_d: Floats, radius_mm: Floats) -> Floats:
    sine = np.clip(axial_d * radius_mm / DIOPTRE_MM, -_STEEPEST_SINE, _STEEPEST_SINE)
    return sine / np.sqrt(1 - sine * sine)
