"""A status and a reason for every visit, from that visit and earlier ones only."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import zip_longest
from operator import attrgetter

from paci.progression.comparison import Comparison, Span, compare, spans
from paci.progression.evidence import Evidence
from paci.progression.history import FLAGS, FLATTENING_LENSES, Context, Restart, Status, Visit
from paci.progression.measures import NoiseByMeasure
from paci.progression.rules import RuleResult, apply_rules

METHOD_VERSION = 1  # raise it with any change to how a status is reached
_CONFIRMABLE_VISITS = 3
_MIX_UP = "the scan looks like the other eye: check which eye it is"


@dataclass(frozen=True)
class Assessment:
    visit: Visit
    status: Status
    reason: str
    baseline_date: date | None = None
    evidence: tuple[Evidence, ...] = ()
    rules: tuple[RuleResult, ...] = ()
    lens_changed: bool = False

    def as_row(self) -> dict[str, object]:
        return {
            "visit_date": self.visit.visit_date,
            "device": self.visit.device,
            "scans": len(self.visit.scans),
            "usable_scans": len(self.visit.usable),
            "status": self.status,
            "reason": self.reason,
            "baseline_date": self.baseline_date,
            **self.visit.values(),
        }


@dataclass
class _Series:
    """Comparable visits: one device, with no treatment between them."""

    visits: list[Visit] = field(default_factory=list)
    recent: list[Assessment] = field(default_factory=list)  # those that a crossing can confirm
    dismissed_on: date | None = None


def assess(
    visits: Sequence[Visit],
    context: Context | None = None,
    noise: Mapping[str, NoiseByMeasure] | None = None,
) -> list[Assessment]:
    """Assess one eye's visits, oldest first. `noise`, by device, overrides the measures' own."""
    return assess_eyes([(visits, context or Context())], noise or {})[0]


def assess_eyes(
    eyes: Sequence[tuple[Sequence[Visit], Context]], noise: Mapping[str, NoiseByMeasure]
) -> list[list[Assessment]]:
    """The eyes go forward a visit at a time, so that their maps can be measured together."""
    courses = [_Course(context, noise) for _, context in eyes]
    in_order = (sorted(visits, key=attrgetter("visit_date", "device")) for visits, _ in eyes)
    for visits in zip_longest(*in_order):
        compared = []
        for course, visit in zip(courses, visits, strict=True):
            if visit and (found := course.without_comparison(visit)):
                course.add(found)
            elif visit:
                compared.append((course, visit))
        measured = spans([(course.series(visit).visits, visit) for course, visit in compared])
        for (course, _), span in zip(compared, measured, strict=True):
            course.add(course.by_comparison(span))
    return [course.assessments for course in courses]


class _Course:
    """One eye's assessments so far."""

    def __init__(self, context: Context, noise: Mapping[str, NoiseByMeasure]) -> None:
        self._context, self._noise = context, noise
        self._series: dict[tuple[str, Restart | None], _Series] = defaultdict(_Series)
        self.assessments: list[Assessment] = []

    def series(self, visit: Visit) -> _Series:
        return self._series[visit.device, self._context.restart_before(visit.visit_date)]

    def add(self, found: Assessment) -> None:
        self.assessments.append(found)
        _advance(self.series(found.visit), found, self._context)

    def without_comparison(self, visit: Visit) -> Assessment | None:
        """None for a visit that has earlier ones to be set against."""
        day = visit.visit_date
        if not visit.usable:
            faults = "; ".join(sorted({scan.retake_reason or "" for scan in visit.scans}))
            return Assessment(visit, "not_assessable", f"No usable scan: {faults}.")
        if healing := self._context.healing_from(day):
            reason = f"Healing after {healing.cause}: take a new baseline from {healing.healed}."
            return Assessment(visit, "not_assessable", reason)
        if self.series(visit).visits:
            return None
        if visit.in_doubt:
            return Assessment(visit, "not_assessable", f"No baseline, as {_MIX_UP}.")
        if restart := self._context.restart_before(day):
            reason = f"New baseline after {restart.cause}."
        elif any(earlier.baseline_date for earlier in self.assessments):
            reason = f"New baseline on {visit.device}: devices are not interchangeable."
        else:
            reason = "First usable visit: nothing to compare with yet."
        return Assessment(visit, "baseline", reason, day)

    def by_comparison(self, span: Span) -> Assessment:
        visit = span.visits[-1]
        return _follow(self.series(visit), span, self._context, self._noise.get(visit.device, {}))


