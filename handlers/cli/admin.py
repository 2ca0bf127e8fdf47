"""`backup`, `move` and `resend`."""

from pathlib import Path

from bot import posts
from bot.catalogue import find_runs
from handlers.cli.stored import open_stored
from handlers.settings import Settings
from storage.database import copying
from storage.database.engine import describe
from storage.text import count


async def backup(settings: Settings, path: Path) -> None:
    async with open_stored(settings) as context:
        print(f"Backed up {count(await copying.back_up(context.database, path), 'run')} to {path}.")


async def move(settings: Settings, url: str) -> None:
    async with open_stored(settings) as context:
        runs = await copying.copy_to(context.database, url)
    print(f"Copied {count(runs, 'run')} to {describe(url)}. Set DATABASE_URL to it, and start the service.")


async def resend(settings: Settings, name: str | None, channel: str | None) -> None:
    async with open_stored(settings) as context:
        run_id = (await find_runs(context, [name]))[0].key if name else None
        queued = await posts.resend(context, run_id, channel)
    print(
        f"Queued {count(queued, 'failed post')} for the service to send." if queued else "No post has failed."
    )
