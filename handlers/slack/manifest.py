"""The Slack app's manifest."""

import json
from typing import Any
from urllib.parse import quote, urlencode

from storage.errors import UserError

# docs/setup.md gives the reason for each.
SCOPES = ("commands", "chat:write", "files:write", "channels:join", "channels:history", "groups:history")


def manifest(command: str, url: str | None) -> dict[str, Any]:
    """For HTTP mode at `url`, or else for Socket Mode."""
    if url and not url.startswith(("https://", "http://")):
        raise UserError(
            "usage", "--url must be the service's public address, such as https://compare.example.com."
        )
    endpoint = url and url.rstrip("/").removesuffix("/slack/events") + "/slack/events"
    slash_command = {
        "command": command,
        "description": "Compare evaluation runs",
        "usage_hint": "run-a run-b | list | pin | subscribe | help",
        "should_escape": False,
    }
    return {
        "display_information": {
            "name": "runcompare",
            "description": "Compares LLM evaluation runs and says whether anything really changed",
        },
        "features": {
            "bot_user": {"display_name": "runcompare", "always_online": False},
            "slash_commands": [slash_command | ({"url": endpoint} if endpoint else {})],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "socket_mode_enabled": not endpoint,
            "interactivity": {"is_enabled": True, **({"request_url": endpoint} if endpoint else {})},
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def creation_link(app: dict[str, Any]) -> str:
    query = urlencode(
        {"new_app": 1, "manifest_json": json.dumps(app, separators=(",", ":"))}, quote_via=quote
    )
    return f"https://api.slack.com/apps?{query}"
