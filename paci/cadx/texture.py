"""The scaling index: an image's local dimension, as points in position and grey level."""

from itertools import product
from math import isfinite, sqrt

import numpy as np
from numpy.typing import ArrayLike

from paci.errors import InvalidInput
from paci.exam import Floats

PERCENTILES = tuple(range(10, 100, 10))
_FARTHEST_U = 18.0  # all points beyond it together move an index by about 1e-5 at most
_NO_WEIGHT_U = 60.0  # the exponential is slow where it underflows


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
    reaches = [min(int(radius * sqrt(_FARTHEST_U)), size - 1) for size in grey.shape]
    # Laid out in a line, with a gap after each row, a neighbour is a fixed step away.
    gaps = [(0, 0), *((0, reach) for reach in reaches[1:])]
    padded = np.pad(np.where(present, grey, np.nan), gaps, constant_values=np.nan).copy("C")
    line, strides = padded.ravel(), np.array(padded.strides) // padded.itemsize
    weights, moments = np.ones(line.size, np.float32), np.zeros(line.size, np.float32)
    for offset in product(*(range(-reach, reach + 1) for reach in reaches)):
        spatial_u = sum(n * n for n in offset) / radius**2
        if spatial_u > _FARTHEST_U or offset <= (0,) * grey.ndim:  # each pair is met once
            continue
        step = strides @ offset
        with np.errstate(over="ignore"):
            u = np.square((line[step:] - line[:-step]).astype(np.float32))
        u = np.fmin(u + spatial_u, _NO_WEIGHT_U)  # which NaN becomes too
        weight = np.exp(-u)
        u *= weight
        for end in (slice(step, None), slice(-step)):
            weights[end] += weight
            moments[end] += u
    indices = (2 * moments / weights).reshape(padded.shape)[tuple(map(slice, grey.shape))]
    return np.where(present, indices.astype(float), np.nan)


def scaling_quantiles(
    array: ArrayLike, radius: float = 1.0, *, grey_scale: float = 1.0, mask: ArrayLike | None = None
) -> Floats:
    """The 10th to 90th percentiles of the scaling index: the paper's nine features."""
    indices = scaling_index(array, radius, grey_scale=grey_scale, mask=mask)
    if not (known := indices[~np.isnan(indices)]).size:
        raise InvalidInput("the array has no point: all of it is masked or NaN")
    return np.asarray(np.percentile(known, PERCENTILES))
