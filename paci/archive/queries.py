"""Reading the views: users' own SQL, which can only read, and the standing questions."""

import re
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Date, Text, bindparam, text

from paci.archive.database import Database
from paci.errors import ArchiveError, InvalidInput
from paci.spelling import date_readings

Row = dict[str, Any]
WORKLIST_COLUMNS = (
    *("action", "patient_id", "eye", "status", "age", "last_visit", "rate_d_per_year", "reason"),
)
TO_DO = ["review", "rescan", "retake", "check eye", "check series", "confirmed"]  # all but recall
DATE_COLUMNS = (
    *("visit_date", "baseline_date", "last_visit", "status_date", "from_date", "birth_date"),
    *("treatment_date", "diagnosis_date", "due_date"),
)
_MARKS = re.compile(r"[^\w\s]")  # accents, once apart from their letters, and punctuation
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_ONLY_READS = "paci sql is read-only: give it one SELECT"


@contextmanager
def run_sql(database: Database, query: str) -> Iterator[tuple[list[str], Iterator[Sequence[Any]]]]:
    """The column names and rows of one SELECT. The database itself refuses anything else."""
    with database.read() as connection:
        driver: Any = connection.connection.driver_connection
        try:
            if database.is_sqlite:
                driver.set_authorizer(_allow_reading)
            # A named cursor is declared FOR the query, which admits nothing but a SELECT.
            with closing(driver.cursor(*([] if database.is_sqlite else ["paci"]))) as cursor:
                cursor.execute(query)
                if cursor.description is None:
                    raise InvalidInput(_ONLY_READS)
                yield [column[0] for column in cursor.description], iter(cursor)
        except connection.dialect.loaded_dbapi.Error as error:
            is_select = query.lstrip().lower().startswith("select") and ";" not in query[:-1]
            hint = "" if is_select else f" ({_ONLY_READS})"
            raise ArchiveError(f"{str(error).splitlines()[0]}{hint}") from None
        finally:
            if database.is_sqlite:
                driver.set_authorizer(None)


def _allow_reading(action: int, name: str | None, *_: object) -> int:
    describing = action == sqlite3.SQLITE_PRAGMA and name in ("table_info", "table_list")
    return sqlite3.SQLITE_OK if action in _READING or describing else sqlite3.SQLITE_DENY


def select_rows(connection: Connection, query: str, **parameters: object) -> list[Row]:
    """Dates come as dates on both databases. A list stands for the right side of an IN."""
    statement = text(query)
    for name in (name for name, value in parameters.items() if isinstance(value, list)):
        statement = statement.bindparams(bindparam(name, type_=Text, expanding=True))
    typed = statement.columns(**dict.fromkeys(DATE_COLUMNS, Date))
    return [dict(row) for row in connection.execute(typed, parameters).mappings()]


@dataclass(frozen=True)
class WorklistFilter:
    """None admits all."""

    actions: list[str] | None = None
    patient_ids: list[str] | None = None
    under_age: int | None = None  # an unknown age may be under it

    def where(self) -> tuple[str, dict[str, Any]]:
        conditions = {
            "actions": "action IN :actions",
            "patient_ids": "patient_id IN :patient_ids",
            "under_age": "COALESCE(age, 0) < :under_age",
        }
        given = {name: value for name, value in vars(self).items() if value is not None}
        return " AND ".join(["TRUE", *(conditions[name] for name in given)]), given


def worklist(
    connection: Connection, wanted: WorklistFilter, part: range | None = None
) -> list[Row]:
    """Most urgent first; within a kind, the youngest and then the fastest."""
    where, parameters = wanted.where()
    return select_rows(
        connection,
        f"""SELECT {", ".join(WORKLIST_COLUMNS)} FROM worklist WHERE {where}
        ORDER BY priority, age NULLS LAST, rate_d_per_year DESC NULLS LAST, last_visit,
            patient_id, eye, reason
        {f"LIMIT {len(part)} OFFSET {part.start}" if part else ""}""",
        **parameters,
    )


def worklist_counts(connection: Connection, wanted: WorklistFilter) -> Counter[str]:
    """By action."""
    where, parameters = wanted.where()
    query = f"SELECT action, COUNT(*) AS n FROM worklist WHERE {where} GROUP BY action"
    return Counter({r["action"]: r["n"] for r in select_rows(connection, query, **parameters)})


