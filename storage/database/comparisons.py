"""Queries on stored comparisons and on the Slack messages that show them."""

import re
import secrets
import time
from collections.abc import Collection, Sequence, Set
from typing import Any, NamedTuple

import zstandard
from sqlalchemy import ColumnElement, delete, exists, insert, literal, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import comparison_runs, comparisons, messages, questions, reports, reviews, runs
from storage.database.viewer import shown_run
from storage.errors import NotFoundError
from storage.model.runs import Run

# Every key names its runs after its first colon, as in `2:7,8+9:hash`.
_SIDES = re.compile(r":(\d+(?:[+,]\d+)*)(?::|$)")
_WHOLE = comparisons.c.packed.is_not(None) | (comparisons.c.json != "")


class Message(NamedTuple):
    key: str
    channel: str
    ts: str
    comparison_id: str
    intro: dict[str, Any]
    chart_file_id: str | None = None
    thread_ts: str | None = None
    """The timestamp of the parent message, if this message is a reply in a thread."""
    link: str | None = None

    @property
    def thread(self) -> str:
        """The timestamp of the thread that replies to this message go in."""
        return self.thread_ts or self.ts


async def find(connection: AsyncConnection, key: str) -> str | None:
    found: str | None = await connection.scalar(select(comparisons.c.id).where(comparisons.c.key == key))
    return found


async def sharing_a_pair(
    connection: AsyncConnection, sides: Sequence[frozenset[int]], *, reviewed: bool = False
) -> list[str]:
    """Return the comparisons with the baseline `sides[0]` and any of the other sides as a candidate.

    `reviewed` keeps only those with reviews.
    """
    baseline, *candidates = sides
    if not candidates:
        return []
    query = select(comparisons.c.id, comparisons.c.key).where(
        _has_any([min(baseline)]), _has_any([min(side) for side in candidates])
    )
    if reviewed:
        query = query.where(comparisons.c.id.in_(select(reviews.c.comparison_id)))
    found = []
    for comparison_id, text in await connection.execute(query):
        named = _sides_of(text)
        if named[:1] == [baseline] and any(side in candidates for side in named[1:]):
            found.append(comparison_id)
    return found


async def add(
    connection: AsyncConnection, key: str, json: bytes, compared: Sequence[Run], new_id: str | None = None
) -> str:
    """Store a comparison and return its id. If another worker stored it first, return the existing id."""
    if existing := await find(connection, key):
        return existing
    projects = {run.key: run.project for run in compared if run.id}
    if len((await connection.scalars(select(runs.c.id).where(runs.c.id.in_(projects)))).all()) < len(
        projects
    ):
        raise NotFoundError("run_deleted", "One of these runs has just been deleted. Choose another.")
    new_id = new_id or secrets.token_hex(8)
    row = {
        "id": new_id,
        "key": key,
        "created_at": time.time(),
        "json": "",
        "packed": zstandard.compress(json),
    }
    await connection.execute(insert(comparisons).values(row))
    for run_id, project in projects.items():
        await connection.execute(
            insert(comparison_runs).values(comparison_id=new_id, run_id=run_id, project=project)
        )
    return new_id


async def get(connection: AsyncConnection, comparison_id: str) -> bytes | str | None:
    """Return a comparison's JSON."""
    query = select(comparisons.c.packed, comparisons.c.json).filter_by(id=comparison_id)
    row = (await connection.execute(query)).first()
    return row and (zstandard.decompress(row.packed) if row.packed else str(row.json) or None)


async def deleted_runs(connection: AsyncConnection, comparison_id: str) -> list[int]:
    query = select(comparison_runs.c.run_id).filter_by(comparison_id=comparison_id).order_by("run_id")
    return list(await connection.scalars(query.where(~exists().where(runs.c.id == comparison_runs.c.run_id))))


async def is_stored(connection: AsyncConnection, comparison_id: str) -> bool:
    return bool(await connection.scalar(select(exists().where(comparisons.c.id == comparison_id, _WHOLE))))


async def projects_of(connection: AsyncConnection, comparison_id: str) -> set[str]:
    return set(
        await connection.scalars(select(comparison_runs.c.project).filter_by(comparison_id=comparison_id))
    )


async def has_hidden_run(connection: AsyncConnection, comparison_id: str) -> bool:
    query = select(shown_run(connection)).join_from(
        runs, comparison_runs, runs.c.id == comparison_runs.c.run_id
    )
    return not all(await connection.scalars(query.where(comparison_runs.c.comparison_id == comparison_id)))


async def hand_over(connection: AsyncConnection, old: Run, new: Run) -> None:
    """Count a run's comparisons as those of the run that replaces it, which has the same text."""
    own = comparison_runs.c
    known = own.comparison_id.in_(select(own.comparison_id).filter_by(run_id=new.key))
    rows = select(own.comparison_id, literal(new.key), own.project).where(own.run_id == old.key, ~known)
    await connection.execute(insert(comparison_runs).from_select(list(own), rows))


async def item_index(connection: AsyncConnection, comparison_id: str) -> bytes | None:
    found: bytes | None = await connection.scalar(
        select(comparisons.c.item_index).where(comparisons.c.id == comparison_id)
    )
    return found


