"""Whether one scan, taken by itself, is good enough to rely on."""

from dataclasses import dataclass

import numpy as np

from paci.exam import Exam, Floats
from paci.indices.maps import Powers
from paci.indices.placido import MIN_RINGS, PlacidoIndices

MIN_COVERAGE = 0.45  # of the central 6 mm: about all of the central 4 mm
MAX_SPIKE_SHARE = 0.02
# A ring fewer can turn an irregular verdict into a normal one, since cones show in the outer rings.
REASSURING_RINGS = 14
USABLE_NORMAL_RINGS = 10
_MIN_RING_GROWTH = 1.1  # from the innermost to the outermost


@dataclass(frozen=True)
class Quality:
    usable: bool
    retake_reason: str | None


def spike_share(powers: Powers) -> Floats:
    """Of the samples in the central 6 mm."""
    central = powers.surface.radius_mm <= 3.0
    spikes, samples = (x.sum(axis=(-2, -1)) for x in (powers.spikes & central, central))
    return np.asarray(spikes / np.maximum(samples, 1))


def judge(
    exam: Exam, placido: PlacidoIndices | None, coverage: float | None, spikes: float
) -> Quality:
    faults = []
    if exam.device_quality == "error":
        faults.append("the device failed it")
    if exam.rings and placido is None:
        faults.append(f"broken rings: fewer than {MIN_RINGS} are complete")
    if placido and placido.fits[-1, 2] < placido.fits[0, 2] * _MIN_RING_GROWTH:
        faults.append("its rings do not grow outwards")
    if coverage is not None and coverage < MIN_COVERAGE:
        faults.append(f"only {coverage:.0%} of the central 6 mm was measured")
    if spikes > MAX_SPIKE_SHARE:
        faults.append(f"{spikes:.0%} of the central points are spikes")
    usable = not faults
    if exam.device_quality == "warning":
        faults.append("the device warns of its quality")
    if placido and placido.diagnosis == "normal" and placido.rings < REASSURING_RINGS:
        faults.append(f"'normal' rests on only {placido.rings} complete rings")
        usable &= placido.rings >= USABLE_NORMAL_RINGS
    return Quality(usable, "; ".join(faults) or None)
