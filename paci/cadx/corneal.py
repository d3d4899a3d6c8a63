"""A cornea's features: its indices, its Zernike terms, and the texture of its curvature map.

None changes with a mirror, so right and left eyes are alike. Sizes are compressed, or a few
advanced cones would set every scale.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from paci.cadx.texture import PERCENTILES, scaling_quantiles
from paci.exam import Floats
from paci.indices.maps import STANDARD_GRID, Maps
from paci.indices.zernike import TERMS, ZONE_RADIUS_MM, zernike_um

FEATURES_VERSION = 1  # raise it with any change: models of another version stop scoring
GREY_SCALE = 1.0  # a dioptre of mean curvature counts as one pixel
_PIXEL_MM = 0.25

_LEVELS = (
    "k1_d",
    "k2_d",
    "kmax_d",
    "zonal_kmax_d",
    "central_k_d",
    "thinnest_um",
    "back_radius_3mm_mm",
)
_SIZES = {  # each with about its noise, below which it is not compressed
    "cone_index_d": 0.05,
    "hoa_rms_um": 0.05,
    "i_s_d": 0.3,
    "kisa_pct": 1.0,
    **dict.fromkeys(
        ("pi_1_uncapped", "pi_2_uncapped", "pi_3_uncapped", "sl", "ar_1", "ar_4"), 10.0
    ),
}
_ZERNIKE_NOISE_UM = 0.05
# The terms that a mirror leaves alone keep their sign, which tells inferior from superior.
_SIGNED = [(n, m) for n, m in TERMS if (n > 2 or m == 2) and (m < 0) == (m % 2 == 1)]
_MODES = [(n, m) for n, m in TERMS if n > 1 and m > 0]

INDICES = (*_LEVELS, *_SIZES)
NAMES = (
    *INDICES,
    *(f"zernike_{n}_{m}" for n, m in _SIGNED),
    *(f"zernike_size_{n}_{m}" for n, m in _MODES),
    *(f"scaling_index_{percent}" for percent in PERCENTILES),
)


def corneal_features(
    values: Mapping[Any, Any], maps: Maps | None, grey_scale: float = GREY_SCALE
) -> Floats:
    """In the order of `NAMES`, with NaN for what the exam cannot give."""
    indices = np.array([values.get(name) for name in INDICES], dtype=float)
    indices[len(_LEVELS) :] = np.arcsinh(indices[len(_LEVELS) :] / list(_SIZES.values()))
    if maps is None:
        return np.pad(indices, (0, len(NAMES) - len(INDICES)), constant_values=np.nan)
    terms_um = dict(zip(TERMS, zernike_um(maps), strict=True))
    zernike = [terms_um[term] for term in _SIGNED]
    zernike += [np.hypot(terms_um[n, m], terms_um[n, -m]) for n, m in _MODES]
    image_d = _as_image(maps.mean_power_d)
    texture = np.full(len(PERCENTILES), np.nan)
    if not np.isnan(image_d).all():
        texture = scaling_quantiles(image_d, grey_scale=grey_scale)
    return np.concatenate([indices, np.arcsinh(np.divide(zernike, _ZERNIKE_NOISE_UM)), texture])


def _as_image(polar: Floats) -> Floats:
    """The central 6 mm on square pixels, by bilinear interpolation."""
    rings, meridians, weights = _pixels()
    return np.asarray((polar[rings, meridians] * weights).sum(axis=(0, 1)))


@cache
def _pixels() -> tuple[np.ndarray, np.ndarray, Floats]:
    """Each pixel's four nodes of the standard grid, and their weights: NaN outside the zone."""
    axis_mm = np.arange(-ZONE_RADIUS_MM + _PIXEL_MM / 2, ZONE_RADIUS_MM, _PIXEL_MM)
    at_mm, grid = axis_mm + 1j * axis_mm[:, None], STANDARD_GRID
    outward, ring = np.modf(np.clip(np.abs(at_mm) / grid.step_mm - 1, 0, grid.rings - 2))
    around, meridian = np.modf(np.angle(at_mm) % (2 * np.pi) / (2 * np.pi) * grid.meridians)
    rings = np.array([ring, ring + 1], dtype=int)[:, None]
    meridians = np.array([meridian, meridian + 1], dtype=int)[None] % grid.meridians
    weights = np.array([1 - outward, outward])[:, None] * np.array([1 - around, around])[None]
    return rings, meridians, np.where(np.abs(at_mm) <= ZONE_RADIUS_MM, weights, np.nan)
