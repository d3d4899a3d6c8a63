"""Sim-K, Kmax, zonal powers and the classic keratoconus indices."""

from functools import cache

import numpy as np

from paci.exam import DIOPTRE_MM, Floats, Rings
from paci.indices.maps import Grid, Maps, Powers
from paci.indices.placido import DIAGNOSES

KMAX_REACH_MM = 4.0
ZONE_RADIUS_MM = 1.0
_ZONE_REACH_MM = 3.0  # of a zone's centre from the vertex
_MIN_ZONE_SEEN = 0.7
_MIN_RING_SEEN = 0.6
_I_S_RADII_MM = (2.0, 3.0)
_I_S_ANGLES_DEG = np.array([30, 60, 90, 120, 150])
_KISA_NORMAL_K_D = 47.2
_CUT_OFFS = {"central K": (47.2, 48.7), "I-S": (1.4, 1.9), "KISA%": (60, 100)}  # suspect, irregular


def sim_k(powers: Powers) -> dict[str, float]:
    """The perpendicular meridians that differ most, by axial radii (not powers) in the K zone."""
    rings = powers.surface.sim_k_rings
    zone_d = powers.despiked_d[rings]
    seen = zone_d > 0
    wanted = rings.stop - rings.start
    if len(zone_d) < wanted or (seen.mean(axis=1) < _MIN_RING_SEEN).any():
        return {}
    angle_deg = np.arange(zone_d.shape[1]) * 360 / zone_d.shape[1]
    rings_mm = [np.zeros_like(angle_deg)]
    for ring_d, known in zip(zone_d, seen, strict=True):
        # A gap is bridged in the step from the ring inside, which keeps that ring's astigmatism.
        step_mm = DIOPTRE_MM / ring_d[known] - rings_mm[-1][known]
        if not known.all():
            step_mm = np.interp(angle_deg, angle_deg[known], step_mm, period=360)
        rings_mm.append(rings_mm[-1] + step_mm)
    half_meridians_mm = np.interp(np.arange(360), angle_deg, sum(rings_mm) / wanted, period=360)
    meridians_mm = half_meridians_mm.reshape(2, 180).mean(axis=0)
    steep = int(np.argmax(np.roll(meridians_mm, 90) - meridians_mm))
    return {
        "k1_d": DIOPTRE_MM / meridians_mm[steep - 90],
        "k2_d": DIOPTRE_MM / meridians_mm[steep],
        "steep_axis_deg": steep,
    }


def kmax(powers: Powers) -> dict[str, float]:
    """The steepest axial power and its place, leaving out the noisy innermost ring."""
    candidates_d = np.where(powers.surface.radius_mm <= KMAX_REACH_MM, powers.trusted_d, np.nan)
    candidates_d[0] = np.nan
    if np.isnan(candidates_d).all():
        return {}
    peak = np.unravel_index(np.nanargmax(candidates_d), candidates_d.shape)
    place_mm = powers.surface.radius_mm[peak] * np.exp(2j * np.pi * peak[1] / candidates_d.shape[1])
    return {"kmax_d": candidates_d[peak], "kmax_x_mm": place_mm.real, "kmax_y_mm": place_mm.imag}


def zonal_kmax_d(maps: Maps) -> Floats:
    """The highest mean axial power over any 2 mm disc, for one scan or each of a stack."""
    seen = maps.seen
    # The discs along a ring are one disc turned, so summing over them is a circular correlation.
    spectra = np.fft.rfft([np.where(seen, maps.axial_d, 0), seen])
    sums = np.fft.irfft(np.matvec(_zones(maps.grid), spectra.mT), maps.grid.meridians, axis=-2)
    total_d, share = sums.reshape(*sums.shape[:-2], -1)
    mean_d = total_d / np.where(share >= _MIN_ZONE_SEEN, share, np.nan)
    return np.asarray(np.fmax.reduce(mean_d, axis=-1), dtype=float)


def power_spread_d(maps: Maps) -> Floats:
    """The standard deviation of mean curvature over the central 6 mm: 0 for a sphere."""
    power_d = maps.mean_power_d
    area = np.where(np.isnan(power_d), 0, maps.grid.central_area)
    power_d = np.where(area > 0, power_d, 0)

    def mean(values: Floats) -> Floats:
        total = area.sum(axis=(-2, -1))
        return np.asarray((values * area).sum(axis=(-2, -1)) / np.where(total > 0, total, np.nan))

    return np.sqrt(mean((power_d - mean(power_d)[..., None, None]) ** 2))


