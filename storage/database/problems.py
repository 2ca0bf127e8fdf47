"""Queries on the main line's standing at each run, and on its problems."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import main_line, problems, runs
from storage.model.problems import Ending, Problem
from storage.model.runs import Run, Series


async def standings(connection: AsyncConnection, chosen: Sequence[Run]) -> dict[int, Any]:
    """Return the standings that are stored for these runs, by id."""
    query = select(main_line).where(main_line.c.run_id.in_([run.key for run in chosen]))
    return {run_id: json for run_id, json in await connection.execute(query)}  # noqa: C416


async def add_standing(connection: AsyncConnection, run: Run, json: Any) -> None:
    await connection.execute(insert(main_line).values(run_id=run.key, json=json))


async def still_open(connection: AsyncConnection, series: Series) -> list[Problem]:
    """Return a series' open problems, oldest first."""
    query = select(*(problems.c[name] for name in Problem._fields)).filter_by(**series._asdict(), ending=None)
    return [Problem(*row) for row in await connection.execute(query.order_by("began_at", "subject"))]


async def add(connection: AsyncConnection, series: Series, problem: Problem) -> None:
    await connection.execute(insert(problems).values(**series._asdict(), **problem._asdict()))


async def end(connection: AsyncConnection, problem: Problem, ending: Ending, run: Run) -> None:
    chosen = update(problems).filter_by(began_id=problem.began_id, subject=problem.subject, ending=None)
    await connection.execute(chosen.values(ending=ending, ended_id=run.key))


async def forget_from(connection: AsyncConnection, run: Run) -> None:
    """Forget what was worked out for a run and the later ones of its series, so that it is done again."""
    order = select(runs.c.finish_order).where(runs.c.id == run.id).correlate(None).scalar_subquery()
    since = select(runs.c.id).filter_by(**run.series._asdict()).where(runs.c.finish_order >= order)
    await connection.execute(delete(main_line).where(main_line.c.run_id.in_(since)))
    await connection.execute(delete(problems).where(problems.c.began_id.in_(since)))
    await connection.execute(
        update(problems).where(problems.c.ended_id.in_(since)).values(ending=None, ended_id=None)
    )


async def began_at(connection: AsyncConnection, run: Run) -> bool:
    return (
        await connection.scalar(select(problems.c.began_id).filter_by(began_id=run.key).limit(1)) is not None
    )
