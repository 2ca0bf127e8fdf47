"""Slack's Web API, with every failure sorted by what is safe to do next."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Container, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from bot.delivery.jobs import Asker, SlackFile
from bot.views.blocks import Json, Message
from storage.errors import UnusableError
from storage.formats.limits import MEGABYTE, too_large
from storage.text import shorten

_EVENT_TYPE = "runcompare_post"
# Slack says of these that the call may have partly succeeded.
_UNCLEAR = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_CLOCK_SKEW_S = 300
_FILE_HOST = URL("https://files.slack.com")
_SLOWEST_UPLOAD = 200_000
"""Bytes a second."""


class File(NamedTuple):
    name: str
    title: str
    content: bytes | Path
    alt_text: str | None = None


class SlackError(Exception):
    pass


class RefusedError(SlackError):
    """Slack did nothing, and would refuse the same call again."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(f"{code} {detail}".strip())
        self.code = code
        self.image_not_ready = code == "invalid_blocks" and "slack_file" in detail


class BusyError(SlackError):
    """Slack did nothing; the same call may work later."""

    def __init__(self, cause: str, wait_s: float | None = None) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


class UnclearError(SlackError):
    """Slack may or may not have done it."""


class Slack:
    def __init__(self, client: AsyncWebClient, session: aiohttp.ClientSession) -> None:
        """The client must have no retry handlers: the SDK's own retry sends a post twice."""
        self.client = client
        self._session = session

    async def check_token(self) -> tuple[str, set[str]]:
        """Returns the workspace's name, and the token's scopes."""
        answer = await _call(self.client.auth_test())
        scopes = {name.lower(): value for name, value in answer.headers.items()}.get("x-oauth-scopes", "")
        return str(answer["team"]), {scope.strip() for scope in scopes.split(",")}

    async def socket_url(self, app_token: str) -> str:
        return str((await _call(self.client.apps_connections_open(app_token=app_token)))["url"])

    async def post(self, channel: str, message: Message, key: str, thread_ts: str | None = None) -> str:
        """Returns the message's ts. Joins a public channel if need be, which `find` also depends on."""

        def send() -> Awaitable[AsyncSlackResponse]:
            return self.client.chat_postMessage(
                channel=channel,
                thread_ts=thread_ts,
                metadata={"event_type": _EVENT_TYPE, "event_payload": {"key": key}},
                **message.fields,
            )

        try:
            return str((await _call(send()))["ts"])
        except RefusedError as refusal:
            if refusal.code != "not_in_channel":
                raise
        with suppress(RefusedError):
            await _call(self.client.conversations_join(channel=channel))
        return str((await _call(send()))["ts"])

    async def find_post(
        self, channel: str, key: str, since: float, thread_ts: str | None = None
    ) -> str | None:
        def ours(message: Json) -> bool:
            return bool(message.get("metadata", {}).get("event_payload", {}).get("key") == key)

        return await self._find(channel, ours, since, thread_ts)

    async def find_file(
        self, channel: str, file_ids: Container[str], since: float, thread_ts: str | None
    ) -> str | None:
        def ours(message: Json) -> bool:
            return any(file.get("id") in file_ids for file in message.get("files", ()))

        return await self._find(channel, ours, since, thread_ts)

    async def update(self, channel: str, ts: str, message: Message) -> None:
        await _call(self.client.chat_update(channel=channel, ts=ts, **message.fields))

    async def stage(self, file: File) -> str:
        """Sends the bytes, and returns the file's id.

        Nobody sees it until `release`, so this is safe to repeat.
        """
        size = len(file.content) if isinstance(file.content, bytes) else file.content.stat().st_size
        place = await _call(
            self.client.files_getUploadURLExternal(filename=file.name, length=size, alt_txt=file.alt_text)
        )
        timeout = aiohttp.ClientTimeout(total=self.client.timeout + size / _SLOWEST_UPLOAD)
        try:
            with (
                BytesIO(file.content) if isinstance(file.content, bytes) else file.content.open("rb") as data
            ):
                async with self._session.post(
                    place["upload_url"], data=data, timeout=timeout, proxy=self.client.proxy
                ) as reply:
                    reply.raise_for_status()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise BusyError(f"upload failed: {type(error).__name__}") from None
        return str(place["file_id"])

    async def release(
        self,
        titles: Mapping[str, str],
        channel: str | None = None,
        thread_ts: str | None = None,
        note: Message | None = None,
    ) -> None:
        """`titles` is by file id.

        Without a channel a file is not posted, and can be shown in an image block.
        """
        files: list[Json] = [{"id": file_id, "title": title} for file_id, title in titles.items()]
        # Older SDKs put the blocks in the query string as they are.
        said: Json = {"blocks": json.dumps(note.blocks)} if note else {}
        await _call(
            self.client.files_completeUploadExternal(
                files=files, channel_id=channel, thread_ts=thread_ts, **said
            )
        )

    async def described(self, file: SlackFile) -> SlackFile:
        if file.url or not file.id:
            return file
        told = (await _call(self.client.files_info(file=file.id)))["file"]
        return SlackFile(
            told.get("name") or file.name, told.get("url_private_download") or "", told.get("size") or 0
        )

    async def download(self, file: SlackFile, path: Path, max_bytes: int) -> None:
        """The token goes only to Slack's file host, or to SLACK_API_URL's, and follows no redirect."""
        name, url, api = shorten(file.name, 80), URL(file.url), URL(self.client.base_url)
        own = _FILE_HOST if api.host == "slack.com" else api
        if (url.scheme, url.host, url.port) != (own.scheme, own.host, own.port) or url.user:
            raise UnusableError("unreadable", f"{name} is not stored in Slack. Attach the file itself.")
        if file.size > max_bytes:
            raise too_large(max_bytes)
        headers, timeout = (
            {"Authorization": f"Bearer {self.client.token}"},
            aiohttp.ClientTimeout(sock_connect=15, sock_read=60),
        )
        try:
            async with self._session.get(
                url, headers=headers, timeout=timeout, allow_redirects=False, proxy=self.client.proxy
            ) as reply:
                if reply.status == 429 or reply.status >= 500:
                    raise BusyError(f"download: HTTP {reply.status}")
                # Slack answers a token that may not read the file with its sign-in page.
                if reply.status != 200 or reply.content_type == "text/html":
                    raise UnusableError(
                        "unreadable",
                        f"Slack gave a web page in place of {name}. Send a result file; if that is one, "
                        "the app needs the files:read scope.",
                    )
                with path.open("wb") as copy:
                    async for data in reply.content.iter_chunked(MEGABYTE):
                        if copy.tell() + len(data) > max_bytes:
                            raise too_large(max_bytes)
                        await asyncio.to_thread(copy.write, data)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise BusyError(f"download: {type(error).__name__}") from None

    async def validate(self, kind: str, payload: Json) -> None:
        """By Slack's own check. `kind` is message or view."""
        await _call(self.client.api_call("blocks.validate", data={kind: json.dumps(payload)}))

    async def direct_channel(self, user: str) -> str:
        return str((await _call(self.client.conversations_open(users=user)))["channel"]["id"])

    async def publish_home(self, user: str, view: Json) -> None:
        await _call(self.client.views_publish(user_id=user, view=view))

    async def whisper(
        self, channel: str, asker: Asker, message: Message, thread_ts: str | None = None
    ) -> None:
        """Only the asker sees it. A response_url works where the bot is no member, but soon expires."""
        if asker.response_url and not thread_ts:
            body = {
                **message.fields,
                "response_type": "ephemeral",
                "replace_original": False,
            }
            timeout = aiohttp.ClientTimeout(total=self.client.timeout)
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._session.post(
                    asker.response_url, json=body, timeout=timeout, proxy=self.client.proxy
                ) as reply:
                    if reply.status == 200:
                        return
        await _call(
            self.client.chat_postEphemeral(
                channel=channel, user=asker.user, thread_ts=thread_ts, **message.fields
            )
        )

    async def open_view(self, trigger_id: str, view: Json, *, on_top: bool) -> Json:
        method = self.client.views_push if on_top else self.client.views_open
        opened: Json = (await _call(method(trigger_id=trigger_id, view=view)))["view"]
        return opened

    async def replace_view(self, old: Json, view: Json) -> Json | None:
        """Returns the view as it now stands. Without a hash in `old`, it replaces whatever is there."""
        try:
            shown: Json = (
                await _call(self.client.views_update(view_id=old["id"], hash=old.get("hash"), view=view))
            )["view"]
        except RefusedError as refusal:
            # A later click has won, or the person has closed the modal.
            if refusal.code not in ("hash_conflict", "not_found"):
                raise
            return None
        return shown

    async def _find(
        self, channel: str, ours: Callable[[Json], bool], since: float, thread_ts: str | None
    ) -> str | None:
        query: Json = {"channel": channel, "oldest": f"{since - _CLOCK_SKEW_S:.6f}", "limit": 200}
        query["include_all_metadata"] = True
        while True:
            try:
                page = await _call(
                    self.client.conversations_replies(ts=thread_ts, **query)
                    if thread_ts
                    else self.client.conversations_history(**query)
                )
            except RefusedError:
                # Where history cannot be read, a rare duplicate is better than a loss.
                return None
            if found := next(filter(ours, page["messages"]), None):
                return str(found["ts"])
            query["cursor"] = (page["response_metadata"] or {}).get("next_cursor")
            if not query["cursor"]:
                return None


async def _call(request: Awaitable[AsyncSlackResponse]) -> AsyncSlackResponse:
    try:
        return await request
    except SlackApiError as error:
        raise _sorted(error.response) from None
    except aiohttp.ClientConnectorError as error:
        raise BusyError(f"cannot connect: {error}") from None
    except (aiohttp.ClientError, TimeoutError, SlackRequestError) as error:
        raise UnclearError(type(error).__name__) from None


def _sorted(response: Any) -> SlackError:
    data = getattr(response, "data", None)
    data = data if isinstance(data, dict) else {}
    status = getattr(response, "status_code", None)
    code = data.get("error")
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = {name.lower(): value for name, value in response.headers.items()}.get("retry-after", "")
        return BusyError("rate limited", float(wait) if str(wait).isdigit() else None)
    if status != 200 or not code or code in _UNCLEAR:
        return UnclearError(f"HTTP {status} {code or ''}".strip())
    details = [*data.get("errors", ()), *data.get("response_metadata", {}).get("messages", ())]
    return RefusedError(code, "; ".join(map(str, details)))
