"""Patients whom an export knows by name and birth date. Only an exact match is the same person."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from difflib import SequenceMatcher
from itertools import combinations
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from paci.archive import audit, rows
from paci.archive import tables as t
from paci.archive.queries import Row, surviving_id
from paci.spelling import name_key

GIVEN_PREFIX = "paci-"
_SIMILAR = 0.8


class _Person(NamedTuple):
    patient_id: str
    name: str
    birth_date: date
    keys: frozenset[str]  # a list's single name field can be in either order

    @property
    def has_given_id(self) -> bool:
        return self.patient_id.startswith(GIVEN_PREFIX)


def name_patients(connection: Connection, sightings: Sequence[Row]) -> set[str]:
    """Give an id to each sighting that has only a name. Returns exams that this has relinked."""
    named = [s for s in sightings if s["birth_date"] and "last_name" in s["labels"]]
    known = rows.lookup(connection, t.people.c.birth_date, {s["birth_date"] for s in named})
    present = {(row["patient_id"], _key(row), row["birth_date"]) for row in known}
    given = {tuple(who): id_ for id_, *who in present if id_.startswith(GIVEN_PREFIX)}
    new = []
    for sighting in named:
        person = {name: sighting["labels"].get(name, "") for name in ("last_name", "first_name")}
        who = _key(person), sighting["birth_date"]
        if sighting["patient_id"] is None:
            if "patient" in (sighting["problem"] or ""):  # its id is in dispute, not absent
                continue
            sighting["patient_id"] = given.setdefault(who, GIVEN_PREFIX + secrets.token_hex(5))
        if (sighting["patient_id"], *who) not in present:
            present.add((sighting["patient_id"], *who))
            new.append(person | {name: sighting[name] for name in ("patient_id", "birth_date")})
    rows.insert(connection, t.people, new)
    found = list(links(connection, {person["birth_date"] for person in new}))
    if found:
        rows.insert(connection, t.merges, found)
        audit.record(connection, "paci", "link by name", [(t.merges, None, x) for x in found])
    moved = rows.lookup(
        connection, t.sightings.c.patient_id, [link["patient_id"] for link in found]
    )
    return {sighting["exam_id"] for sighting in moved}


def links(connection: Connection, birth_dates: Collection[date]) -> Iterator[Row]:
    """Rows for `merges`: each given id whose name and birth date fit exactly one clinic's id."""
    for born in _by_birth_date(connection, birth_dates).values():
        for person in born:
            if (
                person.has_given_id
                and surviving_id(connection, person.patient_id) == person.patient_id
            ):
                key = name_key(person.name)
                same = [p for p in born if not p.has_given_id and key in p.keys]
                ids = {surviving_id(connection, other.patient_id) for other in same}
                aliases = rows.lookup(connection, t.merges.c.into_id, [person.patient_id])
                if len(ids) == 1 and person.patient_id not in ids:
                    for alias in (person.patient_id, *(row["patient_id"] for row in aliases)):
                        yield {"patient_id": alias, "into_id": min(ids)}


def near_matches(connection: Connection) -> list[Row]:
    """Pairs that may be one person: as a like name on one birth date, or one name on two."""
    people = [p for born in _by_birth_date(connection, None).values() for p in born]
    merged = {row.patient_id: row.into_id for row in connection.execute(t.merges.select())}
    groups: dict[object, set[_Person]] = defaultdict(set)
    for person in people:
        for group in (person.birth_date, *person.keys):
            groups[group].add(person)
    # The given id comes first, as the one to merge away.
    ordered = (
        sorted(group, key=lambda p: (not p.has_given_id, p[:3])) for group in groups.values()
    )
    candidates = [
        (one, other)
        for members in ordered
        for one, other in combinations(members, 2)
        if one.has_given_id and _alike(one.name, other.name)
    ]
    given = {person.patient_id: person for person in people if person.has_given_id}
    assigned = select(t.sightings.c.patient_id, t.assignments.c.patient_id).join(
        t.assignments, t.assignments.c.exam_id == t.sightings.c.exam_id
    )
    for own_id, assigned_id in connection.execute(assigned):
        if one := given.get(own_id):  # a person has put one of this name's scans under that id
            candidates.append((one, one._replace(patient_id=assigned_id)))

    pairs: dict[frozenset[str], Row] = {}
    for one, other in candidates:
        first, second = (merged.get(p.patient_id, p.patient_id) for p in (one, other))
        row = {"patient_id": first, "name": one.name, "birth_date": one.birth_date}
        row |= {"other_id": second, "other_name": other.name, "other_birth_date": other.birth_date}
        if first != second:
            pairs.setdefault(frozenset([first, second]), row)
    return sorted(pairs.values(), key=lambda row: (row["patient_id"], row["other_id"]))


def _by_birth_date(
    connection: Connection, birth_dates: Collection[date] | None
) -> dict[date, list[_Person]]:
    def of(table: Any) -> Any:
        if birth_dates is None:
            return connection.execute(table.select()).mappings()
        return rows.lookup(connection, table.c.birth_date, birth_dates)

    born = defaultdict(list)
    for row in of(t.people):
        name = f"{row['first_name']} {row['last_name']}".strip()
        born[row["birth_date"]].append(
            _Person(row["patient_id"], name, row["birth_date"], frozenset([_key(row)]))
        )
    for row in of(t.patient_details):
        if row["name"] and row["birth_date"]:
            words = row["name"].replace(",", " ").split()
            keys = frozenset(name_key("".join(words[n:] + words[:n])) for n in range(len(words)))
            born[row["birth_date"]].append(
                _Person(row["patient_id"], row["name"], row["birth_date"], keys)
            )
    return born


def _key(person: Mapping[Any, Any]) -> str:
    return name_key(person["first_name"] + person["last_name"])


def _alike(one: str, other: str) -> bool:
    """Spelt nearly the same in any order, or one has a name more."""
    words = [set(name.casefold().replace(",", " ").split()) for name in (one, other)]
    in_order = [name_key("".join(sorted(name))) for name in words]
    likeness = max(
        SequenceMatcher(None, *pair).ratio()
        for pair in (in_order, (name_key(one), name_key(other)))
    )
    return likeness >= _SIMILAR or words[0] <= words[1] or words[1] <= words[0]
