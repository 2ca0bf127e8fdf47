"""The outbox: a table of background jobs, most of which end in a Slack post.

A job commits in the same transaction as the change that caused it, and one worker at a time leases it. Kinds,
keys, payloads and progress are opaque to this module.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Executable,
    Text,
    case,
    cast,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import messages, outbox, paces

Ending = Literal["done", "skipped", "failed"]
_PENDING = outbox.c.state == "pending"
_FAILED = outbox.c.state == "failed"


class Priority(IntEnum):
    """A job's priority. Each priority is also a lane, with its own concurrency limit in a worker."""

    COMMAND = 0
    FOLLOW_UP = 1
    AUTOMATIC = 2
    """A channel's jobs in this lane run one at a time, in the order in which they were added."""
    SLOW = 3
    FETCH = 4
    REPORT = 5
    QUESTION = 6
    SET_ASIDE = 7
    """An automatic post that Slack keeps failing on. Later ones do not wait for it."""


# A lane may run this many posts ahead of a channel's pace, so automatic posts never use up a user's turn.
_BURST = {
    Priority.COMMAND: 5,
    Priority.FOLLOW_UP: 2,
    Priority.SLOW: 2,
    Priority.REPORT: 2,
    Priority.QUESTION: 2,
}
# Replicas' clocks may differ by this much.
_CLOCK_SLACK_S = 3


_line = outbox.alias()
_FIRST_IN_LINE = (
    select(func.min(_line.c.id))
    .where(_line.c.state == "pending", _line.c.priority == int(Priority.AUTOMATIC))
    .group_by(_line.c.channel)
)
_IN_TURN = _PENDING & ((outbox.c.priority != int(Priority.AUTOMATIC)) | outbox.c.id.in_(_FIRST_IN_LINE))


class Scheduling(NamedTuple):
    """The worker's rules for which lane a job runs in and when it may start."""

    pace_s: float = 0
    """The interval between posts in one channel."""
    own_lanes: tuple[tuple[str, Priority], ...] = ()
    """Jobs of these kinds run in these lanes, whatever priority they were added with."""
    unpaced_kinds: tuple[str, ...] = ()
    """Jobs of these kinds neither wait for a channel's turn nor use one up."""


class LeaseLostError(Exception):
    """Another worker has taken the job over."""


@dataclass(frozen=True)
class Job:
    """A job that a worker has leased."""

    id: int
    key: str
    kind: str
    channel: str
    payload: dict[str, Any]
    progress: dict[str, Any]
    created_at: float
    lease: int
    lane: int
    upload_key: str | None


class Record(NamedTuple):
    """A job's stored state, read without a lease."""

    id: int
    key: str
    kind: str
    channel: str
    payload: dict[str, Any]
    progress: dict[str, Any]
    state: str
    error: str | None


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
    """Add a pending job, unless a job with this key already exists."""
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


async def run_again(connection: AsyncConnection, key: str, progress: dict[str, Any] | None = None) -> None:
    """Make a job run once more, whatever its state. One that has succeeded restarts at any `progress`."""
    job, now = update(outbox).where(outbox.c.key == key), time.time()
    await connection.execute(job.where(_PENDING).values(again=True))
    if progress is not None:
        await connection.execute(job.where(~_PENDING, ~_FAILED).values(progress=progress))
    await connection.execute(job.where(~_PENDING).values(state="pending", created_at=now, **_due_in(0)))


async def keys_starting(connection: AsyncConnection, prefix: str) -> list[str]:
    query = select(outbox.c.key).where(outbox.c.key.startswith(prefix, autoescape=True))
    return list(await connection.scalars(query))


async def payload_of(connection: AsyncConnection, key: str) -> dict[str, Any] | None:
    payload: dict[str, Any] | None = await connection.scalar(select(outbox.c.payload).filter_by(key=key))
    return payload


async def amend(
    connection: AsyncConnection, key: str, payload: dict[str, Any], upload_key: str | None = None
) -> None:
    """Change what a job that has ended is said to be about."""
    moved = {"upload_key": upload_key} if upload_key else {}
    await connection.execute(update(outbox).filter_by(key=key).values(payload=payload, **moved))


async def state_of(connection: AsyncConnection, key: str) -> str | None:
    state: str | None = await connection.scalar(select(outbox.c.state).where(outbox.c.key == key))
    return state


async def dismiss(connection: AsyncConnection, upload_key: str | None) -> int:
    """Mark the failed jobs of one upload, or all failed jobs, as skipped. Return how many there were."""
    dismissed = update(outbox).where(_failed_of(upload_key)).values(state="skipped")
    return (await connection.execute(dismissed)).rowcount


async def waiting_before(connection: AsyncConnection, job: Job) -> list[Record]:
    """Return the earlier jobs of the same kind that are waiting to retry after an error."""
    earlier = (outbox.c.kind == job.kind) & (outbox.c.id < job.id)
    return await _records(connection, _PENDING & earlier & outbox.c.error.is_not(None))


