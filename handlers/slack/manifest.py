"""Builds the Slack app's manifest."""

import json
from typing import Any
from urllib.parse import quote, urlencode

from bot.commands.table import usage_hint
from storage.errors import UserError

GUEST_SCOPE = "users:read"
# The README gives the reason for each scope.
SCOPES = (
    *("commands", "chat:write", "files:write", "channels:join", "channels:history", "groups:history"),
    *("app_mentions:read", "im:history", "im:write", "files:read", GUEST_SCOPE),
)
EVENTS = ("app_home_opened", "app_mention", "message.im")


def manifest(command: str, url: str | None) -> dict[str, Any]:
    """Build the manifest for HTTP mode at `url`, or for Socket Mode if there is no `url`."""
    if url and not url.startswith(("https://", "http://")):
        raise UserError(
            "usage", "--url must be the service's public address, such as https://compare.example.com."
        )
    endpoint = url and url.rstrip("/").removesuffix("/slack/events") + "/slack/events"

    def endpoint_as(*keys: str) -> dict[str, str]:
        return dict.fromkeys(keys, endpoint) if endpoint else {}

    slash_command = {
        "command": command,
        "description": "Compare evaluation runs or load tests",
        "usage_hint": usage_hint(),
        "should_escape": False,
    }
    return {
        "display_information": {
            "name": "runcompare",
            "description": (
                "Compares LLM evaluation runs and load tests, and says whether anything really changed"
            ),
        },
        "features": {
            "bot_user": {"display_name": "runcompare", "always_online": False},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [slash_command | endpoint_as("url")],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "socket_mode_enabled": not endpoint,
            "interactivity": {"is_enabled": True, **endpoint_as("request_url", "message_menu_options_url")},
            "event_subscriptions": {"bot_events": list(EVENTS), **endpoint_as("request_url")},
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def creation_link(app: dict[str, Any]) -> str:
    query = urlencode(
        {"new_app": 1, "manifest_json": json.dumps(app, separators=(",", ":"))}, quote_via=quote
    )
    return f"https://api.slack.com/apps?{query}"