async def keep_item_index(connection: AsyncConnection, comparison_id: str, index: bytes) -> bytes:
    """Store the index unless there is one, and return the stored index.

    It is never replaced, because reviews and reports refer to positions in it.
    """
    unset = update(comparisons).where(comparisons.c.id == comparison_id, comparisons.c.item_index.is_(None))
    await connection.execute(unset.values(item_index=index))
    return await item_index(connection, comparison_id) or index


async def remove_older(connection: AsyncConnection, before: float) -> list[str]:
    """Delete old comparisons with all that belongs to them, and return their ids. The Slack messages stay."""
    old = comparisons.c.created_at < before
    await connection.execute(
        delete(messages).where(messages.c.comparison_id.in_(select(comparisons.c.id).where(old)))
    )
    return list(await connection.scalars(delete(comparisons).where(old).returning(comparisons.c.id)))


async def empty_those_of(connection: AsyncConnection, run_id: int) -> list[str]:
    """Empty a run's comparisons, and return their ids. Their rows stay, so that a click can be told why."""
    emptied = update(comparisons).where(_has_any([run_id])).values(json="", packed=None, item_index=None)
    ids = list(await connection.scalars(emptied.returning(comparisons.c.id)))
    for table in (reports, reviews, questions):
        await connection.execute(delete(table).where(table.c.comparison_id.in_(ids)))
    await connection.execute(update(messages).where(messages.c.comparison_id.in_(ids)).values(intro={}))
    return ids


async def add_message(connection: AsyncConnection, message: Message) -> None:
    await connection.execute(insert(messages).values(message._asdict()))


async def show_instead(connection: AsyncConnection, key: str, comparison_id: str, intro: Any) -> None:
    """Make a message show another comparison, for which its chart is no longer right."""
    values = {"comparison_id": comparison_id, "intro": intro, "chart_file_id": None}
    await connection.execute(update(messages).where(messages.c.key == key).values(values))


async def set_intro(connection: AsyncConnection, key: str, intro: Any) -> None:
    await connection.execute(update(messages).where(messages.c.key == key).values(intro=intro))


async def links(connection: AsyncConnection, keys: Sequence[str]) -> dict[str, str | None]:
    query = select(messages.c.key, messages.c.link).where(messages.c.key.in_(keys))
    return {row[0]: row[1] for row in await connection.execute(query)}


async def clear_chart_file(connection: AsyncConnection, key: str) -> None:
    await connection.execute(update(messages).where(messages.c.key == key).values(chart_file_id=None))


async def message(connection: AsyncConnection, key: str) -> Message:
    if row := (await connection.execute(select(messages).where(messages.c.key == key))).first():
        return Message(*row)
    raise NotFoundError("unknown_comparison", "This comparison is no longer stored. Compare the runs again.")


async def in_thread(connection: AsyncConnection, channel: str, thread_ts: str) -> str | None:
    """Return the id of the comparison that was posted last in a thread, or that began it."""
    here = (messages.c.channel == channel) & or_(
        messages.c.ts == thread_ts, messages.c.thread_ts == thread_ts
    )
    query = select(messages.c.comparison_id).where(here).order_by(messages.c.ts.desc())
    found: str | None = await connection.scalar(query.limit(1))
    return found


async def showing(
    connection: AsyncConnection, comparison_id: str, channel: str | None, thread_ts: str | None
) -> Message | None:
    """Return the newest message that shows a comparison in a thread, or begins that thread."""
    query = select(messages).filter_by(comparison_id=comparison_id, channel=channel)
    query = query.where(or_(messages.c.ts == thread_ts, messages.c.thread_ts == thread_ts))
    row = (await connection.execute(query.order_by(messages.c.ts.desc()))).first()
    return Message(*row) if row else None


async def message_keys(connection: AsyncConnection, comparison_id: str, limit: int) -> list[str]:
    """Return the keys of the messages that show a comparison, newest first."""
    query = select(messages.c.key).where(messages.c.comparison_id == comparison_id)
    return list(await connection.scalars(query.order_by(messages.c.ts.desc()).limit(limit)))


async def recently_posted(connection: AsyncConnection, limit: int) -> list[str]:
    """Return the comparisons that were posted last and whose several runs are all stored and shown.

    A Slack `ts` is a time, and sorts as text until 2286.
    """
    its_runs = comparison_runs.c.comparison_id == messages.c.comparison_id
    shown = exists().where(runs.c.id == comparison_runs.c.run_id, shown_run(connection))
    query = select(messages.c.comparison_id).join(comparisons).where(comparisons.c.key.contains(","))
    query = query.where(~exists().where(its_runs, ~shown)).order_by(messages.c.ts.desc())
    return list(dict.fromkeys(await connection.scalars(query.limit(4 * limit))))[:limit]


async def messages_showing(connection: AsyncConnection, run_ids: Set[int]) -> list[Message]:
    """Return the messages whose comparison has any of these runs on a side, newest first."""
    query = select(messages).join(comparisons).where(_has_any(run_ids)).order_by(messages.c.ts.desc())
    return [Message(*row) for row in await connection.execute(query)]


def _has_any(run_ids: Collection[int]) -> ColumnElement[bool]:
    having = select(comparison_runs.c.comparison_id).where(comparison_runs.c.run_id.in_(list(run_ids)))
    return comparisons.c.id.in_(having) & _WHOLE


def _sides_of(key: str) -> list[frozenset[int]]:
    named = _SIDES.search(key)
    return [frozenset(map(int, side.split("+"))) for side in named[1].split(",")] if named else []
