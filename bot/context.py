"""What every use of the bot is handed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.processes import Runner
from bot.projects import Projects
from storage.database.engine import Database

if TYPE_CHECKING:
    from bot.findings.model import Model


@dataclass(frozen=True)
class Context:
    database: Database
    importer: Runner
    analyst: Runner
    """Apart from `importer`, so that a long import does not hold up a comparison."""
    main_branches: tuple[str, ...]
    max_file_bytes: int
    command: str
    projects: Projects
    model: "Model | None"
    work_waiting: asyncio.Event = field(default_factory=asyncio.Event)

    @asynccontextmanager
    async def posting(self) -> AsyncIterator[AsyncConnection]:
        """A transaction that adds to the outbox. Its commit wakes this process's worker at once."""
        async with self.database.write() as connection:
            yield connection
        self.work_waiting.set()
