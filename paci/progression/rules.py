"""The published rules that payers ask for. They are reported, and decide no status."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from paci.progression.history import Visit


@dataclass(frozen=True)
class Rule:
    name: str
    measure: str
    value_d: Callable[[Visit], float | None]
    rise_d: float
    within_days: float = float("inf")


@dataclass(frozen=True)
class RuleResult:
    """The largest rise from any earlier visit within the rule's time."""

    rule: str
    measure: str
    from_date: date
    change_d: float
    met: bool


def _kmax_d(visit: Visit) -> float | None:
    return visit.means["device_kmax_d"] or visit.means["kmax_d"]


def _steep_k_d(visit: Visit) -> float | None:
    return visit.means["device_k2_d"] or visit.means["k2_d"]


def _cylinder_d(visit: Visit) -> float | None:
    steep_d, flat_d = _steep_k_d(visit), visit.means["device_k1_d"] or visit.means["k1_d"]
    return steep_d - flat_d if steep_d and flat_d else None


RULES = (
    Rule("1 D in 12 months", "Kmax", _kmax_d, 1.0, 366),
    Rule("US trials", "steep K", _steep_k_d, 1.0, 731),
    Rule("US trials", "cylinder", _cylinder_d, 1.0, 731),
    Rule("KERALINK", "steep K", _steep_k_d, 1.5),
)


def apply_rules(earlier: Sequence[Visit], latest: Visit) -> tuple[RuleResult, ...]:
    """A result for each rule that has two visits to compare."""
    results = []
    for rule in RULES:
        if (now_d := rule.value_d(latest)) is None:
            continue
        rises = [
            (round(now_d - then_d, 2), visit.visit_date)  # as printed, so 1.00 D meets 1 D
            for visit in earlier
            if (latest.visit_date - visit.visit_date).days <= rule.within_days
            and (then_d := rule.value_d(visit)) is not None
        ]
        if rises:
            change_d, day = max(rises)
            results.append(
                RuleResult(rule.name, rule.measure, day, change_d, change_d >= rule.rise_d)
            )
    return tuple(results)
