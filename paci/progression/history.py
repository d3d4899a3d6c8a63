"""What the assessment is told about an eye."""

import cmath
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np

from paci.exam import Floats, Mask
from paci.indices.maps import STANDARD_GRID, Maps
from paci.indices.placido import DIAGNOSES, diagnose
from paci.indices.results import NUMBERS

Status = Literal["baseline", "no_change", "possible", "progressing", "not_assessable"]
FLAGS = ("possible", "progressing")

# For how many days after each treatment the cornea is still healing.
HEALING_DAYS = {
    "cross-linking": 270,
    "rings": 0,
    "laser": 0,
    "graft": 0,
    "hydrops": 0,
    "surgery": 0,
}
NO_LENS = "none"
FLATTENING_LENSES = ("rigid", "scleral", "hybrid", "ortho-k")
LENSES = (NO_LENS, "soft", *FLATTENING_LENSES)


@dataclass(frozen=True, eq=False)
class Scan:
    exam_id: str
    visit_date: date
    device: str
    values: Mapping[str, Any]
    maps: Maps | None = None
    ring_fits: Floats | None = None
    usable: bool = True
    retake_reason: str | None = None
    accepted: bool = False  # a person has vouched for it
    possible_mix_up: bool = False


@dataclass(frozen=True, eq=False)
class Visit:
    """An eye on a day on a device."""

    visit_date: date
    device: str
    scans: Sequence[Scan]

    @cached_property
    def usable(self) -> list[Scan]:
        return [scan for scan in self.scans if scan.usable]

    @cached_property
    def seen(self) -> Mask:
        """The area that all of its usable maps show."""
        masks = [scan.maps.seen for scan in self.usable if scan.maps]
        return reduce(np.logical_and, masks or [np.zeros(STANDARD_GRID.position_mm.shape, bool)])

    @property
    def in_doubt(self) -> bool:
        """Whether it may show the other eye."""
        return any(scan.possible_mix_up for scan in self.usable)

    @cached_property
    def means(self) -> dict[str, float | None]:
        """Of the usable scans, for each of `NUMBERS`."""
        if len(self.usable) == 1:
            return {name: self.usable[0].values.get(name) for name in NUMBERS}
        known = (
            [value for scan in self.usable if (value := scan.values.get(name)) is not None]
            for name in NUMBERS
        )
        return {
            name: sum(x) / len(x) if x else None for name, x in zip(NUMBERS, known, strict=True)
        }

    def values(self) -> dict[str, float | str | None]:
        """The usable scans' measures, combined."""
        means = dict(self.means)
        known = [scan.values for scan in self.usable]
        if axes := [axis for v in known if (axis := v.get("steep_axis_deg")) is not None]:
            doubled = sum(cmath.rect(1, math.radians(2 * axis)) for axis in axes)  # 179° is near 1°
            means["steep_axis_deg"] = round(math.degrees(cmath.phase(doubled)) / 2, 6) % 180
        screened = [values for values in known if values.get("diagnosis")]
        worst = max(screened, key=lambda values: DIAGNOSES.index(values["diagnosis"]), default={})
        return {
            "diagnosis": worst.get("diagnosis")
            if means["glpi"] is None
            else diagnose(means["glpi"]),
            "diagnosis_basis": worst.get("diagnosis_basis"),
            "rings": min((v["rings"] for v in known if v.get("rings")), default=None),
            **means,
        }


def usable_scans(visits: Sequence[Visit]) -> list[Scan]:
    return [scan for visit in visits for scan in visit.usable]


@dataclass(frozen=True)
class Restart:
    """Visits from `start` on are not compared with earlier ones."""

    start: date
    cause: str
    healed: date | None = None  # for a treatment

    @classmethod
    def treatment(cls, kind: str, day: date) -> "Restart":
        # A scan on the day itself was taken before the treatment.
        start = day + timedelta(1)
        return cls(start, f"{kind} on {day}", day + timedelta(HEALING_DAYS[kind]))

    @classmethod
    def chosen(cls, day: date) -> "Restart":
        return cls(day, "a clinician's choice")


@dataclass(frozen=True)
class LensWear:
    lens: str
    start: date
    end: date | None = None


@dataclass(frozen=True)
class Review:
    verdict: Literal["confirmed", "dismissed"]
    note: str


@dataclass(frozen=True)
class Context:
    """What the clinic has recorded about the eye. `reviews` are by the flagged visit's date."""

    restarts: Sequence[Restart] = ()
    lens_wear: Sequence[LensWear] = ()
    reviews: Mapping[date, Review] = field(default_factory=dict)

    def restart_before(self, day: date) -> Restart | None:
        past = [restart for restart in self.restarts if restart.start <= day]
        return max(past, key=lambda r: (r.start, r.cause), default=None)

    def healing_from(self, day: date) -> Restart | None:
        """The treatment that the eye is healing from, unless a clinician has chosen a baseline."""
        past = [restart for restart in self.restarts if restart.start <= day]
        chosen = max((r.start for r in past if r.healed is None), default=date.min)
        return next((r for r in past if r.healed and chosen < r.start and day < r.healed), None)

    def cross_linked_by(self, day: date) -> bool:
        return any(r.start <= day and r.cause.startswith("cross-linking") for r in self.restarts)

    def lens_on(self, day: date) -> str:
        worn = [wear for wear in self.lens_wear if wear.start <= day]
        latest = max(worn, key=lambda wear: (wear.start, wear.lens), default=None)
        return latest.lens if latest and day <= (latest.end or day) else NO_LENS
