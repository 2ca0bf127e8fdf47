"""The payloads of outbox jobs, and the functions that queue them.

Payloads are stored, so a new field needs a default, and no field or tag may be renamed.
bot/delivery/tasks/registry.py says how each kind of job is run.
"""

from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.actions import Drawing, Place
from bot.projects import GateOptions
from storage.database import comparisons, outbox
from storage.text import short_hash, shorten


class Asker(Struct, frozen=True):
    """The user who asked for something, and the way to answer them privately."""

    user: str
    name: str
    response_url: str | None
    in_thread: bool = False
    """Whether they asked from within a thread. Slack shows a private reply only in a thread that exists."""


class Payload(Struct, frozen=True):
    """The base of all payloads. Each has a tag, which the outbox stores as the job's kind."""


class Answer(Payload, frozen=True, kw_only=True):
    """The base of jobs that a user may be waiting for, possibly in a thread."""

    asker: Asker | None = None
    thread_ts: str | None = None

    @property
    def asker_name(self) -> str:
        return shorten(self.asker.name if self.asker else "", 40) or "Someone"

    @property
    def private_thread(self) -> str | None:
        """The thread in which the asker sees a private reply, or None for the channel itself."""
        return self.thread_ts if self.asker and self.asker.in_thread else None


class Summary(Answer, frozen=True, tag="summary"):
    """Compare runs and post the summary. Without an asker, this announces runs that have just finished."""

    run_ids: list[int]
    baseline_id: int | None = None
    changes_only: bool = False
    side_sizes: list[int] = []
    """The number of consecutive `run_ids` that each side pools. Empty means one run for each side."""
    gate: GateOptions | None = None
    """The options with which the job that sent the runs judges them."""
    notes: list[str] = []
    """What to tell the asker about the files that they sent."""


class Note(Answer, frozen=True, tag="note"):
    """Post a line of text."""

    text: str


class Reply(Answer, frozen=True, tag="reply"):
    """Send a ready-made message that only the asker sees."""

    text: str
    blocks: list[dict[str, Any]]


class Share(Answer, frozen=True, tag="share"):
    """Post one item of a comparison."""

    place: Place


class Draw(Answer, frozen=True, tag="draw"):
    """Draw a chart and share it."""

    drawing: Drawing


class Export(Answer, frozen=True, tag="export"):
    """Share a comparison as CSV and HTML files."""

    comparison: str


class ShowTrend(Answer, frozen=True, tag="trend"):
    """Post the trend of a series of runs."""

    run_id: int
    """The newest run of the series."""


class Edit(Payload, frozen=True, tag="edit"):
    """Render a summary again with its review tally, and share in the thread a chart that missed the post.

    Each message has at most one such job, so two edits cannot race.
    """

    message: str


class EditShare(Payload, frozen=True, tag="edit_share"):
    """Render the shared item that was posted at `ts` again, with its marks. Each message has one such job."""

    place: Place
    shared_by: str
    ts: str


class Findings(Payload, frozen=True, tag="findings"):
    """Post the report in a summary's thread."""

    message: str


class Retry(Answer, frozen=True, tag="retry"):
    """Ask the model again, and replace the report that was posted at `ts`."""

    comparison: str
    ts: str


class Index(Payload, frozen=True, tag="index"):
    """Build a comparison's item index."""

    comparison: str


class SlackFile(Struct, frozen=True):
    name: str
    url: str
    size: int = 0
    id: str = ""
    """In a shared channel, Slack sends only the id, and the other fields must be looked up."""
    mimetype: str = ""


class TakeFiles(Answer, frozen=True, tag="files"):
    """Store the files that someone sent, and queue their comparison."""

    files: list[SlackFile]
    text: str = ""
    command: str = ""
    """The text as Slack sent it, which is run as a command if none of the files can hold results."""


class CorrectColumns(Answer, frozen=True, tag="correct_columns"):
    """Read the kept files of a comparison's runs again, with the roles that a person chose."""

    comparison: str
    roles: dict[str, str]
    """The role of each column, by heading."""
    decided: list[str]
    """The headings whose role the person changed, or confirmed where it was in doubt."""
    for_project: bool = False


