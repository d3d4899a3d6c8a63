"""Rewriting patients' visits, evidence, statuses and due dates from their exams."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table

from paci.archive import rows
from paci.archive import tables as t
from paci.archive.follow_up import patient_rows, stored_intervals
from paci.archive.histories import History, load_histories, load_noise
from paci.batching import chunks
from paci.progression.assessment import METHOD_VERSION, Assessment, assess_eyes
from paci.progression.outlook import Standing, standing
from paci.progression.visits import group_visits

_CONCLUSIONS = (t.visits, t.evidence, t.rule_results, t.eyes, t.patients)
_PATIENTS_AT_ONCE = 100
_RATE_MEASURES = ("zonal_kmax_d", "device_k2_d")  # the first that is known

NewRows = dict[Table, list[dict[str, Any]]]


class StatusChange(NamedTuple):
    patient_id: str
    eye: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        before, after = (status or "no scans" for status in (self.before, self.after))
        return f"{self.patient_id} {self.eye}: {before} -> {after}"


def reassess(connection: Connection, patient_ids: Iterable[str]) -> list[StatusChange]:
    """Both eyes go together, since a scan is checked against the fellow eye."""
    changes: list[StatusChange] = []
    for chunk in chunks(sorted(patient_ids), _PATIENTS_AT_ONCE):
        noise = load_noise(connection)
        new: NewRows = defaultdict(list)
        histories = load_histories(connection, chunk)
        courses = {
            (patient_id, eye): (visits, history.contexts[eye])
            for patient_id, history in histories.items()
            for eye, visits in group_visits(history.scans, noise).items()
        }
        assessed = assess_eyes(list(courses.values()), noise)
        for (patient_id, eye), assessments in zip(courses, assessed, strict=True):
            key, history = {"patient_id": patient_id, "eye": eye}, histories[patient_id]
            for found in assessments:
                _add_visit(new, key, found)
            now = standing(assessments, history.contexts[eye])
            days = len({found.visit.visit_date for found in assessments})
            new[t.eyes].append(key | _eye_row(now, history) | {"visits": days})
        new[t.patients] = patient_rows(new[t.eyes], stored_intervals(connection))
        before, after = (
            {(row["patient_id"], row["eye"]): row["status"] for row in eyes}
            for eyes in (rows.lookup(connection, t.eyes.c.patient_id, chunk), new[t.eyes])
        )
        for (patient_id, eye), was, became in rows.differences(before, after):
            changes.append(StatusChange(patient_id, eye, was, became))
        rows.update(connection, t.exams, new[t.exams])
        for table in _CONCLUSIONS:
            rows.delete(connection, table.c.patient_id, chunk)
            rows.insert(connection, table, new[table])
    return changes


def _add_visit(new: NewRows, eye: dict[str, str], found: Assessment) -> None:
    key = {**eye, "visit_date": found.visit.visit_date, "device": found.visit.device}
    method = {"lens_changed": found.lens_changed, "method_version": METHOD_VERSION}
    new[t.visits].append(key | found.as_row() | method)
    new[t.evidence] += [
        key | vars(item) | {"measure": item.measure.name, "crossed": item.crossed}
        for item in found.evidence
    ]
    new[t.rule_results] += [key | vars(result) for result in found.rules]
    verdict = ("exam_id", "usable", "retake_reason", "possible_mix_up")
    new[t.exams] += [{name: getattr(scan, name) for name in verdict} for scan in found.visit.scans]


def _eye_row(now: Standing, history: History) -> dict[str, Any]:
    basis = now.basis
    rates = {item.measure.name: item.rate_per_year for item in basis.evidence} if basis else {}
    return {
        "status": now.status,
        "reason": now.reason,
        "baseline_date": basis and basis.baseline_date,
        "last_visit": now.last_visit,
        "status_date": basis and basis.visit.visit_date,
        "device": basis and basis.visit.device,
        "review": now.review,
        "rate_d_per_year": next((rates[name] for name in _RATE_MEASURES if name in rates), None),
        "healed": now.healed,
        "birth_date": history.birth_date,
    }
