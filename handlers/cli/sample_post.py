"""Posts a made-up comparison for `doctor --post`, using the real worker and a temporary database."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec

from bot import jobs
from bot.comparisons import process_calls
from bot.comparisons.compare import compare_runs
from bot.comparisons.stored import SAMPLE_ID
from bot.context import Context
from bot.delivery.attempt import Timing
from bot.delivery.slack import Slack
from bot.delivery.worker import Worker
from bot.processes import Inline
from bot.projects import Projects
from bot.runs.ingest import store_files
from bot.runs.upload import UploadOptions
from bot.views.summary import Intro
from handlers.startup.settings import Settings
from storage.database import comparisons, outbox
from storage.database.engine import open_database
from storage.formats.common.limits import Limits
from storage.formats.common.result_file import ResultFile

_KEY = "sample"
_INTRO = Intro("Posted by runcompare doctor to test this workspace. The runs are made up")
_TIMING = Timing(poll=0.2, drain=1)
_DEADLINE_S = 45


class Outcome(NamedTuple):
    jobs: dict[str, outbox.Record]
    """The jobs' records, keyed by kind."""
    chart_in_message: bool


async def post_sample(settings: Settings, slack: Slack, channel: str) -> Outcome:
    """Post the summary, its chart and its thread, and then edit the summary as a review would."""
    process_calls.warm_up()
    with TemporaryDirectory(prefix="runcompare-") as folder:
        async with open_database(f"sqlite:///{Path(folder, 'sample.db')}") as database:
            context = Context(
                database,
                Inline(),
                Inline(),
                settings.main_branches,
                Limits(),
                settings.runcompare_command,
                Projects(),
                model=None,
                sources={},
                stop_after_s=0,
                charts_in_thread=settings.charts_in_thread,
            )
            key = await _queue(context, Path(folder), channel)
            await _deliver(context, slack, key)
            async with database.read() as connection:
                records = await outbox.of_upload(connection, _KEY)
                posted = await comparisons.messages_showing(connection, {1})
    return Outcome({one.kind: one for one in records}, any(one.chart_file_id for one in posted))


async def _queue(context: Context, folder: Path, channel: str) -> str:
    """Queue the summary and return its key, which is unique so that no earlier sample is mistaken for it."""
    files = []
    for run in (_sample_run("sample-before", 3, cost=0.02), _sample_run("sample-after", 14, cost=0.008)):
        files.append(ResultFile(folder / run["name"], f"{run['name']}.json"))
        files[-1].path.write_text(json.dumps(run))
    receipt = await store_files(context, files, UploadOptions({"project": "Sample"}, announce=False))
    comparison = (await compare_runs(context, [[run] for run in receipt.runs])).comparison
    key, job = f"{_KEY}:{folder.name}", jobs.Summary([run.key for run in receipt.runs])
    planned = {"comparison": SAMPLE_ID, "intro": msgspec.to_builtins(_INTRO)}
    async with context.outbox_transaction() as connection:
        await comparisons.add(connection, _KEY, msgspec.json.encode(comparison), receipt.runs, SAMPLE_ID)
        await jobs.enqueue(connection, key, channel, job, outbox.Priority.COMMAND, _KEY, planned)
    return key


async def _deliver(context: Context, slack: Slack, key: str) -> None:
    worker = Worker(context, slack, _TIMING)
    working = asyncio.create_task(worker.run())
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(_DEADLINE_S):
                await _wait_until_empty(context)
                async with context.outbox_transaction() as connection:
                    await jobs.edit_again(connection, key)
                await _wait_until_empty(context)
    finally:
        worker.stop()
        await working


async def _wait_until_empty(context: Context) -> None:
    while True:
        async with context.database.read() as connection:
            pending, _ = await outbox.backlog(connection)
        if not pending:
            return
        await asyncio.sleep(_TIMING.poll)


def _sample_run(name: str, failing: int, cost: float) -> dict[str, Any]:
    items = [
        {
            "id": f"q{n + 1}",
            "input": f"Sample question {n + 1}",
            "output": "A wrong answer" if n < failing else "The right answer",
            "checks": {"correct": n >= failing},
            "cost": cost * (1 + n % 5 / 10),
            "duration_s": 100 * cost + n % 7 / 10,
        }
        for n in range(60)
    ]
    return {"format": "runcompare/1", "name": name, "items": items}
