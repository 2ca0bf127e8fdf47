"""The kinds of job in the outbox. Their payloads are stored: add fields with defaults, never rename one."""

from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.actions import Drawing, Place
from storage.database import outbox
from storage.text import shorten


class Asker(Struct, frozen=True):
    """Who typed a command, and how to answer them in private."""

    user: str
    name: str
    response_url: str | None


class _Answer(Struct, frozen=True, kw_only=True):
    """A job that someone may be waiting for, perhaps in a thread."""

    asker: Asker | None = None
    thread_ts: str | None = None

    @property
    def asker_name(self) -> str:
        return shorten(self.asker.name if self.asker else "", 40) or "Someone"


class Summary(_Answer, frozen=True, tag="summary"):
    """Compares and posts. Without an asker, it announces runs that have just finished."""

    run_ids: list[int]
    baseline_id: int | None = None
    changes_only: bool = False
    side_sizes: list[int] = []
    """How many of `run_ids`, in their order, each side pools. Empty means one each."""


class Note(_Answer, frozen=True, tag="note"):
    text: str


class Reply(_Answer, frozen=True, tag="reply"):
    """A finished message for the asker alone."""

    text: str
    blocks: list[dict[str, Any]]


class Share(_Answer, frozen=True, tag="share"):
    place: Place


class Draw(_Answer, frozen=True, tag="draw"):
    drawing: Drawing


class Export(_Answer, frozen=True, tag="export"):
    comparison: str


class ShowTrend(_Answer, frozen=True, tag="trend"):
    run_id: int
    """The newest run of the series."""


class Edit(Struct, frozen=True, tag="edit"):
    """Renders a summary again with its tally, and shares a chart that missed the post in the thread.

    A message has one such job, so edits cannot cross.
    """

    message: str


class Findings(Struct, frozen=True, tag="findings"):
    message: str


class Retry(_Answer, frozen=True, tag="retry"):
    """Asks the model again, and puts its report in place of the one at `ts`."""

    comparison: str
    ts: str


class Index(Struct, frozen=True, tag="index"):
    comparison: str


class SlackFile(Struct, frozen=True):
    name: str
    url: str
    size: int = 0
    id: str = ""
    """In a shared channel, Slack tells nothing else until it is asked."""


class TakeFiles(_Answer, frozen=True, tag="files"):
    """Stores the files that someone sent, and queues their comparison."""

    files: list[SlackFile]
    text: str = ""


class Fetch(Struct, frozen=True, tag="fetch"):
    """Stores a source's run.

    `notified` means that a job said it has finished, and polling did not guess it.
    """

    source: str
    run: str
    notified: bool = False


Answer = Summary | Note | Reply | Share | Draw | Export | ShowTrend | Retry | TakeFiles
Payload = Answer | Edit | Findings | Index | Fetch


async def enqueue(
    connection: AsyncConnection,
    key: str,
    channel: str,
    payload: Payload,
    priority: outbox.Priority,
    upload_key: str | None = None,
    progress: dict[str, Any] | None = None,
) -> None:
    """Add a job to the outbox, unless its key is already there. Slow kinds of job ignore `priority`."""
    fields = msgspec.to_builtins(payload)
    await outbox.add(connection, key, fields.pop("type"), channel, fields, priority, upload_key, progress)


async def edit_again(connection: AsyncConnection, message_key: str) -> None:
    await outbox.run_again(connection, f"edit:{message_key}", {"pictured": True})


def payload_of(job: outbox.Job) -> Payload:
    fields: dict[str, Any] = {**job.payload, "type": job.kind}
    payload: Payload = msgspec.convert(fields, Payload)
    return payload
