"""Simulates the Events API, with its retries. An event needs a subscription and a scope in the manifest."""

import asyncio
import copy
import secrets
import time
from collections.abc import Coroutine

from sandbox.blockkit import Json
from sandbox.transport import Retry, Transport, UndeliveredError
from sandbox.workspace import APP_ID, BOT_USER, TEAM_ID, Workspace, new_id

_SCOPES = {"app_mention": "app_mentions:read", "message.im": "im:history", "app_home_opened": None}


class Events:
    def __init__(self, workspace: Workspace, transport: Transport) -> None:
        self._workspace = workspace
        self._transport = transport
        self._running: set[asyncio.Task[None]] = set()
        self.sent: list[Json] = []
        """The payload of every event that a person caused. Echoes of the bot's own messages are left out."""
        workspace.on_event = self._echo

    def wanted(self, name: str) -> bool:
        subscribed = self._workspace.manifest["settings"].get("event_subscriptions", {}).get("bot_events", ())
        return name in subscribed and _SCOPES[name] in (None, *self._workspace.scopes)

    async def send(self, name: str, event: Json) -> None:
        """Send an event and return after the first attempt. A failure is retried, but not reported."""
        if self.wanted(name):
            self.sent.append(_callback(self._workspace, event))
            await self._attempt(self.sent[-1])

    async def redeliver(self, callback: Json | None = None, number: int = 1) -> None:
        """Send an event again, the last by default, as if its acknowledgement had been lost."""
        await self._transport.deliver("events_api", callback or self.sent[-1], Retry(number))

    async def close(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)

    def _echo(self, name: str, event: Json) -> None:
        if self.wanted(name):
            self._start(self._attempt(_callback(self._workspace, event)))

    async def _attempt(self, callback: Json, retry: Retry | None = None) -> None:
        waits, number = self._workspace.timings.event_retries, retry.number if retry else 0
        if retry:
            await asyncio.sleep(waits[number - 1])
        try:
            await self._transport.deliver("events_api", callback, retry)
        except UndeliveredError as error:
            if number < len(waits):
                self._start(self._attempt(callback, Retry(number + 1, str(error) == "operation_timeout")))

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)


def _callback(workspace: Workspace, event: Json) -> Json:
    installation = {
        "enterprise_id": workspace.enterprise_id,
        "team_id": TEAM_ID,
        "user_id": BOT_USER,
        "is_bot": True,
    }
    return {
        "type": "event_callback",
        "team_id": TEAM_ID,
        "api_app_id": APP_ID,
        "event": copy.deepcopy(event),
        "event_id": new_id("Ev"),
        "event_time": int(time.time()),
        "event_context": secrets.token_hex(12),
        "authorizations": [{**installation, "is_enterprise_install": False}],
        "is_ext_shared_channel": workspace.is_outsider(event.get("user", "")),
    }
