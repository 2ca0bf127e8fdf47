"""Queries on runs. "Newest first" means unfinished runs, then finished ones from the last to finish."""

import re
import time
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    bindparam,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    true,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.run_rows import ALL, columns_of, limited_to, runs_of, select_runs
from storage.database.tables import kept_files, main_line, pins, problems, run_channels, runs, shards, uploads
from storage.database.viewer import Viewer, run_shown_to, shown_run, viewer_of
from storage.model.runs import Run, Series, Status
from storage.text import fold

_NEWEST_FIRST = ALL.order_by(runs.c.finish_order.desc().nulls_first(), runs.c.id.desc())
_FINISHED = runs.c.finish_order.is_not(None)
_COMPLETED = runs.c.status == "completed"
_COUNTED = ~runs.c.subset & ~runs.c.excluded & runs.c.superseded_by.is_(None)
_FROM_JOBS = ~runs.c.from_slack
_PINNED = runs.c.id.in_(select(pins.c.run_id))
_LARGEST_ID = 2**31 - 1
# Live runs count `finish_order` up from 1. Imported history uses its finish time in milliseconds plus this
# offset, which keeps it in time order, below every live run, and within a 64-bit column.
_HISTORY_OFFSET = -(2**60)
_LONGEST_STEP_BACK_S = 24 * 3600


async def add(
    connection: AsyncConnection,
    run: Run,
    upload_key: str,
    content_id: int | None,
    channels: Collection[str] = (),
) -> Run:
    """Store a run. Without `content_id` it is still running. `channels` may see it if it is private.

    A run that already has `finished_at` is imported history, and is ordered before all runs that arrived
    live.
    """
    fields = await _fields(connection, run, content_id) | {
        "created_at": await _now(connection),
        "upload_key": upload_key,
    }
    run_id = (await connection.execute(insert(runs).values(fields).returning(runs.c.id))).scalar_one()
    for channel in channels if run.private else ():
        await show_in(connection, run_id, channel)
    return (await select_runs(connection, ALL.where(runs.c.id == run_id)))[0]


async def show_in(connection: AsyncConnection, run_id: int, channel: str) -> None:
    """Let a channel see a private run."""
    if channel not in await channels_of(connection, run_id):
        await connection.execute(insert(run_channels).values(run_id=run_id, channel=channel))


async def channels_of(connection: AsyncConnection, run_id: int) -> list[str]:
    return list(await connection.scalars(select(run_channels.c.channel).filter_by(run_id=run_id)))


async def rewrite(connection: AsyncConnection, run_id: int, run: Run, content_id: int | None) -> Run:
    """Store a run in place of a running one. Passing `content_id` finishes it."""
    fields = await _fields(connection, run, content_id)
    await connection.execute(update(runs).where(runs.c.id == run_id).values(fields))
    return (await select_runs(connection, ALL.where(runs.c.id == run_id)))[0]


async def set_excluded(connection: AsyncConnection, run: Run, *, excluded: bool) -> None:
    await connection.execute(update(runs).where(runs.c.id == run.id).values(excluded=excluded))


async def superseded_by(connection: AsyncConnection, run: Run) -> list[Run]:
    return await select_runs(connection, _NEWEST_FIRST.where(runs.c.superseded_by == run.id))


async def supersede(connection: AsyncConnection, old: Run, new: Run) -> None:
    await connection.execute(update(runs).where(runs.c.id == old.id).values(superseded_by=new.id))


async def take_place(connection: AsyncConnection, old: Run, new: Run) -> Run:
    """Give a run the place of another in the order of finishing, and its exclusion."""
    place = select(runs.c.finish_order, runs.c.finished_at, runs.c.excluded).where(runs.c.id == old.id)
    values = (await connection.execute(place)).mappings().one()
    await connection.execute(update(runs).where(runs.c.id == new.id).values(dict(values)))
    return (await select_runs(connection, ALL.where(runs.c.id == new.id)))[0]


