"""Keeps a little of SQLite's disk in reserve, because a deletion writes before it frees anything."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from storage.database.engine import Database
from storage.errors import StorageError

_Result = TypeVar("_Result")
_RESERVE_BYTES = 8 * 1024 * 1024


def keep_reserve(database: Database) -> None:
    """Fill the reserve, as far as there is space."""
    if path := _reserve_of(database):
        with suppress(OSError), path.open("ab", buffering=0) as file:
            # Random bytes take their space on a file system that compresses, too.
            file.write(os.urandom(max(_RESERVE_BYTES - file.tell(), 0) // 64) * 64)


def drop_reserve(database: Database) -> None:
    if path := _reserve_of(database):
        with suppress(OSError):
            path.unlink()


async def even_if_full(database: Database, work: Callable[[], Awaitable[_Result]]) -> _Result:
    """Do a transaction that deletes. If it fails, make room and try once more."""
    try:
        return await work()
    except StorageError as outage:
        if outage.locked or not database.path:
            raise
    await make_room(database)
    return await work()


async def make_room(database: Database) -> None:
    await asyncio.to_thread(drop_reserve, database)
    for step in (database.empty_log, database.give_back_space):
        with suppress(StorageError):
            await step()


def _reserve_of(database: Database) -> Path | None:
    return database.path and database.path.with_name(f"{database.path.name}-reserve")
