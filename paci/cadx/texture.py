"""The scaling index: an image's local dimension, as points in position and grey level."""

from itertools import product
from math import isfinite, sqrt

import numpy as np
from numpy.typing import ArrayLike

from paci.errors import InvalidInput
from paci.exam import Floats

PERCENTILES = tuple(range(10, 100, 10))
_FARTHEST_U = 18.0  # all points beyond it together move an index by under 1e-5
_NO_WEIGHT_U = 100.0  # the exponential is slow where it underflows


def scaling_index(
    array: ArrayLike, radius: float = 1.0, *, grey_scale: float = 1.0, mask: ArrayLike | None = None
) -> Floats:
    """Each element's 2 Σ u e^(-u) / Σ e^(-u), with u = (distance / radius)², in any dimension.

    A grey level of 1 counts as `grey_scale` elements of distance. NaNs, and elements outside
    `mask`, are no points: they weigh on no other, and their own index is NaN.
    """
    for name, value in {"radius": radius, "grey scale": grey_scale}.items():
        if not (isfinite(value) and value > 0):
            raise InvalidInput(f"the {name} must be a positive number, not {value}")
    grey = np.atleast_1d(np.asarray(array, dtype=float)) * (grey_scale / radius)
    if mask is not None and np.shape(mask) != grey.shape:
        raise InvalidInput(f"the mask has the shape {np.shape(mask)}, and the array {grey.shape}")
    present = np.isfinite(grey) & (True if mask is None else np.asarray(mask, dtype=bool))
    grey = np.where(present, grey, np.nan)

    weights, moments = np.ones(grey.shape), np.zeros(grey.shape)
    reaches = [min(int(radius * sqrt(_FARTHEST_U)), size - 1) for size in grey.shape]
    for offset in product(*(range(-reach, reach + 1) for reach in reaches)):
        spatial_u = sum(step * step for step in offset) / radius**2
        if offset <= (0,) * grey.ndim or spatial_u > _FARTHEST_U:  # each pair is met once
            continue
        here, there = (
            tuple(slice(side * n, None) if side * n >= 0 else slice(side * n) for n in offset)
            for side in (-1, 1)
        )
        u = np.fmin(np.square(grey[here] - grey[there]) + spatial_u, _NO_WEIGHT_U)  # NaN too
        weight = np.exp(-u)
        u *= weight
        for end in (here, there):
            weights[end] += weight
            moments[end] += u
    return np.where(present, 2 * moments / weights, np.nan)


def scaling_quantiles(
    array: ArrayLike, radius: float = 1.0, *, grey_scale: float = 1.0, mask: ArrayLike | None = None
) -> Floats:
    """The 10th to 90th percentiles of the scaling index: the paper's nine features."""
    indices = scaling_index(array, radius, grey_scale=grey_scale, mask=mask)
    if not (known := indices[~np.isnan(indices)]).size:
        raise InvalidInput("the array has no point: all of it is masked or NaN")
    return np.asarray(np.percentile(known, PERCENTILES))
