"""The job that stores the result files that someone sends in Slack."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bot import jobs
from bot.analysis.comparison import MAX_RUNS
from bot.analysis.run_names import describe_run
from bot.delivery.attempt import Attempt
from bot.delivery.download import download
from bot.runs.ingest import UploadOptions, store_files
from storage.database import outbox
from storage.formats.common.result_file import ResultFile
from storage.formats.find import group_companions
from storage.formats.tables.mapping import read_mapping
from storage.model.labels import read_labels
from storage.text import listing, one_line

BRANCH = "slack"
"""Anyone can send a file, so its run gets a branch that is never the baseline of automatic posts."""
_OPTION = re.compile(r"""(?<!\S)(?:(project|dataset):|([\w.]+)=)(?:["“](.+?)["”]|(\S+))""", re.IGNORECASE)


async def store(attempt: Attempt, payload: jobs.TakeFiles) -> None:
    """Download and store the files, then end the job and queue the answer in one transaction."""
    context, job = attempt.context, attempt.job
    options = [
        (label.lower(), field, quoted or bare) for label, field, quoted, bare in _OPTION.findall(payload.text)
    ]
    labels = read_labels({label: value for label, _, value in options if label} | {"branch": BRANCH})
    mapping = read_mapping(f"{field}={value}" for _, field, value in options if field)
    with TemporaryDirectory(prefix="runcompare-") as folder:
        files = []
        for number, sent in enumerate(payload.files):
            file = await attempt.slack.with_details(sent)
            files.append(ResultFile(Path(folder, str(number)), one_line(file.name)))
            await download(attempt.slack, file, files[-1].path, context.limits.bytes)
        files = [replace(file, mapping=mapping) for file in await asyncio.to_thread(group_companions, files)]
        stored = (
            await store_files(context, files, UploadOptions(labels, announce=False, channel=job.channel))
        ).runs

    ids = list(dict.fromkeys(run.key for run in stored))
    answer: jobs.Answer = jobs.Summary(ids, asker=payload.asker, thread_ts=payload.thread_ts)
    if len(ids) > MAX_RUNS:
        text = (
            f"Stored {listing([describe_run(run) for run in stored], 30)}. At most {MAX_RUNS} can be "
            "compared at once: "
            f"name them, as in {context.command} r{ids[0]} r{ids[1]}."
        )
        answer = jobs.Note(text, asker=payload.asker, thread_ts=payload.thread_ts)
    async with context.outbox_transaction() as connection:
        await outbox.end(connection, job, "done")
        await jobs.enqueue(connection, f"taken:{job.key}", job.channel, answer, outbox.Priority.COMMAND)
