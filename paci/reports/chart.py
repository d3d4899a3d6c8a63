"""A patient's chart: the tables and pictures that the page and both forms of the report show."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from importlib.metadata import version

from sqlalchemy import Connection

from paci.archive.originals import load_exam
from paci.archive.queries import Row, patient_record
from paci.exam import Exam
from paci.progression.measures import MEASURES, Measure
from paci.reports.pictures import Picture, change_pictures, exam_pictures
from paci.reports.trend_figures import plot_trend
from paci.reports.values import Table, known_values

NOTICE = "paci supports a clinician's decision. It is not a certified medical device."
EYES = {"OD": "Right eye (OD)", "OS": "Left eye (OS)"}
STATUSES = {  # each with a sign, so that colour is never the only signal
    "progressing": "▲\xa0Progressing",
    "possible": "◆\xa0Possible progression",
    "not_assessable": "?\xa0Cannot tell",
    "no_change": "✓\xa0No change",
    "baseline": "○\xa0Baseline",
    "dismissed": "✕\xa0Flag dismissed",
}
_VIEWS = {
    "visits": "visit_results",
    "scans": "exam_results",
    "evidence": "visit_evidence",
    "rules": "published_rules",
    "treatments": "eye_treatments",
}


@dataclass(frozen=True)
class EyeChart:
    """Rows are the eye's own in the views."""

    eye: str
    now: Row
    visits: list[Row]
    scans: list[Row]
    evidence: list[Row]
    rules: list[Row]
    treatments: list[Row]
    maps: list[Picture]
    change: list[Picture]

    @property
    def status(self) -> str:
        """A dismissed flag is not passed off as an eye that never changed."""
        return "dismissed" if self.now["review"] == "dismissed" else str(self.now["status"])

    @property
    def verdict(self) -> str:
        sentences = [self.now["reason"].rstrip(".")]
        if self.now["review"] == "confirmed":
            sentences.append("Confirmed by a clinician")
        for visit in {_key(x): x for x in (self.shown, self.visits[-1])}.values():
            doubts = [x["retake_reason"] for x in self._scans_at(visit) if x["usable"]]
            if any(doubts):
                found = "; ".join(sorted(set(filter(None, doubts))))
                sentences.append(f"A scan of {visit['visit_date']} is in doubt: {found}")
        return f"{'. '.join(sentences)}."

    @property
    def shown(self) -> Row:
        """The visit that the status comes from or, if it has no usable scan, the last that has."""
        usable = [visit for visit in self.visits if visit["usable_scans"]]
        return (self._at_basis(usable) or usable or self.visits)[-1]

    @property
    def baseline(self) -> Row | None:
        key = self.shown["baseline_date"], self.shown["device"]
        return next((v for v in self.visits if _key(v) == key and v is not self.shown), None)

    @property
    def measures(self) -> list[Measure]:
        """Those that decide for this eye."""
        known = [m for m in MEASURES if any(visit[m.name] is not None for visit in self.visits)]
        deciding = {row["measure"] for row in self.evidence if row["decides"]}
        return [measure for measure in known if measure.name in deciding]

    @property
    def trends(self) -> list[Picture]:
        """The measure that stands out most comes first."""
        crossed = {row["measure"] for row in self._at_basis(self.evidence) if row["crossed"]}
        return [
            Picture(
                partial(plot_trend, measure, self.visits, self.evidence, self.treatments),
                f"{measure.heading}, over time",
            )
            for measure in sorted(self.measures, key=lambda measure: measure.name not in crossed)
        ]

    @property
    def evidence_table(self) -> Table:
        found = {row["measure"]: row for row in self._at_basis(self.evidence) if row["decides"]}
        rows = [
            (
                measure.heading,
                f"{row['change']:+z.{measure.decimals}f}{' worse' * bool(row['crossed'])}",
                f"{row['noise_limit']:.{measure.decimals}f}",
                "{:+z.{n}f} ({:+z.{n}f} to {:+z.{n}f})".format(
                    row["rate_per_year"], row["rate_low"], row["rate_high"], n=measure.decimals
                ),
            )
            for measure in MEASURES
            if (row := found.get(measure.name))
        ]
        title = f"Evidence, {self.now['baseline_date']} to {self.now['status_date']}"
        return Table(title, ("Measure", "Change", "Noise limit", "Per year (95% interval)"), rows)

    @property
    def rules_table(self) -> Table:
        rows = [
            (
                f"{row['rule']}: {row['measure']}",
                str(row["from_date"]),
                f"{row['change_d']:+z.2f}",
                "Met" if row["met"] else "Not met",
            )
            for row in self._at_basis(self.rules)
        ]
        return Table("Published rules", ("Rule", "From", "Rise, D", "Result"), rows)

    @property
    def visits_table(self) -> Table:
        values = known_values(self.visits)
        rows = [
            [str(visit["visit_date"]), visit["device"], STATUSES[visit["status"]]]
            + [value.of(visit) for value in values]
            for visit in self.visits
        ]
        return Table("Visits", ("Date", "Device", "Status", *(x.heading for x in values)), rows)

    @property
    def facts(self) -> list[tuple[str, str]]:
        shown = self.shown
        facts = [("Measured", str(shown["visit_date"]))]
        sees = "" if shown["thinnest_um"] else ", front surface only"
        facts.append(("Device", f"{shown['device']}{sees}"))
        facts += [(x.label, f"{x.of(shown)} {x.unit}".strip()) for x in known_values([shown])]
        if shown["diagnosis"]:
            facts.append(("Screening", f"{shown['diagnosis']}, by {shown['diagnosis_basis']}"))
        return facts

    def exam_at(self, connection: Connection, visit: Row) -> Exam | None:
        """The visit's usable scan that saw the most."""
        scans = [scan for scan in self._scans_at(visit) if scan["usable"]]
        scans.sort(key=lambda scan: -(scan["coverage"] or 0))
        needed = scans if visit["thinnest_um"] else scans[:1]  # another may have the thickness map
        return load_exam(connection, *(scan["exam_id"] for scan in needed))

    def _scans_at(self, visit: Row) -> list[Row]:
        return [scan for scan in self.scans if _key(scan) == _key(visit)]

    def _at_basis(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if _key(row) == (self.now["status_date"], self.now["device"])]


