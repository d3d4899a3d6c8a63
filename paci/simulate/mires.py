"""Mire patterns drawn directly, with the parameters of rPACI's simulator."""

import math

import numpy as np

from paci.errors import InvalidInput
from paci.exam import Rings, directions

_MAX_POINTS = 1_000_000


def simulate_mires(
    rings: int = 15,
    points_per_ring: int = 256,
    diameter_mm: float = 12.0,
    radii_perturbation: float = 0.0,
    displacement_mm: float = 0.0,
    displacement_angle_deg: float = 0.0,
    displacement_perturbation: float = 0.0,
    axis_ratio: float = 1.0,
    rotation_deg: float = 0.0,
    noise: float = 0.0,
    seed: int = 0,
) -> Rings:
    """Evenly spaced rings, optionally drifting off centre, elliptic and noisy.

    Ring k of N has k/N of the half diameter as its radius and k/N of the displacement as its
    centre. Perturbations are Gaussian, in sixths of the first ring's value; noise is in tenths of
    diameter / N.
    """
    scales = (radii_perturbation, displacement_mm, displacement_perturbation, noise, seed)
    if rings < 1 or points_per_ring < 5 or rings * points_per_ring > _MAX_POINTS:
        raise InvalidInput(f"give 1 ring or more, of 5 points or more, {_MAX_POINTS:,} at most")
    if not (0 < diameter_mm < math.inf and 0 < axis_ratio < math.inf):
        raise InvalidInput("the diameter and the axis ratio must be positive")
    if not all(0 <= scale < math.inf for scale in scales):
        raise InvalidInput("displacement, perturbations, noise and seed must be 0 or more")

    rng = np.random.default_rng(seed)
    steps = np.arange(1, rings + 1)
    radius_mm = (steps + rng.normal(0, radii_perturbation / 6, rings)) * diameter_mm / 2 / rings
    drift_mm = (
        (steps + rng.normal(0, displacement_perturbation / 6, rings)) * displacement_mm / rings
    )
    cos, sin = directions(points_per_ring)
    outline = (cos + 1j * axis_ratio * sin) * _turn(rotation_deg)
    points = radius_mm[:, None] * outline + drift_mm[:, None] * _turn(displacement_angle_deg)
    jitter = rng.normal(0, noise * 0.1 * diameter_mm / rings, (2, *points.shape))
    points = points + jitter[0] + 1j * jitter[1]
    points *= diameter_mm / 2 / np.abs(points).max()
    return Rings(points.real, points.imag)


def _turn(angle_deg: float) -> complex:
    return complex(np.exp(1j * math.radians(angle_deg)))
