"""All that is computed from one exam."""

import math
from dataclasses import dataclass

from paci.errors import TooFewRings
from paci.exam import Exam, Floats
from paci.indices import keratometry, zernike
from paci.indices.maps import Maps, Powers
from paci.indices.placido import MAX_RINGS, PRIMARY, placido_indices
from paci.indices.quality import Quality, judge

METHOD_VERSION = 1  # raise it with any change to a stored number

NUMBERS = (
    *PRIMARY,
    "glpi",
    "nbi",
    "k1_d",
    "k2_d",
    "steep_axis_deg",
    "kmax_d",
    "kmax_x_mm",
    "kmax_y_mm",
    "zonal_kmax_d",
    "cone_index_d",
    "central_k_d",
    "i_s_d",
    "srax_deg",
    "kisa_pct",
    "coma_um",
    "hoa_rms_um",
    "thinnest_um",
    "coverage",
    "device_k1_d",
    "device_k2_d",
    "device_kmax_d",
    *(f"{name}_uncapped" for name in PRIMARY),
)
COLUMNS = ("diagnosis", "rings", *NUMBERS)


@dataclass(frozen=True, eq=False)
class Results:
    """`values` has every one of `COLUMNS`, with None for what the export cannot give."""

    values: dict[str, float | str | None]
    quality: Quality
    ring_fits: Floats | None
    maps: Maps | None


def measure(exam: Exam, rings: int = MAX_RINGS) -> Results:
    values: dict[str, float | str | None] = dict.fromkeys(COLUMNS)
    values.update(
        device_k1_d=exam.device_k1_d, device_k2_d=exam.device_k2_d, device_kmax_d=exam.device_kmax_d
    )
    try:
        placido = placido_indices(exam, rings)
        values.update(placido.as_dict())
    except TooFewRings:
        placido = None
    powers = maps = coverage = None
    if exam.surface:
        powers = Powers.of(exam.surface)
        maps = powers.maps()
        values["coverage"] = coverage = maps.grid.coverage(maps.seen)
        found = surface_measures(powers, maps)
        values.update({name: float(x) for name, x in found.items() if math.isfinite(x)})
    fits = placido.fits if placido else None
    return Results(values, judge(placido, powers, coverage), fits, maps)


def surface_measures(powers: Powers, maps: Maps) -> dict[str, float]:
    """Those that too little of the cornea was seen for are absent or NaN."""
    found = keratometry.sim_k(powers) | keratometry.kmax(powers)
    found |= {name: float(value) for name, value in area_measures(maps).items()}
    found["central_k_d"] = keratometry.central_k_d(maps)
    found["i_s_d"] = keratometry.i_s_d(maps)
    found["srax_deg"] = keratometry.srax_deg(powers)
    astigmatism_d = found.get("k2_d", math.nan) - found.get("k1_d", math.nan)
    found["kisa_pct"] = keratometry.kisa_pct(
        found["central_k_d"], found["i_s_d"], astigmatism_d, found["srax_deg"]
    )
    return found


def area_measures(maps: Maps) -> dict[str, Floats]:
    """The measures that depend on how much of the cornea was seen, for one scan or a stack."""
    terms_um = zernike.zernike_um(maps)
    higher_order_um = zernike.higher_order_rms_um(terms_um)
    return {
        "zonal_kmax_d": keratometry.zonal_kmax_d(maps),
        # Neither part moves with a tilt of the eye, and a focus error scarcely moves them.
        "cone_index_d": keratometry.power_spread_d(maps)
        + zernike.DIOPTRES_PER_UM * higher_order_um,
        "coma_um": zernike.coma_um(terms_um),
        "hoa_rms_um": higher_order_um,
    }
