"""Where an eye stands now, and when its patient should be seen again."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile

from paci.progression.assessment import Assessment
from paci.progression.evidence import DAYS_A_YEAR
from paci.progression.history import FLAGS, Context, Status
from paci.settings import FollowUp


@dataclass(frozen=True)
class Standing:
    """`basis` is the visit that the status comes from, which need not be the last."""

    status: Status
    reason: str
    basis: Assessment | None
    last_visit: date
    review: str | None = None
    healed: date | None = None  # set while a treated eye lacks its new baseline


def standing(assessments: Sequence[Assessment], context: Context) -> Standing:
    """A flag stays up through poor scans and other devices, until something answers it."""
    last_visit = assessments[-1].visit.visit_date
    restart = context.restart_before(date.max)
    current = [a for a in assessments if not restart or a.visit.visit_date >= restart.start]
    if restart and all(found.baseline_date is None for found in current):
        healed = max(r.healed or r.start for r in context.restarts)
        reason = f"No baseline yet after {restart.cause}: take one from {healed}."
        return Standing("not_assessable", reason, None, last_visit, healed=healed)

    def verdict(found: Assessment) -> str | None:
        review = context.reviews.get(found.visit.visit_date)
        return review.verdict if review and found.status in FLAGS else None

    by_device = {a.visit.device: a for a in current if a.status != "not_assessable"}
    flags = [a for a in by_device.values() if a.status in FLAGS and verdict(a) != "dismissed"]
    if flags:
        basis = max(flags, key=lambda a: (a.status == "progressing", a.visit.visit_date))
        day, reason = basis.visit.visit_date, basis.reason
        if day < last_visit:
            reason = f"As of {day} on {basis.visit.device}; no later scan compares. {reason}"
        # A clinician's agreement holds for as long as the flag stays up.
        same = [a for a in current if a.visit.device == basis.visit.device and a.evidence]
        run = takewhile(lambda a: a.status in FLAGS and verdict(a) != "dismissed", reversed(same))
        review = "confirmed" if "confirmed" in map(verdict, run) else None
        return Standing(basis.status, reason, basis, last_visit, review)

    last_day = [found for found in current if found.visit.visit_date == last_visit]
    basis = max(last_day, key=lambda a: (a.status != "not_assessable", a.status != "baseline"))
    if verdict(basis) == "dismissed":
        reason = f"Flag dismissed by a clinician: {context.reviews[last_visit].note}"
        return Standing("no_change", reason, basis, last_visit, "dismissed")
    return Standing(basis.status, basis.reason, basis, last_visit)


def due(
    status: Status, last_visit: date, healed: date | None, born: date | None, intervals: FollowUp
) -> tuple[date, str]:
    """When the eye should next be scanned, and why then."""
    age = (last_visit - born).days / DAYS_A_YEAR if born else None
    if healed:
        return max(healed, last_visit), "needs a new baseline"
    if status == "progressing":
        days, why = intervals.progressing_days, "progressing"
    elif status == "possible":
        days, why = intervals.possible_days, "needs a confirming scan"
    elif status == "not_assessable":
        days, why = intervals.not_assessable_days, "could not be assessed"
    elif age is not None and age < intervals.child_under:
        days, why = intervals.child_days, f"routine, under {intervals.child_under}"
    elif age is not None and age >= intervals.older_from and status == "no_change":
        days, why = intervals.older_days, f"routine, {intervals.older_from} or over and unchanged"
    else:
        days, why = intervals.adult_days, "routine" if age is not None else "routine, age unknown"
    return last_visit + timedelta(days), why