async def save_progress(connection: AsyncConnection, run: Run, content_id: int | None = None) -> None:
    """Store a running batch's status, totals and warnings. Passing `content_id` finishes the run."""
    fields = columns_of(run, ("status", "totals", "warnings"))
    if content_id:
        fields |= await _finish_fields(connection, content_id)
    await connection.execute(update(runs).where(runs.c.id == run.id).values(fields))


async def replace_content(connection: AsyncConnection, run: Run, content_id: int) -> int:
    """Store a new reading of a run's file, and return the id of its old content, which is now hidden."""
    old: int = (await connection.execute(select(runs.c.content_id).where(runs.c.id == run.id))).scalar_one()
    fields = columns_of(run, ("format", "config", "setting_texts", "totals", "warnings", "reading"))
    await connection.execute(update(runs).where(runs.c.id == run.id).values(**fields, content_id=content_id))
    return old


async def add_revision(connection: AsyncConnection, run: Run, status: Status) -> None:
    """Record that a run's results have changed, so that nothing worked out from the old ones is reused."""
    await connection.execute(
        update(runs).filter_by(id=run.id).values(revision=runs.c.revision + 1, status=status)
    )


async def remove(connection: AsyncConnection, run_id: int) -> int | None:
    """Delete a run and return the id of its content, which is now hidden."""
    gone = delete(runs).where(runs.c.id == run_id).returning(runs.c.content_id, runs.c.upload_key)
    successor = await connection.scalar(select(runs.c.superseded_by).where(runs.c.id == run_id))
    await connection.execute(update(runs).filter_by(superseded_by=run_id).values(superseded_by=successor))
    content_id, key = (await connection.execute(gone)).one()
    unused = delete(uploads).where(uploads.c.key == key, ~exists().where(runs.c.upload_key == key))
    if digest := await connection.scalar(unused.returning(uploads.c.digest)):
        await connection.execute(
            delete(kept_files).where(
                kept_files.c.digest == digest, ~exists().where(uploads.c.digest == digest)
            )
        )
    return None if content_id is None else int(content_id)


async def get(connection: AsyncConnection, run_id: int) -> Run | None:
    found = await select_runs(connection, ALL.where(runs.c.id == run_id)) if run_id <= _LARGEST_ID else []
    return found[0] if found else None


async def of_upload(connection: AsyncConnection, key: str) -> list[Run]:
    return await select_runs(connection, ALL.where(runs.c.upload_key == key).order_by(runs.c.id))


async def page(
    connection: AsyncConnection, labels: Mapping[str, str], before: int | None, limit: int
) -> list[Run]:
    """Return one page of the runs with these labels by descending id, which new runs do not disturb."""
    query = _with_labels(ALL, labels).where(runs.c.id < min(before or _LARGEST_ID, _LARGEST_ID))
    return await select_runs(connection, query.order_by(runs.c.id.desc()).limit(limit))


async def last_with(
    connection: AsyncConnection, labels: Mapping[str, str], *, from_slack: bool = False
) -> list[Run]:
    """Return the last run with these labels of each series, and of each commit if one is given.

    A subset counts only where there is no other run.
    """
    groups = [runs.c[name] for name in (*Series._fields, *labels.keys() & {"commit"})]
    order = (runs.c.subset, runs.c.finish_order.desc(), runs.c.id.desc())
    rank = func.row_number().over(partition_by=groups, order_by=order).label("rank")
    ranked = _with_labels(select(runs.c.id, rank), labels).where(_finished(connection, from_slack)).subquery()
    return await select_runs(
        connection, _NEWEST_FIRST.where(runs.c.id.in_(select(ranked.c.id).where(ranked.c.rank == 1)))
    )


async def on_line_of(connection: AsyncConnection, run: Run, limit: int) -> list[Run]:
    """Return the finished runs of a run's series and pull request or, if it has none, its branch."""
    branch = true() if run.pull_request else runs.c.branch == run.branch
    query = _of_series(run.series).where(
        _FINISHED, _FROM_JOBS, runs.c.pull_request == run.pull_request, branch
    )
    return await select_runs(connection, query.limit(limit))


