"""What a person can decide about files, scans, patients and flags."""

import re
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import Literal

from sqlalchemy import select, union

from paci.archive import rows
from paci.archive import tables as t
from paci.archive.ledger import Ledger
from paci.archive.people import GIVEN_PREFIX
from paci.archive.placing import Place
from paci.archive.queries import Row, surviving_id
from paci.archive.reading import storable
from paci.errors import InvalidInput
from paci.exam import Identity
from paci.identify import check_visit_date
from paci.progression.history import FLAGS
from paci.spelling import DateOrder, parse_date, parse_eye, parse_patient_id


class KnownIds:
    """Catches ids that a spreadsheet or a typist has changed, rather than make a new patient."""

    def __init__(self, ledger: Ledger, listed: Collection[str] = ()) -> None:
        """An id that is `listed` beside its near twin is meant to be another patient's."""
        ids = union(*(select(x.c.patient_id) for x in (t.patients, t.patient_details, t.merges)))
        self.exact = set(ledger.connection.scalars(ids))
        self._near = {self._loosely(known): known for known in self.exact.difference(listed)}

    def check(self, text: str) -> str:
        patient_id = parse_patient_id(text)
        if patient_id not in self.exact:
            if near := self._near.get(self._loosely(patient_id)):
                raise InvalidInput(
                    f"the archive has {near!r} but no {patient_id!r}: write it exactly"
                )
            if re.fullmatch(r"\d+[.,]\d+E\+\d+|\d+\.0+", patient_id, re.I):
                raise InvalidInput(
                    f"the id {patient_id!r} was saved as a number: format it as text"
                )
        return patient_id

    @staticmethod
    def _loosely(patient_id: str) -> str:
        return re.sub(r"(?<!\d)0+|^'", "", patient_id.casefold())


def typed_identity(
    ledger: Ledger,
    patient: str | None,
    eye: str | None,
    day: str | None,
    order: DateOrder | None = None,
    known: KnownIds | None = None,
) -> Identity:
    """What a person typed. None stands for what they left out."""
    return Identity(
        None if patient is None else (known or KnownIds(ledger)).check(patient),
        None if eye is None else parse_eye(eye),
        None if day is None else parse_date(day, order),
    )


def assign(ledger: Ledger, file: str, identity: Identity, exam_id: str | None = None) -> None:
    """Say whose a held file is. What `identity` leaves out is taken from the file."""
    found = _unsettled_file(ledger, file)
    sightings = rows.lookup(ledger.connection, t.sightings.c.file_id, [found["id"]])
    held = [s for s in sightings if s["state"] == "held" and exam_id in (None, s["exam_id"])]
    if not held:
        raise InvalidInput(f"{file} holds no such exam to assign: {found['reason']}")
    if len(held) > 1:
        choices = ", ".join(sorted(sighting["exam_id"] for sighting in held))
        raise InvalidInput(f"{file} holds several exams: choose one of {choices} with --exam")
    _place(ledger, dict(held[0]), identity)
    ledger.remove(t.ignored_files, file_id=found["id"])


def ignore(ledger: Ledger, file: str, note: str) -> None:
    """Take a held or rejected file off the list. Its original is kept."""
    ledger.put(t.ignored_files, file_id=_unsettled_file(ledger, file)["id"], note=_noted(note))


def move(ledger: Ledger, exam_id: str, identity: Identity) -> None:
    if identity == Identity():
        raise InvalidInput("say where the scan belongs: a patient, an eye or a date")
    _place(ledger, _exam(ledger, exam_id), identity)


def rule_on_scan(ledger: Ledger, exam_id: str, note: str, *, usable: bool) -> None:
    """Exclude a scan, or vouch for one that paci doubts."""
    _exam(ledger, exam_id)
    ledger.put(t.scan_rulings, exam_id=exam_id, usable=usable, note=_noted(note))


