"""Runs a job's handler and deals with any error: the job either waits to retry, or fails and is reported."""

import logging
import time
from typing import Any

import msgspec
from msgspec.structs import replace

from bot import monitoring
from bot.access import context_for_channel
from bot.comparisons.stored import load_comparison
from bot.conclusions.decision import second_line
from bot.delivery.attempt import Attempt, LaterError
from bot.delivery.slack import BusyError, RefusedError, SlackError, UnclearError
from bot.delivery.tasks.registry import KINDS
from bot.faults import report_fault
from bot.jobs import Answer, Note, Payload, ShowTrend, Summary, enqueue
from bot.views import replies, summary
from storage.database import outbox, runs
from storage.errors import StorageError, UserError
from storage.sources.source import RetryLaterError

log = logging.getLogger(__name__)

_MAX_FAULTS = 3
_FAILURES_BEFORE_A_CHECK, _FAILURES_BEFORE_SETTING_ASIDE = 3, 6
_DELETED = ("unknown_comparison", "run_deleted")


async def try_once(attempt: Attempt) -> None:
    job, kind = attempt.job, KINDS[attempt.job.kind]
    payload = msgspec.convert(job.payload, kind.payload)
    sending_at = job.progress.get("sending_at")
    try:
        await kind.handler(attempt, payload)
        if not kind.ends_itself:
            await attempt.end()
        monitoring.JOBS.labels(job.kind, "done").inc()
    except (outbox.LeaseLostError, StorageError):
        raise
    except LaterError as later:
        await _retry_later(attempt, later.wait_s, None)
    except RetryLaterError as error:
        await _wait_or_give_up(attempt, payload, error.code, None)
    except UserError as error:
        if error.code in _DELETED and not isinstance(payload, Answer):
            await attempt.end("skipped")
        elif (
            error.code in _DELETED
            and isinstance(payload, Summary)
            and not payload.asker
            and _count(job, "faults") < _MAX_FAULTS
        ):
            # Its baseline was deleted just now, and the next try finds another.
            await _retry_later(attempt, 0, error.code)
        else:
            channel_works = error.code != "not_in_this_channel"
            await _fail(attempt, payload, error.code, error.message, channel_works=channel_works)
    except RefusedError as refusal:
        text = replies.cannot_post(refusal.code)
        if await _queue_as_direct_message(attempt, payload):
            text += " The whole answer is in your direct message with runcompare."
        text = f"{text} {await _fallback_text(attempt, payload)}".strip()
        await _fail(attempt, payload, refusal.code, text, channel_works=False)
    except SlackError as error:
        if isinstance(error, UnclearError) and job.progress.get("sending_at") != sending_at:
            await _set_aside_if_alone(attempt)
        await _wait_or_give_up(attempt, payload, str(error), error if isinstance(error, BusyError) else None)
    except Exception as error:
        if _count(job, "faults") < _MAX_FAULTS:
            await _retry_later(attempt, attempt.timing.first_retry, type(error).__name__)
        else:
            text = report_fault(error, f"doing job {job.id} ({job.kind})")
            await _fail(attempt, payload, type(error).__name__, text)


def reset_retries(progress: dict[str, Any]) -> dict[str, Any]:
    """Return the progress for a resent job, whose retry counts and deadline start over."""
    kept = {key: value for key, value in progress.items() if key not in ("tries", "faults", "unclear")}
    return kept | {"resent_at": time.time()}


def _count(job: outbox.Job, name: str) -> int:
    """Add one to a count in the job's progress, and return it."""
    number: int = job.progress.get(name, 0) + 1
    job.progress[name] = number
    return number


async def _set_aside_if_alone(attempt: Attempt) -> None:
    """Let later posts pass one that Slack keeps failing on. In an outage, they keep their order."""
    job = attempt.job
    if (
        job.lane != outbox.Priority.AUTOMATIC
        or (unclear := _count(job, "unclear")) < _FAILURES_BEFORE_A_CHECK
    ):
        return
    if not await attempt.slack.takes_posts(job.channel):
        job.progress["unclear"] = 0
    elif unclear >= _FAILURES_BEFORE_SETTING_ASIDE:
        log.warning("Slack keeps failing on job %s, so later posts no longer wait for it", job.id)
        async with attempt.context.outbox_transaction() as connection:
            await outbox.set_aside(connection, job)


