"""Sim-K, Kmax, zonal powers and the classic keratoconus indices.

Each measure has a value for every scan of a stack: NaN where too little of the cornea was seen.
"""

from functools import cache

import numpy as np

from paci.exam import DIOPTRE_MM, Floats, Mask, Rings, directions
from paci.indices.maps import Grid, Maps, Powers, between_meridians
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


def sim_k(powers: Powers) -> dict[str, Floats]:
    """The perpendicular meridians that differ most, by axial radii (not powers) in the K zone."""
    rings = powers.surface.sim_k_rings
    zone_d = powers.axial_d[:, rings]
    seen = powers.seen[:, rings] & (zone_d > 0)
    is_known = (seen.mean(axis=-1) >= _MIN_RING_SEEN).sum(axis=-1) == rings.stop - rings.start
    zone_mm = DIOPTRE_MM / np.where(seen & is_known[:, None, None], zone_d, np.nan)
    meridians = np.arange(seen.shape[-1])
    for scan, ring in np.argwhere(~seen.all(axis=-1) & is_known[:, None]):
        # A gap is bridged in the step from the ring inside, which keeps that ring's astigmatism.
        known, inside_mm = seen[scan, ring], zone_mm[scan, ring - 1] if ring else 0
        step_mm = (zone_mm[scan, ring] - inside_mm)[known]
        bridged_mm = np.interp(meridians, meridians[known], step_mm, period=len(meridians))
        zone_mm[scan, ring] = inside_mm + bridged_mm
    mean_mm = zone_mm.sum(axis=1) / (rings.stop - rings.start)
    left, right, share = between_meridians(len(meridians), 360)
    by_degree_mm = mean_mm[:, left] * (1 - share) + mean_mm[:, right] * share
    meridians_mm = (by_degree_mm[:, :180] + by_degree_mm[:, 180:]) / 2
    steep = np.argmax(np.roll(meridians_mm, 90, axis=-1) - meridians_mm, axis=-1)
    return {
        "k1_d": DIOPTRE_MM / _pick(meridians_mm, steep - 90),
        "k2_d": DIOPTRE_MM / _pick(meridians_mm, steep),
        "steep_axis_deg": np.where(is_known, steep, np.nan),
    }


def kmax(powers: Powers) -> dict[str, Floats]:
    """The steepest axial power and its place, leaving out the noisy innermost ring."""
    radius_mm = powers.surface.radius_mm
    eligible = powers.trusted & (radius_mm <= KMAX_REACH_MM)
    eligible[:, 0] = False
    peak = np.where(eligible, powers.axial_d, -np.inf).reshape(len(eligible), -1).argmax(axis=-1)
    peak_d, out_mm = np.where(
        _pick(eligible, peak), [_pick(powers.axial_d, peak), _pick(radius_mm, peak)], np.nan
    )
    cos, sin = (part[peak % len(part)] for part in directions(radius_mm.shape[-1]))
    return {"kmax_d": peak_d, "kmax_x_mm": out_mm * cos, "kmax_y_mm": out_mm * sin}


def zonal_kmax_d(maps: Maps) -> Floats:
    """The highest mean axial power over any 2 mm disc."""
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
    """The mean axial radius over the 3 mm disc around a point, for one scan."""
    radius_mm = powers.surface.radius_mm
    at = Rings.from_radii(radius_mm)
    zone = np.abs(at.x_mm + 1j * at.y_mm - centre_mm) <= 1.5
    seen = zone & powers.seen & (powers.axial_d > 0)
    if radius_mm[seen].sum() <= 0.9 * radius_mm[zone].sum():
        return np.nan
    return float(np.average(DIOPTRE_MM / powers.axial_d[seen], weights=radius_mm[seen]))


def screen(
    central_d: float | None, i_s: float | None, kisa: float | None
) -> tuple[str | None, str]:
    """A diagnosis by the classic indices, and which it rests on. `normal` needs all three."""
    known = {
        name: x for name, x in zip(_CUT_OFFS, (central_d, i_s, kisa), strict=True) if x is not None
    }
    grade = max((sum(x >= cut for cut in _CUT_OFFS[name]) for name, x in known.items()), default=0)
    return DIAGNOSES[grade] if grade or len(known) == 3 else None, ", ".join(known)


