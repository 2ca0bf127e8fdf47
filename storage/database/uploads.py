"""Queries on uploaded files and on the chunks of running batches. Both are recorded to detect repeats."""

from typing import NamedTuple

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import chunk_parts, chunks, runs, uploads


class Upload(NamedTuple):
    key: str
    digest: str
    channel: str | None
    baseline_id: int | None
    token: str | None = None


async def add(connection: AsyncConnection, upload: Upload) -> None:
    await connection.execute(insert(uploads).values(upload._asdict()))


async def get(connection: AsyncConnection, key: str) -> Upload | None:
    row = (await connection.execute(select(uploads).where(uploads.c.key == key))).first()
    return Upload(*row) if row else None


async def of_run(connection: AsyncConnection, run_id: int) -> Upload:
    return Upload(*(await connection.execute(select(uploads).join(runs).where(runs.c.id == run_id))).one())


async def chunk_digest(connection: AsyncConnection, run_id: int, key: str) -> str | None:
    digest: str | None = await connection.scalar(
        select(chunks.c.digest).where(chunks.c.run_id == run_id, chunks.c.key == key)
    )
    return digest


async def add_chunk(connection: AsyncConnection, run_id: int, key: str, digest: str) -> None:
    await connection.execute(insert(chunks).values(run_id=run_id, key=key, digest=digest))


async def add_parts(connection: AsyncConnection, run_id: int, batches: list[bytes]) -> None:
    if batches:
        await connection.execute(insert(chunk_parts), [{"run_id": run_id, "data": data} for data in batches])


async def parts(connection: AsyncConnection, run_id: int) -> list[bytes]:
    query = select(chunk_parts.c.data).where(chunk_parts.c.run_id == run_id).order_by(chunk_parts.c.id)
    return list(await connection.scalars(query))


async def remove_parts(connection: AsyncConnection, run_id: int) -> None:
    await connection.execute(delete(chunk_parts).where(chunk_parts.c.run_id == run_id))
