"""The database schema. Every change needs a migration, which a test checks. Times are epoch seconds."""

import re

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    TypeDecorator,
    false,
    types,
)

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Text(TypeDecorator[str]):
    """Text in which NUL and lone surrogates are replaced.

    PostgreSQL refuses NUL, and both databases refuse lone surrogates. JSON escapes them, so items keep their
    NULs.
    """

    impl = types.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, _dialect: object) -> str | None:
        return value and _UNSTORABLE.sub("\ufffd", value)


metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# A content is a run's items. It is written in many short transactions, and hidden until a run refers to it.
contents = Table(
    "contents",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("touched_at", Double, nullable=False),
    Column("columns", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

item_texts = Table(
    "item_texts",
    metadata,
    Column("content_id", ForeignKey("contents.id", ondelete="CASCADE"), primary_key=True),
    Column("row", Integer, primary_key=True),
    Column("json", types.Text, nullable=False),
)

# An item's steps, context and link, which lists and searches do not read. Most items have no row here.
item_traces = Table(
    "item_traces",
    metadata,
    Column("content_id", ForeignKey("contents.id", ondelete="CASCADE"), primary_key=True),
    Column("row", Integer, primary_key=True),
    Column("json", types.Text, nullable=False),
)

# Ids are never reused: `r42` in an old message must not come to mean another run.
runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, index=True),
    Column("folded_name", Text, nullable=False, index=True),
    Column("project", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("dataset", Text, nullable=False),
    Column("variant", Text, nullable=False),
    Column("format", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("branch", Text),
    Column("commit", Text),
    Column("link", Text),
    Column("pull_request", Text),
    Column("config", JSON, nullable=False),
    Column("totals", JSON, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    # This increases with each run that finishes, even if the clock goes back. Imported history is negative.
    Column("finish_order", BigInteger, index=True),
    Column("content_id", ForeignKey("contents.id"), index=True),
    Column("upload_key", Text, ForeignKey("uploads.key"), nullable=False, index=True),
    Column("reading", JSON, nullable=False, server_default="[]"),
    Column("setting_texts", JSON, nullable=False, server_default="{}"),
    Column("subset", Boolean, nullable=False, server_default=false()),
    Column("excluded", Boolean, nullable=False, server_default=false()),
    Column("superseded_by", Integer, index=True),
    Column("from_slack", Boolean, nullable=False, server_default=false()),
    Column("private", Boolean, nullable=False, server_default=false()),
    Column("owner", Text),
    Column("revision", Integer, nullable=False, server_default="0"),
    # A load run's figures by request, as compressed JSON. They are apart from `totals`, which lists read.
    Column("by_request", LargeBinary),
    Index("ix_runs_series", "project", "kind", "dataset", "variant", "finish_order"),
    sqlite_autoincrement=True,
)

# These are the only channels in which a private run is seen.
run_channels = Table(
    "run_channels",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("channel", Text, primary_key=True),
)

# An upload is one file that was sent, with the channel in which to announce its runs.
uploads = Table(
    "uploads",
    metadata,
    Column("key", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("channel", Text),
    Column("baseline_id", Integer),
    # This is the name of the limited API token that sent it.
    Column("token", Text),
)

# This is the file of a table whose columns were guessed. It is kept while any upload has its digest.
kept_files = Table(
    "kept_files",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text),
    Column("reading", JSON, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

# These are the roles that people have saved for a project's columns. The project's name is case-folded.
saved_columns = Table(
    "saved_columns",
    metadata,
    Column("project", Text, primary_key=True),
    Column("roles", JSON, nullable=False),
)

# These rows hold the items of a running batch until it ends.
chunk_parts = Table(
    "chunk_parts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("data", LargeBinary, nullable=False),
)

chunks = Table(
    "chunks",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("digest", Text, nullable=False),
)

# The shards of a batch are kept with its newest runs, so that one can be sent again after they were joined.
shards = Table(
    "shards",
    metadata,
    Column("batch_key", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("upload_key", Text, ForeignKey("uploads.key", ondelete="CASCADE"), nullable=False, index=True),
    Column("total", Integer, nullable=False),
    Column("digest", Text, nullable=False),
    Column("items", Integer, nullable=False),
    Column("errors", Integer, nullable=False),
    # This is set on the shards that are left from an earlier attempt of the pipeline.
    Column("carried", Boolean, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

pins = Table(
    "pins",
    metadata,
    Column("project", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("dataset", Text, primary_key=True),
    Column("variant", Text, primary_key=True),
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
)

# This is where the main line stood at each of its runs. A row is written when it is first needed.
main_line = Table(
    "main_line",
    metadata,
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("json", JSON, nullable=False),
)

# A problem outlives the runs that it names, so their ids are not foreign keys.
problems = Table(
    "problems",
    metadata,
    Column("began_id", Integer, primary_key=True, autoincrement=False),
    Column("subject", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("dataset", Text, nullable=False),
    Column("variant", Text, nullable=False),
    Column("noun", Text, nullable=False),
    Column("began_at", Double, nullable=False),
    Column("last_good_id", Integer),
    Column("history", JSON, nullable=False),
    Column("size", Double, nullable=False),
    Column("ending", Text),
    # This is the run at which it recovered, or the pinned run that accepted it.
    Column("ended_id", Integer),
)

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("project", Text, primary_key=True),
    Column("changes_only", Boolean, nullable=False),
    Column("branch", Text),
    Column("datasets", JSON, nullable=False, server_default="[]"),
)

# These are the settings that people have saved in Slack. The project's name is case-folded.
saved_settings = Table(
    "saved_settings",
    metadata,
    Column("project", Text, primary_key=True),
    Column("json", JSON, nullable=False),
)

# These are the facts that the service keeps about itself, such as when it was restored.
facts = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("json", JSON, nullable=False),
)

# This is the log of everything that people did that can move a gate.
gate_log = Table(
    "gate_log",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("project", Text, nullable=False, index=True),
    Column("action", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("text", Text, nullable=False),
    # This is the run that the entry is about, and may quote.
    Column("run_id", Integer),
    sqlite_autoincrement=True,
)

# An acceptance outlives a run that retention deletes, because it holds for the later runs of that line.
acceptances = Table(
    "acceptances",
    metadata,
    Column("log_id", ForeignKey("gate_log.id"), primary_key=True),
    Column("run_id", Integer, primary_key=True, autoincrement=False),
    Column("project", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("dataset", Text, nullable=False),
    Column("variant", Text, nullable=False),
    # This names a pull request, a branch or a commit, and is empty for the main line.
    Column("line", Text, nullable=False),
    Column("finished_at", Double, nullable=False),
    # This is when a later main-line run first passed without it.
    Column("met_at", Double),
    Column("json", types.Text, nullable=False),
)

mutes = Table(
    "mutes",
    metadata,
    Column("log_id", ForeignKey("gate_log.id"), primary_key=True),
    Column("project", Text, nullable=False, index=True),
    Column("dataset", Text, nullable=False),
    Column("until", Double, nullable=False),
    Column("json", types.Text, nullable=False),
)

# Ids are random, so that a button cannot open another database's comparison.
comparisons = Table(
    "comparisons",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    # Earlier releases wrote `json`, and `packed` is the same compressed. Both go when a run is deleted.
    Column("json", Text, nullable=False),
    Column("item_index", LargeBinary),
    Column("packed", LargeBinary),
)

# These are the runs that a comparison quotes. One that a correction has replaced keeps its row.
comparison_runs = Table(
    "comparison_runs",
    metadata,
    Column("comparison_id", ForeignKey("comparisons.id", ondelete="CASCADE"), primary_key=True),
    Column("run_id", Integer, primary_key=True, autoincrement=False, index=True),
    Column("project", Text, nullable=False),
)

# These are the AI reports. `settings` is a hash of the settings that a report was written with.
reports = Table(
    "reports",
    metadata,
    Column("comparison_id", ForeignKey("comparisons.id", ondelete="CASCADE"), primary_key=True),
    Column("settings", Text, primary_key=True),
    Column("json", Text),
    Column("written_at", Double),
    Column("asked_by", Integer),
)

reviews = Table(
    "reviews",
    metadata,
    Column("comparison_id", ForeignKey("comparisons.id", ondelete="CASCADE"), primary_key=True),
    Column("entry", Integer, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("user_id", Text, primary_key=True),
    Column("user_name", Text, nullable=False),
    Column("judgement", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("marked_at", Double, nullable=False),
    Column("marks", Integer, nullable=False),
    Column("change_key", Text, nullable=False, index=True),
)

questions = Table(
    "questions",
    metadata,
    Column("key", Text, primary_key=True),
    Column("comparison_id", ForeignKey("comparisons.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("channel", Text, nullable=False),
    Column("thread_ts", Text, nullable=False),
    Column("user_id", Text, nullable=False, index=True),
    Column("asked_at", Double, nullable=False),
    Column("text", Text, nullable=False),
    Column("answer", JSON(none_as_null=True)),
)

preferences = Table(
    "preferences",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("columns", JSON, nullable=False),
)

# A message is a posted summary, with everything needed to render it again.
messages = Table(
    "messages",
    metadata,
    Column("key", Text, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("ts", Text, nullable=False),
    Column("comparison_id", ForeignKey("comparisons.id"), nullable=False, index=True),
    Column("intro", JSON, nullable=False),
    Column("chart_file_id", Text),
    Column("thread_ts", Text),
    Column("link", Text),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("payload", JSON, nullable=False),
    Column("progress", JSON, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    # While a job is leased, this is when the lease ends.
    Column("due_at", Double, nullable=False),
    Column("lease", Integer, nullable=False),
    Column("error", Text),
    # This is set if the job was requested again while it was leased.
    Column("again", Boolean, nullable=False, server_default=false()),
    # This is the upload whose runs the job announces.
    Column("upload_key", Text, index=True),
    # This is how far ahead `due_at` was when it was set. If it is ever further, the clock has gone back.
    Column("wait_s", Double, nullable=False, server_default="0"),
    Index("ix_outbox_due", "state", "due_at"),
)

# This holds the earliest time of the next post in each channel, and is shared by all replicas.
paces = Table(
    "paces",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("free_at", Double, nullable=False),
    Column("wait_s", Double, nullable=False, server_default="0"),
)

# These are the sources that have been polled. Runs that finished before `horizon` predate the connection.
sources = Table(
    "sources",
    metadata,
    Column("name", Text, primary_key=True),
    Column("horizon", Double, nullable=False),
)

# These are all runs that sources have listed. A row outlives the stored run, so it is never announced again.
source_runs = Table(
    "source_runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("source", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("folded_name", Text, nullable=False, index=True),
    Column("project", Text),
    Column("dataset", Text),
    Column("finished_at", Double, nullable=False),
    Column("is_history", Boolean, nullable=False),
    Column("upload_key", Text),
    Column("mark", Text),
    Column("marked_at", Double),
    Column("stored_mark", Text),
    Column("check_at", Double),
    Index("ix_source_runs_key", "source", "key", unique=True),
    sqlite_autoincrement=True,
)
