"""The first schema: tables, views, and the guard on the audit."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_NUMBERS = """
    pi_1 pi_2 pi_3 sl ar_1 ar_2 ar_3 ar_4 ar_5 glpi nbi k1_d k2_d steep_axis_deg kmax_d
    kmax_x_mm kmax_y_mm zonal_kmax_d cone_index_d central_k_d i_s_d srax_deg kisa_pct coma_um
    hoa_rms_um thinnest_um front_radius_3mm_mm back_radius_3mm_mm coverage device_k1_d
    device_k2_d device_kmax_d pi_1_uncapped pi_2_uncapped pi_3_uncapped sl_uncapped
    ar_1_uncapped ar_2_uncapped ar_3_uncapped ar_4_uncapped ar_5_uncapped
""".split()
_MEASURES = ["diagnosis", "diagnosis_basis", "rings", *_NUMBERS]
_VISIT = "patient_id, eye, visit_date, device"
_OWNER = "COALESCE((SELECT into_id FROM merges m WHERE m.patient_id = r.patient_id), r.patient_id)"
_VIEWS = {
    "exam_results": f"""
        SELECT exam_id, patient_id, eye, visit_date, e.device, e.usable, e.retake_reason,
            possible_mix_up, device_quality, {", ".join(_MEASURES)}, method_version
        FROM exams e JOIN results USING (exam_id)""",
    "visit_results": f"""
        SELECT {_VISIT}, scans, usable_scans, status, reason, baseline_date, lens_changed,
            {", ".join(_MEASURES)}, method_version
        FROM visits""",
    "visit_evidence": "SELECT * FROM evidence",
    "published_rules": "SELECT * FROM rule_results",
    "eye_status": """
        SELECT patient_id, eye, status, reason, baseline_date, last_visit, visits, status_date,
            device, review, rate_d_per_year, {age} AS age
        FROM eyes""",
    "follow_up": """
        SELECT patient_id, last_visit, due_date, {days_overdue} AS days_overdue, reason
        FROM patients""",
    "file_status": """
        SELECT path, state, reason, id AS file_id, version, seen_at FROM files f
        WHERE NOT EXISTS (SELECT 1 FROM ignored_files i WHERE i.file_id = f.id)
            AND (state = 'held'
                OR is_current AND path NOT IN (SELECT path FROM waiting_files))
        UNION ALL
        SELECT path, 'ignored', note, id, version, seen_at
        FROM files JOIN ignored_files ON file_id = id WHERE is_current
        UNION ALL
        SELECT path, 'waiting', reason, NULL, NULL, since FROM waiting_files""",
    "source_status": """
        SELECT s.path, swept_at AS last_sweep, problem,
            (SELECT MAX(seen_at) FROM files f WHERE f.source_id = s.id AND state <> 'ignored')
                AS last_file
        FROM sources s""",
    "patient_list": """
        SELECT patient_id, name, birth_date FROM patient_details
        UNION ALL
        SELECT patient_id,
            (SELECT MIN(TRIM(first_name || ' ' || last_name)) FROM people n
                WHERE n.patient_id = p.patient_id),
            birth_date
        FROM patients p
        WHERE patient_id NOT IN (SELECT patient_id FROM patient_details)""",
    "eye_treatments": f"""
        SELECT {_OWNER} AS patient_id, eye, treatment_date, treatment, planned FROM treatments r""",
    "eye_lens_wear": f"""
        SELECT {_OWNER} AS patient_id, eye, lens, start_date, end_date FROM lens_wear r""",
    "flag_decisions": f"""
        SELECT {_OWNER} AS patient_id, eye, visit_date, verdict, note FROM flag_reviews r""",
    "worklist": """
        SELECT CASE WHEN review IS NOT NULL THEN 4 WHEN status = 'possible' THEN 2 ELSE 1 END
                AS priority,
            CASE WHEN review IS NOT NULL THEN 'confirmed' WHEN status = 'possible' THEN 'rescan'
                ELSE 'review' END AS action,
            patient_id, eye, status, age, last_visit, rate_d_per_year, reason
        FROM eye_status WHERE status IN ('possible', 'progressing')
        UNION ALL
        SELECT 3, CASE WHEN possible_mix_up THEN 'check eye' ELSE 'retake' END,
            patient_id, eye, status, age, last_visit, rate_d_per_year,
            'Scan ' || exam_id || ': ' || retake_reason || '.'
        FROM eye_status JOIN exams e USING (patient_id, eye)
        WHERE retake_reason > '' AND (
            possible_mix_up AND usable
            OR visit_date = last_visit AND NOT EXISTS (
                SELECT 1 FROM exams good
                WHERE (good.patient_id, good.eye) = (e.patient_id, e.eye)
                    AND good.visit_date = e.visit_date AND good.retake_reason IS NULL))
        UNION ALL
        SELECT 3, 'check series', patient_id, eye, status, age, last_visit, NULL, reason
        FROM eye_status WHERE status = 'not_assessable' AND baseline_date IS NOT NULL
        UNION ALL
        SELECT 5, 'recall', patient_id, NULL, NULL, {age}, last_visit, NULL,
            'Due on ' || due_date || ' (' || reason || ').'
        FROM patients WHERE due_date < {today}""",
}
_DATES = {
    "sqlite": {
        "today": "date('now', 'localtime')",
        "days_overdue": "MAX(0, CAST(julianday('now', 'localtime') - julianday(due_date) AS INT))",
        "age": "(strftime('%Y%m%d', 'now', 'localtime') - strftime('%Y%m%d', birth_date)) / 10000",
    },
    "postgresql": {
        "today": "CURRENT_DATE",
        "days_overdue": "GREATEST(0, CURRENT_DATE - due_date)",
        "age": "CAST(EXTRACT(YEAR FROM age(CURRENT_DATE, birth_date)) AS INTEGER)",
    },
}


def upgrade() -> None:
    dialect = op.get_bind().dialect.name
    _create_tables()
    for name, query in _VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query.format(**_DATES[dialect])}")
    _protect_audit(dialect)


def _protect_audit(dialect: str) -> None:
    """The audit is append-only. Only an erasure, for the length of its transaction, may thin it."""
    refusal = "the audit is append-only"
    allowed = "EXISTS (SELECT 1 FROM properties WHERE name = 'erasing')"
    if dialect == "postgresql":
        op.execute(
            f"""CREATE FUNCTION protect_audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF TG_OP = 'DELETE' AND {allowed} THEN RETURN OLD; END IF;
                RAISE EXCEPTION '{refusal}';
            END $$"""
        )
    for table in ("audit", "audit_changes"):
        for event, unless in (("UPDATE", "FALSE"), ("DELETE", allowed)):
            trigger = f"CREATE TRIGGER {table}_no_{event.lower()} BEFORE {event} ON {table}"
            if dialect == "postgresql":
                op.execute(f"{trigger} FOR EACH ROW EXECUTE FUNCTION protect_audit()")
            else:
                op.execute(
                    f"{trigger} WHEN NOT {unless} BEGIN SELECT RAISE(ABORT, '{refusal}'); END"
                )


def _create_tables() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("made_at", sa.DateTime, nullable=False),
        sa.Column("made_by", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
    )
    op.create_table(
        "baselines",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("eye", sa.Text, primary_key=True),
        sa.Column("baseline_date", sa.Date, primary_key=True),
    )
    op.create_table(
        "device_noise",
        sa.Column("device", sa.Text, primary_key=True),
        sa.Column("measure", sa.Text, primary_key=True),
        sa.Column("between_days", sa.Double, nullable=False),
        sa.Column("within_day", sa.Double, nullable=False),
    )
    op.create_table(
        "evidence",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("eye", sa.Text, primary_key=True),
        sa.Column("visit_date", sa.Date, primary_key=True),
        sa.Column("device", sa.Text, primary_key=True),
        sa.Column("measure", sa.Text, primary_key=True),
        sa.Column("decides", sa.Boolean, nullable=False),
        sa.Column("crossed", sa.Boolean, nullable=False),
        sa.Column("test", sa.Text, nullable=False),
        sa.Column("baseline_date", sa.Date, nullable=False),
        sa.Column("baseline_value", sa.Double, nullable=False),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("change", sa.Double, nullable=False),
        sa.Column("noise_limit", sa.Double, nullable=False),
        sa.Column("confirming_limit", sa.Double, nullable=False),
        sa.Column("rate_per_year", sa.Double, nullable=False),
        sa.Column("rate_low", sa.Double, nullable=False),
        sa.Column("rate_high", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "eyes",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("eye", sa.Text, primary_key=True),
        sa.Column("status", sa.Text, nullable=False, index=True),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("baseline_date", sa.Date),
        sa.Column("last_visit", sa.Date, nullable=False),
        sa.Column("visits", sa.Integer, nullable=False),
        sa.Column("status_date", sa.Date),
        sa.Column("device", sa.Text),
        sa.Column("review", sa.Text),
        sa.Column("rate_d_per_year", sa.Double),
        sa.Column("healed", sa.Date),
        sa.Column("birth_date", sa.Date),
    )
    op.create_table(
        "flag_reviews",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("eye", sa.Text, primary_key=True),
        sa.Column("visit_date", sa.Date, primary_key=True),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
    )
    op.create_table(
        "job_runs",
        sa.Column("job", sa.Text, primary_key=True),
        sa.Column("finished_at", sa.DateTime, nullable=False),
        sa.Column("problem", sa.Text),
    )
    op.create_table(
        "lens_wear",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("eye", sa.Text, primary_key=True),
        sa.Column("start_date", sa.Date, primary_key=True),
        sa.Column("lens", sa.Text, nullable=False),
        sa.Column("end_date", sa.Date),
    )
    op.create_table(
        "merges",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("into_id", sa.Text, nullable=False, index=True),
    )
    op.create_table(
        "originals",
        sa.Column("sha256", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "patient_details",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text),
        sa.Column("birth_date", sa.Date, index=True),
    )
    op.create_table(
        "patients",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("birth_date", sa.Date),
        sa.Column("last_visit", sa.Date, nullable=False),
        sa.Column("due_date", sa.Date, nullable=False, index=True),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "people",
        sa.Column("birth_date", sa.Date, primary_key=True),
        sa.Column("patient_id", sa.Text, primary_key=True, index=True),
        sa.Column("last_name", sa.Text, primary_key=True),
        sa.Column("first_name", sa.Text, primary_key=True),
    )
    op.create_table(
        "properties",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "results",
        sa.Column("exam_id", sa.Text, primary_key=True),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("method_version", sa.Integer, nullable=False),
        sa.Column("completeness", sa.Integer, nullable=False),
        sa.Column("measurement", sa.Text, index=True),
        sa.Column("device_quality", sa.Text),
        sa.Column("usable", sa.Boolean, nullable=False),
        sa.Column("retake_reason", sa.Text),
        sa.Column("diagnosis", sa.Text),
        sa.Column("diagnosis_basis", sa.Text),
        sa.Column("rings", sa.Integer),
        *(sa.Column(name, sa.Double) for name in _NUMBERS),
        sa.Column("ring_fits", sa.LargeBinary),
        sa.Column("maps", sa.LargeBinary),
    )
    op.create_table(
        "rule_results",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("eye", sa.Text, primary_key=True),
        sa.Column("visit_date", sa.Date, primary_key=True),
        sa.Column("device", sa.Text, primary_key=True),
        sa.Column("rule", sa.Text, primary_key=True),
        sa.Column("measure", sa.Text, primary_key=True),
        sa.Column("from_date", sa.Date, nullable=False),
        sa.Column("change_d", sa.Double, nullable=False),
        sa.Column("met", sa.Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sources",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("rules", sa.Text, nullable=False),
        sa.Column("added_at", sa.DateTime, nullable=False),
        sa.Column("swept_at", sa.DateTime),
        sa.Column("problem", sa.Text),
        sa.UniqueConstraint("path", name="uq_sources_path"),
    )
    op.create_table("tombstones", sa.Column("digest", sa.Text, primary_key=True))
    op.create_table(
        "treatments",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("eye", sa.Text, primary_key=True),
        sa.Column("treatment_date", sa.Date, primary_key=True),
        sa.Column("treatment", sa.Text, primary_key=True),
        sa.Column("planned", sa.Boolean, nullable=False),
    )
    op.create_table(
        "visits",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("eye", sa.Text, primary_key=True),
        sa.Column("visit_date", sa.Date, primary_key=True),
        sa.Column("device", sa.Text, primary_key=True),
        sa.Column("scans", sa.Integer, nullable=False),
        sa.Column("usable_scans", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("baseline_date", sa.Date),
        sa.Column("lens_changed", sa.Boolean, nullable=False),
        sa.Column("method_version", sa.Integer, nullable=False),
        sa.Column("diagnosis", sa.Text),
        sa.Column("diagnosis_basis", sa.Text),
        sa.Column("rings", sa.Integer),
        *(sa.Column(name, sa.Double) for name in _NUMBERS),
    )
    op.create_table(
        "audit_changes",
        sa.Column("audit_id", sa.Integer, sa.ForeignKey("audit.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("table_name", sa.Text, nullable=False),
        sa.Column("before", sa.JSON),
        sa.Column("after", sa.JSON),
    )
    op.create_table(
        "exams",
        sa.Column("exam_id", sa.Text, sa.ForeignKey("results.exam_id"), primary_key=True),
        sa.Column("patient_id", sa.Text, nullable=False, index=True),
        sa.Column("eye", sa.Text, nullable=False),
        sa.Column("visit_date", sa.Date, nullable=False, index=True),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("birth_date", sa.Date),
        sa.Column("replaced", sa.Boolean, nullable=False),
        sa.Column("usable", sa.Boolean),
        sa.Column("retake_reason", sa.Text, index=True),
        sa.Column("possible_mix_up", sa.Boolean),
    )
    op.create_table(
        "files",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("source_id", sa.Integer, sa.ForeignKey("sources.id"), nullable=False, index=True),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("is_current", sa.Boolean, nullable=False),
        sa.Column("size_bytes", sa.BigInteger, nullable=False),
        sa.Column("mtime_ns", sa.BigInteger, nullable=False),
        sa.Column("sha256", sa.Text, sa.ForeignKey("originals.sha256"), index=True),
        sa.Column("device", sa.Text),
        sa.Column("state", sa.Text, nullable=False, index=True),
        sa.Column("reason", sa.Text),
        sa.Column("seen_at", sa.DateTime, nullable=False),
        sa.UniqueConstraint("path", "version", name="uq_files_path"),
    )
    op.create_table(
        "scan_rulings",
        sa.Column("exam_id", sa.Text, sa.ForeignKey("results.exam_id"), primary_key=True),
        sa.Column("usable", sa.Boolean, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
    )
    op.create_table(
        "waiting_files",
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("source_id", sa.Integer, sa.ForeignKey("sources.id"), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("since", sa.DateTime, nullable=False),
    )
    op.create_table(
        "assignments",
        sa.Column("file_id", sa.Integer, sa.ForeignKey("files.id"), primary_key=True),
        sa.Column("exam_id", sa.Text, sa.ForeignKey("results.exam_id"), primary_key=True),
        sa.Column("patient_id", sa.Text, nullable=False, index=True),
        sa.Column("eye", sa.Text, nullable=False),
        sa.Column("visit_date", sa.Date, nullable=False),
    )
    op.create_table(
        "ignored_files",
        sa.Column("file_id", sa.Integer, sa.ForeignKey("files.id"), primary_key=True),
        sa.Column("note", sa.Text, nullable=False),
    )
    op.create_table(
        "sightings",
        sa.Column("file_id", sa.Integer, sa.ForeignKey("files.id"), primary_key=True),
        sa.Column(
            "exam_id", sa.Text, sa.ForeignKey("results.exam_id"), primary_key=True, index=True
        ),
        sa.Column("part", sa.Text, nullable=False),
        sa.Column("labels", sa.JSON, nullable=False),
        sa.Column("patient_id", sa.Text, index=True),
        sa.Column("eye", sa.Text),
        sa.Column("visit_date", sa.Date),
        sa.Column("birth_date", sa.Date),
        sa.Column("problem", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
    )
