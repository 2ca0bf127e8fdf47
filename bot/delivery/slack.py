"""A client for Slack's Web API that classifies every failure by whether a retry is safe."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import aiohttp
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.jobs import Asker, SlackFile
from bot.views.blocks import Json, Message

_EVENT_TYPE = "runcompare_post"
# Slack documents that a call with one of these errors may have partly succeeded.
_UNCLEAR = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_TEMPORARY = {
    "external_channel_migrating",
    "message_limit_exceeded",
    "org_login_required",
    "team_added_to_org",
    "update_failed",
}
# After one of these errors, Slack may accept fewer or simpler blocks. It treats a table as an attachment.
_BAD_CONTENT = {
    "attachment_payload_limit_exceeded",
    "invalid_attachments",
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_too_long",
    "slack_connect_file_link_sharing_blocked",
    "too_many_attachments",
}
_CLOCK_SKEW_S = 300
_SLOWEST_UPLOAD_BYTES_PER_S = 200_000


class File(NamedTuple):
    name: str
    title: str
    content: bytes | Path
    alt_text: str | None = None


class Installation(NamedTuple):
    workspace: str
    scopes: set[str]
    enterprise_id: str | None
    """The id of the Enterprise Grid organisation, if there is one."""


class Account(NamedTuple):
    is_guest: bool
    enterprise_id: str | None


class SlackError(Exception):
    pass


class RefusedError(SlackError):
    """Slack did nothing, and would refuse the same call again."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(f"{code} {detail}".strip())
        self.code = code
        self.bad_content = code in _BAD_CONTENT
        self.image_not_ready = code == "invalid_blocks" and "slack_file" in detail


class BusyError(SlackError):
    """Slack did nothing; the same call may work later."""

    def __init__(self, cause: str, wait_s: float | None = None, *, whole_channel: bool = False) -> None:
        super().__init__(cause)
        self.wait_s = wait_s
        self.whole_channel = whole_channel
        """Only the rate limit on posts applies to a channel. The other limits apply to an API method."""


class UnclearError(SlackError):
    """The call may or may not have taken effect."""


