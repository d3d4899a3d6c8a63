"""All that is computed from an exam."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from paci.batching import in_stacks
from paci.exam import Exam, Floats, Surface
from paci.indices import keratometry, zernike
from paci.indices.maps import Maps, Powers
from paci.indices.placido import MAX_RINGS, PRIMARY, PlacidoIndices, indices_of_each
from paci.indices.quality import Quality, judge, spike_share
from paci.memory import reuse_memory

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


class _Front(NamedTuple):
    values: dict[str, float]
    powers: Powers
    maps: Maps
    spike_share: float


def measure(exams: Sequence[Exam], rings: int = MAX_RINGS) -> list[Results]:
    """Exams are measured quicker together, and each gets just the numbers that it would alone."""
    reuse_memory(megabytes=16)
    placido = indices_of_each([exam.rings for exam in exams], rings)
    fronts = in_stacks(_measure_fronts, [exam.surface for exam in exams], lambda one: one.kind)
    return list(map(_results, exams, placido, fronts))


def _results(exam: Exam, placido: PlacidoIndices | None, front: _Front | None) -> Results:
    values: dict[str, Any] = dict.fromkeys(COLUMNS) | {name: getattr(exam, name) for name in _GIVEN}
    maps = None
    if placido:
        values.update(placido.as_dict(), diagnosis_basis="GLPI")
    if exam.surface and front:
        found, maps = front.values, front.maps
        if (centre_mm := exam.thinnest_at_mm) is not None:
            found["front_radius_3mm_mm"] = keratometry.zone_radius_mm(front.powers, centre_mm)
            if exam.back:
                back = Powers.of(exam.back)
                found["back_radius_3mm_mm"] = keratometry.zone_radius_mm(back, centre_mm)
        if exam.surface.is_coarse:  # so it is followed by its own values, and not by its maps
            maps, found["cone_index_d"] = None, math.nan
        values.update({name: x for name, x in found.items() if math.isfinite(x)})
    if not exam.rings:
        diagnosis, basis = keratometry.screen(
            values["central_k_d"], values["i_s_d"], values["kisa_pct"]
        )
        values.update(diagnosis=diagnosis, diagnosis_basis=diagnosis and basis)
    quality = judge(exam, placido, values["coverage"], front.spike_share if front else 0)
    return Results(values, quality, placido.fits if placido else None, maps)


def _measure_fronts(surfaces: list[Surface]) -> Iterator[_Front]:
    powers = Powers.of(Surface.stack(surfaces))
    maps = powers.maps()
    found = keratometry.sim_k(powers) | keratometry.kmax(powers)
    found |= {name: values[:, 0] for name, values in area_measures(maps[:, None]).items()}
    found["central_k_d"] = keratometry.central_k_d(maps)
    found["i_s_d"] = keratometry.i_s_d(maps)
    found["srax_deg"] = keratometry.srax_deg(powers)
    found["kisa_pct"] = keratometry.kisa_pct(
        found["central_k_d"], found["i_s_d"], found["k2_d"] - found["k1_d"], found["srax_deg"]
    )
    found["coverage"] = maps.grid.coverage(maps.seen)
    rows = np.array([*found.values(), spike_share(powers)]).T.tolist()
    for scan, (*values, spikes) in enumerate(rows):
        arrays = powers.axial_d, powers.spikes, powers.seen, powers.trusted
        own = Powers(surfaces[scan], *(array[scan] for array in arrays))
        yield _Front(dict(zip(found, values, strict=True)), own, maps[scan], spikes)


def area_measures(maps: Maps) -> dict[str, Floats]:
    """The measures that depend on how much of the cornea was seen, for a `Maps.shared` stack."""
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
