"""Private runs, limited tokens, the runs of each comparison, and smaller rows for load runs."""

import json

import msgspec
import sqlalchemy as sa
import zstandard
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("from_slack", "private"):
        op.add_column("runs", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("owner", sa.Text()))
    op.add_column("runs", sa.Column("by_request", sa.LargeBinary()))
    op.add_column("uploads", sa.Column("token", sa.Text()))
    op.add_column("gate_log", sa.Column("run_id", sa.Integer()))
    op.add_column("comparisons", sa.Column("packed", sa.LargeBinary()))
    for table in ("outbox", "paces"):
        op.add_column(table, sa.Column("wait_s", sa.Double(), nullable=False, server_default="0"))
    op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("json", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_facts"),
    )
    op.create_table(
        "run_channels",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="fk_run_channels_run_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "channel", name="pk_run_channels"),
    )
    comparison_runs = op.create_table(
        "comparison_runs",
        sa.Column("comparison_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["comparison_id"], ["comparisons.id"], name="fk_comparison_runs_comparison_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("comparison_id", "run_id", name="pk_comparison_runs"),
    )
    op.create_index("ix_comparison_runs_run_id", "comparison_runs", ["run_id"])
    _mark_runs_from_slack()
    _move_figures_by_request()
    _list_compared_runs(comparison_runs)


def _mark_runs_from_slack() -> None:
    """A job on a real branch called `slack` has a commit or a pull request, and is announced."""
    op.execute(
        """
        UPDATE runs SET from_slack = true WHERE branch = 'slack' AND (
            ("commit" IS NULL AND pull_request IS NULL)
            OR (
                upload_key IN (SELECT key FROM uploads WHERE channel IS NOT NULL)
                AND NOT EXISTS (SELECT 1 FROM outbox WHERE outbox.upload_key = runs.upload_key)
            )
        )
        """
    )


def _move_figures_by_request() -> None:
    connection = op.get_bind()
    totals_column, packed_column = sa.column("totals", sa.JSON), sa.column("by_request", sa.LargeBinary)
    runs = sa.table("runs", sa.column("id"), sa.column("kind"), totals_column, packed_column)
    for run_id in connection.scalars(sa.select(runs.c.id).filter_by(kind="load")).all():
        totals = connection.execute(sa.select(runs.c.totals).filter_by(id=run_id)).scalar_one()
        if figures := (totals.get("load") or {}).pop("by_request", None):
            packed = zstandard.compress(msgspec.json.encode(figures))
            connection.execute(runs.update().filter_by(id=run_id).values(totals=totals, by_request=packed))


def _list_compared_runs(comparison_runs: sa.Table) -> None:
    connection, comparisons = op.get_bind(), sa.table("comparisons", sa.column("id"), sa.column("json"))
    for key in connection.scalars(sa.select(comparisons.c.id)).all():
        stored = json.loads(connection.execute(sa.select(comparisons.c.json).filter_by(id=key)).scalar_one())
        runs = [run for side in stored.get("pooled") or [stored["runs"]] for run in side]
        projects = {run["id"]: run["project"].replace("\0", "\ufffd") for run in runs if run["id"]}
        for run_id, project in projects.items():
            connection.execute(
                comparison_runs.insert().values(comparison_id=key, run_id=run_id, project=project)
            )