async def requeue(connection: AsyncConnection, job_id: int, channel: str, progress: dict[str, Any]) -> None:
    """Make a failed job due now, with this channel and progress."""
    job = update(outbox).where(outbox.c.id == job_id)
    await connection.execute(
        job.values(state="pending", **_due_in(0), error=None, channel=channel, progress=progress)
    )


async def is_pending(connection: AsyncConnection, job_id: int | None) -> bool:
    return bool(await connection.scalar(select(exists().where(outbox.c.id == job_id, _PENDING))))


async def next_due(
    connection: AsyncConnection, lanes: Collection[int], scheduling: Scheduling
) -> float | None:
    """Return the earliest time at which a job in these lanes can be claimed, or None if none is pending."""
    due: float | None = await connection.scalar(_soonest(tuple(lanes), scheduling))
    return due


async def claim(
    connection: AsyncConnection, lanes: Collection[int], lease_s: float, scheduling: Scheduling
) -> Job | None:
    """Lease the first due job whose channel has a free turn, and use up that turn."""
    now, lane = time.time(), _lane(scheduling)
    ready = select(outbox.c.id, lane).where(
        _IN_TURN, lane.in_(lanes), outbox.c.due_at <= now, _next_turn(scheduling) <= now
    )
    first = (await connection.execute(ready.order_by(lane, outbox.c.id).limit(1))).first()
    if first is None:
        return None
    job_id, job_lane = first
    claimed = (
        update(outbox)
        .where(outbox.c.id == job_id)
        .values(lease=outbox.c.lease + 1, **_due_in(lease_s), again=False)
        .returning(*(outbox.c[field.name] for field in fields(Job) if field.name != "lane"))
    )
    job = Job(**(await connection.execute(claimed)).mappings().one(), lane=job_lane)
    if scheduling.pace_s and job.kind not in scheduling.unpaced_kinds:
        free_at = max(await _free_at(connection, job.channel), now) + scheduling.pace_s
        await _set_free_at(connection, job.channel, free_at)
    return job


async def hold_channel(connection: AsyncConnection, channel: str, wait_s: float, pace_s: float) -> None:
    """Pause every lane's posts in a channel for as long as Slack asked."""
    until = time.time() + wait_s + max(_BURST.values()) * pace_s
    await _set_free_at(connection, channel, max(await _free_at(connection, channel), until))


async def save(connection: AsyncConnection, job: Job, lease_s: float) -> None:
    """Save the job's progress and renew its lease."""
    await _update_if_held(connection, job, **_due_in(lease_s))


async def release(connection: AsyncConnection, job: Job, wait_s: float, error: str | None) -> None:
    """Give up the lease, and make the job due again after `wait_s`."""
    await _update_if_held(connection, job, **_due_in(wait_s), error=error, lease=job.lease + 1)


async def set_aside(connection: AsyncConnection, job: Job) -> None:
    await _update_if_held(connection, job, priority=int(Priority.SET_ASIDE))


async def end_waits(connection: AsyncConnection) -> None:
    """Make every pending job due. No worker may be running."""
    await connection.execute(update(outbox).where(_PENDING).values(**_due_in(0)))


async def clock_went_back(connection: AsyncConnection) -> bool:
    now = time.time()
    jobs = exists().where(_PENDING, outbox.c.due_at - outbox.c.wait_s > now + _CLOCK_SLACK_S)
    channels = exists().where(paces.c.free_at - paces.c.wait_s > now + _CLOCK_SLACK_S)
    return bool(await connection.scalar(select(jobs | channels)))


async def follow_clock(connection: AsyncConnection) -> None:
    """Begin again each wait that, by the clock, has not begun yet."""
    now = time.time()
    step = outbox.c.due_at - outbox.c.wait_s - now
    jobs = update(outbox).where(_PENDING, step > _CLOCK_SLACK_S)
    await connection.execute(jobs.values(due_at=now + outbox.c.wait_s, created_at=outbox.c.created_at - step))
    channels = update(paces).where(paces.c.free_at - paces.c.wait_s > now + _CLOCK_SLACK_S)
    await connection.execute(channels.values(free_at=now + paces.c.wait_s))


async def end(connection: AsyncConnection, job: Job, state: Ending, error: str | None = None) -> None:
    """End the job. If `run_again` was called while it ran, it becomes due again at once instead."""
    after = case((outbox.c.again, "pending"), else_=state)
    lease = case((outbox.c.again, job.lease + 1), else_=job.lease)
    await _update_if_held(connection, job, state=after, error=error, **_due_in(0), lease=lease)


async def of_upload(connection: AsyncConnection, upload_key: str) -> list[Record]:
    return await _records(connection, outbox.c.upload_key == upload_key)


async def failed(connection: AsyncConnection, upload_key: str | None = None) -> list[Record]:
    """Return the failed jobs of one upload, or all failed jobs, oldest first."""
    return await _records(connection, _failed_of(upload_key))


async def backlog(connection: AsyncConnection) -> tuple[int, float | None]:
    """Return the number of pending jobs, and the time at which the oldest was queued."""
    number, since = (
        await connection.execute(select(func.count(), func.min(outbox.c.created_at)).where(_PENDING))
    ).one()
    return number, since


