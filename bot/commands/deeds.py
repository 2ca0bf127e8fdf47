"""What all deeds that can move a gate share: who may do them, their announcement, and the log."""

from dataclasses import replace
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection

from bot import jobs
from bot.commands.request import Request, enqueue_answer
from bot.comparisons.rules import settings_of
from bot.context import Context
from bot.runs.announce import follows
from storage.database import comparisons, gate_log, outbox, problems, runs, subscriptions
from storage.database.outbox import Priority
from storage.errors import UserError
from storage.model.runs import Run
from storage.text import shorten

_MOST_RUNS_JUDGED_AGAIN, _MOST_POSTS_JUDGED_AGAIN = 20, 50


class Deed(NamedTuple):
    action: gate_log.Action
    project: str
    text: str
    """Sentences that say who did what."""
    run: Run | None = None
    """The run that it is about, unless it concerns the whole project."""


async def check_approver(context: Context, request: Request, project: str, deed: str) -> None:
    """Refuse someone who is not among the project's approvers, if it has any."""
    approvers = (await settings_of(context, project)).approvers
    if approvers and request.asker.user not in approvers:
        raise UserError(
            "not_an_approver",
            f"Only the approvers of {shorten(project, 60)} may {deed}. "
            f"{context.command} settings shows them.",
        )


async def is_repeat(connection: AsyncConnection, request: Request) -> bool:
    """Tell whether Slack has delivered a request that was recorded before."""
    return await outbox.payload_of(connection, request.key) is not None


async def record(
    context: Context, connection: AsyncConnection, request: Request, deed: Deed, *, answer: bool = True
) -> int:
    """Log a deed and queue its announcement, in the transaction that does it. Return its id in the log.

    It is announced in the subscribed channels and, with `answer`, where it was done.
    """
    channels = await following_channels(context, connection, deed)
    if answer:
        # After a click, a channel that follows the project needs no second note in a thread.
        at_top = request.channel in channels and not request.asker.in_thread
        here = replace(request, thread_ts=None) if at_top else request
        await enqueue_answer(connection, here, jobs.Note(deed.text))
        channels = [channel for channel in channels if channel != here.channel or here.thread_ts]
    for channel in channels:
        await jobs.enqueue(
            connection, f"{request.key}:{channel}", channel, jobs.Note(deed.text), Priority.COMMAND
        )
    asker, run_id = request.asker, deed.run.id if deed.run else None
    return await gate_log.add(
        connection, deed.project, deed.action, asker.user, asker.name, deed.text, run_id
    )


async def following_channels(context: Context, connection: AsyncConnection, deed: Deed) -> list[str]:
    dataset = deed.run.dataset if deed.run else None
    return [
        one.channel
        for one in await subscriptions.to_project(connection, deed.project)
        if context.projects.shows(deed.project, one.channel) and (not dataset or follows(one, dataset))
    ]


async def judge_again_from(context: Context, connection: AsyncConnection, run: Run) -> None:
    """Have the problems and posts of a run, and of those after it on its line, worked out again."""
    on_main = run.on_main_branch(context.main_branches)
    if on_main:
        await problems.forget_from(connection, run)
        line = await runs.main_line_of(connection, run.series, context.main_branches, _MOST_RUNS_JUDGED_AGAIN)
    else:
        line = await runs.on_line_of(connection, run, _MOST_RUNS_JUDGED_AGAIN)
    later = [one for one in line if not on_main or (one.finished_at or 0) > (run.finished_at or 0)]
    await judge_posts_again(connection, {one.key for one in (run, *later) if not one.superseded_by})


async def judge_posts_again(connection: AsyncConnection, run_ids: set[int]) -> None:
    """Have the posts that judge any of these runs brought up to date."""
    posts = []
    for message in await comparisons.messages_showing(connection, run_ids) if run_ids else ():
        job = await jobs.summary_of(connection, message.key)
        if job and run_ids.intersection(job.run_ids[-1:] if job.asker else job.run_ids):
            posts.append(message)
    for message in posts[:_MOST_POSTS_JUDGED_AGAIN]:
        await jobs.judge_again(connection, message.key, message.channel)