async def newest(connection: AsyncConnection, projects: Collection[str], limit: int) -> list[Run]:
    return await select_runs(connection, _of_projects(projects).limit(limit))


async def newest_names(connection: AsyncConnection, limit: int) -> list[str]:
    query = _NEWEST_FIRST.with_only_columns(runs.c.name).where(shown_run(connection))
    return list(await connection.scalars(query.limit(limit)))


async def search(connection: AsyncConnection, text: str, limit: int) -> list[Run]:
    """Return the finished runs that have every word in their name, project, dataset, branch or id."""
    query = _NEWEST_FIRST.where(_FINISHED)
    for word in text.split()[:8]:
        places = [runs.c[name].icontains(word, autoescape=True) for name in ("project", "dataset", "branch")]
        if short := re.fullmatch(r"r(\d{1,9})", word, re.IGNORECASE):
            places.append(runs.c.id == int(short[1]))
        query = query.where(or_(runs.c.folded_name.contains(fold(word), autoescape=True), *places))
    return await select_runs(connection, query.limit(limit))


async def series_heads(
    connection: AsyncConnection, main_branches: Collection[str], project: str | None = None
) -> list[Run]:
    """Return the newest main-line run of each series, newest first."""
    query = _of_projects([project] if project else ())
    return await select_runs(connection, query.where(_last_of_its_series(_main_line(main_branches))))


async def last_of_each_series(connection: AsyncConnection) -> list[Run]:
    """Return the run of each series that finished last, whatever its status and branch, newest first."""
    return await select_runs(
        connection, _NEWEST_FIRST.where(_last_of_its_series(_FINISHED & shown_run(connection)))
    )


async def last_finished(
    connection: AsyncConnection, projects: Collection[str], series: Series | None, *, from_slack: bool = False
) -> Run | None:
    query = _of_series(series) if series else _of_projects(projects)
    return next(
        iter(await select_runs(connection, query.where(_finished(connection, from_slack)).limit(1))), None
    )


async def finished_in(connection: AsyncConnection, series: Series, limit: int) -> list[Run]:
    return await select_runs(connection, _of_series(series).where(_FINISHED).limit(limit))


async def main_line_of(
    connection: AsyncConnection, series: Series, main_branches: Collection[str], limit: int
) -> list[Run]:
    return await select_runs(connection, _of_series(series).where(_main_line(main_branches)).limit(limit))


async def named(connection: AsyncConnection, name: str, *, any_case: bool = False) -> list[Run]:
    """Return the newest run of this name for each project and spelling, from a job and from Slack."""
    query = _named(viewer_of(connection), any_case)
    return runs_of(await connection.execute(query, {"wanted": fold(name) if any_case else name}))


# Every command looks up several names, and building this query takes longer than running it.
@lru_cache(maxsize=256)
def _named(viewer: Viewer, any_case: bool) -> Select[Any]:
    matches = (runs.c.folded_name if any_case else runs.c.name) == bindparam("wanted")
    # A batch that was left running must not hide the runs that came after it.
    order = (func.coalesce(runs.c.finished_at, runs.c.created_at).desc(), runs.c.id.desc())
    rank = func.row_number().over(
        partition_by=(runs.c.project, runs.c.name, runs.c.from_slack), order_by=order
    )
    ranked = select(runs.c.id, rank.label("rank")).where(matches, run_shown_to(viewer)).subquery()
    return limited_to(
        viewer, _NEWEST_FIRST.where(runs.c.id.in_(select(ranked.c.id).where(ranked.c.rank == 1)))
    )


async def namesakes_before(
    connection: AsyncConnection, run: Run, main_branches: Collection[str], limit: int
) -> list[Run]:
    """Return the earlier runs with the same name, from the main line or from the run's own branch."""
    own_line = (runs.c.branch == run.branch) & (runs.c.pull_request == run.pull_request) & _COMPLETED
    own_line &= _COUNTED if run.on_main_branch(main_branches) else ~runs.c.excluded
    own_line &= runs.c.from_slack == run.from_slack
    query = _before(run).where(runs.c.name == run.name, _main_line(main_branches) | own_line)
    return await select_runs(connection, query.limit(limit))


