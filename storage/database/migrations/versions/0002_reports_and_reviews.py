"""Reports written with the model."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "reports",
        sa.Column("comparison_id", sa.Text(), nullable=False),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("json", sa.Text()),
        sa.Column("written_at", sa.Double()),
        sa.Column("asked_by", sa.Integer()),
        sa.ForeignKeyConstraint(
            ["comparison_id"], ["comparisons.id"], name="fk_reports_comparison_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("comparison_id", "settings", name="pk_reports"),
    )
