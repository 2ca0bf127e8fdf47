"""Queries on the log of what people did that can move a gate."""

import time
from collections.abc import Collection
from typing import Literal, NamedTuple

from sqlalchemy import func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import gate_log, mutes
from storage.database.viewer import shown_project

Action = Literal[
    "pin",
    "unpin",
    "accept",
    "undo_accept",
    "mute",
    "unmute",
    "exclude",
    "include",
    "columns",
    "settings",
    "delete",
]


class LogEntry(NamedTuple):
    id: int
    at: float
    project: str
    action: Action
    user_id: str
    by: str
    text: str


_ENTRIES = select(*(gate_log.c[name] for name in LogEntry._fields))


async def add(
    connection: AsyncConnection,
    project: str,
    action: Action,
    user_id: str,
    by: str,
    text: str,
    run_id: int | None = None,
) -> int:
    entry = insert(gate_log).values(
        at=time.time(), project=project, action=action, user_id=user_id, by=by, text=text, run_id=run_id
    )
    entry_id: int = (await connection.execute(entry.returning(gate_log.c.id))).scalar_one()
    return entry_id


async def get(connection: AsyncConnection, entry_id: int) -> LogEntry | None:
    row = (await connection.execute(_ENTRIES.filter_by(id=entry_id))).first()
    return LogEntry(*row) if row else None


async def page(
    connection: AsyncConnection, projects: Collection[str], before: int | None, limit: int
) -> list[LogEntry]:
    """Return the entries of these projects, or of all if none is given, newest first."""
    query = _ENTRIES.where(shown_project(connection, gate_log.c.project))
    if projects:
        query = query.where(gate_log.c.project.in_(projects))
    if before:
        query = query.where(gate_log.c.id < before)
    rows = await connection.execute(query.order_by(gate_log.c.id.desc()).limit(limit))
    return [LogEntry(*row) for row in rows]


async def projects(connection: AsyncConnection) -> list[str]:
    return list(await connection.scalars(select(gate_log.c.project).distinct()))


async def about(connection: AsyncConnection, run_id: int, also: Collection[int]) -> list[LogEntry]:
    """Return the entries about a run, except those of mutes that still exist, and the entries `also`."""
    own = (gate_log.c.run_id == run_id) & gate_log.c.id.not_in(select(mutes.c.log_id))
    return [LogEntry(*row) for row in await connection.execute(_ENTRIES.where(own | gate_log.c.id.in_(also)))]


async def set_text(connection: AsyncConnection, entry_id: int, text: str) -> None:
    await connection.execute(update(gate_log).filter_by(id=entry_id).values(text=text))


async def replace_words(connection: AsyncConnection, old: str, new: str) -> None:
    having = update(gate_log).where(gate_log.c.text.contains(old, autoescape=True))
    await connection.execute(having.values(text=func.replace(gate_log.c.text, old, new)))
