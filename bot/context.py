"""The context that is passed to every operation: the database, worker processes, settings and caches."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from cachetools import LRUCache
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.analysis.evals.item_index import ItemIndex
from bot.analysis.evals.outcomes import Outcomes
from bot.processes import Importers, Inline, Runner
from bot.projects import Projects
from storage.database.engine import Database
from storage.database.restoring import Restore
from storage.database.viewer import Viewer
from storage.formats.common.limits import Limits
from storage.model.columns import Ints
from storage.sources.source import RunSource

if TYPE_CHECKING:
    from bot.ai.client import Model

_MAX_INLINE_CHARACTERS = 20_000


class Source(NamedTuple):
    reader: RunSource
    project: str | None
    poll_s: float
    """The polling interval, or zero for a source that only sends notifications."""


@dataclass(frozen=True)
class Context:
    database: Database
    importer: Runner
    analyst: Runner
    """This is separate from `importer`, so that a long import does not delay a comparison."""
    main_branches: tuple[str, ...]
    limits: Limits
    command: str
    projects: Projects
    model: "Model | None"
    sources: Mapping[str, Source]
    stop_after_s: float
    """How long a batch may stay running."""
    shard_wait_s: float = 0
    """How long after its first shard a run waits for the rest."""
    charts_in_thread: bool = False
    restore: Restore | None = None
    unstored: bytes | None = None
    """In a dry run, the packed columns of the one run that has no id."""
    work_waiting: asyncio.Event = field(default_factory=asyncio.Event)
    command_turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(4))
    pending_commands: set[asyncio.Task[Any]] = field(default_factory=set)
    """These commands may have been acknowledged to Slack, but are not in the database yet."""
    indexes: LRUCache[str, ItemIndex] = field(default_factory=lambda: LRUCache(16))
    searches: LRUCache[tuple[str, str], Ints] = field(default_factory=lambda: LRUCache(32))
    outcomes: LRUCache[tuple[int, str], Outcomes] = field(default_factory=lambda: LRUCache(32))
    same_workloads: LRUCache[tuple[int, str, int, str], bool] = field(default_factory=lambda: LRUCache(256))
    """Entries in these caches never change, so replicas need no cache invalidation."""

    @property
    def unrestricted(self) -> Self:
        """This context with every run visible and whole, whoever it was made for."""
        return replace(self, database=self.database.seen_by(Viewer()))

    def for_import(self, size: int) -> Self:
        """Return this context with an importer at which this many bytes never wait for far more."""
        sized = self.importer.sized(size) if isinstance(self.importer, Importers) else self.importer
        return replace(self, importer=sized)

    def runner_for(self, characters: int) -> Runner:
        """Choose where to process this much text. A little is faster inline than in another process."""
        return self.analyst if characters > _MAX_INLINE_CHARACTERS else Inline()

    @asynccontextmanager
    async def outbox_transaction(self) -> AsyncIterator[AsyncConnection]:
        """Open a transaction that adds to the outbox. Committing it wakes this process's worker at once."""
        async with self.database.write() as connection:
            yield connection
        self.work_waiting.set()
