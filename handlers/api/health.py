"""/healthz, /readyz and /metrics."""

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
from handlers.api.middleware import guard
from storage.errors import StorageError

_PATIENCE_S = 3
_SLACK_EVERY_S = 20
"""Anyone may ask for /readyz, and must not spend Slack's rate limit by it."""


class Health:
    def __init__(self, context: Context, slack: Slack) -> None:
        self._context, self._slack = context, slack
        self._slack_answers: asyncio.Task[bool] | None = None
        self._asked_at = 0.0
        self.is_connected: Callable[[], Awaitable[bool]] | None = None
        """In Socket Mode."""

    def register(self, app: web.Application, tokens: Sequence[str]) -> None:
        guarded = guard(tokens)

        async def scrape(request: web.Request) -> web.StreamResponse:
            return await guarded(request, self._metrics)

        app.add_routes(
            [web.get("/healthz", self._alive), web.get("/readyz", self._ready), web.get("/metrics", scrape)]
        )

    async def _alive(self, _request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def _ready(self, _request: web.Request) -> web.Response:
        if self._slack_answers is None or time.monotonic() - self._asked_at > _SLACK_EVERY_S:
            self._slack_answers, self._asked_at = asyncio.create_task(self._ask_slack()), time.monotonic()
        database = await self._ask_database()
        slack = await asyncio.shield(self._slack_answers) and (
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

    async def _ask_database(self) -> bool:
        with suppress(StorageError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_S), self._context.database.read():
                return True
        return False

    async def _ask_slack(self) -> bool:
        with suppress(SlackError, TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                return bool(await self._slack.check_token())
        return False
