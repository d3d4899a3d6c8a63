"""Patients' stored rows, as the scans and context that the assessment takes."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date

from sqlalchemy import Connection, RowMapping, Table, select

from paci.archive import packing, rows
from paci.archive import tables as t
from paci.exam import Eye
from paci.progression.history import Context, LensWear, Restart, Review, Scan
from paci.progression.measures import Noise


@dataclass
class History:
    scans: dict[Eye, list[Scan]] = field(default_factory=lambda: defaultdict(list))
    contexts: dict[Eye, Context] = field(default_factory=dict)
    birth_date: date | None = None


def load_histories(connection: Connection, patient_ids: Collection[str]) -> dict[str, History]:
    """Of those patients who have exams."""
    e, ruling = t.exams.c, t.scan_rulings.c
    query = (
        select(t.results, e.patient_id, e.eye, e.visit_date, e.birth_date, e.replaced)
        .add_columns(e.device.label("named_device"), ruling.usable.label("ruling"), ruling.note)
        .select_from(t.exams.join(t.results))
        .outerjoin(t.scan_rulings, ruling.exam_id == e.exam_id)
    )
    histories: dict[str, History] = defaultdict(History)
    for row in rows.fetch(connection, query, e.patient_id, patient_ids):
        history = histories[row["patient_id"]]
        history.scans[row["eye"]].append(_scan(row))
        history.birth_date = history.birth_date or row["birth_date"]

    # What was recorded under an id that has since been merged belongs to the surviving one.
    merged = rows.lookup(connection, t.merges.c.into_id, histories)
    owner = {row["patient_id"]: row["into_id"] for row in merged} | {p: p for p in histories}

    def recorded(table: Table) -> dict[tuple[str, Eye | None], list[RowMapping]]:
        by_eye = defaultdict(list)
        for row in rows.lookup(connection, table.c.patient_id, owner):
            by_eye[owner[row["patient_id"]], row.get("eye")].append(row)
        return by_eye

    details, treatments, baselines, lenses, reviews = map(
        recorded, (t.patient_details, t.treatments, t.baselines, t.lens_wear, t.flag_reviews)
    )
    for patient_id, history in histories.items():
        listed = [row["birth_date"] for row in details[patient_id, None] if row["birth_date"]]
        history.birth_date = max(listed, default=history.birth_date)
        for eye in history.scans:
            key = patient_id, eye
            done = [row for row in treatments[key] if not row["planned"]]
            history.contexts[eye] = Context(
                [Restart.treatment(row["treatment"], row["treatment_date"]) for row in done]
                + [Restart.chosen(row["baseline_date"]) for row in baselines[key]],
                [LensWear(row["lens"], row["start_date"], row["end_date"]) for row in lenses[key]],
                {row["visit_date"]: Review(row["verdict"], row["note"]) for row in reviews[key]},
            )
    return dict(histories)


def load_noise(connection: Connection) -> dict[str, dict[str, Noise]]:
    """What calibration has set, by device and measure."""
    noise: dict[str, dict[str, Noise]] = defaultdict(dict)
    for row in connection.execute(t.device_noise.select()):
        noise[row.device][row.measure] = Noise(row.between_days, row.within_day)
    return noise


def _scan(row: RowMapping) -> Scan:
    usable, reason = row["usable"], row["retake_reason"]
    if row["ruling"]:
        usable, reason = True, None
    elif row["ruling"] is not None:
        usable, reason = False, f"excluded by a clinician ({row['note']})"
    elif row["replaced"]:
        usable, reason = False, "a newer version of its file has replaced it"
    return Scan(
        exam_id=row["exam_id"],
        visit_date=row["visit_date"],
        device=row["named_device"],
        values=dict(row),
        maps=packing.unpack_maps(row["maps"]),
        ring_fits=packing.unpack_fits(row["ring_fits"]),
        usable=usable,
        retake_reason=reason,
        accepted=bool(row["ruling"]),
    )
