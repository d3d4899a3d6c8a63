"""Each device's noise, from the archive's own scans."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import Connection, select

from paci.archive import tables as t
from paci.archive.histories import load_histories, load_noise
from paci.archive.ledger import Ledger
from paci.archive.queries import Row
from paci.batching import chunks
from paci.progression.calibration import estimate_noise
from paci.progression.history import Visit
from paci.progression.visits import group_visits


def calibrate(connection: Connection) -> list[Row]:
    """A row for each device and measure: the default noise, that in use, and the estimate."""
    in_use, table = load_noise(connection), []
    for device in sorted(connection.scalars(select(t.exams.c.device).distinct())):
        for found in estimate_noise(_series(connection, device)):
            name, default = found.measure.name, found.measure.noise
            row = {
                "device": device,
                "measure": name,
                "repeats": found.repeats,
                "triples": found.triples,
            }
            noises = {
                "default": default,
                "used": in_use[device].get(name, default),
                "found": found.noise,
            }
            for part in ("between_days", "within_day"):
                row |= {f"{whose}_{part}": x and getattr(x, part) for whose, x in noises.items()}
            table.append(row)
    return table


def apply_calibration(ledger: Ledger, table: list[Row]) -> None:
    for row in table:
        if row["found_between_days"] is not None:
            noise = {part: row[f"found_{part}"] for part in ("between_days", "within_day")}
            ledger.put(t.device_noise, device=row["device"], measure=row["measure"], **noise)


def _series(connection: Connection, device: str) -> Iterator[list[Visit]]:
    noise = load_noise(connection)
    patients = select(t.exams.c.patient_id).distinct().where(t.exams.c.device == device)
    for chunk in chunks(connection.scalars(patients).all(), 100):
        for history in load_histories(connection, chunk).values():
            for eye, visits in group_visits(history.scans, noise).items():
                context, series = history.contexts[eye], defaultdict(list)
                for visit in visits:
                    day = visit.visit_date
                    sound = visit.usable and not visit.in_doubt and not context.healing_from(day)
                    if sound and visit.device == device:
                        series[context.restart_before(day), context.lens_on(day)].append(visit)
                yield from series.values()
