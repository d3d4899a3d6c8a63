"""Small helpers for moving many rows at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeVar

from sqlalchemy import Column, Connection, Dialect, RowMapping, Table, bindparam, select

from paci.archive.tables import properties
from paci.batching import chunks

T = TypeVar("T")
R = TypeVar("R", bound=Mapping[Any, Any])
Values = Mapping[str, Any]
KEYS_A_QUERY = 500


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0)


def fetch(connection: Connection, query: Any, column: Any, keys: Iterable[Any]) -> list[RowMapping]:
    """The rows of a query whose `column` is among `keys`."""
    return [
        row
        for chunk in chunks(keys, KEYS_A_QUERY)
        for row in connection.execute(query.where(column.in_(chunk))).mappings()
    ]


def lookup(connection: Connection, column: Column[Any], keys: Iterable[Any]) -> list[RowMapping]:
    """Whole rows of the column's own table."""
    return fetch(connection, column.table.select(), column, keys)


def grouped(rows: Iterable[R], name: str) -> dict[Any, list[R]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[name]].append(row)
    return groups


def differences(
    before: Mapping[Any, T], after: Mapping[Any, T]
) -> list[tuple[Any, T | None, T | None]]:
    """Each key whose value came, went or changed, in order, with both values."""
    pairs = ((key, before.get(key), after.get(key)) for key in sorted(before.keys() | after.keys()))
    return [(key, old, new) for key, old, new in pairs if old != new]


def insert(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Values are converted a column at a time: row by row, that takes longer than the insert."""
    if not rows:
        return
    statement, converters = _insertion(connection.dialect, table, tuple(rows[0]))
    columns = []
    for name, convert in converters.items():
        column = map(itemgetter(name), rows)
        columns.append(map(convert, column) if convert else column)
    connection.exec_driver_sql(statement, list(zip(*columns, strict=True)))


@lru_cache
def _insertion(
    dialect: Dialect, table: Table, names: tuple[str, ...]
) -> tuple[str, dict[str, Any]]:
    statement = table.insert().inline().compile(dialect=dialect, column_keys=list(names))
    types = {name: table.c[name].type.dialect_impl(dialect) for name in statement.positiontup or ()}
    return str(statement), {name: kind.bind_processor(dialect) for name, kind in types.items()}


def update(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Each row holds the table's primary key and the new values."""
    keys = table.primary_key.columns
    statement = table.update().where(*(key == bindparam(f"key_{key.name}") for key in keys))
    renamed = [{f"key_{n}" if n in keys else n: value for n, value in row.items()} for row in rows]
    if renamed:
        connection.execute(statement, renamed)


def replace(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Insert into a table with a one-column key, in place of any rows with those keys."""
    (key,) = table.primary_key.columns
    delete(connection, key, [row[key.name] for row in rows])
    insert(connection, table, rows)


def delete(connection: Connection, column: Column[Any], keys: Iterable[Any]) -> None:
    for chunk in chunks(keys, KEYS_A_QUERY):
        connection.execute(column.table.delete().where(column.in_(chunk)))


def get_property(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(properties.c.value).filter_by(name=name))
    return value


def set_property(connection: Connection, name: str, value: str) -> None:
    replace(connection, properties, [{"name": name, "value": value}])
