"""Whether one scan, taken by itself, is good enough to rely on."""

from dataclasses import dataclass

from paci.exam import Exam
from paci.indices.maps import Powers
from paci.indices.placido import MIN_RINGS, PlacidoIndices

MIN_COVERAGE = 0.45  # of the central 6 mm: about all of the central 4 mm
MAX_SPIKE_SHARE = 0.02
# A ring fewer can turn an irregular verdict into a normal one, since cones show in the outer rings.
REASSURING_RINGS = 14
USABLE_NORMAL_RINGS = 10


@dataclass(frozen=True)
class Quality:
    usable: bool
    retake_reason: str | None


def judge(
    exam: Exam, placido: PlacidoIndices | None, powers: Powers | None, coverage: float | None
) -> Quality:
    faults = []
    if exam.device_quality == "error":
        faults.append("the device failed it")
    if exam.rings and placido is None:
        faults.append(f"broken rings: fewer than {MIN_RINGS} are complete")
    if coverage is not None and coverage < MIN_COVERAGE:
        faults.append(f"only {coverage:.0%} of the central 6 mm was measured")
    if powers:
        central = powers.surface.radius_mm <= 3.0
        share = powers.spikes[central].mean() if central.any() else 0
        if share > MAX_SPIKE_SHARE:
            faults.append(f"{share:.0%} of the central points are spikes")
    usable = not faults
    if exam.device_quality == "warning":
        faults.append("the device warns of its quality")
    if placido and placido.diagnosis == "normal" and placido.rings < REASSURING_RINGS:
        faults.append(f"'normal' rests on only {placido.rings} complete rings")
        usable &= placido.rings >= USABLE_NORMAL_RINGS
    return Quality(usable, "; ".join(faults) or None)
