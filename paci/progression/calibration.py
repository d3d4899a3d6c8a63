"""A device's noise, estimated from repeated scans and from series of visits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from paci.progression.history import Visit, usable_scans
from paci.progression.measures import MEASURES, Measure, Noise, severity_d
from paci.progression.shared import share

MIN_SAMPLES = 50
_CLIP_SDS = 4.0
_MIN_SHARE_OF_DEFAULT = 0.25  # below this, the scans are likelier to be copies than repeats


@dataclass(frozen=True)
class Estimate:
    """`noise` is None where there were too few series to say."""

    measure: Measure
    repeats: int
    triples: int
    noise: Noise | None


def estimate_noise(all_series: Iterable[Sequence[Visit]]) -> list[Estimate]:
    """From series of comparable visits on one device, scaled to a mild eye.

    Between days, each visit is set against the line through its two neighbours, which takes steady
    progression out.
    """
    repeats: dict[Measure, list[float]] = defaultdict(list)
    triples: dict[Measure, list[tuple[float, float]]] = defaultdict(list)
    for visits in all_series:
        counts = np.array([len(visit.usable) for visit in visits])
        days = np.array([visit.visit_date.toordinal() for visit in visits])
        values = share([usable_scans(visits)])[0].values
        severity = severity_d(values)
        for measure in MEASURES:
            scaled = np.divide(values[measure.name], measure.noise_factor(severity))
            by_visit = np.split(scaled, counts.cumsum()[:-1])
            repeats[measure] += [step / sqrt(2) for own in by_visit for step in np.diff(own)]
            means = np.array([own.mean() for own in by_visit])
            for first in range(len(visits) - 2):
                three = slice(first, first + 3)
                before, after = np.diff(days[three])
                weights = np.array([after, -before - after, before], dtype=float)
                weights /= np.linalg.norm(weights)
                triples[measure].append((weights @ means[three], weights**2 @ (1 / counts[three])))
    return [_estimate(measure, repeats[measure], triples[measure]) for measure in MEASURES]


def _estimate(
    measure: Measure, repeats: list[float], triples: list[tuple[float, float]]
) -> Estimate:
    repeats = [step for step in repeats if np.isfinite(step)]
    triples = [triple for triple in triples if np.isfinite(triple[0])]
    if len(triples) < MIN_SAMPLES:
        return Estimate(measure, len(repeats), len(triples), None)
    residuals, within_shares = zip(*triples, strict=True)
    total, within_share, default = (
        _clipped_sd(residuals),
        float(np.mean(within_shares)),
        measure.noise,
    )
    if len(repeats) >= MIN_SAMPLES:
        within = _clipped_sd(repeats)
    else:  # split as the default is
        within = default.within_day * total / default.of_mean(1 / within_share)
    between = sqrt(max(0.0, total**2 - within_share * within**2))
    noise = Noise(max(between, _MIN_SHARE_OF_DEFAULT * default.between_days), within)
    return Estimate(measure, len(repeats), len(triples), noise)


def _clipped_sd(deviations: Sequence[float]) -> float:
    """The upper 95% bound, as too low a figure raises false alarms. Failed scans are clipped."""
    sizes = np.abs(deviations)
    typical_sd = 1.4826 * np.median(sizes)
    sd = float(np.sqrt(np.mean(np.minimum(sizes, _CLIP_SDS * typical_sd) ** 2)))
    return sd * (1 + 1.645 / sqrt(2 * len(sizes)))