def find_patients(connection: Connection, words: str) -> list[Row]:
    """Those whose id, name and birth date hold every word, in any case, accents or punctuation."""
    days = {str(day) for day in date_readings(words).values()}
    wanted = [_folded(word) for word in words.replace(",", " ").split()]
    listed = connection.execute(text("SELECT patient_id, name, birth_date FROM patient_list"))
    merged = {
        row.patient_id: row.into_id for row in connection.execute(text("SELECT * FROM merges"))
    }
    found = {}
    for patient_id, name, born in listed:
        described = _folded(f"{patient_id} {name or ''} {born or ''}")
        if str(born) in days or (any(wanted) and all(word in described for word in wanted)):
            row = {"patient_id": merged.get(patient_id, patient_id), "name": name}
            found[row["patient_id"]] = row | {"birth_date": born}
    return sorted(found.values(), key=lambda row: (row["patient_id"] != words, row["patient_id"]))


def patient_names(connection: Connection, ids: list[str] | None = None) -> dict[str, str]:
    """Of those patients, or of all."""
    query = "SELECT patient_id, name FROM patient_list WHERE name IS NOT NULL"
    if ids is None:
        return {row.patient_id: row.name for row in connection.execute(text(query))}
    found = select_rows(connection, f"{query} AND patient_id IN :ids", ids=ids)
    return {row["patient_id"]: row["name"] for row in found}


def _folded(words: str) -> str:
    return _MARKS.sub("", unicodedata.normalize("NFKD", words.casefold()))


def unsettled_count(connection: Connection) -> int:
    query = "SELECT COUNT(*) FROM file_status WHERE state IN ('held', 'rejected')"
    return int(connection.scalar(text(query)))


def has_scans(connection: Connection) -> bool:
    return connection.scalar(text("SELECT 1 FROM eye_status LIMIT 1")) is not None


def change_mark(connection: Connection) -> str:
    """Differs once a file has come or someone has acted."""
    query = """SELECT (SELECT MAX(id) FROM files),
        (SELECT id FROM audit WHERE action NOT LIKE 'view %' ORDER BY id DESC LIMIT 1)"""
    return "-".join(map(str, connection.execute(text(query)).one()))


def overdue_count(connection: Connection) -> int:
    return int(connection.scalar(text("SELECT COUNT(*) FROM follow_up WHERE days_overdue > 0")))


def surviving_id(connection: Connection, patient_id: str) -> str:
    """The id that a patient goes by, after any merge."""
    merged = text("SELECT into_id FROM merges WHERE patient_id = :id")
    return str(connection.scalar(merged, {"id": patient_id}) or patient_id)


def patient_record(connection: Connection, patient_id: str) -> dict[str, list[Row]]:
    """One patient's rows, by view."""
    patient_id = surviving_id(connection, patient_id)
    orders = {
        "patient_list": "patient_id",
        "eye_status": "eye",
        "visit_results": "eye, visit_date, device",
        "exam_results": "eye, visit_date, exam_id",
        "visit_evidence": "eye, visit_date, device, measure",
        "published_rules": "eye, visit_date, device, rule, measure",
        "eye_treatments": "treatment_date, eye",
        "eye_lens_wear": "start_date, eye",
        "eye_diagnoses": "diagnosis_date NULLS FIRST, eye",
        "follow_up": "patient_id",
    }
    record = {
        view: select_rows(
            connection,
            f"SELECT * FROM {view} WHERE patient_id = :id ORDER BY {order}",
            id=patient_id,
        )
        for view, order in orders.items()
    }
    if not record["patient_list"]:
        raise InvalidInput(f"no patient has the id {patient_id!r}; ids are exact, so 007 is not 7")
    return record


def files_to_review(connection: Connection, file_id: int | None = None) -> list[Row]:
    """With what each file says, and three empty columns for a person's answer."""
    return select_rows(
        connection,
        f"""SELECT f.file_id, f.state, NULL AS patient_id, NULL AS eye, NULL AS visit_date,
            s.patient_id AS file_patient, s.eye AS file_eye, s.visit_date AS file_date,
            r.diagnosis, r.kmax_d, s.exam_id, f.path, COALESCE(s.reason, f.reason) AS reason
        FROM file_status f
        LEFT JOIN sightings s ON s.file_id = f.file_id AND s.state = 'held'
        LEFT JOIN results r ON r.exam_id = s.exam_id
        WHERE f.state IN ('held', 'rejected') {"" if file_id is None else "AND f.file_id = :id"}
        ORDER BY f.state, f.path, f.version, s.exam_id""",
        id=file_id,
    )
