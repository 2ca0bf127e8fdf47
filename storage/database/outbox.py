"""Work that ends in a Slack post. It commits with whatever caused it, and is held by one worker at a time."""

import time
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, case, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import outbox

Ending = Literal["done", "skipped", "failed"]
_PENDING = outbox.c.state == "pending"


class Priority(IntEnum):
    COMMAND = 0
    FOLLOW_UP = 1
    AUTOMATIC = 2


class Lane(NamedTuple):
    """The jobs of these kinds, or of all the others."""

    kinds: tuple[str, ...]
    others: bool = False

    @property
    def jobs(self) -> ColumnElement[bool]:
        return outbox.c.kind.not_in(self.kinds) if self.others else outbox.c.kind.in_(self.kinds)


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


async def add(
    connection: AsyncConnection,
    key: str,
    kind: str,
    channel: str,
    payload: dict[str, Any],
    priority: Priority,
) -> None:
    """Does nothing if the key was ever added."""
    if await connection.scalar(select(exists().where(outbox.c.key == key))):
        return
    now = time.time()
    job = {"key": key, "kind": kind, "channel": channel, "payload": payload, "priority": priority}
    await connection.execute(
        insert(outbox).values(**job, progress={}, state="pending", created_at=now, due_at=now, lease=0)
    )


async def run_again(connection: AsyncConnection, key: str, progress: dict[str, Any]) -> None:
    """Once more from now, whatever state it is in. `progress` is where a job that has ended starts."""
    job, now = update(outbox).where(outbox.c.key == key), time.time()
    await connection.execute(job.where(_PENDING).values(again=True))
    await connection.execute(
        job.where(~_PENDING).values(state="pending", progress=progress, created_at=now, due_at=now)
    )


async def is_pending(connection: AsyncConnection, job_id: int | None) -> bool:
    return bool(await connection.scalar(select(exists().where(outbox.c.id == job_id, _PENDING))))


async def next_due(connection: AsyncConnection, lane: Lane) -> float | None:
    due: float | None = await connection.scalar(select(func.min(outbox.c.due_at)).where(_PENDING, lane.jobs))
    return due


async def claim(connection: AsyncConnection, lane: Lane, lease_s: float) -> Job | None:
    now = time.time()
    first = select(outbox.c.id).where(_PENDING, lane.jobs, outbox.c.due_at <= now)
    first = first.order_by(outbox.c.priority, outbox.c.id)
    claimed = (
        update(outbox)
        .where(outbox.c.id == first.limit(1).with_for_update(skip_locked=True).scalar_subquery())
        .values(lease=outbox.c.lease + 1, due_at=now + lease_s, again=False)
        .returning(*(outbox.c[field.name] for field in fields(Job)))
    )
    row = (await connection.execute(claimed)).first()
    return Job(*row) if row else None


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


async def _fenced(connection: AsyncConnection, job: Job, **values: Any) -> None:
    held = update(outbox).where(outbox.c.id == job.id, outbox.c.lease == job.lease, _PENDING)
    if not (await connection.execute(held.values(progress=job.progress, **values))).rowcount:
        raise LeaseLostError(job.key)