@dataclass(frozen=True)
class Chart:
    patient: Row
    follow_up: Row | None
    eyes: dict[str, EyeChart]
    treatments: list[Row]
    lens_wear: list[Row]
    diagnoses: list[Row]

    def facts(self, eye: str) -> list[tuple[str, str]]:
        """What was measured, and what was recorded, which an eye with no scan can have too."""
        facts = self.eyes[eye].facts if eye in self.eyes else []
        for row in [row for row in self.diagnoses if row["eye"] == eye][-1:]:
            on = f", on {row['diagnosis_date']}" if row["diagnosis_date"] else ""
            facts.append(("Diagnosis", f"{row['diagnosis']}{on}"))
        for row in (row for row in self.treatments if row["eye"] == eye):
            when = f"{'planned for ' * bool(row['planned'])}{row['treatment_date']}"
            facts.append((row["treatment"].capitalize(), when))
        for row in [row for row in self.lens_wear if row["eye"] == eye][-1:]:
            until = f" to {row['end_date']}" if row["end_date"] else ""
            facts.append(("Lens", f"{row['lens']}, from {row['start_date']}{until}"))
        return facts

    @property
    def particulars(self) -> str:
        due = self.follow_up or {}
        known = {
            "Patient id": self.patient["patient_id"],
            "Born": self.patient["birth_date"],
            "Last visit": due.get("last_visit"),
            "Overdue since" if due.get("days_overdue") else "Next due": due.get("due_date"),
        }
        return " · ".join(f"{name} {value}" for name, value in known.items() if value)

    @property
    def method(self) -> str:
        def versions(rows: list[list[Row]]) -> str:
            found = {str(row["method_version"]) for own in rows for row in own}
            return ", ".join(sorted(found)) or "none"

        scans, visits = ([getattr(e, n) for e in self.eyes.values()] for n in ("scans", "visits"))
        return (
            f"Made on {date.today()} by paci {version('paci')}. Method version: measures "
            f"{versions(scans)}, assessment {versions(visits)}."
        )


def load_chart(connection: Connection, patient_id: str, *, with_maps: bool = True) -> Chart:
    record = patient_record(connection, patient_id)
    eyes = {}
    for now in record["eye_status"]:
        eye = now["eye"]
        own = {name: [x for x in record[view] if x["eye"] == eye] for name, view in _VIEWS.items()}
        chart = eyes[eye] = EyeChart(eye, now, maps=[], change=[], **own)
        if with_maps and (exam := chart.exam_at(connection, chart.shown)):
            chart.maps.extend(exam_pictures(exam, eye, str(chart.shown["visit_date"])))
            if baseline := chart.baseline:
                earlier = chart.exam_at(connection, baseline)
                chart.change.extend(change_pictures(earlier, exam, eye, baseline, chart.shown))
    patient, follow_up = record["patient_list"][0], next(iter(record["follow_up"]), None)
    recorded = (record[f"eye_{name}"] for name in ("treatments", "lens_wear", "diagnoses"))
    return Chart(patient, follow_up, eyes, *recorded)


def _key(row: Row) -> tuple[date, str]:
    return row["visit_date"], row["device"]
