"""Mentions, direct messages, the files that come with them, and the Home tab."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from slack_bolt.async_app import AsyncApp, AsyncBoltContext

from bot.access import context_for_channel
from bot.commands.arguments import strip_markup
from bot.commands.dispatch import run_command
from bot.commands.request import Request, queue_answer
from bot.comparisons.home_overview import overview
from bot.context import Context
from bot.delivery.slack import Slack
from bot.jobs import Asker, Reply, SlackFile, TakeFiles
from bot.views import home
from handlers.slack.payloads import MAX_ACK_DELAY_S, Body, is_request


def register(app: AsyncApp, bot: Context, slack: Slack) -> None:
    async def record(event: Body, context: AsyncBoltContext, next_: Callable[[], Awaitable[None]]) -> None:
        """This runs before Bolt acknowledges, which a listener does not, so a crash loses nothing."""
        context["work"] = work = asyncio.create_task(_answer(bot, event, context.bot_user_id))
        await asyncio.wait([work], timeout=MAX_ACK_DELAY_S)
        await next_()

    @app.event("app_mention", middleware=[record])
    @app.event("message", middleware=[record])
    async def on_message(context: AsyncBoltContext) -> None:
        await context["work"]

    @app.event("app_home_opened")
    async def on_home(event: Body) -> None:
        if event.get("tab") == "home":
            await slack.publish_home(
                event["user"], home.view(await overview(await context_for_channel(bot, None)), bot.command)
            )


async def _answer(context: Context, event: Body, bot_user: str | None) -> None:
    direct = event.get("channel_type") == "im"
    if not is_request(event):
        return
    before, *after = re.split(rf"<@{bot_user}(?:\|[^>]*)?>[:,]?", event.get("text") or "", maxsplit=1)
    # Words before the mention are meant for other people, unless there are no others.
    text = "".join(after).strip() or before.strip()
    inside = event.get("thread_ts")
    request = Request(
        f"event:{event['channel']}:{event['ts']}",
        event["channel"],
        Asker(event["user"], "", None),
        inside or (None if direct else event["ts"]),
    )
    if files := event.get("files"):
        sent = [
            SlackFile(
                one.get("name") or "The file",
                one.get("url_private_download") or "",
                one.get("size") or 0,
                one.get("id") or "",
            )
            for one in files
        ]
        await queue_answer(context, request, TakeFiles(sent, strip_markup(text).replace("`", "")))
    elif reply := await run_command(context, request, text.removeprefix(context.command)):
        # Slack shows a private reply only in a thread that already has replies.
        await queue_answer(context, replace(request, thread_ts=inside), Reply(*reply))
