"""Queries on the few facts that the service keeps about itself."""

from typing import Any, Literal

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import facts

Name = Literal["channel_limits", "restore", "write_check"]


async def get(connection: AsyncConnection, name: Name) -> Any:
    return await connection.scalar(select(facts.c.json).filter_by(name=name))


async def put(connection: AsyncConnection, name: Name, value: Any) -> None:
    await connection.execute(delete(facts).filter_by(name=name))
    await connection.execute(insert(facts).values(name=name, json=value))
