"""Reading the views: users' own SQL, which can only read, and the standing questions."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from sqlalchemy import Connection, text

from paci.archive.database import Database
from paci.errors import ArchiveError, InvalidInput

Row = dict[str, Any]
WORKLIST_COLUMNS = (
    *("action", "patient_id", "eye", "status", "age", "last_visit", "rate_d_per_year", "reason"),
)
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
    return [dict(row) for row in connection.execute(text(query), parameters).mappings()]


def worklist(connection: Connection, *, overdue: bool) -> list[Row]:
    """Most urgent first; within a kind, the youngest and then the fastest."""
    return select_rows(
        connection,
        f"""SELECT {", ".join(WORKLIST_COLUMNS)}
        FROM worklist WHERE :overdue OR action <> 'recall'
        ORDER BY priority, age NULLS LAST, rate_d_per_year DESC NULLS LAST, last_visit,
            patient_id, eye""",
        overdue=overdue,
    )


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
        "eye_treatments": "treatment_date, eye",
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


def files_to_review(connection: Connection) -> list[Row]:
    """With what each file says, and three empty columns for a person's answer."""
    return select_rows(
        connection,
        """SELECT f.file_id, f.state, NULL AS patient_id, NULL AS eye, NULL AS visit_date,
            s.patient_id AS file_patient, s.eye AS file_eye, s.visit_date AS file_date,
            r.diagnosis, r.kmax_d, s.exam_id, f.path, COALESCE(s.reason, f.reason) AS reason
        FROM file_status f
        LEFT JOIN sightings s ON s.file_id = f.file_id AND s.state = 'held'
        LEFT JOIN results r ON r.exam_id = s.exam_id
        WHERE f.state IN ('held', 'rejected') ORDER BY f.state, f.path, f.version, s.exam_id""",
    )
