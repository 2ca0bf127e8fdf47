"""The Web API's messages, conversations and files."""

import copy
import time
from typing import Any

from sandbox import attention, blockkit
from sandbox.blockkit import Json
from sandbox.workspace import BOT_ID, BOT_USER, ApiError, Channel, File, Workspace, new_id, with_ids

_LONGEST_EDIT = 4000
_LONGEST_TEXT = 40_000
_HISTORY_SCOPES = {"public": "channels:history", "private": "groups:history", "im": "im:history"}


def require_scope(workspace: Workspace, scope: str) -> None:
    if scope not in workspace.scopes:
        raise ApiError("missing_scope", needed=scope, provided=",".join(workspace.scopes))


def content(workspace: Workspace, arguments: Json) -> Json:
    """A message's text and blocks, if Slack would take them."""
    blocks, text = arguments.get("blocks") or [], arguments.get("text") or ""
    if not blocks and not text:
        raise ApiError("no_text")
    if problems := blockkit.message_problems(blocks):
        workspace.invalid += problems
        raise _invalid_blocks(problems)
    if blockkit.text_length(blocks) > blockkit.MAX_MESSAGE_TEXT:
        workspace.invalid.append("msg_blocks_too_long")
        raise ApiError("msg_blocks_too_long")
    for index, block in enumerate(blocks):
        if block["type"] == "image":
            file = workspace.files.get(block["slack_file"]["id"])
            if not (file and file.ready and file.is_image):
                raise _invalid_blocks([blockkit.problem("invalid slack file", f"/blocks/{index}/slack_file")])
    workspace.pings += attention.pings(arguments)
    workspace.unfurls += attention.unfurls(arguments)
    return {"text": text[:_LONGEST_TEXT], "blocks": with_ids(copy.deepcopy(blocks))}


def from_bot(workspace: Workspace, channel: Channel, **fields: Any) -> Json:
    return workspace.add_message(channel, user=BOT_USER, bot_id=BOT_ID, **fields)


def post_message(workspace: Workspace, arguments: Json) -> Json:
    channel = _writable(
        workspace, arguments.get("channel"), outsider_may="chat:write.public" in workspace.scopes
    )
    metadata = arguments.get("metadata")
    if metadata is not None and not (
        isinstance(metadata, dict) and {"event_type", "event_payload"} <= set(metadata)
    ):
        raise ApiError("invalid_metadata_format")
    thread_ts = arguments.get("thread_ts") if channel.find(arguments.get("thread_ts")) else None
    message = from_bot(
        workspace, channel, **content(workspace, arguments), thread_ts=thread_ts, metadata=metadata
    )
    return {"channel": channel.id, "ts": message["ts"], "message": message}


def post_ephemeral(workspace: Workspace, arguments: Json) -> Json:
    channel = _writable(workspace, arguments.get("channel"))
    if not arguments.get("user"):
        raise ApiError("user_not_in_channel")
    message = from_bot(workspace, channel, **content(workspace, arguments), visible_to=arguments["user"])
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
    message.update(content(workspace, {"blocks": message["blocks"], **arguments}))
    workspace.touch()
    return {"channel": channel.id, "ts": message["ts"]}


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


def start_upload(workspace: Workspace, arguments: Json) -> Json:
    if not arguments.get("filename") or not str(arguments.get("length", "")).isdigit():
        raise ApiError("invalid_arguments")
    file = File(new_id("F"), arguments["filename"], int(arguments["length"]))
    workspace.files[file.id] = file
    return {"file_id": file.id, "upload_url": f"{workspace.base_url}/upload/{file.id}"}


def complete_upload(workspace: Workspace, arguments: Json) -> Json:
    files = [workspace.files.get(entry["id"]) for entry in arguments.get("files") or ()]
    uploaded = [file for file in files if file and file.data is not None and file.ready_at is None]
    if not files or len(uploaded) < len(files):
        raise ApiError("file_not_found")
    channel = _writable(workspace, arguments["channel_id"]) if arguments.get("channel_id") else None
    for file in uploaded:
        file.ready_at = time.time() + workspace.timings.image_delay
    described = [{"id": file.id, "name": file.name} for file in uploaded]
    if channel:
        comment = arguments.get("initial_comment")
        caption = {"text": comment} if comment else {"blocks": arguments.get("blocks")}
        shown = content(workspace, caption) if any(caption.values()) else {"text": "", "blocks": []}
        from_bot(workspace, channel, **shown, files=described, thread_ts=arguments.get("thread_ts"))
    return {"files": described}


def _invalid_blocks(problems: list[str]) -> ApiError:
    messages = [f"[ERROR] {problem}" for problem in problems]
    return ApiError("invalid_blocks", errors=problems, response_metadata={"messages": messages})


def _visible(workspace: Workspace, channel_id: object) -> Channel:
    channel = workspace.channels.get(str(channel_id))
    if channel is None or (channel.kind != "public" and not channel.has_bot):
        raise ApiError("channel_not_found")
    return channel


def _writable(workspace: Workspace, channel_id: object, *, outsider_may: bool = False) -> Channel:
    channel = _visible(workspace, channel_id)
    if channel.archived:
        raise ApiError("is_archived")
    if not channel.has_bot and not outsider_may:
        raise ApiError("not_in_channel")
    return channel


def _readable(workspace: Workspace, arguments: Json) -> Channel:
    channel = _visible(workspace, arguments.get("channel"))
    require_scope(workspace, _HISTORY_SCOPES[channel.kind])
    if not channel.has_bot:
        raise ApiError("not_in_channel")
    return channel


def _page(messages: list[Json], arguments: Json) -> Json:
    messages = [message for message in messages if float(message["ts"]) > float(arguments.get("oldest") or 0)]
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
