"""Learning from the archive's diagnosed eyes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection

from paci.archive import audit, rows
from paci.archive import tables as t
from paci.archive.database import Archive
from paci.archive.queries import Row, select_rows
from paci.archive.scoring import MOST_MISSING, device_kind, exam_features, is_complete
from paci.cadx.corneal import FEATURES_VERSION, GREY_SCALE, NAMES
from paci.cadx.fitting import Configuration, fit_models
from paci.cadx.protocol import evaluate
from paci.cadx.splits import patient_numbers
from paci.errors import InvalidInput

TARGETS = {
    "keratoconus": {"keratoconus"},
    "suspect": {"suspect"},
    "either": {"keratoconus", "suspect"},
}
LEAST_PATIENTS = 10  # in each class
_MOST_EYES = 1000  # of each class: the most recent
_MOST_DRAWN = 400
_BEFORE_DIAGNOSIS_DAYS, _AFTER_DIAGNOSIS_DAYS = 90, 365


class Training:
    """Refuses at once if too few patients are diagnosed. Its steps then run in order."""

    def __init__(
        self,
        archive: Archive,
        by: str,
        target: str,
        configuration: Configuration,
        repeats: int,
        device: str | None = None,
    ) -> None:
        self._archive, self._by, self._positive = archive, by, " or ".join(sorted(TARGETS[target]))
        self._configuration, self._repeats = configuration, repeats
        with archive.read() as connection:
            scans = labelled_scans(connection)
            diagnosed = select_rows(
                connection, "SELECT DISTINCT patient_id, eye FROM eye_diagnoses"
            )
        self._diagnosed_eyes = len(diagnosed)
        scans = [scan for scan in scans if scan["diagnosis"] in {"normal", *TARGETS[target]}]
        # One kind of device, or a model could tell the classes apart by the machine.
        kinds = rows.grouped(scans, "kind")
        named = [
            kind for kind in sorted(kinds) if not device or kind.casefold() == device.casefold()
        ]
        self._kind = max(
            named, key=lambda kind: min(_patients(kinds[kind])), default=device or "any device"
        )
        scans = kinds.get(self._kind, [])
        self._scans = [
            scan
            for wanted in ({"normal"}, TARGETS[target])
            for scan in [scan for scan in scans if scan["diagnosis"] in wanted][-_MOST_EYES:]
        ]
        self._check_enough()
        self.table: list[Row] = []
        self.version = 0

    def steps(
        self, n_jobs: int | None = None, advance: Callable[[int], None] = lambda repeats: None
    ) -> dict[str, Callable[[], None]]:
        test = partial(self._evaluate, n_jobs, advance)
        return {"features": self._build_features, "evaluate": test, "store": self._fit_and_store}

    def account(self) -> str:
        normal, diseased = _patients(self._scans)
        return (
            f"{normal} normal and {diseased} {self._positive} patients have a usable, untreated "
            f"scan on {self._kind} near their diagnosis: {len(self._scans)} of "
            f"{self._diagnosed_eyes} diagnosed eyes."
        )

    def _check_enough(self) -> None:
        if min(_patients(self._scans)) < LEAST_PATIENTS:
            raise InvalidInput(
                f"too few patients to learn from: each class needs {LEAST_PATIENTS} on one kind of "
                f"device. {self.account()} Add diagnoses with paci import, or on the page."
            )

    def _build_features(self) -> None:
        """Those that nearly every eye has."""
        with self._archive.read() as connection:
            found = rows.lookup(
                connection, t.results.c.exam_id, [x["exam_id"] for x in self._scans]
            )
        by_id = {row["exam_id"]: row for row in found}
        results = [by_id[scan["exam_id"]] for scan in self._scans]
        features = exam_features(results, GREY_SCALE)
        self._columns = np.flatnonzero(np.isnan(features).mean(axis=0) <= MOST_MISSING)
        if len(self._columns) < (self._configuration.dims or 0):
            raise InvalidInput("the diagnosed scans have too few measures in common to learn from")
        kept = np.flatnonzero(is_complete(features[:, self._columns]))
        self._scans, self._features = (
            [self._scans[n] for n in kept],
            features[kept][:, self._columns],
        )
        self._check_enough()
        self._labels = np.array([scan["diagnosis"] != "normal" for scan in self._scans])
        self._patients = patient_numbers([scan["patient_id"] for scan in self._scans])
        rivals = {
            x.upper(): np.array([results[n][x] for n in kept], float) for x in ("glpi", "nbi")
        }
        self._rivals = {name: x for name, x in rivals.items() if not np.isnan(x).any()}

    def _evaluate(self, n_jobs: int | None, advance: Callable[[int], None]) -> None:
        self.table = evaluate(
            *(self._features, self._labels, self._patients, [self._configuration]),
            repeats=self._repeats,
            rivals=self._rivals,
            n_jobs=n_jobs,
            advance=advance,
        ).table()

    def _fit_and_store(self) -> None:
        (model,) = fit_models(
            self._features, self._labels, self._patients, [self._configuration], 0
        )
        learnt = np.column_stack([model.place(self._features)[:, :2], self._labels]).round(2)
        aucs = {row["reducer"]: row["auc_mean"] for row in self.table}
        summary: dict[str, Any] = {
            "target": self._positive,
            "device": self._kind,
            **vars(self._configuration),
            "patients": int(self._patients.max()) + 1,
            **{name: self.table[0][name] for name in ("auc_mean", "auc_sd")},
            **{f"{name.lower()}_auc": aucs.get(name) for name in ("GLPI", "NBI")},
        }
        content = {
            "features_version": FEATURES_VERSION,
            "features": [NAMES[column] for column in self._columns],
            "grey_scale": GREY_SCALE,
            "model": model.as_json(),
            "learnt": np.random.default_rng(0).permutation(learnt)[:_MOST_DRAWN].tolist(),
        }
        added = t.models.insert().values(
            trained_at=rows.now(),
            trained_by=self._by,
            is_active=False,
            summary=summary,
            content=content,
        )
        with self._archive.write() as connection:
            self.version = connection.execute(added.returning(t.models.c.version)).scalar_one()
            audit.record(connection, self._by, f"train model {self.version}", [])


def _patients(scans: list[Row]) -> tuple[int, int]:
    """How many have a normal eye among them, and how many a diseased one."""
    normal = {scan["patient_id"] for scan in scans if scan["diagnosis"] == "normal"}
    return len(normal), len({x["patient_id"] for x in scans if x["diagnosis"] != "normal"})


def labelled_scans(connection: Connection) -> list[Row]:
    """One untreated scan of each diagnosed eye on each kind of device, oldest first.

    It is the scan nearest to the eye's earliest diagnosis that has one near it. An undated
    diagnosis is taken as the present one, so it goes with the eye's last scan.
    """
    pairs = select_rows(
        connection,
        """SELECT exam_id, patient_id, eye, visit_date, diagnosis_date, d.diagnosis, r.device
        FROM eye_diagnoses d JOIN exams e USING (patient_id, eye) JOIN results r USING (exam_id)
        WHERE e.usable AND NOT possible_mix_up""",
    )
    treated = {
        (row["patient_id"], row["eye"]): row["treatment_date"]
        for row in select_rows(
            connection,
            "SELECT * FROM eye_treatments WHERE NOT planned ORDER BY treatment_date DESC",
        )
    }
    ranked = []
    for pair in pairs:
        pair["kind"] = device_kind(pair["device"])
        day, diagnosed = pair["visit_date"], pair["diagnosis_date"]
        if day > treated.get((pair["patient_id"], pair["eye"]), day):
            continue
        if diagnosed is None:
            ranked.append(((1, 0, -day.toordinal(), pair["exam_id"]), pair))
        elif -_BEFORE_DIAGNOSIS_DAYS <= (after := (day - diagnosed).days) <= _AFTER_DIAGNOSIS_DAYS:
            ranked.append(((0, diagnosed.toordinal(), abs(after), pair["exam_id"]), pair))
    best: dict[tuple[str, str, str], Row] = {}
    for _, pair in sorted(ranked, key=lambda entry: (entry[0], entry[1]["diagnosis"])):
        best.setdefault((pair["patient_id"], pair["eye"], pair["kind"]), pair)
    return sorted(best.values(), key=lambda scan: (scan["visit_date"], scan["exam_id"]))
