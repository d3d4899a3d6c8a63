"""The schema, in three layers.

Facts are what files said. Decisions are what people said, each with its entry in the audit.
Conclusions follow from those two alone, and are rewritten whenever either changes.
"""

from datetime import date
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

from paci.indices.results import NUMBERS

metadata = MetaData(
    naming_convention={
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


def _key(name: str, *kind: Any) -> Column[Any]:
    return Column(name, *(kind or [Text]), primary_key=True)


def _needed(name: str, *kind: Any, index: bool = False) -> Column[Any]:
    return Column(name, *(kind or [Text]), nullable=False, index=index)


def _eye() -> list[Column[Any]]:
    return [_key("patient_id"), _key("eye")]


def _visit() -> list[Column[Any]]:
    return [*_eye(), _key("visit_date", Date), _key("device")]


def _measures() -> list[Column[Any]]:
    numbers: list[Column[Any]] = [Column(name, Double) for name in NUMBERS]
    return [
        Column("diagnosis", Text),
        Column("diagnosis_basis", Text),
        Column("rings", Integer),
        *numbers,
    ]


# Facts. Moments are in UTC.

sources = Table(
    "sources",
    metadata,
    _key("id", Integer),
    _needed("path"),
    _needed("rules"),  # the source's settings when its files were last identified
    _needed("added_at", DateTime),
    Column("swept_at", DateTime),
    Column("problem", Text),
    UniqueConstraint("path"),
)
originals = Table(
    "originals",
    metadata,
    _key("sha256"),
    _needed("content", LargeBinary),  # Zstandard
)
files = Table(
    "files",
    metadata,
    _key("id", Integer),
    _needed("source_id", ForeignKey("sources.id"), index=True),
    _needed("path"),
    _needed("version", Integer),
    _needed("is_current", Boolean),
    _needed("size_bytes", BigInteger),
    _needed("mtime_ns", BigInteger),  # shows that a file changed; it never dates a scan
    Column("sha256", ForeignKey("originals.sha256"), index=True),
    Column("device", Text),  # the source's name for it
    _needed("state", Text, index=True),
    Column("reason", Text),
    _needed("seen_at", DateTime),
    UniqueConstraint("path", "version"),
)
waiting_files = Table(
    "waiting_files",
    metadata,
    _key("path"),
    _needed("source_id", ForeignKey("sources.id")),
    _needed("reason"),
    _needed("since", DateTime),
)
results = Table(
    "results",
    metadata,
    _key("exam_id"),
    _needed("device"),
    _needed("method_version", Integer),
    _needed("completeness", Integer),
    Column("measurement", Text, index=True),
    Column("device_quality", Text),
    _needed("usable", Boolean),
    Column("retake_reason", Text),
    *_measures(),
    Column("ring_fits", LargeBinary),
    Column("maps", LargeBinary),
)
# An exam in a file. An exam can be in several files, and a file can hold several exams.
sightings = Table(
    "sightings",
    metadata,
    _key("file_id", ForeignKey("files.id")),
    _key("exam_id", ForeignKey("results.exam_id")),
    _needed("part"),
    _needed("labels", JSON),
    Column("patient_id", Text, index=True),
    Column("eye", Text),
    Column("visit_date", Date),
    Column("birth_date", Date),
    Column("problem", Text),
    _needed("state"),
    Column("reason", Text),
    Index(None, "exam_id"),
)
# The names that exports have given. One with no id of the clinic's has one given out here.
people = Table(
    "people",
    metadata,
    _key("birth_date", Date),
    _key("patient_id"),
    _key("last_name"),
    _key("first_name"),
    Index(None, "patient_id"),
)

# Decisions

assignments = Table(
    "assignments",
    metadata,
    _key("file_id", ForeignKey("files.id")),
    _key("exam_id", ForeignKey("results.exam_id")),
    _needed("patient_id", Text, index=True),
    _needed("eye"),
    _needed("visit_date", Date),
)
ignored_files = Table(
    "ignored_files", metadata, _key("file_id", ForeignKey("files.id")), _needed("note")
)
scan_rulings = Table(
    "scan_rulings",
    metadata,
    _key("exam_id", ForeignKey("results.exam_id")),
    _needed("usable", Boolean),
    _needed("note"),
)
merges = Table("merges", metadata, _key("patient_id"), _needed("into_id", Text, index=True))
patient_details = Table(
    "patient_details",
    metadata,
    _key("patient_id"),
    Column("name", Text),
    Column("birth_date", Date, index=True),
)
treatments = Table(
    "treatments",
    metadata,
    *_eye(),
    _key("treatment_date", Date),
    _key("treatment"),
    _needed("planned", Boolean),
)
lens_wear = Table(
    "lens_wear",
    metadata,
    *_eye(),
    _key("start_date", Date),
    _needed("lens"),
    Column("end_date", Date),
)
baselines = Table("baselines", metadata, *_eye(), _key("baseline_date", Date))
flag_reviews = Table(
    "flag_reviews", metadata, *_eye(), _key("visit_date", Date), _needed("verdict"), _needed("note")
)
diagnoses = Table("diagnoses", metadata, *_eye(), _key("since", Date), _needed("diagnosis"))
UNDATED = date.min  # a diagnosis's `since`, which as a key cannot be NULL
models = Table(
    "models",
    metadata,
    _key("version", Integer),
    _needed("trained_at", DateTime),
    _needed("trained_by"),
    _needed("is_active", Boolean),
    _needed("summary", JSON),
    _needed("content", JSON),
)
device_noise = Table(
    "device_noise",
    metadata,
    _key("device"),
    _key("measure"),
    _needed("between_days", Double),
    _needed("within_day", Double),
)
audit = Table(
    "audit",
    metadata,
    _key("id", Integer),
    _needed("made_at", DateTime),
    _needed("made_by"),
    _needed("action"),
)
audit_changes = Table(
    "audit_changes",
    metadata,
    _key("audit_id", ForeignKey("audit.id")),
    _key("position", Integer),
    _needed("table_name"),
    Column("before", JSON(none_as_null=True)),
    Column("after", JSON(none_as_null=True)),
)
# Digests of erased files and exams, so that a sweep knows them without keeping who they were.
tombstones = Table("tombstones", metadata, _key("digest"))

# Who may use the page

accounts = Table("accounts", metadata, _key("name"), _needed("role"), _needed("password_hash"))
sessions = Table(
    "sessions",
    metadata,
    _key("token_sha256"),
    _needed("name"),
    _needed("began_at", DateTime),
    _needed("used_at", DateTime),
)

# Conclusions

exams = Table(
    "exams",
    metadata,
    _key("exam_id", ForeignKey("results.exam_id")),
    _needed("patient_id", Text, index=True),
    _needed("eye"),
    _needed("visit_date", Date, index=True),
    _needed("device"),
    Column("birth_date", Date),
    _needed("replaced", Boolean),
    Column("usable", Boolean),
    Column("retake_reason", Text),
    Column("possible_mix_up", Boolean),
    Index(None, "retake_reason"),
)
visits = Table(
    "visits",
    metadata,
    *_visit(),
    _needed("scans", Integer),
    _needed("usable_scans", Integer),
    _needed("status"),
    _needed("reason"),
    Column("baseline_date", Date),
    _needed("lens_changed", Boolean),
    _needed("method_version", Integer),
    *_measures(),
)
evidence = Table(
    "evidence",
    metadata,
    *_visit(),
    _key("measure"),
    _needed("decides", Boolean),
    _needed("crossed", Boolean),
    _needed("test"),
    _needed("baseline_date", Date),
    *(_needed(name, Double) for name in ("baseline_value", "value", "change")),
    *(_needed(name, Double) for name in ("noise_limit", "confirming_limit")),
    *(_needed(name, Double) for name in ("rate_per_year", "rate_low", "rate_high")),
    sqlite_with_rowid=False,
)
rule_results = Table(
    "rule_results",
    metadata,
    *_visit(),
    _key("rule"),
    _key("measure"),
    _needed("from_date", Date),
    _needed("change_d", Double),
    _needed("met", Boolean),
    sqlite_with_rowid=False,
)
eyes = Table(
    "eyes",
    metadata,
    *_eye(),
    _needed("status", Text, index=True),
    _needed("reason"),
    Column("baseline_date", Date),
    _needed("last_visit", Date),
    _needed("visits", Integer),
    Column("status_date", Date),
    Column("device", Text),
    Column("review", Text),
    Column("rate_d_per_year", Double),
    Column("healed", Date),
    Column("birth_date", Date),
)
patients = Table(
    "patients",
    metadata,
    _key("patient_id"),
    Column("birth_date", Date),
    _needed("last_visit", Date),
    _needed("due_date", Date, index=True),
    _needed("reason"),
)

scores = Table(
    "scores",
    metadata,
    _key("exam_id", ForeignKey("results.exam_id")),
    _needed("model_version", Integer),
    *(_needed(name, Double) for name in ("score", "map_x", "map_y")),
)

# Housekeeping

properties = Table("properties", metadata, _key("name"), _needed("value"))
job_runs = Table(
    "job_runs", metadata, _key("job"), _needed("finished_at", DateTime), Column("problem", Text)
)
