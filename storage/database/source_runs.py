"""Queries on the runs that each source has listed."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, insert, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import source_runs, sources
from storage.database.viewer import shown_project
from storage.text import fold


class ListedRun(NamedTuple):
    source: str
    key: str
    """The run's id in the source."""
    name: str
    project: str | None
    dataset: str | None
    finished_at: float
    is_history: bool
    """Whether the run predates the connection of the source. Polling does not announce such runs."""
    upload_key: str | None = None
    """The key of the run's upload, once it has been stored."""
    id: int | None = None
    mark: str | None = None
    """If the run can change in its source, the state in which it was last seen."""
    marked_at: float | None = None
    """Since when it has been in that state."""
    stored_mark: str | None = None
    """The state that the stored run has."""
    check_at: float | None = None
    """When to look at it next, or None if it is not watched."""


_NEWEST_FIRST = select(*(source_runs.c[name] for name in ListedRun._fields)).order_by(
    source_runs.c.finished_at.desc()
)


async def horizon(connection: AsyncConnection, source: str) -> float | None:
    """Return the time before which the source's runs are history, or None if it was never listed."""
    found: float | None = await connection.scalar(select(sources.c.horizon).where(sources.c.name == source))
    return found


async def connect(connection: AsyncConnection, source: str, horizon: float) -> None:
    await connection.execute(insert(sources).values(name=source, horizon=horizon))


async def add(connection: AsyncConnection, listed: ListedRun) -> None:
    fields = listed._asdict()
    del fields["id"]
    await connection.execute(insert(source_runs).values(**fields, folded_name=fold(listed.name)))


async def set_stored(connection: AsyncConnection, source: str, key: str, upload_key: str) -> None:
    await connection.execute(
        update(source_runs).filter_by(source=source, key=key).values(upload_key=upload_key)
    )


async def save_watch(connection: AsyncConnection, listed: ListedRun) -> None:
    names = ("is_history", "mark", "marked_at", "stored_mark", "check_at")
    chosen = update(source_runs).filter_by(source=listed.source, key=listed.key)
    await connection.execute(chosen.values({name: getattr(listed, name) for name in names}))


async def due(connection: AsyncConnection, source: str, now: float) -> ListedRun | None:
    """Return the watched run that has waited longest to be looked at."""
    query = _NEWEST_FIRST.filter_by(source=source).where(source_runs.c.check_at <= now)
    in_turn = query.order_by(None).order_by(source_runs.c.check_at, source_runs.c.id)
    return next(iter(await _listed(connection, in_turn.limit(1))), None)


async def get(connection: AsyncConnection, source: str, key: str) -> ListedRun | None:
    return next(iter(await with_keys(connection, source, [key])), None)


async def has_twin(connection: AsyncConnection, source: str, name: str, finished_at: float) -> bool:
    return bool(
        await _listed(connection, _NEWEST_FIRST.filter_by(source=source, name=name, finished_at=finished_at))
    )


async def with_keys(connection: AsyncConnection, source: str, keys: Collection[str]) -> list[ListedRun]:
    return await _listed(
        connection, _NEWEST_FIRST.where(source_runs.c.source == source, source_runs.c.key.in_(keys))
    )


async def named(connection: AsyncConnection, names: Sequence[str], typed: str) -> list[ListedRun]:
    """Find a run in these sources by name, `source/name`, `project/name`, key or the picker's `source:N`."""
    owner, _, rest = typed.partition("/")
    owned = (source_runs.c.folded_name == fold(rest)) & (
        (source_runs.c.source == owner) | (source_runs.c.project == owner)
    )
    ways = [source_runs.c.folded_name == fold(typed), source_runs.c.key == typed, owned]
    if (number := typed.removeprefix("source:")) != typed and number.isdecimal() and len(number) < 10:
        ways.append(source_runs.c.id == int(number))
    return await _listed(connection, _shown(connection, names).where(or_(*ways)).limit(1))


async def search(connection: AsyncConnection, names: Sequence[str], text: str, limit: int) -> list[ListedRun]:
    """Return the listed runs that match every word and are not stored yet."""
    query = _shown(connection, names).where(source_runs.c.upload_key.is_(None))
    for word in text.split()[:8]:
        places = [
            source_runs.c[name].icontains(word, autoescape=True) for name in ("source", "project", "dataset")
        ]
        query = query.where(or_(source_runs.c.folded_name.contains(fold(word), autoescape=True), *places))
    return await _listed(connection, query.limit(limit))


def _shown(connection: AsyncConnection, names: Sequence[str]) -> Select[Any]:
    """Select the runs that this connection may show.

    If any project is hidden, so are runs whose project is not known until they are read.
    """
    return _NEWEST_FIRST.where(
        source_runs.c.source.in_(names), shown_project(connection, source_runs.c.project)
    )


async def _listed(connection: AsyncConnection, query: Select[Any]) -> list[ListedRun]:
    return [ListedRun._make(row) for row in await connection.execute(query)]
