"""Each patient's due date: the earlier of the two eyes'."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection

from paci.archive import rows
from paci.archive import tables as t
from paci.progression.outlook import due
from paci.settings import FollowUp


def stored_intervals(connection: Connection) -> FollowUp:
    """Kept in the archive, so that every process that writes to it uses the same ones."""
    return FollowUp.model_validate_json(rows.get_property(connection, "follow_up") or "{}")


def apply_intervals(connection: Connection, intervals: FollowUp) -> None:
    rows.set_property(connection, "follow_up", intervals.model_dump_json())
    eyes = connection.execute(t.eyes.select()).mappings()
    rows.replace(connection, t.patients, patient_rows(eyes, intervals))


def patient_rows(eyes: Iterable[Mapping[Any, Any]], intervals: FollowUp) -> list[dict[str, Any]]:
    by_patient = defaultdict(list)
    for eye in eyes:
        day, why = due(
            eye["status"], eye["last_visit"], eye["healed"], eye["birth_date"], intervals
        )
        by_patient[eye["patient_id"], eye["birth_date"]].append(
            (day, eye["eye"], why, eye["last_visit"])
        )
    patients = []
    for (patient_id, birth_date), dues in by_patient.items():
        day, side, why, _ = min(dues)
        last_visit = max(last for *_, last in dues)
        patients.append(
            {"patient_id": patient_id, "birth_date": birth_date, "last_visit": last_visit}
            | {"due_date": day, "reason": f"{side}: {why}"}
        )
    return patients
