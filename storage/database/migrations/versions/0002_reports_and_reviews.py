"""Reports written with the model, people's marks and preferences, and summaries inside threads."""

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
    op.create_table(
        "reviews",
        sa.Column("comparison_id", sa.Text(), nullable=False),
        sa.Column("entry", sa.Integer(), nullable=False),
        sa.Column("run", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), nullable=False),
        sa.Column("judgement", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("marked_at", sa.Double(), nullable=False),
        sa.Column("marks", sa.Integer(), nullable=False),
        sa.Column("change_key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["comparison_id"], ["comparisons.id"], name="fk_reviews_comparison_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("comparison_id", "entry", "run", "user_id", name="pk_reviews"),
    )
    op.create_index("ix_reviews_change_key", "reviews", ["change_key"])
    op.create_table(
        "preferences",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("columns", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", name="pk_preferences"),
    )
    op.add_column("messages", sa.Column("thread_ts", sa.Text()))
    op.create_index("ix_messages_comparison_id", "messages", ["comparison_id"])
    op.add_column("outbox", sa.Column("again", sa.Boolean(), nullable=False, server_default=sa.false()))
