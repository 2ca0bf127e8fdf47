"""Serves the Web API over HTTP: tokens, scopes, argument encodings, files, response URLs and faults."""

import asyncio
import json
import math
import time
from collections.abc import Callable

from aiohttp import web

from sandbox import blockkit, chat, files, modals
from sandbox.blockkit import Json
from sandbox.faults import Fault, Faults
from sandbox.workspace import BOT_ID, BOT_USER, TEAM_ID, ApiError, Workspace

_RESPONSE_URL_USES = 5
_SIGN_IN = "<!DOCTYPE html><html><head><title>Sign in</title></head><body>Sign in to Sandbox</body></html>"
_JSON_ARGUMENTS = ("blocks", "view", "metadata", "files")


def _auth_test(workspace: Workspace, _arguments: Json) -> Json:
    identity = {"team": "Sandbox", "team_id": TEAM_ID, "user_id": BOT_USER, "bot_id": BOT_ID}
    identity |= {"enterprise_id": workspace.enterprise_id} if workspace.enterprise_id else {}
    return {**identity, "url": workspace.base_url, "user": workspace.bot_name}


def _user_info(workspace: Workspace, arguments: Json) -> Json:
    user = str(arguments.get("user"))
    if user not in workspace.users:
        raise ApiError("user_not_found")
    found: Json = {"id": user, "name": workspace.users[user], "team_id": workspace.teams.get(user, TEAM_ID)}
    found |= dict.fromkeys(("is_restricted", "is_ultra_restricted"), user in workspace.guests)
    if workspace.enterprise_id and not workspace.is_outsider(user):
        found["enterprise_user"] = {"id": user, "enterprise_id": workspace.enterprise_id}
    return {"user": found}


def _open_connection(workspace: Workspace, _arguments: Json) -> Json:
    return {"url": f"{workspace.base_url.replace('http', 'ws', 1)}/socket?ticket={workspace.app_token}"}


def _validate(_workspace: Workspace, arguments: Json) -> Json:
    message, view = (
        json.loads(one) if isinstance(one, str) else one for one in map(arguments.get, ("message", "view"))
    )
    problems = (
        blockkit.view_problems(view, view["type"])
        if view
        else blockkit.message_problems((message or {}).get("blocks"))
    )
    if problems:
        raise ApiError("invalid_blocks", errors=problems)
    return {}


# Each method maps to its implementation and the scope that it always needs.
_METHODS: dict[str, tuple[Callable[[Workspace, Json], Json], str | None]] = {
    "auth.test": (_auth_test, None),
    "apps.connections.open": (_open_connection, None),
    "assistant.threads.setStatus": (chat.set_status, "chat:write"),
    "blocks.validate": (_validate, None),
    "chat.postMessage": (chat.post_message, "chat:write"),
    "chat.postEphemeral": (chat.post_ephemeral, "chat:write"),
    "chat.update": (chat.update, "chat:write"),
    "chat.getPermalink": (chat.permalink, None),
    "conversations.open": (chat.open_direct, "im:write"),
    "conversations.join": (chat.join, "channels:join"),
    "conversations.history": (chat.history, None),
    "conversations.replies": (chat.replies, None),
    "files.getUploadURLExternal": (files.start_upload, "files:write"),
    "files.completeUploadExternal": (chat.complete_upload, "files:write"),
    "files.info": (files.info, "files:read"),
    "users.info": (_user_info, "users:read"),
    "views.publish": (modals.publish_view, None),
    "views.open": (modals.open_view, None),
    "views.push": (modals.push_view, None),
    "views.update": (modals.update_view, None),
}


