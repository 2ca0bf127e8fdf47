"""Opens the Slack Web API client, and explains how to fix a token that Slack refuses."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient

from bot.delivery.attempt import Timing
from bot.delivery.slack import Installation, RefusedError, Slack
from handlers.startup.settings import Settings
from storage.addresses import is_loopback
from storage.errors import UserError


def require_credentials(settings: Settings) -> None:
    if not settings.slack_bot_token:
        raise UserError(
            "bad_setting",
            "SLACK_BOT_TOKEN is not set. Create the Slack app with `runcompare manifest` and install it, "
            "or try `runcompare demo`, which needs no Slack.",
        )
    if not settings.slack_app_token and not settings.slack_signing_secret:
        raise UserError(
            "bad_setting", "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP."
        )


@asynccontextmanager
async def open_slack(settings: Settings, timing: Timing) -> AsyncIterator[Slack]:
    assert settings.slack_bot_token
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timing.send_timeout)) as session:
        client = AsyncWebClient(
            token=settings.slack_bot_token.get_secret_value(),
            base_url=settings.slack_api_url,
            timeout=timing.send_timeout,
            session=session,
            retry_handlers=[],
        )
        if is_loopback(settings.slack_api_url):
            client.proxy = None
        yield Slack(client, session)


async def check_bot_token(slack: Slack) -> Installation:
    try:
        return await slack.check_token()
    except RefusedError as refusal:
        raise UserError(
            "bad_setting",
            f"Slack refused SLACK_BOT_TOKEN ({refusal.code}). Copy the token that starts with xoxb- "
            "from the app's OAuth & Permissions page.",
        ) from None


async def socket_url(slack: Slack, app_token: str) -> str:
    try:
        return await slack.socket_url(app_token)
    except RefusedError as refusal:
        raise UserError(
            "bad_setting",
            f"Slack refused SLACK_APP_TOKEN ({refusal.code}). Make an app-level token with the "
            "connections:write scope on the app's Basic Information page.",
        ) from None