async def main_line_before(
    connection: AsyncConnection, run: Run, main_branches: Collection[str], limit: int, name: str | None = None
) -> list[Run]:
    query = _before(run).where(_main_line(main_branches))
    return await select_runs(connection, (query.where(runs.c.name == name) if name else query).limit(limit))


async def has_later_standing(connection: AsyncConnection, run: Run) -> bool:
    """Tell whether the main line's standing is stored for a later run of the series."""
    own = runs.alias()
    later = runs.c.finish_order > select(own.c.finish_order).where(own.c.id == run.id).scalar_subquery()
    query = _of_series(run.series).where(later, exists().where(main_line.c.run_id == runs.c.id))
    return await connection.scalar(query.limit(1)) is not None


async def off_the_main_line(
    connection: AsyncConnection, series: Series, main_branches: Collection[str], since: float
) -> list[Run]:
    """Return the series' runs on a main branch since the given time that did not complete or are excluded."""
    query = _of_series(series).where(_on_main(main_branches), ~_COMPLETED | runs.c.excluded)
    return await select_runs(
        connection, query.where(runs.c.finished_at >= since, runs.c.superseded_by.is_(None))
    )


async def running_since(connection: AsyncConnection, before: float, *, sharded: bool = False) -> list[Run]:
    has_shards = exists().where(shards.c.upload_key == runs.c.upload_key)
    query = ALL.where(~_FINISHED, runs.c.created_at < before, has_shards if sharded else ~has_shards)
    return await select_runs(connection, query)


async def expired(
    connection: AsyncConnection, before: float, among: Collection[int] = ()
) -> dict[Series, list[int]]:
    """Return the ids of the runs that were both stored and finished before the given time, by series.

    A pinned run never expires, and neither does the last good run before an open problem.
    """
    last_good = exists().where(problems.c.last_good_id == runs.c.id, problems.c.ending.is_(None))
    old = (runs.c.created_at < before) & (runs.c.finished_at < before)
    query = select(runs.c.id, *(runs.c[name] for name in Series._fields)).where(old, ~_PINNED, ~last_good)
    query = query.where(runs.c.id.in_(among)) if among else query
    found: dict[Series, list[int]] = {}
    for run_id, *series in await connection.execute(query.order_by(runs.c.id)):
        found.setdefault(Series(*series), []).append(run_id)
    return found


async def first_since(connection: AsyncConnection, series: Series, since: float, limit: int) -> list[Run]:
    """Return the first runs that a series' jobs finished from the given time on."""
    query = _of_series(series).where(_FROM_JOBS, runs.c.finished_at >= since)
    return await select_runs(connection, query.order_by(None).order_by(runs.c.finish_order).limit(limit))


async def has_dataset(connection: AsyncConnection, run: Run) -> bool:
    """Tell whether any run of a job has the project and dataset of this one."""
    same = (runs.c.project == run.project) & (runs.c.dataset == run.series.dataset)
    return bool(await connection.scalar(select(exists().where(same, _FROM_JOBS))))


async def count(connection: AsyncConnection) -> dict[str, int]:
    """Return the number of runs with each status."""
    rows = await connection.execute(select(runs.c.status, func.count()).group_by(runs.c.status))
    return {row[0]: row[1] for row in rows}


async def count_open_from_direct_messages(connection: AsyncConnection) -> int:
    query = select(func.count()).join_from(runs, uploads).where(uploads.c.channel.startswith("D"))
    return await connection.scalar(query.where(runs.c.from_slack, ~runs.c.private)) or 0


async def pinned(connection: AsyncConnection) -> list[Run]:
    return await select_runs(connection, _NEWEST_FIRST.where(_PINNED))


async def pin_of(connection: AsyncConnection, series: Series) -> Run | None:
    return next(iter(await select_runs(connection, _of_series(series).where(_PINNED))), None)


