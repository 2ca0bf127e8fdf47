"""The job that fetches a run from a source."""

import time

from bot import jobs
from bot.delivery.attempt import Attempt, LaterError
from bot.runs import source_fetch
from storage.database import outbox
from storage.errors import NotFoundError

_MAX_WAIT_FOR_EARLIER_S = 3600


async def store_run(attempt: Attempt, payload: jobs.Fetch) -> None:
    """Fetch and store the run, after waiting up to an hour for earlier runs of the same source."""
    async with attempt.context.database.read() as connection:
        earlier = await outbox.waiting_before(connection, attempt.job)
    # A run stored ahead of an earlier one would get the wrong baseline, and become the earlier run's.
    blocked = any(
        other.payload["source"] == payload.source and other.error != "run_not_finished" for other in earlier
    )
    if blocked and time.time() - attempt.job.created_at < _MAX_WAIT_FOR_EARLIER_S:
        raise LaterError(attempt.timing.first_retry)
    try:
        await source_fetch.fetch(attempt.context, payload)
    except (NotFoundError, source_fetch.StillRunningError):
        # A run that polling found may have been overwritten or removed since, which is not an error.
        # One that is still running is watched, and gets another job.
        if payload.notified:
            raise
