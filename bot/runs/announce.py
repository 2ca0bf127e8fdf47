"""Queues the announcement of a finished run in each channel that should get one."""

import secrets
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

import msgspec
from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.analysis.policy import matching
from bot.context import Context
from bot.jobs import Summary, announcements_of, enqueue, fields_of, judge_again
from bot.projects import GateOptions
from bot.runs.supersede import supersede_earlier
from storage.database import outbox, subscriptions
from storage.database.outbox import Priority
from storage.database.subscriptions import Subscription
from storage.database.uploads import Upload
from storage.model.runs import Run
from storage.text import short_hash


async def queue_announcements(
    context: Context,
    connection: AsyncConnection,
    finished: Sequence[Run],
    upload: Upload,
    gate: GateOptions | None = None,
    already_in: Collection[str] = (),
) -> list[str]:
    """Queue a summary for the subscribed channels and the upload's own, and return those channels.

    Call it in the transaction that finishes the runs.
    """
    first = finished[0]
    for run in finished:
        await supersede_earlier(context, connection, run)
    changes_only = {
        subscription.channel: subscription.changes_only
        for subscription in await subscriptions.to_project(connection, first.project)
        if _matches_branch(first, subscription.branch, context.main_branches)
        and follows(subscription, first.dataset)
        and context.projects.shows(first.project, subscription.channel)
    }
    if upload.channel:
        changes_only[upload.channel] = False
    changes_only = {channel: only for channel, only in changes_only.items() if channel not in already_in}
    for channel, only in changes_only.items():
        job = Summary(
            [run.key for run in finished], baseline_id=upload.baseline_id, changes_only=only, gate=gate
        )
        # After a restore, a run that arrives again has the key of the post that it already has.
        key = f"run:{short_hash([upload.key, channel], 24)}"
        key += f":{secrets.token_hex(6)}" if await outbox.state_of(connection, key) else ""
        await enqueue(connection, key, channel, job, Priority.AUTOMATIC, upload.key)
    return sorted(changes_only)


async def update_announcements(
    connection: AsyncConnection,
    upload_key: str,
    *,
    gate: GateOptions | None,
    to: tuple[str, Sequence[Run]] | None = None,
) -> list[str]:
    """Have an upload's posts judged again, so that they agree with a job that was run again.

    `to` is the key of another upload and its runs, which the posts are then about. Returns their channels.
    """
    posted = await announcements_of(connection, upload_key)
    for job in posted:
        summary = replace(msgspec.convert(job.payload, Summary), gate=gate)
        if to:
            summary = replace(summary, run_ids=[run.key for run in to[1]])
        await outbox.amend(connection, job.key, fields_of(summary), to[0] if to else upload_key)
        await judge_again(connection, job.key, job.channel)
    return [job.channel for job in posted]


def follows(subscription: Subscription, dataset: str | None) -> bool:
    return not subscription.datasets or bool(matching(subscription.datasets, [dataset or ""]))


def _matches_branch(run: Run, pattern: str | None, main_branches: Sequence[str]) -> bool:
    if pattern is None:
        return True
    branches = [run.branch] if run.branch else main_branches
    # A pull request from a fork's `main` must not match this repository's `main`.
    if run.pull_request and branches[0] in main_branches:
        branches = [f"pull/{run.pull_request}"]
    return any(fnmatchcase(branch, pattern) for branch in branches)
