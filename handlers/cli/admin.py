"""The `backup`, `move`, `restored` and `resend` commands."""

from pathlib import Path

from bot.runs.catalogue import find_runs
from handlers.cli.stored import open_stored, require_database
from handlers.startup.settings import Settings
from storage.database import copying, restoring
from storage.database.engine import describe, open_database
from storage.text import count


async def backup(settings: Settings, path: Path) -> None:
    async with open_database(require_database(settings), migrate=False) as database:
        await copying.back_up(database, path)
    print(f"Backed up {describe(settings.database_url)} to {path}.")


async def move(settings: Settings, url: str) -> None:
    async with open_database(require_database(settings), migrate=False) as database:
        await copying.copy_to(database, url)
    print(f"Copied everything to {describe(url)}. Set DATABASE_URL to it, and start the service.")


async def restored(settings: Settings) -> None:
    async with open_database(require_database(settings)) as database, database.write() as connection:
        next_id = await restoring.record_restore(connection, await restoring.backup_time(connection))
    print(f"Ids go on from r{next_id}, and posts will be looked for before they are sent. Start the service.")


async def resend(settings: Settings, name: str | None, channel: str | None, *, dismiss: bool) -> None:
    # This imports every job handler, which `backup` and `move` should not wait for.
    from bot.delivery.resend import dismiss_failed, resend_failed

    async with open_stored(settings) as context:
        run_id = (await find_runs(context, [name]))[0].key if name else None
        number = await (
            dismiss_failed(context, run_id) if dismiss else resend_failed(context, run_id, channel)
        )
    print(
        f"{'Dismissed' if dismiss else 'Queued'} {count(number, 'failed post')}."
        if number
        else "No post has failed."
    )
