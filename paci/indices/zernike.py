"""Zernike terms of the corneal wavefront: 6 mm zone, sixth order, ANSI Z80.28 order and norm."""

from functools import cache
from math import comb, sqrt

import numpy as np

from paci.exam import Floats
from paci.indices.maps import Grid, Maps

ZONE_RADIUS_MM = 3.0
TERMS = tuple((n, m) for n in range(7) for m in range(-n, n + 1, 2))
DIOPTRES_PER_UM = 4 * sqrt(3) / ZONE_RADIUS_MM**2  # the defocus that has the same RMS
_WAVEFRONT_UM_PER_MM = 376.0  # the cornea's refractive index less that of air
_MIN_SEEN = 0.65  # of the zone's area; with less, the fit extrapolates


def zernike_um(maps: Maps) -> Floats:
    """Coefficients of `TERMS` for the height in front of the vertex, as (..., terms).

    The scans along a stack's last axis are fitted on the area that they all saw. NaN where that
    is too little.
    """
    basis, area = _basis(maps.grid)
    stack = maps.sag_mm.shape[:-2]
    height_mm = -maps.sag_mm.reshape(*(stack or (1,)), -1)[..., : len(area)]
    seen = ~np.isnan(height_mm).any(axis=-2, keepdims=True)
    enough = (area * seen).sum(axis=-1, keepdims=True) >= _MIN_SEEN
    weighted = basis.T * (area * (seen | ~enough))  # a fit that is not kept must still be solvable
    fitted_mm = np.linalg.solve(weighted @ basis, weighted @ np.where(seen, height_mm, 0).mT).mT
    return np.where(enough, fitted_mm * _WAVEFRONT_UM_PER_MM, np.nan).reshape(*stack, len(TERMS))


def coma_um(terms_um: Floats) -> Floats:
    return np.hypot(terms_um[..., TERMS.index((3, -1))], terms_um[..., TERMS.index((3, 1))])


def higher_order_rms_um(terms_um: Floats) -> Floats:
    return np.asarray(np.linalg.norm(terms_um[..., TERMS.index((3, -3)) :], axis=-1))


@cache
def _basis(grid: Grid) -> tuple[Floats, Floats]:
    """The polynomials at the zone's nodes, and each node's share of the zone's area."""
    nodes = grid.position_mm.ravel() / ZONE_RADIUS_MM
    nodes = nodes[np.abs(nodes) <= 1 + 1e-9]
    rho, theta = np.abs(nodes), np.angle(nodes)
    columns = []
    for n, m in TERMS:
        half = (n - abs(m)) // 2
        radial = sum(
            (-1) ** k * comb(n - k, k) * comb(n - 2 * k, half - k) * rho ** (n - 2 * k)
            for k in range(half + 1)
        )
        angular = np.cos(m * theta) if m >= 0 else np.sin(-m * theta)
        columns.append(sqrt((2 if m else 1) * (n + 1)) * radial * angular)
    area = np.where(rho > 1 - 1e-9, rho / 2, rho)  # the rim's nodes stand for half a step
    return np.column_stack(columns), area / area.sum()
