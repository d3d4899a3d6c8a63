"""The active model's scores. They stand beside the assessment, which never reads them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from paci.archive import audit, packing, rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.queries import Row, select_rows
from paci.batching import chunks
from paci.cadx.corneal import FEATURES_VERSION, NAMES, corneal_features
from paci.cadx.model import Model
from paci.errors import InvalidInput
from paci.exam import Floats

MOST_MISSING = 0.1  # of a model's features; an exam that lacks more gets no score
SIMILAR_EYES = 5
_EXAMS_AT_ONCE = 200
_NEAREST_SCANS = 200


@dataclass(frozen=True, eq=False)
class StoredModel:
    """`learnt` has the place and the class of eyes that it was trained on, and no id."""

    version: int
    summary: Row
    model: Model
    columns: list[int]
    grey_scale: float
    learnt: Floats


def active_model(connection: Connection) -> StoredModel | None:
    row = connection.execute(t.models.select().where(t.models.c.is_active)).first()
    if row is None or row.content["features_version"] != FEATURES_VERSION:
        return None
    content = row.content
    columns = [NAMES.index(name) for name in content["features"]]
    model, learnt = Model.from_json(content["model"]), np.array(content["learnt"])
    return StoredModel(row.version, row.summary, model, columns, content["grey_scale"], learnt)


def list_models(connection: Connection) -> list[Row]:
    m = t.models.c
    query = select(m.version, m.is_active, m.trained_at, m.trained_by, m.summary).order_by(
        m.version
    )
    found = [dict(row) for row in connection.execute(query).mappings()]
    return [
        {name: x for name, x in row.items() if name != "summary"} | row["summary"] for row in found
    ]


def exam_features(results: Sequence[Any], grey_scale: float) -> Floats:
    """Of rows of `results`."""
    return np.array(
        [corneal_features(x, packing.unpack_maps(x["maps"]), grey_scale) for x in results]
    )


def device_kind(device: str) -> str:
    """The make, without a serial number."""
    return device.split()[0]


def is_complete(features: Floats) -> np.ndarray:
    return np.asarray(np.isnan(features).mean(axis=1) <= MOST_MISSING)


def score(connection: Connection, exam_ids: Collection[str]) -> None:
    """Score these exams afresh, if a model is active."""
    if not exam_ids or not (active := active_model(connection)):
        return
    rows.delete(connection, t.scores.c.exam_id, exam_ids)
    results = rows.lookup(connection, t.results.c.exam_id, exam_ids)
    if not (
        results := [x for x in results if device_kind(x["device"]) == active.summary["device"]]
    ):
        return
    features = exam_features(results, active.grey_scale)[:, active.columns]
    places = active.model.place(features)
    scored = zip(results, active.model.score(places), places, is_complete(features), strict=True)
    new = [
        {"exam_id": row["exam_id"], "model_version": active.version, "score": float(value)}
        | {"map_x": float(place[0]), "map_y": float(place[1])}
        for row, value, place, complete in scored
        if complete
    ]
    rows.insert(connection, t.scores, new)


def activate(archive: Archive, by: str, version: int | None) -> list[str]:
    """Make one model the active one, or none. Returns the exams that it has yet to score."""
    with archive.write() as connection:
        found = rows.lookup(connection, t.models.c.version, [version] if version else [])
        if version and not found:
            raise InvalidInput(f"there is no model {version}: see paci cadx models")
        if found and found[0]["content"]["features_version"] != FEATURES_VERSION:
            raise InvalidInput(f"model {version} has another release's features: train a new one")
        connection.execute(t.models.update().values(is_active=t.models.c.version == (version or 0)))
        # Scores that were not kept up while their model was off could be stale.
        connection.execute(t.scores.delete())
        audit.record(
            connection, by, f"activate model {version}" if version else "deactivate the model", []
        )
        return list(connection.scalars(select(t.exams.c.exam_id))) if version else []


def catch_up(
    archive: Archive, exam_ids: list[str], advance: Callable[[int], None] = lambda exams: None
) -> None:
    """In short transactions, so that new files wait for none."""
    for chunk in chunks(exam_ids, _EXAMS_AT_ONCE):
        with archive.write() as connection:
            score(connection, chunk)
        advance(len(chunk))


def similar_eyes(connection: Connection, scan: Row) -> list[Row]:
    """Other patients' eyes that have been nearest on the map, each with its course since."""
    nearest = select_rows(
        connection,
        f"""SELECT patient_id, eye, visit_date, map_x, map_y
        FROM (SELECT exam_id, (map_x - :x) * (map_x - :x) + (map_y - :y) * (map_y - :y) AS away
            FROM scores ORDER BY away LIMIT {_NEAREST_SCANS}) near JOIN exam_scores USING (exam_id)
        WHERE patient_id <> :id ORDER BY away""",
        x=scan["map_x"],
        y=scan["map_y"],
        id=scan["patient_id"],
    )
    eyes: dict[tuple[str, str], Row] = {}
    for row in nearest:
        eyes.setdefault((row["patient_id"], row["eye"]), row)
    similar = list(eyes.values())[:SIMILAR_EYES]
    for row in similar:
        own = "WHERE patient_id = :patient_id AND eye = :eye"
        key = {name: row[name] for name in ("patient_id", "eye")}
        (now,) = select_rows(
            connection, f"SELECT status, last_visit, visits FROM eye_status {own}", **key
        )
        treated = f"SELECT * FROM eye_treatments {own} AND NOT planned ORDER BY treatment_date"
        diagnosed = f"SELECT diagnosis FROM eye_diagnoses {own} ORDER BY diagnosis_date NULLS FIRST"
        diagnoses = select_rows(connection, diagnosed, **key)
        row["diagnosis"] = diagnoses[-1]["diagnosis"] if diagnoses else None
        row |= now | {"treatments": select_rows(connection, treated, **key)}
    return similar
