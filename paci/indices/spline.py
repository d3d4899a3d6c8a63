"""The slopes of a surface that was measured as heights."""

from itertools import pairwise

import numpy as np

from paci.exam import Floats, Mask, Surface


def spline_slopes(surface: Surface) -> Floats:
    """Slopes of a cubic spline along each half-meridian, flat at the vertex, parabolic at its end.

    Every half-meridian has its own knots, which SciPy would fit one at a time. Here each is a
    column, and they share one sweep of the tridiagonal solver.
    """
    by_ring = np.moveaxis(surface.radius_mm + 0 * surface.sag_mm, -2, 0)  # NaN where either is
    radius_mm = by_ring.reshape(len(by_ring), -1)
    sag_mm = np.moveaxis(surface.sag_mm, -2, 0).reshape(radius_mm.shape)
    knot = radius_mm > 1e-3
    knot[1:] &= ~(radius_mm[1:] <= reached_mm(radius_mm[:-1]) + 1e-3)  # or the mires cross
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


def reached_mm(radius_mm: Floats) -> Floats:
    """The furthest radius up to each ring. A loop over rings beats NumPy's own accumulate."""
    furthest_mm = radius_mm.copy()
    for inner, outer in pairwise(furthest_mm.swapaxes(0, -2)):
        np.fmax(inner, outer, out=outer)
    return furthest_mm
