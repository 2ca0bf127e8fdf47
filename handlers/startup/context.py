"""Opens the bot's context, for the service and for commands that use the database."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from bot.context import Context
from bot.processes import Runner
from bot.projects import Projects
from handlers.startup.settings import Settings
from storage.database import facts, restoring
from storage.database.engine import Database, open_database
from storage.text import listing

if TYPE_CHECKING:
    from bot.ai.client import Model

log = logging.getLogger(__name__)


@asynccontextmanager
async def open_context(
    settings: Settings, importer: Runner, analyst: Runner, model: "Model | None" = None
) -> AsyncIterator[Context]:
    config, sources = settings.config, settings.config.open_sources()
    async with open_database(settings.database_url) as database:
        yield Context(
            database,
            importer,
            analyst,
            settings.main_branches,
            settings.limits,
            settings.runcompare_command,
            (await remembered_limits(database) if config.is_missing else None) or config.projects,
            model,
            sources,
            settings.runcompare_stop_after_hours * 3600,
            settings.runcompare_shard_wait_minutes * 60,
            settings.charts_in_thread,
        )


async def remembered_limits(database: Database) -> Projects | None:
    """Return the projects that were limited to channels when the service last had its runcompare.toml."""
    async with database.read() as connection:
        limits = await facts.get(connection, "channel_limits")
    projects = Projects.from_tables(**limits) if limits else Projects()
    return projects if projects.any_limited else None


def missing_file_text(projects: Projects) -> str:
    limited = "every project" if projects.default.channels else listing(list(projects.named), 10)
    return (
        f"There is no runcompare.toml here, though the last one limited {limited} to some channels. Those "
        "limits hold, and its other settings do not. Set RUNCOMPARE_CONFIG. An empty file lifts them."
    )


async def for_service(context: Context, settings: Settings) -> Context:
    """Remember the channel limits, and finish a restore if the database is a backup."""
    if settings.config.is_missing and context.projects.any_limited:
        log.warning(missing_file_text(context.projects))
    before = await remembered_limits(context.database) or Projects()
    for name in before.named:
        if not context.projects.get(name).channels:
            log.warning("runcompare.toml no longer limits %s, so every member can see it", name)
    async with context.database.write() as connection:
        if before.channel_limits != context.projects.channel_limits:
            await facts.put(connection, "channel_limits", context.projects.channel_limits)
        if backed_up_at := await restoring.backup_time(connection):
            next_id = await restoring.record_restore(connection, backed_up_at)
            log.warning("The database is a restored backup, so ids go on from r%s", next_id)
        return replace(context, restore=await restoring.last_restore(connection))
