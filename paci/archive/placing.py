"""Where each exam belongs, and so each file's state, from its sightings and people's decisions."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import Connection, RowMapping, case, func, select

from paci.archive import rows
from paci.archive import tables as t
from paci.archive.originals import prefer_files
from paci.archive.reassessing import StatusChange, reassess
from paci.archive.scoring import score
from paci.batching import chunks

_ALREADY_STORED = "the very same measurement is already stored under {}"
_URGENCY = ("held", "stored", "duplicate")  # a file takes the most urgent state of its exams


class Place(NamedTuple):
    patient_id: str
    eye: str
    visit_date: date

    def __str__(self) -> str:
        return f"{self.patient_id}, {self.eye}, {self.visit_date}"


def _sightings() -> Any:
    s, f, a = t.sightings.c, t.files.c, t.assignments.c
    patient_id = func.coalesce(a.patient_id, s.patient_id)
    newer_file, newer = t.files.alias(), t.sightings.alias()
    # A later version of the same file that holds this exam, or another in this one's place.
    replaced = (
        select(1)
        .select_from(newer_file.join(newer))
        .where(newer_file.c.path == f.path, newer_file.c.version > f.version)
        .where(
            (newer.c.exam_id == s.exam_id)
            | (
                (newer.c.patient_id == s.patient_id)
                & (newer.c.eye == s.eye)
                & (newer.c.visit_date == s.visit_date)
            )
        )
        .exists()
    )
    return (
        select(
            s.file_id,
            s.exam_id,
            s.part,
            t.results.c.measurement,
            t.merges.c.into_id.is_not(None).label("merged"),
            f.is_current,
            f.sha256,
            s.birth_date,
            s.problem,
            *(s[name].label(f"own_{name}") for name in Place._fields),
            func.coalesce(t.merges.c.into_id, patient_id).label("patient_id"),
            func.coalesce(a.eye, s.eye).label("eye"),
            func.coalesce(a.visit_date, s.visit_date).label("visit_date"),
            func.coalesce(f.device, t.results.c.device).label("device"),
            a.exam_id.is_not(None).label("assigned"),
            t.ignored_files.c.file_id.is_not(None).label("ignored"),
            case((f.is_current, False), else_=replaced).label("replaced"),
        )
        .select_from(t.sightings.join(t.files).join(t.results))
        .outerjoin(t.assignments, (a.file_id == s.file_id) & (a.exam_id == s.exam_id))
        .outerjoin(t.merges, t.merges.c.patient_id == patient_id)
        .outerjoin(t.ignored_files, t.ignored_files.c.file_id == s.file_id)
        .order_by(s.file_id)
    )


_SIGHTINGS = _sightings()


def conclude(
    connection: Connection, exam_ids: Collection[str] = (), patient_ids: Iterable[str] = ()
) -> list[StatusChange]:
    """Place these exams again, and reassess these patients and all whom that touches."""
    touched = set(patient_ids)
    for chunk in chunks(sorted(exam_ids), rows.KEYS_A_QUERY):
        touched |= _place(connection, chunk)
        score(connection, chunk)
    return reassess(connection, touched)


def _place(connection: Connection, exam_ids: list[str]) -> set[str]:
    before = rows.lookup(connection, t.exams.c.exam_id, exam_ids)
    rows.delete(connection, t.exams.c.exam_id, exam_ids)
    sightings = rows.fetch(connection, _SIGHTINGS, t.sightings.c.exam_id, exam_ids)
    births = _birth_dates(connection, {s["patient_id"] for s in sightings if s["birth_date"]})
    measurements = {s["measurement"] for s in sightings} - {None}
    placed = select(t.exams, t.results.c.measurement).join(t.results)
    twins = {
        row["measurement"]: _place_of(row)
        for row in rows.fetch(connection, placed, t.results.c.measurement, measurements)
    }
    exams: list[dict[str, Any]] = []
    states, contested = [], defaultdict(set)
    for exam_id, seen in rows.grouped(sightings, "exam_id").items():
        seen = _following_assignments(seen)
        problems = {s["file_id"]: _problem(s, births, twins) for s in seen}
        claims = [s for s in seen if not problems[s["file_id"]] and not s["ignored"]]
        # A person's word comes first, then the file that was there first.
        home = min(claims, key=lambda s: (not s["assigned"], s["replaced"]), default=None)
        agreeing = [s for s in claims if home and _place_of(s) == _place_of(home)]
        # For each part, the first file that is still there.
        shown = {
            s["part"]: s for s in sorted(agreeing, key=lambda s: (s["is_current"], -s["file_id"]))
        }
        # Copies can differ in numbers that the exam's id does not cover.
        for s in seen:
            if (own := shown.get(s["part"])) and own["sha256"] != s["sha256"]:
                contested[own["file_id"]].add(exam_id)
        exported_again = False
        if home and home["measurement"]:
            exported_again = twins.get(home["measurement"]) == _place_of(home)
            twins.setdefault(home["measurement"], _place_of(home))
        if home and not exported_again:
            exams.append(
                {"exam_id": exam_id, **_place_of(home)._asdict(), "device": home["device"]}
                | {"birth_date": None if home["assigned"] or home["merged"] else home["birth_date"]}
                | {"replaced": all(s["replaced"] for s in agreeing)}
            )
        for s in seen:
            state, reason = _state(s, shown.get(s["part"], home), problems[s["file_id"]])
            if exported_again and state != "held":
                state, reason = "duplicate", "the same measurement is stored under this visit"
            states.append(
                {"file_id": s["file_id"], "exam_id": exam_id, "state": state, "reason": reason}
            )
    prefer_files(connection, contested)
    rows.insert(connection, t.exams, exams)
    rows.update(connection, t.sightings, states)
    _update_files(connection, {state["file_id"] for state in states})
    return {row["patient_id"] for row in before} | {exam["patient_id"] for exam in exams}


def _following_assignments(seen: list[RowMapping]) -> list[Any]:
    """A later file that says of an exam just what a corrected one said is corrected likewise."""

    def claim(sighting: RowMapping) -> tuple[Any, ...]:
        return tuple(sighting[f"own_{name}"] for name in Place._fields)

    decided = {
        claim(s): {**_place_of(s)._asdict(), "assigned": True} for s in seen if s["assigned"]
    }
    return [{**s, **decided[claim(s)]} if claim(s) in decided else s for s in seen]


def _place_of(sighting: RowMapping) -> Place:
    return Place(*(sighting[name] for name in Place._fields))


def _problem(sighting: RowMapping, births: dict[str, date], twins: dict[str, Place]) -> str | None:
    if sighting["assigned"]:
        return None
    twin = sighting["measurement"] and twins.get(sighting["measurement"])
    if twin and not sighting["problem"] and twin != _place_of(sighting):
        return _ALREADY_STORED.format(twin)
    if (born := sighting["birth_date"]) and not (sighting["problem"] or sighting["merged"]):
        known = births.setdefault(sighting["patient_id"], born)
        if known != born:
            return f"patient {sighting['patient_id']} has two birth dates: {known} and {born}"
    problem: str | None = sighting["problem"]
    return problem


def _state(
    seen: RowMapping, shown: RowMapping | None, problem: str | None
) -> tuple[str, str | None]:
    if seen is shown:
        return "stored", None
    if seen["replaced"]:
        return "duplicate", "a newer version of the file has replaced it"
    if shown:
        same = not problem and _place_of(seen) == _place_of(shown)
        if same or (problem and not seen["is_current"]):  # the latter: it was renamed
            return "duplicate", f"the same measurement is stored as exam {shown['exam_id']}"
        if not problem:
            return "held", _ALREADY_STORED.format(_place_of(shown))
    return "held", problem


def _birth_dates(connection: Connection, patient_ids: set[str]) -> dict[str, date]:
    """By the clinic's list, or else by the exams that are stored."""
    return {
        row["patient_id"]: row["birth_date"]
        for table in (t.exams, t.patient_details)
        for row in rows.lookup(connection, table.c.patient_id, patient_ids)
        if row["birth_date"]
    }


def _update_files(connection: Connection, file_ids: set[int]) -> None:
    s = t.sightings.c
    sightings = rows.fetch(connection, select(s.file_id, s.state, s.reason), s.file_id, file_ids)
    files = []
    for file_id, own in rows.grouped(sightings, "file_id").items():
        first = min(own, key=lambda sighting: _URGENCY.index(sighting["state"]))
        files.append({"id": file_id, "state": first["state"], "reason": first["reason"]})
    rows.update(connection, t.files, files)
