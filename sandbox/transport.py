"""Delivers commands, clicks and events to the app, over Socket Mode or signed HTTP, as its manifest says."""

import asyncio
import hashlib
import hmac
import json
import random
import time
import uuid
from typing import NamedTuple
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from sandbox.blockkit import Json
from sandbox.workspace import APP_ID, Workspace


class UndeliveredError(Exception):
    """The app did not acknowledge. The message is Slack's error code for the cause."""


class Retry(NamedTuple):
    number: int
    timed_out: bool = True


class Transport:
    def __init__(self, workspace: Workspace, session: aiohttp.ClientSession) -> None:
        self._workspace = workspace
        self._session = session
        self.sockets: list[web.WebSocketResponse] = []
        self.verified_url: str | None = None
        """Over HTTP, events go only to an address that has answered Slack's challenge."""
        self._waiting: dict[str, asyncio.Future[Json]] = {}

    async def deliver(self, kind: str, payload: Json, retry: Retry | None = None) -> Json:
        """Send a payload and return the ack's body. `kind` is slash_commands, interactive or events_api."""
        socket_mode = self._workspace.manifest["settings"].get("socket_mode_enabled")
        try:
            async with asyncio.timeout(self._workspace.timings.acknowledgement):
                return await (self._over_socket if socket_mode else self._over_http)(kind, payload, retry)
        except TimeoutError:
            raise UndeliveredError("operation_timeout") from None
        except (aiohttp.ClientError, ConnectionError):
            raise UndeliveredError("dispatch_failed") from None

    async def accept(self, request: web.Request) -> web.WebSocketResponse:
        if request.query.get("ticket") != self._workspace.app_token:
            raise web.HTTPUnauthorized
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "connection_info": {"app_id": APP_ID}})
        self.sockets.append(socket)
        self._workspace.touch()
        try:
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    ack = frame.json()
                    waiting = self._waiting.get(ack.get("envelope_id"))
                    if waiting and not waiting.done():
                        waiting.set_result(ack.get("payload") or {})
        finally:
            self.sockets.remove(socket)
            self._workspace.touch()
        return socket

    async def recycle(self) -> None:
        """Ask the app to reconnect, as Slack does every few hours."""
        for socket in list(self.sockets):
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def close(self) -> None:
        for socket in list(self.sockets):
            await socket.close()

    async def _over_socket(self, kind: str, payload: Json, retry: Retry | None) -> Json:
        if not self.sockets:
            raise UndeliveredError("dispatch_failed")
        envelope_id = str(uuid.uuid4())
        self._waiting[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            envelope = {
                "envelope_id": envelope_id,
                "type": kind,
                "payload": payload,
                "accepts_response_payload": kind != "events_api",
            }
            if kind == "events_api":
                envelope["retry_attempt"] = retry.number if retry else 0
                envelope["retry_reason"] = "timeout" if retry else ""
            await random.choice(self.sockets).send_json(envelope)
            return await self._waiting[envelope_id]
        finally:
            del self._waiting[envelope_id]

    async def _over_http(self, kind: str, payload: Json, retry: Retry | None) -> Json:
        workspace, settings = self._workspace, self._workspace.manifest["settings"]
        if kind == "slash_commands":
            url, body = workspace.commands[payload["command"]].get("url"), urlencode(payload)
        elif kind == "events_api":
            url, body = settings["event_subscriptions"].get("request_url"), json.dumps(payload)
            if url != self.verified_url and payload["type"] != "url_verification":
                await self._verify(url)
        else:
            setting = "message_menu_options_url" if payload["type"] == "block_suggestion" else "request_url"
            url, body = settings["interactivity"].get(setting), urlencode({"payload": json.dumps(payload)})
        if not url:
            raise UndeliveredError("dispatch_failed")
        headers = signed_headers(workspace.signing_secret, body, int(time.time()))
        if kind == "events_api":
            headers["Content-Type"] = "application/json"
        if retry:
            headers["X-Slack-Retry-Num"] = str(retry.number)
            headers["X-Slack-Retry-Reason"] = "http_timeout" if retry.timed_out else "http_error"
        async with self._session.post(url, data=body, headers=headers) as response:
            if response.status != 200:
                raise UndeliveredError("dispatch_failed")
            text = await response.text()
        answer: Json = (
            json.loads(text) if text and response.content_type == "application/json" else {"text": text}
        )
        return answer if text else {}

    async def _verify(self, url: str) -> None:
        """Send the URL challenge, as Slack does when an admin presses Retry under Event Subscriptions."""
        challenge = str(uuid.uuid4())
        answer = await self._over_http(
            "events_api", {"type": "url_verification", "challenge": challenge}, None
        )
        if challenge not in (answer.get("challenge"), answer.get("text")):
            raise UndeliveredError("challenge_failed")
        self.verified_url = url


def signed_headers(secret: str, body: str, timestamp: int) -> dict[str, str]:
    signature = hmac.new(secret.encode(), f"v0:{timestamp}:{body}".encode(), hashlib.sha256).hexdigest()
    return {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": str(timestamp),
        "X-Slack-Signature": f"v0={signature}",
    }
