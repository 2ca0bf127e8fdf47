"""The job that stores the result files that someone sends in Slack."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from bot import jobs
from bot.access import is_direct_message
from bot.analysis.comparison import MAX_RUNS
from bot.analysis.run_names import describe_run
from bot.commands.dispatch import run_command
from bot.commands.request import Request, queue_private_reply
from bot.delivery.attempt import Attempt
from bot.delivery.download import download
from bot.runs.ingest import store_files
from bot.runs.upload import SentInSlack, UploadOptions
from storage.database import outbox
from storage.errors import UnusableError
from storage.formats.common.result_file import ResultFile
from storage.formats.find import group_companions
from storage.formats.tables.mapping import read_mapping
from storage.model.labels import read_labels
from storage.model.runs import SLACK_BRANCH, Run
from storage.scratch import scratch_folder
from storage.text import listing, one_line, shorten

_OPTION = re.compile(r"""(?<!\S)(?:(project|dataset):|([\w.]+)=)(?:["“](.+?)["”]|(\S+))""", re.IGNORECASE)
_FOR_PEOPLE_TYPE = re.compile("(image|video|audio)/")
_FOR_PEOPLE_NAME = re.compile(
    r"\.(png|jpe?g|gif|webp|heic|svg|bmp|tiff?|mp[34]|m4a|mov|webm|wav|pdf|docx?|pptx?)$", re.IGNORECASE
)


async def store(attempt: Attempt, payload: jobs.TakeFiles) -> None:
    """Download and store the files, then end the job and queue the answer in one transaction."""
    context, job = attempt.context, attempt.job
    attached = [await attempt.slack.with_details(sent) for sent in payload.files]
    passed_over = [shorten(file.name, 60) for file in attached if _is_for_people(file)]
    if len(passed_over) == len(attached):
        await _answer_the_text(attempt, payload, passed_over)
        return
    results = [file for file in attached if not _is_for_people(file)]
    stored, notes = await _store(attempt, results, payload.text, await _audience(attempt, payload))
    notes += [f"Passed over {listing(passed_over, 3)}"] if passed_over else []

    ids = list(dict.fromkeys(run.key for run in stored))
    if any(run.owner for run in stored):
        names = " ".join(f"r{run_id}" for run_id in ids[:MAX_RUNS])
        notes.append(
            f"Only you can see these runs. To share them, type {context.command} {names} in a channel"
        )
    elif any(run.private for run in stored):
        notes.append("These runs can be seen only in this channel")
    answer: jobs.Answer = jobs.Summary(ids, notes=notes, asker=payload.asker, thread_ts=payload.thread_ts)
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


async def _audience(attempt: Attempt, payload: jobs.TakeFiles) -> SentInSlack:
    channel = attempt.job.channel
    if is_direct_message(channel):
        return SentInSlack(private=True, owner=payload.asker.user if payload.asker else None)
    limited = attempt.context.projects.limits_to(channel)
    return SentInSlack(private=limited or await attempt.slack.is_private(payload.files[0], channel))


def _is_for_people(file: jobs.SlackFile) -> bool:
    """Tell whether a file is a picture, a recording or a document, none of which holds results."""
    return bool(_FOR_PEOPLE_TYPE.match(file.mimetype) or _FOR_PEOPLE_NAME.search(file.name))


async def _answer_the_text(attempt: Attempt, payload: jobs.TakeFiles, passed_over: list[str]) -> None:
    """Run the message's text as a command, as if nothing were attached."""
    if not (payload.command.strip() and payload.asker):
        raise UnusableError(
            "unreadable",
            f"runcompare cannot read results from {listing(passed_over, 3)}. "
            "Attach the result files themselves, or name the runs to compare.",
        )
    job = attempt.job
    request = Request(f"taken:{job.key}", job.channel, payload.asker, payload.thread_ts)
    if reply := await run_command(attempt.context, request, payload.command):
        await queue_private_reply(attempt.context, request, reply)
    await attempt.end()


async def _store(
    attempt: Attempt, sent: Sequence[jobs.SlackFile], text: str, audience: SentInSlack
) -> tuple[list[Run], list[str]]:
    """Return the files' runs, and notes on the files that the sender should see."""
    context = attempt.context
    options = [(label.lower(), field, quoted or bare) for label, field, quoted, bare in _OPTION.findall(text)]
    labels = read_labels({label: value for label, _, value in options if label} | {"branch": SLACK_BRANCH})
    mapping = read_mapping(f"{field}={value}" for _, field, value in options if field)
    with scratch_folder() as folder:
        files = []
        for number, file in enumerate(sent):
            files.append(ResultFile(folder / str(number), one_line(file.name)))
            await download(attempt.slack, file, files[-1].path, context.limits.bytes)
        files = [replace(file, mapping=mapping) for file in await asyncio.to_thread(group_companions, files)]
        upload = UploadOptions(labels, announce=False, channel=attempt.job.channel, sent_in_slack=audience)
        return (await store_files(context, files, upload)).runs, await asyncio.to_thread(_copy_notes, files)


def _copy_notes(files: Sequence[ResultFile]) -> list[str]:
    """Say which files are copies of each other, since their sender most likely picked the wrong one."""
    by_content: dict[bytes, list[str]] = {}
    for file in files:
        with file.path.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").digest()
        by_content.setdefault(digest, []).append(shorten(file.base_name, 60))
    return [
        f"{listing(list(dict.fromkeys(names)))} are identical files"
        if len(set(names)) > 1
        else f"The same file, {names[0]}, was attached {'twice' if len(names) == 2 else 'several times'}"
        for names in by_content.values()
        if len(names) > 1
    ]
