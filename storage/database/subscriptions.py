"""Which channels hear of which projects."""

from typing import NamedTuple

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import subscriptions


class Subscription(NamedTuple):
    channel: str
    project: str
    changes_only: bool = False
    branch: str | None = None


async def put(connection: AsyncConnection, subscription: Subscription) -> None:
    await remove(connection, subscription.channel, subscription.project)
    await connection.execute(insert(subscriptions).values(subscription._asdict()))


async def remove(connection: AsyncConnection, channel: str, project: str) -> None:
    await connection.execute(
        delete(subscriptions).where(subscriptions.c.channel == channel, subscriptions.c.project == project)
    )


async def projects_of(connection: AsyncConnection, channel: str) -> list[str]:
    query = select(subscriptions.c.project).where(subscriptions.c.channel == channel)
    return list(await connection.scalars(query.order_by(subscriptions.c.project)))


async def to_project(connection: AsyncConnection, project: str) -> list[Subscription]:
    rows = await connection.execute(select(subscriptions).where(subscriptions.c.project == project))
    return [Subscription(*row) for row in rows]
