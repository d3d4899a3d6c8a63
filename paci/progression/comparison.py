"""One visit set against the earlier visits of its series, on every measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import hypot, isnan

import numpy as np

from paci.exam import Mask
from paci.indices.maps import STANDARD_GRID
from paci.progression.evidence import Evidence, Point, weigh
from paci.progression.history import Visit
from paci.progression.measures import MEASURES, NoiseByMeasure, Shared, severity_d

MIN_SHARED_COVERAGE = 0.4  # of the central 6 mm
_MIN_RELATIVE_OVERLAP = 0.75
_HIDDEN_PEAK_D = 1.0
_IMPLAUSIBLE_FALL_SDS = 6.0


@dataclass(frozen=True)
class Comparison:
    """`evidence` is strongest first. `blind_spot` says why finding nothing would prove nothing."""

    baseline_date: date
    evidence: tuple[Evidence, ...]
    blind_spot: str | None
    shared_rings: int | None

    @property
    def deciding(self) -> list[Evidence]:
        return [item for item in self.evidence if item.decides]

    @property
    def crossed(self) -> list[Evidence]:
        return [item for item in self.deciding if item.crossed]


def compare(
    earlier: Sequence[Visit], latest: Visit, noise: NoiseByMeasure, *, cross_linked: bool
) -> Comparison:
    """Cross-linking thins the cornea for years, so thickness then says nothing of progression."""
    visits = [*_best_covering(earlier, latest), latest]
    scans = [scan for visit in visits for scan in visit.usable]
    shared = Shared.by(scans)
    first_latest = len(scans) - len(latest.usable)
    severity = severity_d({name: row[:first_latest] for name, row in shared.values.items()})

    series = {}
    for measure in MEASURES:
        if cross_linked and measure.of == "thickness":
            continue
        values, points = iter(shared.values[measure.name].tolist()), []
        sd, factor = noise.get(measure.name, measure.noise).of_mean, measure.noise_factor(severity)
        for visit in visits:
            if known := [x for _, x in zip(visit.usable, values, strict=False) if not isnan(x)]:
                mean = sum(known) / len(known)
                points.append(Point(visit.visit_date, mean, factor * sd(len(known))))
        if len(points) > 1 and points[-1].day == latest.visit_date:
            series[measure] = points
    only_fallbacks = all(measure.fallback for measure in series)
    evidence = [
        weigh(measure, points, decides=only_fallbacks or not measure.fallback)
        for measure, points in series.items()
    ]

    blind_spot = None
    own_peak_d = np.array([scan.values.get("zonal_kmax_d") for scan in scans], dtype=float)
    hidden = own_peak_d - shared.values["zonal_kmax_d"] > _HIDDEN_PEAK_D
    if not evidence:
        blind_spot = "it has no measure in common with the earlier visits"
    elif shared.coverage is not None and shared.coverage < MIN_SHARED_COVERAGE:
        blind_spot = f"the visits share only {shared.coverage:.0%} of the central 6 mm"
    elif hidden[:first_latest].all():
        blind_spot = "the scan does not show the steepest part of the cornea"
    elif hidden[first_latest:].all():
        blind_spot = "earlier scans do not show the steepest part: set a new baseline"
    elif fallen := [
        e.measure for e in evidence if e.decides and _recovered(series[e.measure], e.measure.sign)
    ]:
        blind_spot = (
            f"{fallen[-1].label} is far better than at every earlier visit: check for "
            "another patient's scan, a treatment or a lens, or set a new baseline"
        )
    evidence.sort(key=lambda item: (not item.crossed, -item.strength))
    return Comparison(visits[0].visit_date, tuple(evidence), blind_spot, shared.rings)


def _recovered(points: list[Point], sign: int) -> bool:
    """By more than a cornea does by itself."""
    best, latest = min(points[:-1], key=lambda point: sign * point.value), points[-1]
    return sign * (best.value - latest.value) > _IMPLAUSIBLE_FALL_SDS * hypot(best.sd, latest.sd)


def _best_covering(earlier: Sequence[Visit], latest: Visit) -> list[Visit]:
    """Leave out visits that saw far less than others, or one drooping lid would blind them all."""
    seen = _seen(latest)
    overlaps = [STANDARD_GRID.coverage(seen & _seen(visit)) for visit in earlier]
    enough = _MIN_RELATIVE_OVERLAP * max(overlaps)
    return [visit for visit, overlap in zip(earlier, overlaps, strict=True) if overlap >= enough]


def _seen(visit: Visit) -> Mask:
    masks = [scan.maps.seen for scan in visit.usable if scan.maps]
    nothing = np.zeros(STANDARD_GRID.position_mm.shape, dtype=bool)
    return np.asarray(np.logical_and.reduce(masks)) if masks else nothing
