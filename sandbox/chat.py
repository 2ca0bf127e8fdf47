"""Implements the Web API's methods for messages, conversations and sharing uploaded files."""

import copy
import time
from typing import Any

from sandbox import attention, blockkit, files
from sandbox.blockkit import Json
from sandbox.workspace import BOT_ID, BOT_USER, ApiError, Channel, Workspace, with_ids

_LONGEST_EDIT = 4000
_LONGEST_TEXT = 40_000
_HISTORY_SCOPES = {"public": "channels:history", "private": "groups:history", "im": "im:history"}


def require_scope(workspace: Workspace, scope: str) -> None:
    if scope not in workspace.scopes:
        raise ApiError("missing_scope", needed=scope, provided=",".join(workspace.scopes))


def content(workspace: Workspace, arguments: Json, too_long: str = "msg_blocks_too_long") -> Json:
    """Return a message's text and blocks. Raise ApiError if Slack would refuse them."""
    blocks, text = arguments.get("blocks") or [], arguments.get("text") or ""
    if not blocks and not text:
        raise ApiError("no_text")
    if problems := blockkit.message_problems(blocks):
        workspace.invalid += problems
        raise _invalid_blocks(problems)
    if blockkit.text_length(blocks) > blockkit.MAX_MESSAGE_TEXT:
        workspace.invalid.append(too_long)
        raise ApiError(too_long)
    if problems := files.image_problems(workspace, blocks, "/blocks"):
        raise _invalid_blocks(problems)
    workspace.pings += attention.pings(arguments)
    workspace.unfurls += attention.unfurls(arguments)
    return {"text": text[:_LONGEST_TEXT], "blocks": with_ids(copy.deepcopy(blocks))}


def from_bot(workspace: Workspace, channel: Channel, **fields: Any) -> Json:
    message = workspace.add_message(channel, user=BOT_USER, bot_id=BOT_ID, **fields)
    if channel.user and "visible_to" not in message:
        workspace.on_event("message.im", direct_event(channel, message))
    return message


def direct_event(channel: Channel, message: Json) -> Json:
    """Build the event for a direct message. An app gets one for every such message, including its own."""
    return {**message, "channel": channel.id, "channel_type": "im", "event_ts": message["ts"]}


def privately(workspace: Workspace, channel: Channel, user: str, shown: Json, thread_ts: object) -> Json:
    thread = channel.thread_of(thread_ts)
    message = from_bot(workspace, channel, **shown, visible_to=user, thread_ts=thread)
    if thread and not channel.replies(thread):
        workspace.unseen.append(channel.messages.pop())
    return message


def post_message(workspace: Workspace, arguments: Json) -> Json:
    target = str(arguments.get("channel"))
    if target in workspace.users:
        target = workspace.direct_channel(target).id
    channel = _writable(workspace, target, allow_non_member="chat:write.public" in workspace.scopes)
    metadata = arguments.get("metadata")
    if metadata is not None and not (
        isinstance(metadata, dict) and {"event_type", "event_payload"} <= set(metadata)
    ):
        raise ApiError("invalid_metadata_format")
    thread_ts = channel.thread_of(arguments.get("thread_ts"))
    message = from_bot(
        workspace, channel, **content(workspace, arguments), thread_ts=thread_ts, metadata=metadata
    )
    for file in files.images_in(workspace, message):
        file.posted = True
    channel.statuses.pop(thread_ts or "", None)
    return {"channel": channel.id, "ts": message["ts"], "message": message}


def set_status(workspace: Workspace, arguments: Json) -> Json:
    channel = _writable(workspace, arguments.get("channel_id"))
    if not (thread_ts := channel.thread_of(arguments.get("thread_ts"))):
        raise ApiError("invalid_thread_ts")
    channel.statuses[thread_ts] = str(arguments.get("status") or "")
    return {}


def post_ephemeral(workspace: Workspace, arguments: Json) -> Json:
    channel = _writable(workspace, arguments.get("channel"))
    user = str(arguments.get("user"))
    if user not in workspace.users or channel.user not in (None, user):
        raise ApiError("user_not_in_channel")
    message = privately(workspace, channel, user, content(workspace, arguments), arguments.get("thread_ts"))
    return {"message_ts": message["ts"]}


def update(workspace: Workspace, arguments: Json) -> Json:
    channel = _visible(workspace, arguments.get("channel"))
    message = channel.find(arguments.get("ts"))
    if message is None or "visible_to" in message:
        raise ApiError("message_not_found")
    if message.get("bot_id") != BOT_ID:
        raise ApiError("cant_update_message")
    if blockkit.length(arguments.get("text") or "") > _LONGEST_EDIT:
        workspace.invalid.append("msg_too_long")
        raise ApiError("msg_too_long")
    previous = dict(message)
    message.update(content(workspace, {"blocks": message["blocks"], **arguments}, "msg_too_long"))
    workspace.broken_images += [file.id for file in files.images_in(workspace, message) if not file.posted]
    if channel.user:
        change = {"type": "message", "subtype": "message_changed", "hidden": True, "ts": f"{time.time():.6f}"}
        change |= {"message": message, "previous_message": previous}
        workspace.on_event("message.im", direct_event(channel, change))
    workspace.touch()
    return {"channel": channel.id, "ts": message["ts"]}


