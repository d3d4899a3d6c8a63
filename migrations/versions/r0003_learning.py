"""Clinicians' diagnoses, the models learnt from them, and their scores."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_VIEWS = {
    "eye_diagnoses": """
        SELECT COALESCE((SELECT into_id FROM merges m WHERE m.patient_id = d.patient_id),
                patient_id) AS patient_id,
            eye, CASE WHEN since > '0001-01-01' THEN since END AS diagnosis_date, diagnosis
        FROM diagnoses d""",
    "exam_scores": """
        SELECT exam_id, patient_id, eye, visit_date, device, model_version, score, map_x, map_y
        FROM scores JOIN exams USING (exam_id)
        WHERE usable AND model_version = (SELECT version FROM models WHERE is_active)""",
}


def upgrade() -> None:
    op.create_table(
        "diagnoses",
        sa.Column("patient_id", sa.Text, primary_key=True),
        sa.Column("eye", sa.Text, primary_key=True),
        sa.Column("since", sa.Date, primary_key=True),
        sa.Column("diagnosis", sa.Text, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("trained_at", sa.DateTime, nullable=False),
        sa.Column("trained_by", sa.Text, nullable=False),
        sa.Column("is_active", sa.Boolean, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.Column("content", sa.JSON, nullable=False),
    )
    op.create_table(
        "scores",
        sa.Column("exam_id", sa.Text, sa.ForeignKey("results.exam_id"), primary_key=True),
        sa.Column("model_version", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("score", "map_x", "map_y")),
    )
    for name, query in _VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
