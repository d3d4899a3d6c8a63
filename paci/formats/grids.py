"""Square maps, indexed [y, x] with both ascending along `axis_mm`, as surfaces on rings."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paci.exam import Floats, Rings, Surface, Thickness, directions

_STEP_MM = 0.1
_RADII_MM = np.tile(np.arange(1, 46)[:, None] * _STEP_MM, 180)
_THREE_MM_RING = slice(14, 15)


def surface_from_radii(axis_mm: Floats, axial_radius_mm: Floats) -> Surface:
    axial_mm = _on_rings(axis_mm, axial_radius_mm)
    sine = _RADII_MM / np.where(axial_mm > _RADII_MM * 1.01, axial_mm, np.nan)
    return _surface(sine / np.sqrt(1 - sine**2), is_coarse=False)


def surface_from_heights(axis_mm: Floats, sag_mm: Floats) -> Surface:
    """Heights are rounded, so slopes come from local cubics."""
    steps = np.arange(-5, 6)
    smooth, rise = np.linalg.pinv(np.vander(steps, 4, increasing=True))[:2]
    windows = sliding_window_view(sag_mm, (len(steps), len(steps)))
    gradient = np.array([smooth @ windows @ rise, rise @ windows @ smooth]) / np.ptp(axis_mm[:2])
    middle, inner_mm = len(windows) // 2, axis_mm[steps[-1] : steps[0]]
    by_x, by_y = (_on_rings(inner_mm, part - part[middle, middle]) for part in gradient)
    cos, sin = directions(_RADII_MM.shape[1])
    return _surface(by_x * cos + by_y * sin, is_coarse=True)


def thickness_on_rings(axis_mm: Floats, thickness_um: Floats) -> Thickness:
    return Thickness(_RADII_MM, _on_rings(axis_mm, thickness_um))


def _surface(slope: Floats, *, is_coarse: bool) -> Surface:
    sag_mm = (slope.cumsum(axis=0) - slope / 2) * _STEP_MM  # trapezia from the vertex
    return Surface(_RADII_MM, sag_mm, _THREE_MM_RING, slope, is_coarse)


def _on_rings(axis_mm: Floats, values: Floats) -> Floats:
    """Bilinear interpolation. SciPy's takes longer to import than a whole command may."""
    at = Rings.from_radii(_RADII_MM)
    position = (np.array([at.y_mm, at.x_mm]) - axis_mm[0]) / (axis_mm[1] - axis_mm[0])
    padded = np.pad(values, 1, constant_values=np.nan)
    (down, across), corner = np.modf(np.clip(position + 1, 0, len(values) + 0.5))
    row, column = corner.astype(int)
    low, high = (
        padded[at_row, column] * (1 - across) + padded[at_row, column + 1] * across
        for at_row in (row, row + 1)
    )
    return np.asarray(low * (1 - down) + high * down)
