"""The commands' way into the database."""

from collections.abc import Sequence

from bot.catalogue import find_runs
from bot.compare import choose, columns_of, with_baseline
from bot.ingest import Intake, store_files
from bot.processes import Inline
from bot.report import run_json
from handlers.cli import terminal
from handlers.context import open_context
from handlers.settings import Settings
from storage.columns import Columns
from storage.database.engine import database_path
from storage.errors import NotFoundError
from storage.formats.paths import require_files
from storage.labels import Labels
from storage.runs import Run
from storage.text import shorten


async def import_files(settings: Settings, typed: list[str], labels: Labels, *, as_json: bool) -> None:
    files = require_files(typed)
    async with open_context(settings, Inline(), Inline()) as context:
        receipt = await store_files(context, files, Intake(labels, announce=False))
    runs = list(map(run_json, receipt.runs))
    if as_json:
        terminal.print_json({"runs": runs})
    else:
        terminal.print_stored(runs, created=receipt.created)


async def fetch_runs(
    settings: Settings, names: Sequence[str], *, to_compare: bool, alone: bool
) -> list[tuple[Run, Columns | None]]:
    """With their numbers if they are to be compared; a run named alone then brings its baseline."""
    path = database_path(settings.database_url)
    if not path.exists():
        raise NotFoundError(
            "unknown_run",
            f"There is no file called “{shorten(names[0], 120)}”, and no database of stored runs at {path}. "
            "Check the path, or set DATABASE_URL.",
        )
    async with open_context(settings, Inline(), Inline()) as context:
        try:
            chosen = await (choose if to_compare else find_runs)(context, names)
        except NotFoundError as error:
            raise NotFoundError(error.code, f"{error.message} No file has that name either.") from None
        if not to_compare:
            return [(run, None) for run in chosen]
        chosen = await with_baseline(context, chosen) if alone else chosen
        packed = await columns_of(context, chosen)
    return [(run, Columns.from_bytes(data)) for run, data in zip(chosen, packed, strict=True)]
