"""Queries on AI reports. One worker claims a report and asks the model, while the others wait for it."""

import time
from typing import NamedTuple

from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import reports


class Row(NamedTuple):
    json: str | None
    written_at: float | None
    asked_by: int | None
    """The id of the outbox job that is asking the model now."""


async def get(connection: AsyncConnection, comparison_id: str, settings: str) -> Row | None:
    query = select(*(reports.c[name] for name in Row._fields))
    row = (await connection.execute(query.filter_by(comparison_id=comparison_id, settings=settings))).first()
    return Row(*row) if row else None


async def newest(connection: AsyncConnection, comparison_id: str) -> list[str]:
    """Return the comparison's reports, whatever settings they were written with, newest first."""
    query = select(reports.c.json).where(
        reports.c.comparison_id == comparison_id, reports.c.json.is_not(None)
    )
    return list(await connection.scalars(query.order_by(reports.c.written_at.desc())))


async def claim(connection: AsyncConnection, comparison_id: str, settings: str, job_id: int) -> None:
    key = {"comparison_id": comparison_id, "settings": settings}
    if not (await connection.execute(update(reports).filter_by(**key).values(asked_by=job_id))).rowcount:
        await connection.execute(insert(reports).values(**key, asked_by=job_id))


async def put(connection: AsyncConnection, comparison_id: str, settings: str, json: str) -> None:
    key = {"comparison_id": comparison_id, "settings": settings}
    await connection.execute(delete(reports).filter_by(**key))
    await connection.execute(insert(reports).values(**key, json=json, written_at=time.time()))
