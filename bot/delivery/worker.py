"""The worker, which claims jobs from the outbox and renews their leases while they run."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

from bot.access import context_for_channel
from bot.context import Context
from bot.delivery.attempt import Attempt, Timing
from bot.delivery.delays import Delays
from bot.delivery.outcomes import try_once
from bot.delivery.slack import Slack
from bot.delivery.tasks.registry import scheduling
from storage.database import outbox
from storage.database.outbox import Priority
from storage.errors import StorageError

log = logging.getLogger(__name__)

# This many jobs of each lane run at once. Runs are fetched one at a time to keep them in order.
_CONCURRENCY = {
    Priority.COMMAND: 4,
    Priority.FOLLOW_UP: 3,
    Priority.AUTOMATIC: 2,
    Priority.SLOW: 4,
    Priority.FETCH: 1,
    Priority.REPORT: 4,
    Priority.QUESTION: 4,
    Priority.SET_ASIDE: 1,
}


class Worker:
    def __init__(self, context: Context, slack: Slack, timing: Timing) -> None:
        self._context = context
        self._slack = slack
        self._timing = timing
        self._scheduling = scheduling(timing.pace)
        self._running: dict[asyncio.Task[None], outbox.Job] = {}
        self._stopped = asyncio.Event()
        self._delays = Delays(context.database, slack, self._scheduling)
        self._outage: StorageError | None = None

    async def run(self) -> None:
        """Run jobs until `stop` is called.

        Running jobs then get some time to finish, and the rest are released.
        """
        woken, watching = self._context.work_waiting, asyncio.create_task(self._watch())
        while not self._stopped.is_set():
            woken.clear()
            wait = self._timing.poll
            try:
                wait, self._outage = await self._start_due_jobs(), None
            except StorageError as outage:
                self._outage = outage
                log.warning("The database %s (%s); trying again", outage.trouble, outage)
            except Exception:
                log.exception("Cannot read the outbox; trying again")
            await _is_set_within(woken, wait)
        await watching
        if self._running:
            await asyncio.wait(self._running, timeout=self._timing.drain)
            await self._release_unfinished(dict(self._running))

    def stop(self) -> None:
        self._stopped.set()
        self._context.work_waiting.set()

    async def _watch(self) -> None:
        """Look out for a clock that has gone back, and for people who are kept waiting."""
        context, timing = self._context, self._timing
        while not await _is_set_within(self._stopped, timing.poll):
            try:
                held = set(_CONCURRENCY) - set(() if self._outage else self._free_lanes())
                if held:
                    await self._delays.tell_waiting(held, timing.patience, self._outage)
                async with context.database.read() as connection:
                    went_back = await outbox.clock_went_back(connection)
                if went_back:
                    log.warning("The clock has gone back, so the outbox's waits begin again")
                    async with context.outbox_transaction() as connection:
                        await outbox.follow_clock(connection)
            except StorageError:
                # The search for due jobs logs it.
                pass
            except Exception:
                log.exception("Cannot look at the waiting jobs; trying again")

    async def _start_due_jobs(self) -> float:
        """Start every due job whose lane has room, and return how long to sleep unless woken."""
        database, timing = self._context.database, self._timing
        while (lanes := self._free_lanes()) and not self._stopped.is_set():
            async with database.read() as connection:
                due = await outbox.next_due(connection, lanes, self._scheduling)
            if due is None:
                break
            if (wait := due - time.time()) > 0:
                return min(wait, timing.poll)
            async with database.write() as connection:
                job = await outbox.claim(connection, lanes, timing.lease, self._scheduling)
            if job:
                task = asyncio.create_task(self._run_job(job))
                self._running[task] = job
                task.add_done_callback(self._finished)
        return timing.poll

    def _free_lanes(self) -> list[int]:
        taken = Counter(job.lane for job in self._running.values())
        return [int(lane) for lane, limit in _CONCURRENCY.items() if taken[lane] < limit]

    def _finished(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        self._context.work_waiting.set()

    async def _run_job(self, job: outbox.Job) -> None:
        done = asyncio.Event()
        renewing = asyncio.create_task(
            _keep_lease(Attempt(self._context, self._slack, self._timing, job), done)
        )
        try:
            # A job sees only the runs that may be shown in its channel.
            context = await context_for_channel(self._context, job.channel) if job.channel else self._context
            await try_once(Attempt(context, self._slack, self._timing, job))
        except outbox.LeaseLostError:
            log.warning("Job %s was taken over by another worker", job.id)
        except StorageError as outage:
            log.warning(
                "The database %s (%s). Job %s goes on when its lease ends", outage.trouble, outage, job.id
            )
            await self._delays.tell(job, outage)
        except Exception:
            log.exception("Job %s will be tried again when its lease ends", job.id)
        finally:
            done.set()
            await renewing

    async def _release_unfinished(self, unfinished: dict[asyncio.Task[None], outbox.Job]) -> None:
        """Cancel and release unfinished jobs, so that another replica need not wait out their leases."""
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        for job in unfinished.values():
            with suppress(outbox.LeaseLostError, StorageError):
                async with self._context.database.write() as connection:
                    await outbox.release(connection, job, 0, None)


async def _keep_lease(attempt: Attempt, done: asyncio.Event) -> None:
    while not await _is_set_within(done, attempt.timing.lease / 3):
        try:
            await attempt.save()
        except outbox.LeaseLostError:
            return
        except Exception as error:
            log.warning("Cannot renew the lease of job %s: %s", attempt.job.id, type(error).__name__)


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
