"""A patient's eyes on the active model's map."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from sqlalchemy import Connection

from paci.archive.queries import Row, select_rows
from paci.archive.scoring import StoredModel, active_model, similar_eyes
from paci.exam import Floats
from paci.reports.cadx_figures import plot_path
from paci.reports.chart import EYES
from paci.reports.pictures import Picture


@dataclass(frozen=True)
class PlacedEye:
    latest: Row
    similar: list[Row]
    picture: Picture


@dataclass(frozen=True)
class ModelMap:
    model: StoredModel
    eyes: dict[str, PlacedEye]


def load_model_map(connection: Connection, patient_id: str) -> ModelMap | None:
    if not (model := active_model(connection)):
        return None
    visits = select_rows(
        connection,
        """SELECT patient_id, eye, visit_date,
            AVG(score) AS score, AVG(map_x) AS map_x, AVG(map_y) AS map_y
        FROM exam_scores WHERE patient_id = :id
        GROUP BY patient_id, eye, visit_date ORDER BY visit_date""",
        id=patient_id,
    )
    eyes, classes = {}, ("normal", model.summary["target"])
    for eye in EYES:
        if own := [visit for visit in visits if visit["eye"] == eye]:
            similar = similar_eyes(connection, own[-1])
            draw = partial(plot_path, model.learnt, classes, _places(own), _places(similar))
            eyes[eye] = PlacedEye(own[-1], similar, Picture(draw, "The eye's path on the map"))
    return ModelMap(model, eyes)


def _places(rows: list[Row]) -> Floats:
    return np.array([(row["map_x"], row["map_y"]) for row in rows]).reshape(-1, 2)