async def pin(connection: AsyncConnection, run: Run) -> None:
    await unpin(connection, run.series)
    await connection.execute(insert(pins).values(**run.series._asdict(), run_id=run.id))


async def unpin(connection: AsyncConnection, series: Series) -> None:
    await connection.execute(delete(pins).where(*(pins.c[k] == v for k, v in series._asdict().items())))


async def projects(connection: AsyncConnection) -> list[str]:
    query = select(runs.c.project).where(shown_run(connection, unshared=False))
    return sorted(await connection.scalars(query.distinct()))


def _finished(connection: AsyncConnection, from_slack: bool) -> ColumnElement[bool]:
    """Select the finished runs that a word such as `latest` can stand for: the jobs', or those from Slack."""
    return _FINISHED & (runs.c.from_slack == from_slack) & shown_run(connection, unshared=False)


def _main_line(main_branches: Collection[str]) -> ColumnElement[bool]:
    return _COMPLETED & _COUNTED & _on_main(main_branches)


def _on_main(main_branches: Collection[str]) -> ColumnElement[bool]:
    return runs.c.pull_request.is_(None) & or_(runs.c.branch.is_(None), runs.c.branch.in_(main_branches))


def _last_of_its_series(among: ColumnElement[bool]) -> ColumnElement[bool]:
    last = select(func.max(runs.c.finish_order)).where(among)
    # A run that has taken another's place has the same order.
    by_series = last.where(runs.c.superseded_by.is_(None)).group_by(
        *(runs.c[name] for name in Series._fields)
    )
    return runs.c.finish_order.in_(by_series) & runs.c.superseded_by.is_(None)


def _before(run: Run) -> Select[Any]:
    """Select the runs of the same series that finished before this run."""
    own = runs.alias()
    order = select(own.c.finish_order).where(own.c.id == run.id).scalar_subquery()
    earlier: ColumnElement[bool] = (
        _FINISHED if None in (run.id, run.finished_at) else runs.c.finish_order < order
    )
    return _of_series(run.series).where(earlier)


def _of_series(series: Series) -> Select[Any]:
    return _NEWEST_FIRST.where(*(runs.c[name] == value for name, value in series._asdict().items()))


def _of_projects(projects: Collection[str]) -> Select[Any]:
    """Select the runs of these projects, or of all projects if none is given."""
    return _NEWEST_FIRST.where(runs.c.project.in_(projects)) if projects else _NEWEST_FIRST


def _with_labels(query: Select[Any], labels: Mapping[str, str]) -> Select[Any]:
    """Keep the runs with these labels. For the commit, its start is enough."""
    return query.where(
        *(
            runs.c.commit.istartswith(value, autoescape=True) if key == "commit" else runs.c[key] == value
            for key, value in labels.items()
        )
    )


async def _fields(connection: AsyncConnection, run: Run, content_id: int | None) -> dict[str, Any]:
    return {
        **columns_of(run, set(Run.__struct_fields__) - {"id", "created_at"}),
        **run.series._asdict(),
        **(await _finish_fields(connection, content_id, run.finished_at) if content_id else {}),
        "folded_name": fold(run.name),
    }


async def _finish_fields(
    connection: AsyncConnection, content_id: int, earlier_at: float | None = None
) -> dict[str, Any]:
    if earlier_at is None:
        order = max(await connection.scalar(select(func.max(runs.c.finish_order))) or 0, 0) + 1
    else:
        order = round(earlier_at * 1000) + _HISTORY_OFFSET
        while await connection.scalar(select(exists().where(runs.c.finish_order == order))):
            order += 1
    return {
        "content_id": content_id,
        "finished_at": earlier_at or await _now(connection),
        "finish_order": order,
    }


async def _now(connection: AsyncConnection) -> float:
    """Return the time, but none before the last run finished, in case the clock has been set back."""
    last = select(runs.c.finished_at).where(runs.c.finish_order > 0).order_by(runs.c.finish_order.desc())
    now, after = time.time(), (await connection.scalar(last.limit(1)) or 0) + 0.001
    return after if 0 < after - now < _LONGEST_STEP_BACK_S else now
