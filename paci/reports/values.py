"""Visits' values as they are printed, and tables of text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from paci.archive.queries import Row


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


class Value(NamedTuple):
    """One of a visit's values, as it is printed."""

    name: str
    label: str
    unit: str
    decimals: int

    @property
    def heading(self) -> str:
        return f"{self.label}, {self.unit}" if self.unit else self.label

    def of(self, visit: Row) -> str:
        return "" if visit[self.name] is None else f"{visit[self.name]:z.{self.decimals}f}"


_VALUES = (
    Value("k1_d", "Flat K", "D", 1),
    Value("k2_d", "Steep K", "D", 1),
    Value("kmax_d", "Kmax", "D", 1),
    Value("i_s_d", "I-S", "D", 1),
    Value("coma_um", "Coma", "µm", 2),
    Value("thinnest_um", "Thinnest", "µm", 0),
    Value("glpi", "GLPI", "", 0),
)


def known_values(visits: Sequence[Row]) -> list[Value]:
    return [x for x in _VALUES if any(visit[x.name] is not None for visit in visits)]


def comparison_table(first: Row, second: Row) -> Table:
    rows = []
    for value in known_values([first, second]):
        then, now = first[value.name], second[value.name]
        change = "" if None in (then, now) else f"{now - then:+z.{value.decimals}f}"
        rows.append((value.heading, value.of(first), value.of(second), change))
    days = (str(visit["visit_date"]) for visit in (first, second))
    return Table("Values", ("Measure", *days, "Change"), rows)
