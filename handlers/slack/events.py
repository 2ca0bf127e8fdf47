"""Handles mentions, direct messages, the files attached to them, and the Home tab."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from slack_bolt.async_app import AsyncBoltContext

from bot.access import context_for_person
from bot.commands.arguments import strip_markup
from bot.commands.dispatch import run_command
from bot.commands.request import Request, queue_answer, queue_private_reply
from bot.comparisons.home_overview import overview
from bot.context import Context
from bot.delivery.slack import Slack
from bot.jobs import Asker, SlackFile, TakeFiles
from bot.views import home
from handlers.slack.payloads import MAX_ACK_DELAY_S, Body
from storage.errors import StorageError


async def start_answer(
    bot: Context, slack: Slack, event: Body, context: AsyncBoltContext, next_: Callable[[], Awaitable[None]]
) -> None:
    """Start answering a message, so that the answer is stored before Slack gets its acknowledgement.

    This is middleware because Bolt acknowledges an event before it runs a listener, and a crash in between
    would lose the message.
    """
    context["answering"] = asyncio.create_task(_answer(bot, slack, event, context.bot_user_id))
    await asyncio.wait([context["answering"]], timeout=MAX_ACK_DELAY_S)
    await next_()


async def finish_answer(context: AsyncBoltContext) -> None:
    """Wait for the task that `start_answer` began, so that its errors reach Bolt's error handler."""
    await context["answering"]


async def on_home_opened(context: Context, slack: Slack, event: Body) -> None:
    shown = await overview(await context_for_person(context, None, event["user"]))
    await slack.publish_home(event["user"], home.view(shown, context.command))


async def _answer(context: Context, slack: Slack, event: Body, bot_user: str | None) -> None:
    direct = event.get("channel_type") == "im"
    before, *after = re.split(rf"<@{bot_user}(?:\|[^>]*)?>[:,]?", event.get("text") or "", maxsplit=1)
    # Words before the mention are meant for other people, so they count only if nothing follows it.
    text = "".join(after).strip() or before.strip()
    command = text.removeprefix(context.command)
    profile = event.get("user_profile") or {}
    existing_thread = event.get("thread_ts")
    request = Request(
        f"event:{event['channel']}:{event['ts']}",
        event["channel"],
        Asker(event["user"], profile.get("name") or "", None, in_thread=bool(existing_thread)),
        existing_thread or (None if direct else event["ts"]),
    )
    if files := event.get("files"):
        sent = [
            SlackFile(
                one.get("name") or "The file",
                one.get("url_private_download") or "",
                one.get("size") or 0,
                one.get("id") or "",
                one.get("mimetype") or "",
            )
            for one in files
        ]
        await queue_answer(context, request, TakeFiles(sent, strip_markup(text).replace("`", ""), command))
    elif reply := await run_command(context, request, command):
        try:
            await queue_private_reply(context, request, reply)
        except StorageError:
            await slack.post_ephemeral(request.channel, request.asker, reply, existing_thread)
