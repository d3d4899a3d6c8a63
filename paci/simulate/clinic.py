"""A small clinic's export folder: normal, stable and progressing eyes, and two faulty files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np

from paci.simulate.cornea import Cornea, cso_export
from paci.simulate.exports import Sitting, medmont_export, pentacam_files

_DAYS_BETWEEN_VISITS = 140
_SPREAD_DAYS = 30
# Each patient's right and left eye, in rotation.
_COURSES = (
    ("normal", "normal"),
    ("progressing", "stable"),
    ("stable", "stable"),
    ("normal", "progressing"),
    ("stable", "late"),
    ("stable", "normal"),
)


@dataclass(frozen=True)
class SimulatedScan:
    patient_id: str
    eye: str
    visit_date: date
    course: str  # "late" is stable until the last two visits
    content: bytes

    @property
    def name(self) -> str:
        return f"{self.patient_id}/{self.visit_date}_{self.eye}.txt"


def clinic_scans(patients: int, visits: int, last_day: date, seed: int) -> Iterator[SimulatedScan]:
    rng = np.random.default_rng(seed)
    for number in range(patients):
        last_visit = last_day - timedelta(int(rng.integers(_SPREAD_DAYS)))
        for eye, course in zip(("OD", "OS"), _COURSES[number % len(_COURSES)], strict=True):
            cornea = _random_cornea(rng, eye, course)
            growth_um = rng.uniform(4, 7)
            for visit in range(visits):
                steps = {"progressing": visit, "late": 2 * max(0, visit + 3 - visits)}.get(
                    course, 0
                )
                today = replace(cornea, cone_um=cornea.cone_um + steps * growth_um)
                content = cso_export(
                    today.on_another_day(rng), right_eye=eye == "OD", lid_mm=rng.uniform(3.2, 4.2)
                )
                day = last_visit - timedelta((visits - 1 - visit) * _DAYS_BETWEEN_VISITS)
                yield SimulatedScan(f"P{number + 1:04d}", eye, day, course, content)


def write_clinic(
    folder: Path, patients: int = 6, visits: int = 4, seed: int = 0
) -> list[SimulatedScan]:
    """Fill a folder with exports. Returns the next visit's scans, which it does not write."""
    upcoming = []
    for scan in clinic_scans(patients, visits + 1, date.today(), seed):
        if (date.today() - scan.visit_date).days < _SPREAD_DAYS:
            upcoming.append(scan)
        else:
            _write(folder / scan.name, scan.content)
    _write_other_devices(folder, visits, np.random.default_rng(seed))
    stray = cso_export(Cornea(cone_um=35))
    _write(folder / "new scan (2).txt", stray)
    _write(folder / f"P0001/{date.today() - timedelta(30)}_OD.txt", stray[: len(stray) // 3])
    return upcoming


def write_diagnosed(folder: Path, patients: int = 24, seed: int = 0) -> bytes:
    """Patients to learn from, with one recent visit each. Returns their simulated diagnoses."""
    rng, lines = np.random.default_rng(seed), ["patient_id,eye,diagnosis"]
    for number in range(patients):
        patient_id, day = f"S{number + 1:04d}", date.today() - timedelta(number)
        for eye in ("OD", "OS"):
            cone_um = rng.uniform(4, 70) if number % 2 else rng.uniform(0, 5)
            cornea = replace(_random_cornea(rng, eye, "normal"), cone_um=cone_um).on_another_day(
                rng
            )
            _write(
                folder / f"{patient_id}/{day}_{eye}.txt", cso_export(cornea, right_eye=eye == "OD")
            )
            diagnosis = ("normal", "keratoconus" if cone_um > 15 else "suspect")[number % 2]
            lines.append(f"{patient_id},{eye},{diagnosis}")
    return "\n".join(lines).encode()


def _random_cornea(rng: np.random.Generator, eye: str, course: str) -> Cornea:
    flat_d = rng.normal(43, 1)
    return Cornea(
        flat_d=flat_d,
        steep_d=flat_d + rng.uniform(0.4, 2),
        steep_axis_deg=rng.normal(90, 15),
        cone_um=0 if course == "normal" else rng.uniform(25, 50),
        cone_at_mm=complex(rng.uniform(0.1, 0.6) * (-1 if eye == "OD" else 1), -1.1),
    )


def _write_other_devices(folder: Path, visits: int, rng: np.random.Generator) -> None:
    """A Pentacam eye that changes only in its back and thickness, and a stable Medmont eye."""
    for visit in range(visits):
        day = date.today() - timedelta((visits - visit) * _DAYS_BETWEEN_VISITS)
        sitting = Sitting(
            front=Cornea(cone_um=15).on_another_day(rng),
            back=Cornea(51.5, 53, cone_um=30 + 20 * visit).on_another_day(rng),
            thinnest_um=round(510 - 16 * visit + rng.normal(0, 3)),
            taken=datetime.combine(day, time(9, 30)),
            patient_id="T0001",
        )
        for name, content in pentacam_files(sitting).items():
            _write(folder / "pentacam" / name, content)
        other = replace(sitting, patient_id="M0001", first_name="Other")
        _write(folder / "medmont" / f"export {visit + 1}.mxf", medmont_export(other))


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
