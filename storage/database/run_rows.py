"""Turns runs into rows and back."""

from collections.abc import Collection
from typing import Any

import msgspec
import zstandard
from msgspec.structs import replace
from sqlalchemy import Result, Select, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import runs
from storage.database.viewer import Viewer, run_shown_to, viewer_of
from storage.model.load import LoadTotals
from storage.model.runs import Run

ALL = select(*(runs.c[name] for name in Run.__struct_fields__ if name != "setting_texts"))
"""The start of every query for `select_runs`, which adds the large columns if the viewer wants them."""
_BY_REQUEST = msgspec.json.Decoder(dict[str, LoadTotals])


def columns_of(run: Run, fields: Collection[str]) -> dict[str, Any]:
    """Return the values to store for these fields, of which `totals` is always one."""
    packed = None
    if (load := run.totals.load) and load.by_request:
        packed = zstandard.compress(msgspec.json.encode(load.by_request))
        run = replace(run, totals=replace(run.totals, load=replace(load, by_request={})))
    return {name: msgspec.to_builtins(getattr(run, name)) for name in fields} | {"by_request": packed}


async def select_runs(connection: AsyncConnection, query: Select[Any]) -> list[Run]:
    """Return the runs that the query finds and the viewer may see."""
    return runs_of(await connection.execute(limited_to(viewer_of(connection), query)))


def limited_to(viewer: Viewer, query: Select[Any]) -> Select[Any]:
    if not viewer.brief:
        query = query.add_columns(runs.c.setting_texts, runs.c.by_request)
    return query.where(run_shown_to(viewer))


def runs_of(found: Result[Any]) -> list[Run]:
    names = list(map(str, found.keys()))
    return [_run_of(dict(zip(names, row, strict=True))) for row in found]


def _run_of(row: dict[str, Any]) -> Run:
    packed = row.pop("by_request", None)
    run = msgspec.convert(row | {name: None for name in ("dataset", "variant") if not row[name]}, Run)
    if not (packed and run.totals.load):
        return run
    load = replace(run.totals.load, by_request=_BY_REQUEST.decode(zstandard.decompress(packed)))
    return replace(run, totals=replace(run.totals, load=load))
