"""Work that ends in a Slack post. It commits with whatever caused it, and is held by one worker at a time."""

import time
from collections.abc import Collection
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, case, delete, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import outbox, paces

Ending = Literal["done", "skipped", "failed"]
_PENDING = outbox.c.state == "pending"
_FAILED = outbox.c.state == "failed"


class Priority(IntEnum):
    """Each is also a lane, with its own places in a worker."""

    COMMAND = 0
    FOLLOW_UP = 1
    AUTOMATIC = 2
    SLOW = 3
    FETCH = 4


# How many posts ahead of a channel's pace a job may go. So automatic posts never use up a person's turn.
_BURST = {Priority.COMMAND: 5, Priority.FOLLOW_UP: 2, Priority.SLOW: 2}
_UNPACED = ("edit", "index", "fetch", "files")


class LeaseLostError(Exception):
    """Another worker has taken the job over."""


@dataclass(frozen=True)
class Job:
    id: int
    key: str
    kind: str
    channel: str
    payload: dict[str, Any]
    progress: dict[str, Any]
    created_at: float
    lease: int
    priority: int
    upload_key: str | None


class Record(NamedTuple):
    """What has become of a job."""

    kind: str
    channel: str
    state: str
    error: str | None
    created_at: float


async def add(
    connection: AsyncConnection,
    key: str,
    kind: str,
    channel: str,
    payload: dict[str, Any],
    priority: Priority,
    upload_key: str | None = None,
    progress: dict[str, Any] | None = None,
) -> None:
    """Does nothing if the key was ever added."""
    if await connection.scalar(select(exists().where(outbox.c.key == key))):
        return
    now = time.time()
    job = {"key": key, "kind": kind, "channel": channel, "payload": payload, "priority": priority}
    await connection.execute(
        insert(outbox).values(
            **job,
            progress=progress or {},
            state="pending",
            created_at=now,
            due_at=now,
            lease=0,
            upload_key=upload_key,
        )
    )


async def run_again(connection: AsyncConnection, key: str, progress: dict[str, Any]) -> None:
    """Once more from now, whatever state it is in. `progress` is where a job that succeeded starts."""
    job, now = update(outbox).where(outbox.c.key == key), time.time()
    await connection.execute(job.where(_PENDING).values(again=True))
    await connection.execute(job.where(~_PENDING, ~_FAILED).values(progress=progress))
    await connection.execute(job.where(~_PENDING).values(state="pending", created_at=now, due_at=now))


async def dismiss(connection: AsyncConnection, upload_key: str | None) -> int:
    """Gives up the failed jobs of one upload, or all. Returns how many."""
    failed = update(outbox).where(_FAILED, *([outbox.c.upload_key == upload_key] if upload_key else []))
    return (await connection.execute(failed.values(state="skipped"))).rowcount


async def waiting_before(connection: AsyncConnection, job: Job) -> list[tuple[dict[str, Any], str]]:
    """The payload and the error of each earlier job of its kind that is waiting to try again."""
    earlier = (outbox.c.kind == job.kind) & (outbox.c.id < job.id) & outbox.c.error.is_not(None)
    return [
        (row[0], row[1])
        for row in await connection.execute(select(outbox.c.payload, outbox.c.error).where(_PENDING, earlier))
    ]


async def resend(connection: AsyncConnection, upload_key: str | None, channel: str | None = None) -> int:
    """The failed jobs of one upload; without one, all that no person was waiting for. Returns how many."""
    query = select(outbox.c.id, outbox.c.kind, outbox.c.payload, outbox.c.progress).where(_FAILED)
    rows = await connection.execute(query.where(outbox.c.upload_key == upload_key) if upload_key else query)
    failed, now = [row for row in rows if not row.payload.get("asker")], time.time()
    for row in failed:
        progress = {key: value for key, value in row.progress.items() if key not in ("tries", "faults")}
        moved = {"channel": channel} if channel and row.kind == "summary" else {}
        again = {"state": "pending", "due_at": now, "error": None, "progress": progress | {"resent_at": now}}
        await connection.execute(update(outbox).where(outbox.c.id == row.id).values(**again, **moved))
    return len(failed)


async def is_pending(connection: AsyncConnection, job_id: int | None) -> bool:
    return bool(await connection.scalar(select(exists().where(outbox.c.id == job_id, _PENDING))))


async def next_due(connection: AsyncConnection, lanes: Collection[int], pace_s: float) -> float | None:
    turn = _turn(pace_s)
    soonest = func.min(case((turn > outbox.c.due_at, turn), else_=outbox.c.due_at))
    due: float | None = await connection.scalar(select(soonest).where(_PENDING, outbox.c.priority.in_(lanes)))
    return due