class Recompare(Answer, frozen=True, tag="recompare"):
    """Compare a posted summary's runs again after a correction, and bring it and its thread up to date."""

    message: str
    summary: Summary
    corrected_by: str


class JudgeAgain(Payload, frozen=True, tag="judge_again"):
    """Bring a posted summary's decision up to date. Each message has one such job, so two cannot race."""

    message: str


class Accept(Answer, frozen=True, tag="accept"):
    """Accept what holds the gate of the runs in a posted summary."""

    message: str
    reason: str


class Ask(Answer, frozen=True, tag="ask"):
    """Answer a question about a comparison."""

    comparison: str
    question: str
    from_form: bool = False
    """Whether it was asked in the form, so that the thread does not show it."""


class Fetch(Payload, frozen=True, tag="fetch"):
    """Fetch a run from a source and store it.

    `notified` is true if a notification said that the run has finished, and false if polling inferred it.
    """

    source: str
    run: str
    notified: bool = False


ONE_OFF: tuple[type[Payload], ...] = (
    Note,
    Reply,
    Draw,
    Export,
    ShowTrend,
    Retry,
    TakeFiles,
    CorrectColumns,
    Recompare,
    Accept,
    Ask,
)
"""Nothing reads these jobs once they have ended."""


def kind_of(payload: type[Payload]) -> str:
    return str(payload.__struct_config__.tag)


def without_plan(progress: dict[str, Any]) -> dict[str, Any]:
    """Return a summary's progress without its comparison, but with what prevents a second post."""
    unsent = () if progress.get("sending_at") else ("chart_file",)
    return {key: value for key, value in progress.items() if key not in ("comparison", "intro", *unsent)}


async def enqueue(
    connection: AsyncConnection,
    key: str,
    channel: str,
    payload: Payload,
    priority: outbox.Priority,
    upload_key: str | None = None,
    progress: dict[str, Any] | None = None,
) -> None:
    """Add a job to the outbox, unless its key is there. Kinds with their own lane ignore `priority`."""
    await outbox.add(
        connection, key, kind_of(type(payload)), channel, fields_of(payload), priority, upload_key, progress
    )


def fields_of(payload: Payload) -> dict[str, Any]:
    return {name: value for name, value in msgspec.to_builtins(payload).items() if name != "type"}


async def summary_of(connection: AsyncConnection, message_key: str) -> Summary | None:
    """Return the job that posted a summary, unless the outbox has been cleared of it."""
    payload = await outbox.payload_of(connection, message_key)
    return msgspec.convert(payload, Summary) if payload else None


async def announcements_of(connection: AsyncConnection, upload_key: str) -> list[outbox.Record]:
    """Return the jobs that have posted an upload's summary. Each has the key of its message."""
    jobs = {job.key: job for job in await outbox.of_upload(connection, upload_key) if job.kind == "summary"}
    return [jobs[key] for key in await comparisons.links(connection, list(jobs))]


async def judge_again(connection: AsyncConnection, message_key: str, channel: str) -> None:
    key = f"judge:{message_key}"
    await outbox.run_again(connection, key)
    await enqueue(connection, key, channel, JudgeAgain(message_key), outbox.Priority.FOLLOW_UP)


async def revise(connection: AsyncConnection, message_key: str, channel: str) -> None:
    """Have a summary edited, even if it has had no edit job."""
    await edit_again(connection, message_key)
    key, job = f"edit:{message_key}", Edit(message_key)
    await enqueue(connection, key, channel, job, outbox.Priority.FOLLOW_UP, progress={"pictured": True})


async def edit_again(connection: AsyncConnection, message_key: str) -> None:
    """Run a summary's edit job once more, without sharing its chart a second time."""
    await outbox.run_again(connection, f"edit:{message_key}", {"pictured": True})


def share_edits(comparison_id: str, item_id: str) -> str:
    """Return the start of the keys of the jobs that edit the messages in which this item was shared."""
    return f"edit-share:{comparison_id}:{short_hash(item_id, 16)}:"


async def edit_shares_again(connection: AsyncConnection, comparison_id: str, item_id: str) -> None:
    for key in await outbox.keys_starting(connection, share_edits(comparison_id, item_id)):
        await outbox.run_again(connection, key)