def merge(ledger: Ledger, patient_id: str, into_id: str) -> None:
    """One person under two ids. Later files under the first also go to the second."""
    patient_id, into_id = (surviving_id(ledger.connection, id_) for id_ in (patient_id, into_id))
    if patient_id == into_id:
        raise InvalidInput("the two ids already are one patient")
    births = {_patient(ledger, id_)["birth_date"] for id_ in (patient_id, into_id)} - {None}
    if len(births) > 1 and not patient_id.startswith(
        GIVEN_PREFIX
    ):  # typed into a device, so it can err
        raise InvalidInput("the two patients have different birth dates: correct one first")
    earlier = rows.lookup(ledger.connection, t.merges.c.into_id, [patient_id])
    for alias in (patient_id, *(row["patient_id"] for row in earlier)):
        ledger.put(t.merges, patient_id=alias, into_id=into_id)


def set_baseline(ledger: Ledger, patient_id: str, eye: str, day: date) -> None:
    key = {"patient_id": surviving_id(ledger.connection, patient_id), "eye": eye}
    days = ledger.connection.scalars(select(t.visits.c.visit_date).filter_by(**key)).all()
    if day not in days:
        known = ", ".join(map(str, sorted(set(days)))) or "none"
        raise InvalidInput(f"{patient_id} {eye} has no visit on {day}. Its visits: {known}")
    ledger.put(t.baselines, **key, baseline_date=day)


def review_flag(
    ledger: Ledger,
    patient_id: str,
    eye: str,
    verdict: Literal["confirmed", "dismissed"],
    note: str,
    seen_reason: str | None = None,
) -> None:
    """`seen_reason` is what the clinician saw, so that no newer flag is judged blind."""
    key = {"patient_id": surviving_id(ledger.connection, patient_id), "eye": eye}
    now = ledger.get(t.eyes, key)
    if not now or not (now["status"] in FLAGS or now["review"]):
        raise InvalidInput(f"{patient_id} {eye} has no flag to confirm or dismiss")
    if seen_reason is not None and seen_reason.split() != now["reason"].split():
        raise InvalidInput("the eye's status has changed since it was shown: look at it again")
    ledger.put(
        t.flag_reviews, **key, visit_date=now["status_date"], verdict=verdict, note=_noted(note)
    )


def _place(ledger: Ledger, known: Row, identity: Identity) -> None:
    """The decision covers every file that holds the exam, so that none is left contradicting it."""
    place = {name: getattr(identity, name) or known[name] for name in Place._fields}
    if missing := [
        word for word, x in zip(("patient", "eye", "date"), place.values(), strict=True) if not x
    ]:
        raise InvalidInput(
            f"the file does not settle the {' or the '.join(missing)}: give that too"
        )
    check_visit_date(place["visit_date"])
    for sighting in rows.lookup(ledger.connection, t.sightings.c.exam_id, [known["exam_id"]]):
        ledger.put(t.assignments, file_id=sighting["file_id"], exam_id=known["exam_id"], **place)


def _unsettled_file(ledger: Ledger, file: str) -> Row:
    """By its number in `paci review`, its path, or the end of its path if only one has it."""
    f = t.files.c
    query = t.files.select().where(f.state.in_(["held", "rejected"]))
    ending = storable(str(Path("/", file)))
    ways = [f.path == storable(str(Path(file).resolve())), f.path.endswith(ending, autoescape=True)]
    if file.isascii() and file.isdigit() and len(file) < 10:
        ways = [f.id == int(file)]
    for way in ways:
        found = ledger.connection.execute(query.where(way).limit(2)).mappings().all()
        if len(found) == 1:
            return dict(found[0])
        if found:
            raise InvalidInput(f"several files match {file}: give the file_id from paci review")
    raise InvalidInput(f"{file} is not a held or rejected file: see paci review")


def _exam(ledger: Ledger, exam_id: str) -> Row:
    if exam := ledger.get(t.exams, {"exam_id": exam_id}):
        return exam
    raise InvalidInput(f"no stored scan has the id {exam_id!r}: paci patient lists them")


def _patient(ledger: Ledger, patient_id: str) -> Row:
    key = {"patient_id": patient_id}
    if patient := ledger.get(t.patients, key) or ledger.get(t.patient_details, key):
        return patient
    if named := rows.lookup(ledger.connection, t.people.c.patient_id, [patient_id]):
        return dict(named[0])
    raise InvalidInput(f"no patient has the id {patient_id!r}")


def _noted(note: str) -> str:
    if not note.strip():
        raise InvalidInput("give a note that says why")
    return storable(note.strip())
