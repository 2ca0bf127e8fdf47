"""The /healthz, /readyz and /metrics endpoints."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot import monitoring
from bot.context import Context
from bot.delivery import resend
from bot.delivery.slack import Slack, SlackError
from handlers.api.middleware import api_middleware
from storage.errors import StorageError

_CHECK_TIMEOUT_S = 3
_SLACK_CHECK_INTERVAL_S = 20
"""/readyz needs no token, so its Slack check is cached to protect Slack's rate limit."""


class Health:
    def __init__(self, context: Context, slack: Slack) -> None:
        self._context, self._slack = context, slack
        self._slack_check: asyncio.Task[bool] | None = None
        self._checked_at = 0.0
        self.is_connected: Callable[[], Awaitable[bool]] | None = None
        """In Socket Mode, this reports whether the socket is connected."""

    def register(self, app: web.Application, tokens: Sequence[str]) -> None:
        guarded = api_middleware(tokens)

        async def scrape(request: web.Request) -> web.StreamResponse:
            return await guarded(request, self._metrics)

        app.add_routes(
            [web.get("/healthz", self._alive), web.get("/readyz", self._ready), web.get("/metrics", scrape)]
        )

    async def _alive(self, _request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def _ready(self, _request: web.Request) -> web.Response:
        if self._slack_check is None or time.monotonic() - self._checked_at > _SLACK_CHECK_INTERVAL_S:
            self._slack_check, self._checked_at = asyncio.create_task(self._check_slack()), time.monotonic()
        database = await self._check_database()
        slack = await asyncio.shield(self._slack_check) and (
            not self.is_connected or await self.is_connected()
        )
        ready = database and slack
        body = {"status": "ok" if ready else "unavailable", "database": database, "slack": slack}
        return web.json_response(body, status=200 if ready else 503)

    async def _metrics(self, _request: web.Request) -> web.Response:
        with suppress(StorageError):
            await resend.update_gauges(self._context)
        return web.Response(
            body=generate_latest(monitoring.REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    async def _check_database(self) -> bool:
        with suppress(StorageError, TimeoutError):
            async with asyncio.timeout(_CHECK_TIMEOUT_S), self._context.database.read():
                return True
        return False

    async def _check_slack(self) -> bool:
        with suppress(SlackError, TimeoutError):
            async with asyncio.timeout(_CHECK_TIMEOUT_S):
                return bool(await self._slack.check_token())
        return False