class Slack:
    def __init__(self, client: AsyncWebClient, session: aiohttp.ClientSession) -> None:
        """The client must have no retry handlers: the SDK's own retry sends a post twice."""
        self.client = client
        self.session = session
        self._view_locks = WeakValueDictionary[str, asyncio.Lock]()

    async def check_token(self) -> Installation:
        answer = await _call(self.client.auth_test())
        scopes = {name.lower(): value for name, value in answer.headers.items()}.get("x-oauth-scopes", "")
        granted = {scope.strip() for scope in scopes.split(",")}
        return Installation(str(answer["team"]), granted, answer.get("enterprise_id"))

    async def account_of(self, user: str) -> Account:
        """Look up a person. This needs the users:read scope, which an earlier installation may lack."""
        found = (await _call(self.client.users_info(user=user)))["user"]
        is_guest = bool(found.get("is_restricted") or found.get("is_ultra_restricted"))
        return Account(is_guest, (found.get("enterprise_user") or {}).get("enterprise_id"))

    async def socket_url(self, app_token: str) -> str:
        return str((await _call(self.client.apps_connections_open(app_token=app_token)))["url"])

    async def post(self, channel: str, message: Message, key: str, thread_ts: str | None = None) -> str:
        """Post a message and return its ts.

        Join a public channel if necessary, which `find` needs too.
        """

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

    async def permalink(self, channel: str, ts: str) -> str | None:
        """Return a message's address, or None if Slack does not give it at the first try."""
        with suppress(SlackError):
            return str(
                (await _call(self.client.chat_getPermalink(channel=channel, message_ts=ts)))["permalink"]
            )
        return None

    async def takes_posts(self, channel: str) -> bool:
        """Tell whether posting works in a channel, by sending an empty post, which Slack always refuses."""
        try:
            await _call(self.client.api_call("chat.postMessage", json={"channel": channel}))
        except SlackError as error:
            return isinstance(error, RefusedError)
        return True

    async def update(self, channel: str, ts: str, message: Message) -> None:
        await _call(self.client.chat_update(channel=channel, ts=ts, **message.fields))

    async def upload(self, file: File) -> str:
        """Upload the file's bytes and return its id.

        The file is not visible until `complete_upload`, so this is safe to repeat.
        """
        size = len(file.content) if isinstance(file.content, bytes) else file.content.stat().st_size
        target = await _call(
            self.client.files_getUploadURLExternal(filename=file.name, length=size, alt_txt=file.alt_text)
        )
        timeout = aiohttp.ClientTimeout(total=self.client.timeout + size / _SLOWEST_UPLOAD_BYTES_PER_S)
        try:
            with (
                BytesIO(file.content) if isinstance(file.content, bytes) else file.content.open("rb") as data
            ):
                async with self.session.post(
                    target["upload_url"], data=data, timeout=timeout, proxy=self.client.proxy
                ) as reply:
                    reply.raise_for_status()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise BusyError(f"upload failed: {type(error).__name__}") from None
        return str(target["file_id"])

    async def complete_upload(
        self,
        titles: Mapping[str, str],
        channel: str | None = None,
        thread_ts: str | None = None,
        note: Message | None = None,
    ) -> None:
        """Complete the uploads, and share them if a channel is given. `titles` maps file ids to titles.

        Without a channel, a file is not posted but can be shown in an image block.
        """
        files: list[Json] = [{"id": file_id, "title": title} for file_id, title in titles.items()]
        # Older SDKs put the blocks in the query string without encoding them as JSON.
        comment: Json = {"blocks": json.dumps(note.blocks)} if note else {}
        await _call(
            self.client.files_completeUploadExternal(
                files=files, channel_id=channel, thread_ts=thread_ts, **comment
            )
        )

    async def is_processed(self, file_id: str) -> bool:
        """Return whether Slack has detected the file's type.

        Until then, it refuses an image block with the file.
        """
        return bool((await _call(self.client.files_info(file=file_id)))["file"].get("filetype"))

    async def with_details(self, file: SlackFile) -> SlackFile:
        """Return the file with its name, URL and size, looking them up if Slack sent only the id."""
        if file.url or not file.id:
            return file
        info = (await _call(self.client.files_info(file=file.id)))["file"]
        return SlackFile(
            info.get("name") or file.name,
            info.get("url_private_download") or "",
            info.get("size") or 0,
            mimetype=info.get("mimetype") or "",
        )

    async def is_private(self, file: SlackFile, channel: str) -> bool:
        """Tell whether the channel that a file was sent in is private, or a group's direct message."""
        try:
            info = (await _call(self.client.files_info(file=file.id)))["file"] if file.id else {}
        except RefusedError:
            # The download fails too, and says why.
            return False
        return channel in (*info.get("groups", ()), *info.get("shares", {}).get("private", ()))

    async def validate(self, kind: str, payload: Json) -> None:
        """Check a payload with Slack's blocks.validate. `kind` is "message" or "view"."""
        await _call(self.client.api_call("blocks.validate", data={kind: json.dumps(payload)}))

    async def show_status(self, channel: str, thread_ts: str, status: str) -> None:
        """Show in a thread that the bot is at work, until it next posts there. A failure does not matter."""
        with suppress(SlackError):
            await _call(
                self.client.assistant_threads_setStatus(
                    channel_id=channel, thread_ts=thread_ts, status=status
                )
            )

    async def direct_channel(self, user: str) -> str:
        return str((await _call(self.client.conversations_open(users=user)))["channel"]["id"])

    async def publish_home(self, user: str, view: Json) -> None:
        await _call(self.client.views_publish(user_id=user, view=view))

    async def post_ephemeral(
        self, channel: str, asker: Asker, message: Message, thread_ts: str | None = None
    ) -> None:
        """Send a message that only the asker sees.

        The response_url is tried first: it works where the bot is not a member, but it soon expires.
        """
        if asker.response_url and not thread_ts:
            body = {
                **message.fields,
                "response_type": "ephemeral",
                "replace_original": False,
            }
            timeout = aiohttp.ClientTimeout(total=self.client.timeout)
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self.session.post(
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

    async def replace_view(self, view_id: str, view: Json) -> None:
        """Update a modal.

        No hash is sent: two quick clicks carry the same one, so Slack would drop the second.
        """
        try:
            await _call(self.client.views_update(view_id=view_id, view=view))
        except RefusedError as refusal:
            # The person has closed the modal.
            if refusal.code != "not_found":
                raise

    def view_lock(self, view_id: str) -> asyncio.Lock:
        """Return the lock to hold while answering a click in a modal, so that the last click's view wins."""
        return self._view_locks.setdefault(view_id, asyncio.Lock())

    async def find(
        self,
        channel: str,
        thread_ts: str | None,
        matches: Callable[[Json], bool],
        since: float,
        until: float = 0,
    ) -> Json | None:
        """Return a message of the channel or thread that matches, from about these times."""
        query: Json = {"channel": channel, "oldest": f"{since - _CLOCK_SKEW_S:.6f}", "limit": 200}
        query |= {"latest": f"{until + _CLOCK_SKEW_S:.6f}"} if until else {}
        query["include_all_metadata"] = True
        while True:
            try:
                page = await _call(
                    self.client.conversations_replies(ts=thread_ts, **query)
                    if thread_ts
                    else self.client.conversations_history(**query)
                )
            except RefusedError:
                # If the history cannot be read, a rare duplicate is better than a lost post.
                return None
            messages: list[Json] = page["messages"]
            if found := next(filter(matches, messages), None):
                return found
            query["cursor"] = (page["response_metadata"] or {}).get("next_cursor")
            if not query["cursor"]:
                return None


def key_of(message: Json) -> str | None:
    """Return the key of the job that posted a message."""
    key: str | None = message.get("metadata", {}).get("event_payload", {}).get("key")
    return key


async def _call(request: Awaitable[AsyncSlackResponse]) -> AsyncSlackResponse:
    try:
        return await request
    except SlackApiError as error:
        raise _classify_error(error.response) from None
    except aiohttp.ClientConnectorError as error:
        raise BusyError(f"cannot connect: {error}") from None
    except (aiohttp.ClientError, TimeoutError, SlackRequestError) as error:
        raise UnclearError(type(error).__name__) from None


def _classify_error(response: Any) -> SlackError:
    data = getattr(response, "data", None)
    data = data if isinstance(data, dict) else {}
    status = getattr(response, "status_code", None)
    code = data.get("error")
    if status == 429 or code in ("ratelimited", "rate_limited"):
        wait = {name.lower(): value for name, value in response.headers.items()}.get("retry-after", "")
        wait_s = float(wait) if str(wait).isdigit() else None
        return BusyError("rate limited", wait_s, whole_channel=response.api_url.endswith("chat.postMessage"))
    if code in _TEMPORARY:
        return BusyError(code)
    if status != 200 or not code or code in _UNCLEAR:
        return UnclearError(f"HTTP {status} {code or ''}".strip())
    details = [*data.get("errors", ()), *data.get("response_metadata", {}).get("messages", ())]
    return RefusedError(code, "; ".join(map(str, details)))