def permalink(workspace: Workspace, arguments: Json) -> Json:
    channel = _visible(workspace, arguments.get("channel"))
    message = channel.find(arguments.get("message_ts"))
    if message is None or "visible_to" in message:
        raise ApiError("message_not_found")
    link = f"{workspace.base_url}/archives/{channel.id}/p{message['ts'].replace('.', '')}"
    if "thread_ts" in message:
        link += f"?thread_ts={message['thread_ts']}&cid={channel.id}"
    return {"channel": channel.id, "permalink": link}


def open_direct(workspace: Workspace, arguments: Json) -> Json:
    users = str(arguments.get("users") or "").split(",")
    if users == [""]:
        raise ApiError("users_list_not_supplied")
    if len(users) > 1:
        raise ApiError("missing_scope", needed="mpim:write", provided=",".join(workspace.scopes))
    if users[0] not in workspace.users:
        raise ApiError("user_not_found")
    return {"channel": {"id": workspace.direct_channel(users[0]).id}}


def join(workspace: Workspace, arguments: Json) -> Json:
    channel = _visible(workspace, arguments.get("channel"))
    if channel.archived:
        raise ApiError("is_archived")
    if channel.kind != "public":
        raise ApiError("method_not_supported_for_channel_type")
    channel.has_bot = True
    workspace.touch()
    return {"channel": {"id": channel.id, "name": channel.name}}


def history(workspace: Workspace, arguments: Json) -> Json:
    return _page(_readable(workspace, arguments).posts[::-1], arguments)


def replies(workspace: Workspace, arguments: Json) -> Json:
    channel = _readable(workspace, arguments)
    parent = channel.find(arguments.get("ts"))
    if parent is None:
        raise ApiError("thread_not_found")
    return _page([parent, *channel.replies(parent["ts"])], arguments)


def complete_upload(workspace: Workspace, arguments: Json) -> Json:
    entries = arguments.get("files") or ()
    named = [workspace.files.get(entry["id"]) for entry in entries]
    uploaded = [file for file in named if file and file.data is not None and file.ready_at is None]
    if not named or len(uploaded) < len(named):
        raise ApiError("file_not_found")
    channel = _writable(workspace, arguments["channel_id"]) if arguments.get("channel_id") else None
    comment = arguments.get("initial_comment")
    caption = {"text": comment} if comment else {"blocks": arguments.get("blocks")}
    shown = content(workspace, caption) if channel and any(caption.values()) else {"text": "", "blocks": []}
    for file, entry in zip(uploaded, entries, strict=True):
        file.ready_at = time.time() + workspace.timings.image_delay
        file.title, file.shared_in, file.posted = entry.get("title"), channel, bool(channel)
    described = [files.describe(workspace, file) for file in uploaded]
    if channel:
        thread_ts = channel.thread_of(arguments.get("thread_ts"))
        from_bot(workspace, channel, **shown, subtype="file_share", files=described, thread_ts=thread_ts)
    return {"files": described}


def _invalid_blocks(problems: list[str]) -> ApiError:
    messages = [f"[ERROR] {problem}" for problem in problems]
    return ApiError("invalid_blocks", errors=problems, response_metadata={"messages": messages})


def _visible(workspace: Workspace, channel_id: object) -> Channel:
    channel = workspace.channels.get(str(channel_id))
    if channel is None or (channel.kind != "public" and not channel.has_bot):
        raise ApiError("channel_not_found")
    return channel


def _writable(workspace: Workspace, channel_id: object, *, allow_non_member: bool = False) -> Channel:
    channel = _visible(workspace, channel_id)
    if channel.archived:
        raise ApiError("is_archived")
    if channel.user and not workspace.has_tab("messages"):
        raise ApiError("messages_tab_disabled")
    if not channel.has_bot and not allow_non_member:
        raise ApiError("not_in_channel")
    return channel


def _readable(workspace: Workspace, arguments: Json) -> Channel:
    channel = _visible(workspace, arguments.get("channel"))
    require_scope(workspace, _HISTORY_SCOPES[channel.kind])
    if not channel.has_bot:
        raise ApiError("not_in_channel")
    return channel


def _page(messages: list[Json], arguments: Json) -> Json:
    oldest, latest = float(arguments.get("oldest") or 0), float(arguments.get("latest") or "inf")
    messages = [message for message in messages if oldest < float(message["ts"]) < latest]
    start = int(arguments.get("cursor") or 0)
    end = start + min(int(arguments.get("limit") or 100), 999)
    page = copy.deepcopy(messages[start:end])
    if arguments.get("include_all_metadata") not in ("1", "true", True):
        for message in page:
            message.get("metadata", {}).pop("event_payload", None)
    more = end < len(messages)
    return {
        "messages": page,
        "has_more": more,
        "response_metadata": {"next_cursor": str(end) if more else ""},
    }
