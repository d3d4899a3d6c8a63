"""All that is computed from one exam."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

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
    "front_radius_3mm_mm",
    "back_radius_3mm_mm",
    "coverage",
    "device_k1_d",
    "device_k2_d",
    "device_kmax_d",
    *(f"{name}_uncapped" for name in PRIMARY),
)
WORDS = ("diagnosis", "diagnosis_basis", "device_quality")
COLUMNS = (*WORDS, "rings", *NUMBERS)
_GIVEN = ("thinnest_um", "device_k1_d", "device_k2_d", "device_kmax_d", "device_quality")


@dataclass(frozen=True, eq=False)
class Results:
    """`values` has every one of `COLUMNS`, with None for what the export cannot give."""

    values: dict[str, float | str | None]
    quality: Quality
    ring_fits: Floats | None
    maps: Maps | None


def measure(exam: Exam, rings: int = MAX_RINGS) -> Results:
    values: dict[str, Any] = {
        name: getattr(exam, name) if name in _GIVEN else None for name in COLUMNS
    }
    placido = powers = maps = None
    if exam.rings:
        with suppress(TooFewRings):
            placido = placido_indices(exam, rings)
            values.update(placido.as_dict(), diagnosis_basis="GLPI")
    if exam.surface:
        powers = Powers.of(exam.surface)
        maps = powers.maps()
        found = surface_measures(powers, maps) | {"coverage": maps.grid.coverage(maps.seen)}
        if (centre_mm := exam.thinnest_at_mm) is not None:
            found["front_radius_3mm_mm"] = keratometry.zone_radius_mm(powers, centre_mm)
            if exam.back:
                found["back_radius_3mm_mm"] = keratometry.zone_radius_mm(
                    Powers.of(exam.back), centre_mm
                )
        if exam.surface.is_coarse:  # so it is followed by its own values, and not by its maps
            maps, found["cone_index_d"] = None, math.nan
        values.update({name: float(x) for name, x in found.items() if math.isfinite(x)})
    if not exam.rings:
        diagnosis, basis = keratometry.screen(
            values["central_k_d"], values["i_s_d"], values["kisa_pct"]
        )
        values.update(diagnosis=diagnosis, diagnosis_basis=diagnosis and basis)
    quality = judge(exam, placido, powers, values["coverage"])
    return Results(values, quality, placido.fits if placido else None, maps)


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
