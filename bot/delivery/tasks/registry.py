"""The table of job kinds: which function handles each kind, and how it is scheduled and reported.

To add a kind, define its payload in bot/jobs.py, write its handler in this folder, and add a row here.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from bot import jobs
from bot.delivery.attempt import Attempt
from bot.delivery.tasks import (
    accept,
    columns,
    export,
    fetch,
    findings,
    index,
    judge_again,
    messages,
    question,
    requested_chart,
    sent_files,
    share,
    summary,
    trend,
)
from storage.database.outbox import Priority, Scheduling

_Payload = TypeVar("_Payload", bound=jobs.Payload)


@dataclass(frozen=True)
class JobKind(Generic[_Payload]):
    payload: type[_Payload]
    handler: Callable[[Attempt, _Payload], Awaitable[None]]
    lane: Priority | None = None
    """The job can take a minute, so it runs in this lane, where it delays only its own sort of work."""
    paced: bool = True
    """The job waits for its channel's rate limit. A job that normally posts nothing does not."""
    part: str | None = None
    """The job is listed under this name in a run's `posts` in the API."""
    movable: bool = False
    """A resend may move the job to another channel."""
    ends_itself: bool = False
    """The handler ends the job, in the same transaction that queues the follow-up jobs."""


_TABLE: list[JobKind[Any]] = [
    JobKind(jobs.Summary, summary.post, part="summary", movable=True, ends_itself=True),
    JobKind(jobs.Edit, summary.edit, paced=False, part="chart"),
    JobKind(jobs.Findings, findings.post, lane=Priority.REPORT, part="report"),
    JobKind(jobs.Retry, findings.retry, lane=Priority.QUESTION),
    JobKind(jobs.Index, index.build, paced=False),
    JobKind(jobs.Note, messages.post_note),
    JobKind(jobs.Reply, messages.post_reply),
    JobKind(jobs.Share, share.post_item, ends_itself=True),
    JobKind(jobs.EditShare, share.edit_item, paced=False),
    JobKind(jobs.Draw, requested_chart.post_chart),
    JobKind(jobs.Export, export.post_files, lane=Priority.SLOW),
    JobKind(jobs.ShowTrend, trend.post),
    JobKind(jobs.TakeFiles, sent_files.store, lane=Priority.SLOW, paced=False, ends_itself=True),
    JobKind(jobs.CorrectColumns, columns.correct, lane=Priority.SLOW, paced=False, ends_itself=True),
    JobKind(jobs.Recompare, columns.recompare, paced=False, ends_itself=True),
    JobKind(jobs.Accept, accept.accept, paced=False, ends_itself=True),
    JobKind(jobs.JudgeAgain, judge_again.update, paced=False),
    JobKind(jobs.Ask, question.post_answer, lane=Priority.QUESTION),
    JobKind(jobs.Fetch, fetch.store_run, paced=False),
]
KINDS = {jobs.kind_of(kind.payload): kind for kind in _TABLE}
"""The table, keyed by the tag that the outbox stores in its `kind` column."""


def scheduling(pace_s: float) -> Scheduling:
    """Return what the outbox needs from the table in order to choose the next job."""
    return Scheduling(
        pace_s,
        own_lanes=tuple((tag, kind.lane) for tag, kind in KINDS.items() if kind.lane),
        unpaced_kinds=tuple(tag for tag, kind in KINDS.items() if not kind.paced),
    )