def central_k_d(maps: Maps) -> Floats:
    """The mean axial power of the central 1.5 mm."""
    central_d = maps.axial_d[:, maps.grid.radius_mm[:, 0] <= 0.75].reshape(len(maps.axial_d), -1)
    return _mean(central_d, np.isfinite(central_d), at_least=central_d.shape[-1] // 2 + 1)


def i_s_d(maps: Maps) -> Floats:
    """Five inferior less five superior powers, 3 mm from the centre and 30° apart.

    Where a lid hides a point, it and its mirror image both move inwards, but not past 2 mm. Three
    of the five pairs must remain.
    """
    radius_mm = maps.grid.radius_mm[:, 0]
    band_d = maps.axial_d[:, (radius_mm >= _I_S_RADII_MM[0]) & (radius_mm <= _I_S_RADII_MM[1])]
    superior = _I_S_ANGLES_DEG * maps.grid.meridians // 360
    pairs_d = (band_d[..., -superior] - band_d[..., superior])[:, ::-1]
    outermost = np.isnan(pairs_d).argmin(axis=1, keepdims=True)
    outermost_d = np.take_along_axis(pairs_d, outermost, axis=1)[:, 0]
    return _mean(outermost_d, np.isfinite(outermost_d), at_least=3)


def srax_deg(powers: Powers) -> Floats:
    """How far the steepest half-meridians above and below the horizontal are from a straight line.

    Half-meridians are averaged over the rings within 3 mm that are nearly whole.
    """
    seen = powers.trusted & (powers.surface.radius_mm <= 3.0)
    meridians, along_ring = seen.shape[-1], seen.sum(axis=-1, dtype=np.int16)
    whole = along_ring / meridians >= 0.9
    seen &= whole[..., None]
    rings_d = np.where(seen, powers.axial_d, 0)
    rings_d -= (rings_d.sum(axis=-1) / np.maximum(along_ring, 1))[..., None]
    rings_d *= seen
    counts = seen.sum(axis=1, dtype=np.int16)
    profile_d = np.where(counts > 0, rings_d.sum(axis=1) / np.maximum(counts, 1), -np.inf)
    half = meridians // 2
    skew = np.abs(profile_d[:, :half].argmax(axis=-1) - profile_d[:, half:].argmax(axis=-1))
    return np.where(whole.sum(axis=-1) >= 5, skew * 360 / meridians, np.nan)


def kisa_pct(central_d: Floats, i_s: Floats, astigmatism_d: Floats, srax: Floats) -> Floats:
    """KISA% (Rabinowitz and Rasheed 1999). K counts by its excess, and no factor is under 1."""
    factors = [central_d - _KISA_NORMAL_K_D, abs(i_s), abs(astigmatism_d), srax]
    return np.asarray(np.maximum(factors, 1).prod(axis=0) * 100 / 300)


def _pick(stack: np.ndarray, places: np.ndarray) -> np.ndarray:
    """From each scan, the sample at its own flat index."""
    return np.asarray(stack.reshape(len(stack), -1)[np.arange(len(stack)), places])


def _mean(values: Floats, seen: Mask, at_least: int) -> Floats:
    count = seen.sum(axis=-1)
    total = np.where(seen, values, 0).sum(axis=-1)
    return np.asarray(total / np.where(count >= at_least, count, np.nan))


@cache
def _zones(grid: Grid) -> np.ndarray:
    """(frequencies, centres, rings): each node's share of a disc on +x, which has a soft edge."""
    centres_mm = grid.radius_mm[grid.radius_mm <= _ZONE_REACH_MM + 1e-9][:, None, None]
    inside = (ZONE_RADIUS_MM - np.abs(grid.position_mm - centres_mm)) / grid.step_mm + 0.5
    area = np.clip(inside, 0, 1) * grid.radius_mm
    spectra = np.fft.rfft(area / area.sum(axis=(1, 2), keepdims=True))
    return np.ascontiguousarray(spectra.conj().transpose(2, 0, 1))