class WebApi:
    def __init__(self, workspace: Workspace, faults: Faults) -> None:
        self._workspace = workspace
        self._faults = faults
        self._called_at: dict[str, list[float]] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/api/{method}", self._call),
            web.post("/upload/{file}", self._upload),
            web.get(f"/files-{{host:pri|origin}}/{TEAM_ID}-{{file}}/{{name:.+}}", self._download),
            web.post("/respond/{key}", self._respond),
        ]

    async def _call(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        try:
            arguments = await _arguments(request)
        except ValueError:
            return web.json_response({"ok": False, "error": "invalid_json"})
        self._workspace.calls.append((method, arguments))
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or arguments.get("token")
        fault = self._faults.take(method, arguments) or self._rate_limit(method) or Fault(method)

        answer = self._answer(method, token, arguments) if fault.after_effect else None
        await asyncio.sleep(fault.delay_s)
        if fault.drop and request.transport:
            request.transport.abort()
            return web.Response()
        if fault.status == 429:
            headers = {"Retry-After": str(fault.retry_after_s)}
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)
        if fault.status:
            return web.Response(
                status=fault.status, text="<html>Server error</html>", content_type="text/html"
            )
        if fault.error:
            return web.json_response({"ok": False, "error": fault.error})
        answer = answer or self._answer(method, token, arguments)
        return web.json_response(answer, headers={"X-OAuth-Scopes": ",".join(self._workspace.scopes)})

    def _rate_limit(self, method: str) -> Fault | None:
        if method not in self._workspace.limits:
            return None
        now = time.time()
        recent = self._called_at[method] = [at for at in self._called_at.get(method, ()) if at > now - 60]
        if len(recent) >= self._workspace.limits[method]:
            return Fault(method, status=429, retry_after_s=math.ceil(min(recent, default=now) + 60 - now))
        recent.append(now)
        return None

    def _answer(self, method: str, token: object, arguments: Json) -> Json:
        workspace = self._workspace
        try:
            if method not in _METHODS:
                raise ApiError("unknown_method")
            if token not in (workspace.bot_token, workspace.app_token):
                raise ApiError("invalid_auth" if token else "not_authed")
            if (token == workspace.app_token) != (method == "apps.connections.open"):
                raise ApiError("not_allowed_token_type")
            perform, scope = _METHODS[method]
            if scope:
                chat.require_scope(workspace, scope)
            return {"ok": True, **perform(workspace, arguments)}
        except ApiError as error:
            return {"ok": False, "error": error.code, **error.extra}
        finally:
            workspace.touch()

    async def _upload(self, request: web.Request) -> web.Response:
        file, data = self._workspace.files.get(request.match_info["file"]), await request.read()
        if file is None or len(data) != file.length:
            raise web.HTTPBadRequest
        file.data = data
        return web.Response(text=f"OK - {len(data)}")

    async def _download(self, request: web.Request) -> web.Response:
        """Serve a file. As in Slack, an unauthorised request gets a sign-in page instead of an error."""
        workspace = self._workspace
        # Enterprise Grid redirects to another host, which needs the token too. Here it is another path.
        if workspace.enterprise_id and request.match_info["host"] == "pri":
            raise web.HTTPFound(request.raw_path.replace("/files-pri/", "/files-origin/", 1))
        file = files.readable(workspace, request.match_info["file"])
        signed_in = request.headers.get("Authorization") == f"Bearer {workspace.bot_token}"
        if not (file and signed_in and "files:read" in workspace.scopes):
            return web.Response(text=_SIGN_IN, content_type="text/html")
        return files.as_download(file)

    async def _respond(self, request: web.Request) -> web.Response:
        workspace = self._workspace
        url = workspace.response_urls.get(request.match_info["key"])
        if url is None or time.time() - url.issued_at > workspace.timings.response_url:
            return web.Response(status=404, text="expired_url")
        if url.uses >= _RESPONSE_URL_USES:
            return web.Response(status=404, text="used_url")
        url.uses += 1
        body = await request.json()
        workspace.calls.append(("response_url", body))
        try:
            content = chat.content(workspace, body)
        except ApiError as error:
            return web.Response(status=400, text=error.code)
        if url.clicked and body.get("replace_original", True):
            url.clicked.update(content)
            workspace.touch()
        elif body.get("response_type") == "in_channel":
            thread_ts = url.channel.thread_of(body.get("thread_ts"))
            chat.from_bot(workspace, url.channel, **content, thread_ts=thread_ts)
        else:
            chat.privately(workspace, url.channel, url.user, content, body.get("thread_ts"))
        return web.Response(text="ok")


async def _arguments(request: web.Request) -> Json:
    """Read a call's arguments. The SDK sends them as JSON, as a form or in the query string."""
    arguments: Json = dict(request.query)
    arguments |= (
        await request.json() if request.content_type == "application/json" else dict(await request.post())
    )
    for name in _JSON_ARGUMENTS:
        if isinstance(arguments.get(name), str):
            arguments[name] = json.loads(arguments[name])
    return arguments
