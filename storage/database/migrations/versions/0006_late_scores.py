"""The state of the runs that are watched in their source, and the revision of a run that changed there."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("runs", sa.Column("revision", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("source_runs", sa.Column("mark", sa.Text()))
    op.add_column("source_runs", sa.Column("marked_at", sa.Double()))
    op.add_column("source_runs", sa.Column("stored_mark", sa.Text()))
    op.add_column("source_runs", sa.Column("check_at", sa.Double()))
