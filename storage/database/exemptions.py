"""Queries on acceptances and mutes. One that is undone is deleted, and only the log remembers it."""

import time
from collections.abc import Collection
from typing import NamedTuple

import msgspec
from sqlalchemy import delete, exists, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import acceptances, gate_log, mutes, runs
from storage.database.viewer import shown_project
from storage.model.exemptions import Acceptance, Mute
from storage.model.runs import Run

MAIN_LINE = ""


class StoredAcceptance(NamedTuple):
    acceptance: Acceptance
    line: str
    finished_at: float
    """When the accepted run finished."""
    met_at: float | None


async def add_acceptance(connection: AsyncConnection, acceptance: Acceptance, run: Run, line: str) -> None:
    values = {"log_id": acceptance.id, "run_id": run.key, "line": line, "finished_at": run.finished_at}
    json = msgspec.json.encode(acceptance).decode()
    await connection.execute(insert(acceptances).values(**values, **run.series._asdict(), json=json))


async def acceptances_on(
    connection: AsyncConnection, run: Run, lines: Collection[str]
) -> list[StoredAcceptance]:
    """Return the acceptances on these lines of a run's series, oldest first, but none of an excluded run."""
    query = select(*(acceptances.c[name] for name in ("json", "line", "finished_at", "met_at")))
    excluded = exists().where(runs.c.id == acceptances.c.run_id, runs.c.excluded)
    query = query.filter_by(**run.series._asdict()).where(acceptances.c.line.in_(lines), ~excluded)
    return [
        StoredAcceptance(msgspec.json.decode(json, type=Acceptance), *rest)
        for json, *rest in await connection.execute(query.order_by(acceptances.c.log_id))
    ]


async def set_met(connection: AsyncConnection, acceptance: Acceptance, at: float | None) -> None:
    chosen = update(acceptances).filter_by(log_id=acceptance.id, run_id=acceptance.run_id)
    await connection.execute(chosen.values(met_at=at))


async def remove_acceptances(connection: AsyncConnection, log_id: int) -> list[int]:
    """Delete the acceptances of one entry of the log, and return their runs' ids."""
    gone = delete(acceptances).filter_by(log_id=log_id).returning(acceptances.c.run_id)
    return list(await connection.scalars(gone))


async def remove_acceptances_of(connection: AsyncConnection, run_id: int) -> None:
    await connection.execute(delete(acceptances).filter_by(run_id=run_id))


async def add_mute(connection: AsyncConnection, mute: Mute, run: Run) -> None:
    values = {"log_id": mute.id, "project": run.project, "dataset": run.dataset or "", "until": mute.until}
    await connection.execute(insert(mutes).values(**values, json=msgspec.json.encode(mute).decode()))


async def mutes_in_force(connection: AsyncConnection, project: str, dataset: str | None = None) -> list[Mute]:
    """Return the mutes that have not ended, of one dataset or of the whole project."""
    query = select(mutes.c.json).where(mutes.c.project == project, mutes.c.until > time.time())
    query = query.where(shown_project(connection, mutes.c.project))
    if dataset is not None:
        query = query.where(mutes.c.dataset == dataset)
    found = await connection.scalars(query.order_by(mutes.c.log_id))
    return [msgspec.json.decode(json, type=Mute) for json in found]


async def mutes_of(connection: AsyncConnection, run: Run) -> list[Mute]:
    """Return the mutes in force for a run's dataset, whatever its variant."""
    return await mutes_in_force(connection, run.project, run.series.dataset)


async def remove_mute(connection: AsyncConnection, log_id: int) -> None:
    await connection.execute(delete(mutes).filter_by(log_id=log_id))


async def remove_mutes_of(connection: AsyncConnection, run: Run, *, whole_dataset: bool) -> list[int]:
    """Delete the ended mutes that were made on a run, or all mutes of its dataset. Return their log ids."""
    gone = delete(mutes).filter_by(project=run.project, dataset=run.series.dataset)
    if not whole_dataset:
        made_on_it = mutes.c.log_id.in_(select(gate_log.c.id).filter_by(run_id=run.key))
        gone = gone.where(made_on_it, mutes.c.until <= time.time())
    return list(await connection.scalars(gone.returning(mutes.c.log_id)))