def zone_radius_mm(powers: Powers, centre_mm: complex) -> float:
    """The mean axial radius over the 3 mm disc around a point."""
    radius_mm = powers.surface.radius_mm
    at = Rings.from_radii(radius_mm)
    zone = np.abs(at.x_mm + 1j * at.y_mm - centre_mm) <= 1.5
    seen = zone & (powers.despiked_d > 0)
    if radius_mm[seen].sum() <= 0.9 * radius_mm[zone].sum():
        return np.nan
    return float(np.average(DIOPTRE_MM / powers.despiked_d[seen], weights=radius_mm[seen]))


def screen(
    central_d: float | None, i_s: float | None, kisa: float | None
) -> tuple[str | None, str]:
    """A diagnosis by the classic indices, and which it rests on. `normal` needs all three."""
    known = {
        name: x for name, x in zip(_CUT_OFFS, (central_d, i_s, kisa), strict=True) if x is not None
    }
    grade = max((sum(x >= cut for cut in _CUT_OFFS[name]) for name, x in known.items()), default=0)
    return DIAGNOSES[grade] if grade or len(known) == 3 else None, ", ".join(known)


def central_k_d(maps: Maps) -> float:
    """The mean axial power of the central 1.5 mm."""
    central_d = maps.axial_d[maps.grid.radius_mm[:, 0] <= 0.75]
    return float(np.nanmean(central_d)) if np.isfinite(central_d).mean() > 0.5 else np.nan


def i_s_d(maps: Maps) -> float:
    """Five inferior less five superior powers, 3 mm from the centre and 30° apart.

    Where a lid hides a point, it and its mirror image both move inwards, but not past 2 mm. Three
    of the five pairs must remain.
    """
    radius_mm = maps.grid.radius_mm[:, 0]
    band_d = maps.axial_d[(radius_mm >= _I_S_RADII_MM[0]) & (radius_mm <= _I_S_RADII_MM[1])]
    superior = _I_S_ANGLES_DEG * maps.grid.meridians // 360
    pairs_d = (band_d[:, -superior] - band_d[:, superior])[::-1]
    outermost_d = pairs_d[np.isnan(pairs_d).argmin(axis=0), np.arange(len(superior))]
    return float(np.nanmean(outermost_d)) if np.isfinite(outermost_d).sum() >= 3 else np.nan


def srax_deg(powers: Powers) -> float:
    """How far the steepest half-meridians above and below the horizontal are from a straight line.

    Half-meridians are averaged over the rings within 3 mm that are nearly whole.
    """
    seen = np.isfinite(powers.trusted_d) & (powers.surface.radius_mm <= 3.0)
    seen &= seen.mean(axis=1, keepdims=True) >= 0.9
    whole = seen.any(axis=1)
    counts = seen.sum(axis=0)
    if whole.sum() < 5:
        return np.nan
    rings_d = np.where(seen, powers.trusted_d, np.nan)[whole]
    excess_d = np.nansum(rings_d - np.nanmean(rings_d, axis=1, keepdims=True), axis=0)
    profile_d = np.where(counts > 0, excess_d / np.maximum(counts, 1), -np.inf)
    half = len(profile_d) // 2
    skew = abs(int(profile_d[:half].argmax()) - int(profile_d[half:].argmax()))
    return skew * 360 / len(profile_d)


def kisa_pct(central_d: float, i_s: float, astigmatism_d: float, srax: float) -> float:
    """KISA% (Rabinowitz and Rasheed 1999). K counts by its excess, and no factor is under 1."""
    factors = [central_d - _KISA_NORMAL_K_D, abs(i_s), abs(astigmatism_d), srax]
    return float(np.maximum(factors, 1).prod() * 100 / 300)


@cache
def _zones(grid: Grid) -> np.ndarray:
    """(frequencies, centres, rings): each node's share of a disc on +x, which has a soft edge."""
    centres_mm = grid.radius_mm[grid.radius_mm <= _ZONE_REACH_MM + 1e-9][:, None, None]
    inside = (ZONE_RADIUS_MM - np.abs(grid.position_mm - centres_mm)) / grid.step_mm + 0.5
    area = np.clip(inside, 0, 1) * grid.radius_mm
    spectra = np.fft.rfft(area / area.sum(axis=(1, 2), keepdims=True))
    return np.ascontiguousarray(spectra.conj().transpose(2, 0, 1))