async def claim(
    connection: AsyncConnection, lanes: Collection[int], lease_s: float, pace_s: float
) -> Job | None:
    """The first job that is due, and whose channel has a turn free. It takes that turn."""
    now = time.time()
    first = select(outbox.c.id).where(
        _PENDING, outbox.c.priority.in_(lanes), outbox.c.due_at <= now, _turn(pace_s) <= now
    )
    job_id = await connection.scalar(first.order_by(outbox.c.priority, outbox.c.id).limit(1))
    if job_id is None:
        return None
    claimed = (
        update(outbox)
        .where(outbox.c.id == job_id)
        .values(lease=outbox.c.lease + 1, due_at=now + lease_s, again=False)
    )
    job = Job(
        *(await connection.execute(claimed.returning(*(outbox.c[field.name] for field in fields(Job))))).one()
    )
    if pace_s and job.kind not in _UNPACED:
        await _set_free_at(
            connection, job.channel, max(await _free_at(connection, job.channel), now) + pace_s
        )
    return job


async def hold_channel(connection: AsyncConnection, channel: str, wait_s: float, pace_s: float) -> None:
    """Slack has asked for a pause, which holds for every lane."""
    until = time.time() + wait_s + max(_BURST.values()) * pace_s
    await _set_free_at(connection, channel, max(await _free_at(connection, channel), until))


async def save(connection: AsyncConnection, job: Job, lease_s: float) -> None:
    """Records the job's progress and renews its lease."""
    await _fenced(connection, job, due_at=time.time() + lease_s)


async def release(connection: AsyncConnection, job: Job, wait_s: float, error: str | None) -> None:
    await _fenced(connection, job, due_at=time.time() + wait_s, error=error, lease=job.lease + 1)


async def end(connection: AsyncConnection, job: Job, state: Ending, error: str | None = None) -> None:
    """A job that was asked for again meanwhile is due at once instead."""
    after = case((outbox.c.again, "pending"), else_=state)
    lease = case((outbox.c.again, job.lease + 1), else_=job.lease)
    await _fenced(connection, job, state=after, error=error, due_at=time.time(), lease=lease)


async def of_upload(connection: AsyncConnection, upload_key: str) -> list[Record]:
    return await _records(connection, outbox.c.upload_key == upload_key)


async def failed(connection: AsyncConnection) -> list[Record]:
    """Those that no person was told of, the oldest first."""
    query = (
        select(outbox.c.payload, *(outbox.c[name] for name in Record._fields))
        .where(_FAILED)
        .order_by(outbox.c.id)
    )
    return [Record(*row) for payload, *row in await connection.execute(query) if not payload.get("asker")]


async def backlog(connection: AsyncConnection) -> tuple[int, float | None]:
    """How many jobs are pending, and since when the oldest is."""
    number, since = (
        await connection.execute(select(func.count(), func.min(outbox.c.created_at)).where(_PENDING))
    ).one()
    return number, since


async def remove_older(connection: AsyncConnection, before: float) -> None:
    """A notice of silence stays, because its row is what keeps it from being posted again."""
    old = ~_PENDING & (outbox.c.due_at < before) & ~outbox.c.key.startswith("silence:")
    await connection.execute(delete(outbox).where(old))


def _turn(pace_s: float) -> ColumnElement[float]:
    """When a job's channel next has a turn for it."""
    free_at = select(paces.c.free_at).where(paces.c.channel == outbox.c.channel).scalar_subquery()
    ahead = case(
        {int(lane): posts * float(pace_s) for lane, posts in _BURST.items()},
        value=outbox.c.priority,
        else_=0.0,
    )
    return case((outbox.c.kind.in_(_UNPACED), 0.0), else_=func.coalesce(free_at, 0.0) - ahead)


async def _free_at(connection: AsyncConnection, channel: str) -> float:
    return await connection.scalar(select(paces.c.free_at).where(paces.c.channel == channel)) or 0.0


async def _set_free_at(connection: AsyncConnection, channel: str, free_at: float) -> None:
    if not (
        await connection.execute(update(paces).where(paces.c.channel == channel).values(free_at=free_at))
    ).rowcount:
        await connection.execute(insert(paces).values(channel=channel, free_at=free_at))


async def _records(connection: AsyncConnection, which: ColumnElement[bool]) -> list[Record]:
    query = select(*(outbox.c[name] for name in Record._fields)).where(which).order_by(outbox.c.id)
    return [Record._make(row) for row in await connection.execute(query)]


async def _fenced(connection: AsyncConnection, job: Job, **values: Any) -> None:
    held = update(outbox).where(outbox.c.id == job.id, outbox.c.lease == job.lease, _PENDING)
    if not (await connection.execute(held.values(progress=job.progress, **values))).rowcount:
        raise LeaseLostError(job.key)
