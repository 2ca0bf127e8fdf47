"""The /healthz, /readyz and /metrics endpoints, and the checks behind them."""

import asyncio
import logging
import shutil
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from tempfile import gettempdir
from typing import Any, Generic, TypeVar

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot import monitoring
from bot.context import Context
from bot.delivery import resend
from bot.delivery.slack import Slack, SlackError
from handlers.api.middleware import api_middleware
from handlers.api.query import token_of
from handlers.api.slots import UploadSlots
from handlers.startup.tokens import Token
from storage.database import facts
from storage.errors import ForbiddenError, StorageError

log = logging.getLogger(__name__)

_Answer = TypeVar("_Answer")
_CHECK_TIMEOUT_S = 3
_LEAST_FREE_BYTES = 1024 * 1024
_FULL_AFTER_A_FAILURE_S = 60
_TROUBLES = {
    "disk_full": "A disk is full",
    "database_locked": "The database is locked",
    "database_unreachable": "The database cannot be reached",
    "upload_slots_full": "All slots for uploads are taken",
}


class _Check(Generic[_Answer]):
    """A check whose answer is shared for a while, because /readyz needs no token."""

    def __init__(
        self, check: Callable[[], Coroutine[Any, Any, _Answer]], lasts_s: float, too_slow: _Answer
    ) -> None:
        self._check, self._lasts_s, self._too_slow = check, lasts_s, too_slow
        self._task: asyncio.Task[_Answer] | None = None
        self._started_at = 0.0

    async def answer(self) -> _Answer:
        if not self._task or (self._task.done() and time.monotonic() - self._started_at > self._lasts_s):
            self._task, self._started_at = asyncio.create_task(self._check()), time.monotonic()
        task = self._task
        await asyncio.wait([task], timeout=max(self._started_at + _CHECK_TIMEOUT_S - time.monotonic(), 0))
        return task.result() if task.done() else self._too_slow

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])


class Health:
    def __init__(self, context: Context, slack: Slack, slots: UploadSlots) -> None:
        self._context, self._slack, self._slots = context, slack, slots
        self._slack_check = _Check(self._check_slack, 20, False)
        self._database_check = _Check[str | None](self._check_database, 1, "database_locked")
        self._logged: list[str] = []
        self.is_connected: Callable[[], Awaitable[bool]] | None = None
        """In Socket Mode, this reports whether the socket is connected."""

    def register(self, app: web.Application, tokens: Sequence[Token]) -> None:
        guarded = api_middleware(tokens)

        async def scrape(request: web.Request) -> web.StreamResponse:
            return await guarded(request, self._metrics)

        app.add_routes(
            [web.get("/healthz", self._alive), web.get("/readyz", self._ready), web.get("/metrics", scrape)]
        )

    async def watch_forever(self, every_s: float) -> None:
        """Log trouble even if nobody asks."""
        try:
            while True:
                await asyncio.sleep(every_s)
                await self._troubles()
        finally:
            await self._database_check.close()

    async def _alive(self, _request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def _ready(self, _request: web.Request) -> web.Response:
        troubles, slack = await asyncio.gather(self._troubles(), self._slack_check.answer())
        slack = slack and (not self.is_connected or await self.is_connected())
        ready = slack and not troubles
        body = {
            "status": "ok" if ready else "unavailable",
            "database": await self._database_check.answer() is None,
            "slack": slack,
            **({"troubles": troubles} if troubles else {}),
        }
        return web.json_response(body, status=200 if ready else 503)

    async def _metrics(self, request: web.Request) -> web.Response:
        if token_of(request).is_limited:
            raise ForbiddenError("forbidden", "The metrics need a token that is not limited.")
        await asyncio.gather(self._troubles(), resend.update_gauges(self._context))
        return web.Response(
            body=generate_latest(monitoring.REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    async def _troubles(self) -> list[str]:
        """Return what keeps the service from working, and bring the gauges and the log up to date with it."""
        found = {await self._database_check.answer()}
        found |= {"disk_full"} if self._is_disk_full() else set()
        found |= {"upload_slots_full"} if self._slots.exhausted else set()
        monitoring.UPLOADS.set(self._slots.taken)
        for kind, text in _TROUBLES.items():
            monitoring.TROUBLE.labels(kind).set(kind in found)
            if (kind in found) != (kind in self._logged):
                log.warning("%s (%s)" if kind in found else "No longer so: %s (%s)", text, kind)
        self._logged = [kind for kind in _TROUBLES if kind in found]
        return list(self._logged)

    def _is_disk_full(self) -> bool:
        database = self._context.database
        full = database.was_full_within(_FULL_AFTER_A_FAILURE_S)
        for name, folder in (("temporary", gettempdir()), ("database", database.path)):
            with suppress(OSError):
                if folder:
                    monitoring.DISK_FREE.labels(name).set(free := shutil.disk_usage(folder).free)
                    full |= free < _LEAST_FREE_BYTES
        return full

    async def _check_database(self) -> str | None:
        """Try to write, since a database that is locked or full can still be read."""
        try:
            async with self._context.database.write() as connection:
                await facts.put(connection, "write_check", time.time())
        except StorageError as outage:
            return (
                "disk_full" if outage.full else "database_locked" if outage.locked else "database_unreachable"
            )
        except Exception:
            log.exception("The database cannot be written")
            return "database_unreachable"
        return None

    async def _check_slack(self) -> bool:
        with suppress(SlackError, TimeoutError):
            async with asyncio.timeout(_CHECK_TIMEOUT_S):
                return bool(await self._slack.check_token())
        return False
