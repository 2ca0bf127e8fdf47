"""AI reports, people's marks and preferences, summaries in threads, pacing, and sources."""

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
    op.add_column("outbox", sa.Column("upload_key", sa.Text()))
    op.create_index("ix_outbox_upload_key", "outbox", ["upload_key"])
    _link_announcements()
    op.create_table(
        "paces",
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("free_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("channel", name="pk_paces"),
    )
    op.create_table(
        "sources",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("horizon", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_sources"),
    )
    op.create_table(
        "source_runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text(), nullable=False),
        sa.Column("project", sa.Text()),
        sa.Column("dataset", sa.Text()),
        sa.Column("finished_at", sa.Double(), nullable=False),
        sa.Column("is_history", sa.Boolean(), nullable=False),
        sa.Column("upload_key", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_source_runs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_source_runs_folded_name", "source_runs", ["folded_name"])
    op.create_index("ix_source_runs_key", "source_runs", ["source", "key"], unique=True)


def _link_announcements() -> None:
    """So that a post which failed earlier shows in its run's record, and can be sent again."""
    outbox = sa.table("outbox", sa.column("key"), sa.column("payload", sa.JSON), sa.column("upload_key"))
    runs, connection = sa.table("runs", sa.column("id"), sa.column("upload_key")), op.get_bind()
    announcements = sa.select(outbox.c.key, outbox.c.payload).where(outbox.c.key.startswith("run:"))
    for key, payload in connection.execute(announcements).all():
        upload = sa.select(runs.c.upload_key).where(runs.c.id == payload["run_ids"][0]).scalar_subquery()
        own = outbox.c.key.in_([key, f"edit:{key}", f"findings:{key}"])
        connection.execute(outbox.update().where(own).values(upload_key=upload))