async def awaited(connection: AsyncConnection, scheduling: Scheduling, since: float) -> list[Job]:
    """Return the pending jobs, other than automatic posts and their threads, that were added since then."""
    columns = (outbox.c[field.name] for field in fields(Job) if field.name != "lane")
    query = select(*columns, _lane(scheduling).label("lane")).where(_PENDING, outbox.c.created_at > since)
    found = await connection.execute(query.filter_by(priority=int(Priority.COMMAND)).order_by(outbox.c.id))
    return [Job(**row) for row in found.mappings()]


async def unfinished(connection: AsyncConnection, kind: str) -> list[Record]:
    return await _records(connection, (outbox.c.kind == kind) & (_PENDING | _FAILED))


async def set_progress(connection: AsyncConnection, job_id: int, progress: dict[str, Any]) -> None:
    await connection.execute(update(outbox).filter_by(id=job_id).values(progress=progress))


async def remove_starting(connection: AsyncConnection, prefix: str) -> None:
    await connection.execute(delete(outbox).where(outbox.c.key.startswith(prefix, autoescape=True)))


async def blank_ended(connection: AsyncConnection, kinds: Collection[str], shown_kind: str) -> None:
    """Empty the jobs of these kinds that will never run again. Their keys stay, to recognise a repeat.

    A failed job can be resent unless it has an asker.
    A job of `shown_kind` keeps its payload if it is automatic, or for as long as its comparison is stored.
    """
    asked, kind = cast(outbox.c.payload, Text).contains('"asker": {'), outbox.c.kind
    over = update(outbox).where(~_PENDING, ~_FAILED | asked)
    unshown = (
        (kind == shown_kind)
        & asked
        & ~exists().where(messages.c.key == outbox.c.key, cast(messages.c.intro, Text) != "{}")
    )
    whole = over.where(kind.in_(kinds) | unshown, cast(outbox.c.payload, Text) != "{}")
    await connection.execute(whole.values(payload={}, progress={}, state="done"))
    planned = over.where(kind == shown_kind, cast(outbox.c.progress, Text) != "{}")
    await connection.execute(planned.values(progress={}))


async def remove_older(connection: AsyncConnection, before: float, keep_prefix: str) -> None:
    """Delete the jobs that ended before this time, except those whose key starts with `keep_prefix`."""
    old = ~_PENDING & (outbox.c.due_at < before) & ~outbox.c.key.startswith(keep_prefix)
    await connection.execute(delete(outbox).where(old))


def _due_in(wait_s: float) -> dict[str, float]:
    return {"due_at": time.time() + wait_s, "wait_s": wait_s}


def _failed_of(upload_key: str | None) -> ColumnElement[bool]:
    return _FAILED & (outbox.c.upload_key == upload_key) if upload_key else _FAILED


# The worker asks each time it wakes, and building these takes longer than running them.
@cache
def _soonest(lanes: tuple[int, ...], scheduling: Scheduling) -> Executable:
    turn = _next_turn(scheduling)
    soonest = func.min(case((turn > outbox.c.due_at, turn), else_=outbox.c.due_at))
    return select(soonest).where(_IN_TURN, _lane(scheduling).in_(lanes))


@cache
def _lane(scheduling: Scheduling) -> ColumnElement[int]:
    lanes = {kind: int(lane) for kind, lane in scheduling.own_lanes}
    return case(lanes, value=outbox.c.kind, else_=outbox.c.priority) if lanes else outbox.c.priority


@cache
def _next_turn(scheduling: Scheduling) -> ColumnElement[float]:
    """Build the SQL expression for the time at which a job's channel next has a turn for it."""
    free_at = select(paces.c.free_at).where(paces.c.channel == outbox.c.channel).scalar_subquery()
    ahead = case(
        {int(lane): posts * float(scheduling.pace_s) for lane, posts in _BURST.items()},
        value=_lane(scheduling),
        else_=0.0,
    )
    return case((outbox.c.kind.in_(scheduling.unpaced_kinds), 0.0), else_=func.coalesce(free_at, 0.0) - ahead)


async def _free_at(connection: AsyncConnection, channel: str) -> float:
    return await connection.scalar(select(paces.c.free_at).where(paces.c.channel == channel)) or 0.0


async def _set_free_at(connection: AsyncConnection, channel: str, free_at: float) -> None:
    values = {"free_at": free_at, "wait_s": free_at - time.time()}
    if not (await connection.execute(update(paces).filter_by(channel=channel).values(values))).rowcount:
        await connection.execute(insert(paces).values(channel=channel, **values))


async def _records(connection: AsyncConnection, which: ColumnElement[bool]) -> list[Record]:
    query = select(*(outbox.c[name] for name in Record._fields)).where(which).order_by(outbox.c.id)
    return [Record._make(row) for row in await connection.execute(query)]


async def _update_if_held(connection: AsyncConnection, job: Job, **values: Any) -> None:
    """Update the job and save its progress, or raise `LeaseLostError` if the lease has moved on."""
    held = update(outbox).where(outbox.c.id == job.id, outbox.c.lease == job.lease, _PENDING)
    if not (await connection.execute(held.values(progress=job.progress, **values))).rowcount:
        raise LeaseLostError(job.key)
