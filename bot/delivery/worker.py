"""Takes jobs from the outbox, and decides what becomes of one that goes wrong."""

import asyncio
import logging
import time
from contextlib import suppress

from msgspec.structs import replace

from bot.analysis import headline
from bot.compare import load
from bot.context import Context
from bot.delivery.attempt import Attempt, LaterError, Timing
from bot.delivery.jobs import SLOW, Answer, Note, Payload, ShowTrend, Summary, enqueue, payload_of
from bot.delivery.slack import BusyError, RefusedError, Slack, SlackError
from bot.delivery.steps import perform
from bot.faults import report_fault
from bot.views import replies
from storage.database import contents, outbox
from storage.errors import UserError

log = logging.getLogger(__name__)

_JOBS_AT_ONCE = 4
# Each lane has its own places, so that a slow model never holds up a summary.
_LANES = (outbox.Lane(SLOW, others=True), outbox.Lane(SLOW))
_TRIES_AFTER_A_FAULT = 3


class Worker:
    def __init__(self, context: Context, slack: Slack, timing: Timing) -> None:
        self._context = context
        self._slack = slack
        self._timing = timing
        self._running: dict[asyncio.Task[None], outbox.Lane] = {}
        self._stopping = False
        self._next_sweep = 0.0

    async def run(self) -> None:
        """Until `stop`; then the jobs in hand get some time to finish."""
        woken = self._context.work_waiting
        while not self._stopping:
            woken.clear()
            try:
                wait = min([await self._start_due_jobs(lane) for lane in _LANES])
                await self._sweep()
            except Exception:
                log.exception("Cannot read the outbox; trying again")
                wait = self._timing.poll
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await woken.wait()
        if self._running:
            _, late = await asyncio.wait(self._running, timeout=self._timing.drain)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    def stop(self) -> None:
        self._stopping = True
        self._context.work_waiting.set()

    async def _start_due_jobs(self, lane: outbox.Lane) -> float:
        """Returns how long to sleep, unless woken."""
        database = self._context.database
        while list(self._running.values()).count(lane) < _JOBS_AT_ONCE and not self._stopping:
            async with database.read() as connection:
                due = await outbox.next_due(connection, lane)
            if due is None:
                break
            if (wait := due - time.time()) > 0:
                return min(wait, self._timing.poll)
            async with database.write() as connection:
                job = await outbox.claim(connection, lane, self._timing.lease)
            if job:
                task = asyncio.create_task(self._hold(Attempt(self._context, self._slack, self._timing, job)))
                self._running[task] = lane
                task.add_done_callback(self._finished)
        return self._timing.poll

    def _finished(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        self._context.work_waiting.set()

    async def _sweep(self) -> None:
        if time.time() >= self._next_sweep:
            self._next_sweep = time.time() + contents.ABANDONED_AFTER_S
            await contents.sweep(self._context.database)

    async def _hold(self, attempt: Attempt) -> None:
        done = asyncio.Event()
        renewing = asyncio.create_task(_renew(attempt, done))
        try:
            await _try(attempt, payload_of(attempt.job))
        except outbox.LeaseLostError:
            log.warning("Job %s was taken over by another worker", attempt.job.id)
        except Exception:
            log.exception("Job %s will be tried again when its lease ends", attempt.job.id)
        finally:
            done.set()
            await renewing


async def _renew(attempt: Attempt, done: asyncio.Event) -> None:
    while not done.is_set():
        try:
            async with asyncio.timeout(attempt.timing.lease / 3):
                await done.wait()
        except TimeoutError:
            try:
                await attempt.save()
            except outbox.LeaseLostError:
                return
            except Exception:
                log.exception("Cannot renew the lease of job %s", attempt.job.id)


async def _try(attempt: Attempt, payload: Payload) -> None:
    job, timing = attempt.job, attempt.timing
    try:
        await perform(attempt, payload)
    except outbox.LeaseLostError:
        raise
    except LaterError as later:
        await _put_back(attempt, later.wait_s, None)
    except UserError as error:
        await _fail(attempt, payload, error.code, error.message)
    except RefusedError as refusal:
        moved = " The whole answer is in your direct message with runcompare." * await _redirect(
            attempt, payload
        )
        text = f"{replies.cannot_post(refusal.code)}{moved} {await _gist(attempt, payload)}".strip()
        await _fail(attempt, payload, str(refusal), text, channel_works=False)
    except SlackError as error:
        if time.time() - job.created_at > timing.give_up_after:
            await _fail(attempt, payload, str(error), replies.cannot_post(str(error)), channel_works=False)
            return
        tries = job.progress["tries"] = job.progress.get("tries", 0) + 1
        asked = error.wait_s if isinstance(error, BusyError) else None
        wait = asked or min(timing.first_retry * 2 ** min(tries - 1, 16), timing.longest_retry)
        log.warning("Job %s (%s) waits %.1f s: %s", job.id, job.kind, wait, error)
        await _put_back(attempt, wait, str(error))
    except Exception as error:
        faults = job.progress["faults"] = job.progress.get("faults", 0) + 1
        if faults < _TRIES_AFTER_A_FAULT:
            await _put_back(attempt, timing.first_retry, type(error).__name__)
        else:
            text = report_fault(error, f"doing job {job.id} ({job.kind})")
            await _fail(attempt, payload, type(error).__name__, text)


async def _put_back(attempt: Attempt, wait_s: float, error: str | None) -> None:
    async with attempt.context.database.write() as connection:
        await outbox.release(connection, attempt.job, wait_s, error)


async def _fail(
    attempt: Attempt, payload: Payload, error: str, text: str, *, channel_works: bool = True
) -> None:
    """Whoever was waiting is told: the asker in private, or else the channel."""
    job = attempt.job
    log.warning("Job %s (%s in %s) failed: %s", job.id, job.kind, job.channel, error)
    if isinstance(payload, Answer) and payload.asker:
        try:
            await attempt.slack.whisper(job.channel, payload.asker, replies.note(text))
        except SlackError as undelivered:
            log.warning("Cannot tell the asker of job %s: %s", job.id, undelivered)
    async with attempt.context.posting() as connection:
        await outbox.end(connection, job, "failed", error)
        if isinstance(payload, Summary) and not payload.asker and channel_works:
            note = Note(f"Run r{payload.run_ids[0]} has finished and is stored, but has no summary. {text}")
            await enqueue(connection, f"failed:{job.key}", job.channel, note, outbox.Priority.AUTOMATIC)


async def _redirect(attempt: Attempt, payload: Payload) -> bool:
    """Where the bot cannot post, the asker still gets the answer."""
    if not isinstance(payload, Summary | ShowTrend) or not payload.asker:
        return False
    try:
        direct = await attempt.slack.direct_channel(payload.asker.user)
    except SlackError:
        return False
    if direct != attempt.job.channel:
        async with attempt.context.posting() as connection:
            again = replace(payload, thread_ts=None)
            await enqueue(connection, f"direct:{attempt.job.key}", direct, again, outbox.Priority.COMMAND)
    return direct != attempt.job.channel


async def _gist(attempt: Attempt, payload: Payload) -> str:
    """What the post would have said."""
    if isinstance(payload, Note):
        return f"\n\n{payload.text}"
    if comparison_id := attempt.job.progress.get("comparison"):
        comparison = (await load(attempt.context, comparison_id)).comparison
        rating = [headline.rating(comparison)] if comparison.verdict else []
        return "\n".join(["\n", *rating, *headline.lines(comparison)])
    return ""
