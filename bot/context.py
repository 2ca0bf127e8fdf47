"""What every use of the bot is handed."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from cachetools import LRUCache
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.analysis.evals.item_index import ItemIndex
from bot.processes import Inline, Runner
from bot.projects import Projects
from storage.database.engine import Database
from storage.formats.common.limits import Limits
from storage.model.columns import Ints
from storage.sources.source import RunSource

if TYPE_CHECKING:
    from bot.ai.client import Model

_LITTLE_TEXT = 20_000


class Source(NamedTuple):
    reader: RunSource
    project: str | None
    poll_s: float
    """Zero for a source that only sends notifications."""


@dataclass(frozen=True)
class Context:
    database: Database
    importer: Runner
    analyst: Runner
    """Apart from `importer`, so that a long import does not hold up a comparison."""
    main_branches: tuple[str, ...]
    limits: Limits
    command: str
    projects: Projects
    model: "Model | None"
    sources: Mapping[str, Source]
    stop_after_s: float
    """How long a batch may stay running."""
    charts_in_thread: bool = False
    work_waiting: asyncio.Event = field(default_factory=asyncio.Event)
    pending_commands: set[asyncio.Task[Any]] = field(default_factory=set)
    """Commands that may have been acknowledged, and are not recorded yet."""
    indexes: LRUCache[str, ItemIndex] = field(default_factory=lambda: LRUCache(16))
    searches: LRUCache[tuple[str, str], Ints] = field(default_factory=lambda: LRUCache(32))
    """Both never change once made, so replicas need not agree on them."""

    @property
    def unhidden(self) -> Self:
        """With the runs of every project, whichever channel this one was made for."""
        return replace(self, database=self.database.hiding(()))

    def runner_for(self, characters: int) -> Runner:
        """Work on a little text is done sooner than it could be handed to another process."""
        return self.analyst if characters > _LITTLE_TEXT else Inline()

    @asynccontextmanager
    async def posting(self) -> AsyncIterator[AsyncConnection]:
        """A transaction that adds to the outbox. Its commit wakes this process's worker at once."""
        async with self.database.write() as connection:
            yield connection
        self.work_waiting.set()
