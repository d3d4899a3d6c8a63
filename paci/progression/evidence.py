"""How far one measure has moved over a series of visits, against how far noise could move it."""

from dataclasses import dataclass
from datetime import date
from math import log, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

from paci.progression.measures import Measure

DAYS_A_YEAR = 365.25
_NORMAL = NormalDist()
_Z_95 = 1.96
# The lead measure's trend gets nearly all of the false alarms that can be afforded.
_WARNING_Z, _CONFIRMING_Z = 1.35, 2.1
_PLANNED_COMPARISONS = 4


class Point(NamedTuple):
    day: date
    value: float
    sd: float


@dataclass(frozen=True)
class Evidence:
    """`change` is that of the stronger test: the latest visit's `step` up, or the whole `trend`."""

    measure: Measure
    decides: bool
    test: Literal["step", "trend"]
    baseline_date: date
    baseline_value: float
    value: float
    change: float
    noise_limit: float
    confirming_limit: float
    rate_per_year: float
    rate_low: float
    rate_high: float

    @property
    def crossed(self) -> bool:
        return self.change * self.measure.sign > self.noise_limit

    @property
    def strength(self) -> float:
        """Over 1, it can confirm an earlier crossing."""
        return self.change * self.measure.sign / self.confirming_limit

    def __str__(self) -> str:
        unit, digits = self.measure.unit, self.measure.decimals
        return (
            f"{self.measure.label} {self.change:+z.{digits}f}{unit} "
            f"(noise limit {self.noise_limit:.{digits}f})"
        )


def weigh(measure: Measure, points: list[Point], *, decides: bool) -> Evidence:
    """Test the last of two or more points against all before it."""
    sign = measure.sign
    if sign < 0:  # so that up is worse
        points = [Point(day, -value, sd) for day, value, sd in points]
    latest, comparisons = points[-1], len(points) - 1
    strict_z = _NORMAL.inv_cdf(1 - measure.alpha / comparisons)
    warning_z, confirming_z = _lead_limits(comparisons) if measure.lead else (strict_z, strict_z)
    baseline, step_sd = _baseline(points)
    step = latest.value - baseline
    rate, rate_sd = _slope_per_year(points)
    years = (latest.day - points[0].day).days / DAYS_A_YEAR
    # The latest visit must itself show half of a rise, or one wild scan would tilt the line.
    trend, trend_sd = rate * years, rate_sd * years
    if trend > 0:
        trend = min(trend, 2 * max(step, 0))

    def rank(change: float, limit: float, confirming: float) -> tuple[bool, float]:
        return change > limit, round(change / confirming, 9)  # with two visits, the tests tie

    by_step = step, strict_z * step_sd, strict_z * step_sd
    by_trend = trend, warning_z * trend_sd, confirming_z * trend_sd
    stepped = rank(*by_step) > rank(*by_trend) and step > by_step[1]
    change, *limits = by_step if stepped else by_trend
    return Evidence(
        measure,
        decides,
        "step" if stepped else "trend",
        points[0].day,
        sign * (baseline if stepped else points[0].value),
        sign * latest.value,
        sign * change,
        noise_limit=limits[0],
        confirming_limit=limits[1],
        rate_per_year=sign * rate,
        rate_low=sign * rate - _Z_95 * rate_sd,
        rate_high=sign * rate + _Z_95 * rate_sd,
    )


def _lead_limits(comparisons: int) -> tuple[float, float]:
    """Limits in standard errors that allow for testing again at every visit.

    Confirming is hardest early on, as in O'Brien and Fleming's boundary. Past the planned number
    both limits widen without end, so that a long quiet series adds ever fewer false alarms.
    """
    share = comparisons / _PLANNED_COMPARISONS
    if share <= 1:
        return _WARNING_Z, _CONFIRMING_Z / sqrt(share)
    return sqrt(_WARNING_Z**2 + 4 * log(share)), sqrt(_CONFIRMING_Z**2 + 4 * log(share))


def _baseline(points: list[Point]) -> tuple[float, float]:
    """The mean of the first one, two, three... visits that the latest stands out most from.

    So a long quiet stretch sharpens the baseline, and a slow rise does not blur it. Also returns
    the standard deviation of the step from it.
    """
    *earlier, latest = points
    weight = total = 0.0
    candidates = []
    for _, value, sd in earlier:
        weight += sd**-2
        total += value * sd**-2
        mean, step_sd = total / weight, sqrt(1 / weight + latest.sd**2)
        candidates.append(((latest.value - mean) / step_sd, mean, step_sd))
    return max(candidates)[1:]


def _slope_per_year(points: list[Point]) -> tuple[float, float]:
    """By weighted least squares in one pass (West's updates), with its standard error."""
    total_weight = mean_year = mean_value = spread = rise = 0.0
    for day, value, sd in points:
        year, weight = (day - points[0].day).days / DAYS_A_YEAR, sd**-2
        total_weight += weight
        later = year - mean_year
        mean_year += later * weight / total_weight
        mean_value += (value - mean_value) * weight / total_weight
        spread += weight * later * (year - mean_year)
        rise += weight * later * (value - mean_value)
    return rise / spread, spread**-0.5
