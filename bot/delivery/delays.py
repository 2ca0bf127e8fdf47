"""Tells people why their request is waiting, once for each request."""

import logging
import time
from collections.abc import Collection

import msgspec
from cachetools import TTLCache

from bot.delivery.slack import Slack, SlackError
from bot.jobs import Answer
from bot.views import replies
from storage.database import outbox
from storage.database.engine import Database
from storage.errors import StorageError

log = logging.getLogger(__name__)

# After this long, whoever asked has gone.
_TOLD_WITHIN_S = 1800


class Delays:
    """It keeps its record in memory, because the database may be the trouble."""

    def __init__(self, database: Database, slack: Slack, scheduling: outbox.Scheduling) -> None:
        self._database, self._slack, self._scheduling = database, slack, scheduling
        self._told: TTLCache[str, bool] = TTLCache(10_000, _TOLD_WITHIN_S)

    async def tell_waiting(
        self, lanes: Collection[int], patience_s: float, outage: StorageError | None
    ) -> None:
        """Tell those whose requests have not been started in these lanes."""
        now = time.time()
        async with self._database.read() as connection:
            awaited = await outbox.awaited(connection, self._scheduling, now - _TOLD_WITHIN_S)
        for job in awaited:
            if job.lane in lanes and not job.lease and now - job.created_at > patience_s:
                await self.tell(job, outage)

    async def tell(self, job: outbox.Job, outage: StorageError | None) -> None:
        payload = msgspec.convert(job.payload, Answer)
        if not payload.asker or job.key in self._told or time.time() - job.created_at > _TOLD_WITHIN_S:
            return
        self._told[job.key] = True
        cause = (
            f"runcompare's database {outage.trouble}"
            if outage
            else "runcompare is busy with earlier requests"
        )
        note = replies.note(f"{cause}. Yours is kept, and will be answered as soon as it can be.")
        try:
            await self._slack.post_ephemeral(job.channel, payload.asker, note, payload.private_thread)
        except SlackError as error:
            log.warning("Cannot tell the asker of job %s that it waits: %s", job.id, error)
