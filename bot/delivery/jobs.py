"""The kinds of job in the outbox. Their payloads are stored: add fields with defaults, never rename one."""

from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import outbox


class Asker(Struct, frozen=True):
    """Who typed a command, and how to answer them in private."""

    user: str
    name: str
    response_url: str | None


class Summary(Struct, frozen=True, tag="summary"):
    """Compares and posts. Without an asker, it announces runs that have just finished."""

    run_ids: list[int]
    asker: Asker | None = None
    baseline_id: int | None = None
    changes_only: bool = False
    side_sizes: list[int] = []
    """How many of `run_ids`, in their order, each side pools. Empty means one each."""


class Note(Struct, frozen=True, tag="note"):
    text: str
    asker: Asker | None = None


class Edit(Struct, frozen=True, tag="edit"):
    """Renders a summary again, with its chart. A message has one such job, so edits cannot cross."""

    message: str


class Findings(Struct, frozen=True, tag="findings"):
    message: str


class Retry(Struct, frozen=True, tag="retry"):
    """Asks the model again, and puts its report in place of the one at `ts`."""

    comparison: str
    ts: str
    asker: Asker


class Index(Struct, frozen=True, tag="index"):
    comparison: str


Payload = Summary | Note | Edit | Findings | Retry | Index
WAIT_FOR_THE_MODEL = ("findings", "retry")


async def enqueue(
    connection: AsyncConnection, key: str, channel: str, payload: Payload, priority: outbox.Priority
) -> None:
    fields = msgspec.to_builtins(payload)
    await outbox.add(connection, key, fields.pop("type"), channel, fields, priority)


def payload_of(job: outbox.Job) -> Payload:
    fields: dict[str, Any] = {**job.payload, "type": job.kind}
    payload: Payload = msgspec.convert(fields, Payload)
    return payload
