"""Opens the bot's context, for the service and for commands that use the database."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.context import Context
from bot.processes import Runner
from handlers.settings import Settings
from storage.database.engine import open_database


@asynccontextmanager
async def open_context(settings: Settings, importer: Runner, analyst: Runner) -> AsyncIterator[Context]:
    async with open_database(settings.database_url) as database:
        yield Context(
            database,
            importer,
            analyst,
            settings.main_branches,
            settings.max_file_bytes,
            settings.runcompare_command,
        )