def _advance(series: _Series, found: Assessment, context: Context) -> None:
    if found.status == "not_assessable":
        return
    day = found.visit.visit_date
    series.recent = [*series.recent, found][-_CONFIRMABLE_VISITS:]
    review = context.reviews.get(day)
    dismissed = found.status == "progressing" and review and review.verdict == "dismissed"
    if dismissed:
        series.dismissed_on, series.recent = day, []
    if dismissed or not found.visit.in_doubt:
        series.visits.append(found.visit)


def _follow(series: _Series, span: Span, context: Context, noise: NoiseByMeasure) -> Assessment:
    visit = span.visits[-1]
    cross_linked = context.cross_linked_by(visit.visit_date)
    comparison = compare(span, noise, cross_linked=cross_linked)
    since = f"since {comparison.baseline_date}"
    if comparison.crossed and series.dismissed_on:
        # The rise up to the dismissal has been judged. Only a further one is new evidence.
        later = [earlier for earlier in series.visits if earlier.visit_date >= series.dismissed_on]
        comparison = compare(spans([(later, visit)])[0], noise, cross_linked=cross_linked)
        since = f"since the flag of {series.dismissed_on} was dismissed"

    lens_then, lens_now = map(context.lens_on, (comparison.baseline_date, visit.visit_date))
    lens_changed = lens_then != lens_now
    if visit.in_doubt:
        comparison = replace(comparison, blind_spot=_MIX_UP)
    elif lens_changed and lens_now in FLATTENING_LENSES:
        hidden = f"{lens_now} lenses flatten the cornea: rescan without them, or set a new baseline"
        comparison = replace(comparison, blind_spot=hidden)

    status, reason = _verdict(comparison, since, series.recent)
    if status in FLAGS and visit.in_doubt:
        reason += f" But {_MIX_UP}."
    if lens_changed:
        reason += f" Lens wear changed from {lens_then} to {lens_now}."
    if comparison.deciding and comparison.deciding[0].measure.fallback:
        reason += f" Rests on the Placido indices of {comparison.shared_rings} shared rings alone."
    rules = apply_rules(series.visits, visit)
    return Assessment(
        visit, status, reason, comparison.baseline_date, comparison.evidence, rules, lens_changed
    )


def _verdict(comparison: Comparison, since: str, recent: list[Assessment]) -> tuple[Status, str]:
    flagged = [found.visit.visit_date for found in recent if found.status in FLAGS]
    if crossed := comparison.crossed:
        strongest = {item.measure.of: item for item in reversed(crossed)}
        shown = [item for item in crossed if item in crossed[:2] or item in strongest.values()]
        parts = " and ".join(sorted(strongest)).capitalize()
        rises = f"{parts} worse {since}: {', '.join(map(str, shown))}."
        if not flagged:
            return "possible", f"{rises} Seen once: needs a confirming scan."
        if crossed[0].strength > 1 or recent[-1].status == "progressing":
            return "progressing", f"{rises} Confirms the change seen on {flagged[-1]}."
        return "possible", f"{rises} Also seen on {flagged[-1]}, but still too small to be sure."
    if comparison.blind_spot:
        return "not_assessable", f"Cannot tell, as {comparison.blind_spot}."
    if recent and recent[-1].status == "progressing":
        return "possible", f"This visit does not show the rise confirmed on {flagged[-1]}: rescan."
    reason = f"No worsening beyond noise {since}. Nearest to it: {comparison.deciding[0]}."
    if (lowest := comparison.deciding[-1]).strength < -1:
        reason += f" Better by more than noise: {lowest}."
    if recent and recent[-1].status in FLAGS:
        reason += " The rise seen earlier did not last."
    return "no_change", reason