async def _wait_or_give_up(attempt: Attempt, payload: Payload, error: str, busy: BusyError | None) -> None:
    """Retry after the delay that Slack asked for, or with exponential backoff, until the job's deadline."""
    job, timing = attempt.job, attempt.timing
    if time.time() - job.progress.get("resent_at", job.created_at) > timing.give_up_after:
        await _fail(attempt, payload, error, replies.cannot_post(error), channel_works=False)
        return
    tries = _count(job, "tries")
    asked_s = busy.wait_s if busy else None
    wait = asked_s or min(timing.first_retry * 2 ** min(tries - 1, 16), timing.longest_retry)
    log.warning("Job %s (%s) waits %.1f s: %s", job.id, job.kind, wait, error)
    monitoring.JOBS.labels(job.kind, "retried").inc()
    async with attempt.context.database.write() as connection:
        await outbox.release(connection, job, wait, error)
        if asked_s and busy and busy.whole_channel:
            await outbox.hold_channel(connection, job.channel, asked_s, timing.pace)


async def _retry_later(attempt: Attempt, wait_s: float, error: str | None) -> None:
    async with attempt.context.database.write() as connection:
        await outbox.release(connection, attempt.job, wait_s, error)


async def _fail(
    attempt: Attempt, payload: Payload, error: str, text: str, *, channel_works: bool = True
) -> None:
    """Fail the job and tell whoever was waiting: the asker privately, or else the channel.

    `error` is logged and stored, so it must not contain item text.
    """
    job = attempt.job
    log.warning("Job %s (%s in %s) failed: %s", job.id, job.kind, job.channel or "no channel", error)
    monitoring.JOBS.labels(job.kind, "failed").inc()
    if isinstance(payload, Answer) and payload.asker:
        try:
            await attempt.slack.post_ephemeral(
                job.channel, payload.asker, replies.note(text), payload.private_thread
            )
        except SlackError as undelivered:
            log.warning("Cannot tell the asker of job %s: %s", job.id, undelivered)
    async with attempt.context.outbox_transaction() as connection:
        await outbox.end(connection, job, "failed", error)
        if isinstance(payload, Summary) and not payload.asker and channel_works:
            note = Note(f"Run r{payload.run_ids[0]} has finished and is stored, but has no summary. {text}")
            await enqueue(connection, f"failed:{job.key}", job.channel, note, outbox.Priority.AUTOMATIC)


async def _queue_as_direct_message(attempt: Attempt, payload: Payload) -> bool:
    """Queue the answer as a direct message to the asker, and return whether that was possible.

    This is for channels where the bot cannot post. It shows no run that may not be seen there.
    """
    if not isinstance(payload, Summary | ShowTrend) or not payload.asker or "ts" in attempt.job.progress:
        return False
    try:
        direct = await attempt.slack.direct_channel(payload.asker.user)
    except SlackError:
        return False
    async with (await context_for_channel(attempt.context, direct)).outbox_transaction() as connection:
        run_ids = payload.run_ids if isinstance(payload, Summary) else [payload.run_id]
        if direct == attempt.job.channel or not all([await runs.get(connection, n) for n in run_ids]):
            return False
        again = replace(payload, thread_ts=None)
        await enqueue(connection, f"direct:{attempt.job.key}", direct, again, outbox.Priority.COMMAND)
    return True


async def _fallback_text(attempt: Attempt, payload: Payload) -> str:
    """Return a short text version of the post that could not be sent."""
    if isinstance(payload, Note):
        return f"\n\n{payload.text}"
    if comparison_id := attempt.job.progress.get("comparison"):
        stored = await load_comparison(attempt.context, comparison_id)
        intro = msgspec.convert(attempt.job.progress.get("intro", {}), summary.Intro)
        answer, points, *_ = summary.Summary(*stored, intro).decision
        return "\n".join(["\n", answer.text, second_line(stored.comparison, answer), *points])
    return ""
