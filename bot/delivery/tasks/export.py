"""The job that exports a comparison as a CSV file and an HTML file."""

import re

from bot import jobs
from bot.comparisons.export import exporter_of
from bot.comparisons.stored import load_comparison
from bot.delivery.attempt import Attempt
from bot.delivery.slack import File
from bot.views import replies
from storage.scratch import scratch_folder


async def post_files(attempt: Attempt, payload: jobs.Export) -> None:
    stored = await load_comparison(attempt.context, payload.comparison)
    stem = re.sub(r"[^\w.-]+", "-", "-vs-".join(stored.comparison.labels))[:80].strip("-.") or "comparison"
    note = f"{payload.asker_name} exported this comparison. Download the HTML file and open it in a browser."
    with scratch_folder() as folder:
        csv, html = folder / "csv", folder / "html"

        async def write_files() -> list[File]:
            exporter = await exporter_of(attempt.context, stored)
            await exporter.write_csv(csv)
            await exporter.write_html(html)
            return [File(f"{stem}.{path.name}", f"{stem}.{path.name}", path) for path in (csv, html)]

        await attempt.share_once(write_files, replies.note(note), payload.thread_ts)
