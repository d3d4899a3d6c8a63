"""One visit set against the earlier visits of its series, on every measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate, filterfalse
from math import hypot, isnan, nan
from typing import NamedTuple

import numpy as np

from paci.indices.maps import STANDARD_GRID
from paci.progression.evidence import Evidence, Point, weigh
from paci.progression.history import Visit, usable_scans
from paci.progression.measures import MEASURES, NoiseByMeasure, severity_d
from paci.progression.shared import Shared, share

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


class Span(NamedTuple):
    """A visit, after the earlier ones that it is set against."""

    visits: list[Visit]
    shared: Shared


def spans(wanted: Sequence[tuple[Sequence[Visit], Visit]]) -> list[Span]:
    """For each pair of earlier visits and a latest one."""
    chosen = [[*_best_covering(earlier, latest), latest] for earlier, latest in wanted]
    return list(map(Span, chosen, share([usable_scans(visits) for visits in chosen])))


def compare(span: Span, noise: NoiseByMeasure, *, cross_linked: bool) -> Comparison:
    """Cross-linking thins the cornea for years, so thickness then says nothing of progression."""
    visits, shared = span
    scans, latest = usable_scans(visits), visits[-1]
    first_latest = len(scans) - len(latest.usable)
    severity = severity_d(shared.values, slice(first_latest))

    ends = list(accumulate(len(visit.usable) for visit in visits))
    parts = list(zip(visits, map(slice, [0, *ends], ends), strict=True))
    series = {}
    for measure in MEASURES:
        values = shared.values[measure.name]
        if (cross_linked and measure.of == "thickness") or all(map(isnan, values[first_latest:])):
            continue
        sd, factor = noise.get(measure.name, measure.noise).of_mean, measure.noise_factor(severity)
        points = [
            Point(visit.visit_date, sum(known) / len(known), factor * sd(len(known)))
            for visit, part in parts
            if (known := list(filterfalse(isnan, values[part])))
        ]
        if len(points) > 1:
            series[measure] = points
    only_fallbacks = all(measure.fallback for measure in series)
    evidence = [
        weigh(measure, points, decides=only_fallbacks or not measure.fallback)
        for measure, points in series.items()
    ]

    blind_spot = None
    hidden = [
        (scan.values.get("zonal_kmax_d") or nan) - shared_d > _HIDDEN_PEAK_D
        for scan, shared_d in zip(scans, shared.values["zonal_kmax_d"], strict=True)
    ]
    if not evidence:
        blind_spot = "it has no measure in common with the earlier visits"
    elif shared.coverage is not None and shared.coverage < MIN_SHARED_COVERAGE:
        blind_spot = f"the visits share only {shared.coverage:.0%} of the central 6 mm"
    elif all(hidden[:first_latest]):
        blind_spot = "the scan does not show the steepest part of the cornea"
    elif all(hidden[first_latest:]):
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
    overlaps = STANDARD_GRID.coverage(np.array([v.seen for v in earlier]) & latest.seen).tolist()
    enough = _MIN_RELATIVE_OVERLAP * max(overlaps)
    return [visit for visit, overlap in zip(earlier, overlaps, strict=True) if overlap >= enough]
