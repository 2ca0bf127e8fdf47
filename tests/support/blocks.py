"""Block Kit fragments and Slack clients for the sandbox's own tests."""

from contextlib import asynccontextmanager

import pytest
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_sdk.errors import SlackApiError


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text="hello", **fields):
    return {"type": "section", "text": plain(text), **fields}


def button(action_id="a", label="Go", **fields):
    return {"type": "button", "text": plain(label), "action_id": action_id, **fields}


def actions(*elements):
    return {"type": "actions", "elements": list(elements)}


def modal(*blocks, **fields):
    return {
        "type": "modal",
        "title": plain("Title"),
        "close": plain("Close"),
        "blocks": list(blocks),
        **fields,
    }


TABLE = {"type": "table", "rows": [[{"type": "raw_text", "text": "cell"}]]}


async def refusal(call):
    with pytest.raises(SlackApiError) as raised:
        await call
    return raised.value.response["error"]


@asynccontextmanager
async def connected(app, sandbox):
    handler = AsyncSocketModeHandler(app, sandbox.workspace.app_token)
    handler.client.proxy = None
    await handler.connect_async()
    try:
        await sandbox.workspace.until(lambda: sandbox.transport.sockets)
        yield sandbox.you
    finally:
        await handler.close_async()
