"""The `doctor` command, which checks everything that the service depends on and says how to fix it.

It posts nothing unless it is given a channel.
"""

import os
from collections import Counter
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from bot.delivery.attempt import Timing
from bot.delivery.resend import unreported_failures
from bot.delivery.slack import RefusedError, Slack, SlackError
from bot.runs.upload import check_channel_id
from bot.views import replies
from handlers.cli import sample
from handlers.cli.sample_post import post_sample
from handlers.slack.manifest import GUEST_SCOPE, SCOPES
from handlers.startup.context import missing_file_text, remembered_limits
from handlers.startup.model import open_model
from handlers.startup.settings import Settings
from handlers.startup.slack import check_bot_token, open_slack, require_credentials, socket_url
from storage.database import outbox, runs
from storage.database.engine import database_path, describe, open_database
from storage.errors import UserError
from storage.text import count, listing

# Each variable is set by a hosting platform whose local disk is wiped on a deploy or a restart.
_EPHEMERAL_DISK_HOSTS = {
    "DYNO": "Heroku",
    "RENDER": "Render",
    "RAILWAY_ENVIRONMENT_ID": "Railway",
    "FLY_APP_NAME": "Fly.io",
    "K_SERVICE": "Cloud Run",
    "ECS_CONTAINER_METADATA_URI_V4": "ECS",
    "KUBERNETES_SERVICE_HOST": "Kubernetes",
}
_SAMPLE_PARTS = {
    "summary": "The summary",
    "edit": "Sharing the chart or editing the summary",
    "findings": "The reply in the thread",
}
_SAMPLE_CHECKS = (
    "The table shows once, above the buttons, and can be read on a phone.",
    "The thread has the findings.",
    "With the service running, Regressed answers that the click reached runcompare.",
)


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem", "check"]
    """The level `check` marks something that a person has to look at."""
    text: str


async def examine(settings: Settings, post_to: str | None) -> int:
    """Run every check, and return the exit code: 1 if there is a problem."""
    check_channel_id(post_to)
    checks: dict[str, Callable[[Settings], AsyncIterator[Finding]]] = {
        "Slack": _check_slack,
        "API": _check_api,
        "Database": _check_database,
        "runcompare.toml": _check_config,
        "Model": _check_model,
    }
    if post_to:
        checks["Sample"] = partial(_check_sample_post, post_to)
    levels = set()
    for subject, check in checks.items():
        async for level, text in _catching_errors(check(settings)):
            levels.add(level)
            print(f"{level:<8} {subject}: {text}", flush=True)
    return int("problem" in levels)


async def _catching_errors(findings: AsyncIterator[Finding]) -> AsyncIterator[Finding]:
    """Pass on a check's findings, and turn an expected error into a finding."""
    try:
        async for finding in findings:
            yield finding
    except UserError as error:
        yield Finding("problem", error.message)
    except SlackError as error:
        yield Finding(
            "problem", f"It cannot be reached ({error}). Check the network, any proxy, and SLACK_API_URL."
        )


async def _check_slack(settings: Settings) -> AsyncIterator[Finding]:
    require_credentials(settings)
    async with open_slack(settings, Timing()) as slack:
        team, scopes, enterprise_id = await check_bot_token(slack)
        yield Finding("ok", f"The bot token belongs to the workspace {team}.")
        if missing := [scope for scope in SCOPES if scope not in (*scopes, GUEST_SCOPE)]:
            yield Finding(
                "problem",
                f"The token lacks {listing(missing, 20)}. Put what `runcompare manifest` prints in the app's "
                "App Manifest page, and install the app again.",
            )
        elif GUEST_SCOPE in scopes:
            yield Finding("ok", "It has every scope.")
        yield _guests_finding(settings, has_scope=GUEST_SCOPE in scopes)
        if enterprise_id and GUEST_SCOPE not in scopes and not settings.other_teams:
            yield Finding(
                "warning",
                "On Enterprise Grid, clicks by colleagues who are also in another workspace can be refused. "
                "Add the users:read scope, or list those workspaces in RUNCOMPARE_TEAMS.",
            )
        if settings.slack_app_token:
            await socket_url(slack, settings.slack_app_token.get_secret_value())
            yield Finding("ok", "The app token can open Socket Mode.")
        yield await _check_payloads(slack)


def _guests_finding(settings: Settings, *, has_scope: bool) -> Finding:
    is_open = "can list, open and export every project that is not limited to channels"
    if "all" in settings.guests:
        return Finding("ok", f"RUNCOMPARE_GUESTS admits all guests, so they {is_open}.")
    if not has_scope:
        return Finding(
            "warning",
            f"The token lacks {GUEST_SCOPE}, so guests cannot be told from members, and {is_open}. Put what "
            "`runcompare manifest` prints in the app's App Manifest page, and install the app again.",
        )
    but = f", except the {len(settings.guests):,} in RUNCOMPARE_GUESTS" if settings.guests else ""
    return Finding("ok", f"Guests see only what is posted in their channels{but}.")


async def _check_payloads(slack: Slack) -> Finding:
    samples = sample.payloads()
    for name, (kind, payload) in samples.items():
        try:
            await slack.validate(kind, payload)
        except RefusedError as refusal:
            if not refusal.code.startswith("invalid_"):
                return Finding("warning", f"blocks.validate could not be used ({refusal.code}).")
            return Finding(
                "problem", f"blocks.validate refuses the sample {name}: {refusal}. Please report this."
            )
    return Finding("ok", f"blocks.validate accepts the sample {listing(list(samples), 10)}.")


async def _check_sample_post(channel: str, settings: Settings) -> AsyncIterator[Finding]:
    require_credentials(settings)
    async with open_slack(settings, Timing()) as slack:
        outcome = await post_sample(settings, slack, channel)
    for kind, part in _SAMPLE_PARTS.items():
        if (job := outcome.jobs.get(kind)) and job.state != "done":
            cause = job.error or "Slack did not answer in time"
            advice = f" {replies.remedy_for(cause)}".rstrip()
            yield Finding("problem", f"{part} failed in {channel} ({cause}).{advice}")
    if outcome.jobs["summary"].state != "done":
        return
    yield Finding("ok", f"A made-up comparison is posted in {channel}.")
    if outcome.chart_in_message:
        chart = (
            "The chart in the summary is a picture, not a broken one. If not, set RUNCOMPARE_CHARTS=thread."
        )
    elif outcome.jobs["edit"].state == "done":
        chart = "The chart is in the thread."
        if not settings.charts_in_thread:
            yield Finding("warning", "Slack did not take its chart in the summary, so it is in the thread.")
    else:
        chart = "Its chart may be missing until the problem above is fixed."
    for check in (f"Ask a second person to open it. {chart}", *_SAMPLE_CHECKS):
        yield Finding("check", check)


async def _check_api(settings: Settings) -> AsyncIterator[Finding]:
    if not settings.tokens:
        yield Finding(
            "warning",
            "RUNCOMPARE_API_TOKEN is not set, so uploads are refused. Make one: openssl rand -hex 24",
        )
    elif any(len(token) < 16 for token in settings.api_tokens):
        yield Finding(
            "warning",
            "A token in RUNCOMPARE_API_TOKEN is short enough to guess. Make one: openssl rand -hex 24",
        )
    else:
        unlimited = sum(not token.is_limited for token in settings.tokens)
        yield Finding(
            "ok",
            f"{count(len(settings.tokens), 'token')} can upload, and {unlimited:,} "
            "can read and change every project.",
        )


async def _check_database(settings: Settings) -> AsyncIterator[Finding]:
    url = settings.database_url
    path, failed = database_path(url), list[outbox.Record]()
    # Only the service migrates the database, so running `doctor` never prevents a rollback.
    async with open_database(url, migrate=False) as database:
        if await database.is_current():
            async with database.read() as connection:
                stored = sum((await runs.count(connection)).values())
                failed = await unreported_failures(connection)
                pending, _ = await outbox.backlog(connection)
                open_files = await runs.count_open_from_direct_messages(connection)
            yield Finding(
                "ok", f"{describe(url)} holds {count(stored, 'run')}, and {count(pending, 'job')} to do."
            )
            if settings.config.is_missing and (limited := await remembered_limits(database)):
                yield Finding("problem", missing_file_text(limited))
            if open_files:
                yield Finding(
                    "ok",
                    f"{count(open_files, 'run')} from direct messages, sent before those were "
                    "private, can be seen by every member.",
                )
        else:
            yield Finding(
                "ok", f"{describe(url)} is new, or another release's. The service migrates it at start."
            )
    if path and (host := _ephemeral_disk_host(path)):
        yield Finding(
            "warning",
            f"The SQLite file is on the local disk of {host}, which is wiped on a deploy. "
            "Put it on a mounted volume, or use PostgreSQL.",
        )
    for (kind, channel, error), number in Counter(
        (one.kind, one.channel, one.error) for one in failed
    ).items():
        what = "from a source could not be stored" if kind == "fetch" else f"failed in {channel}"
        noun = "run" if kind == "fetch" else "post"
        yield Finding(
            "problem",
            f"{count(number, noun)} {what} ({error}). Fix the cause, then run `runcompare resend`; or "
            "add --dismiss.",
        )


def _ephemeral_disk_host(path: Path) -> str | None:
    """Return the name of the host whose ephemeral disk holds the file, or None if it is on a lasting one."""
    hosts = [name for variable, name in _EPHEMERAL_DISK_HOSTS.items() if os.environ.get(variable)]
    hosts += ["this container"] if Path("/.dockerenv").exists() or Path("/run/.containerenv").exists() else []
    mounted = any(folder.is_mount() for folder in path.resolve().parents[:-1])
    return hosts[0] if hosts and (not mounted or hosts[0] == "Heroku") else None


async def _check_config(settings: Settings) -> AsyncIterator[Finding]:
    config = settings.config
    sources = config.open_sources()
    yield Finding(
        "ok",
        f"It sets up {count(len(config.projects.named), 'project')} and {count(len(sources), 'source')}.",
    )
    for name, source in sources.items():
        try:
            newest = await source.reader.list_finished(1)
        except UserError as error:
            yield Finding("problem", error.message)
        else:
            yield Finding(
                "ok",
                f"The source {name} answers, and has {'finished runs' if newest else 'no finished run yet'}.",
            )


async def _check_model(settings: Settings) -> AsyncIterator[Finding]:
    async with open_model(settings) as model:
        if model is None:
            why = (
                "RUNCOMPARE_AI is off"
                if settings.runcompare_ai == "off"
                else "Neither OPENAI_API_KEY nor OPENAI_BASE_URL is set"
            )
            yield Finding("ok", f"{why}, so rules write the reports.")
            return
        from bot.ai.prompt import build_brief
        from bot.ai.schema import ModelError

        try:
            await model.ask(build_brief(sample.analysis()[0].comparison(), None, [], model.prompt_tokens))
        except ModelError as error:
            yield Finding("problem", f"A made-up comparison got no report, because {error}.")
        else:
            yield Finding(
                "ok",
                f"{model.name} answers. It is sent "
                f"{'figures and item text' if model.reads_items else 'figures only'}.",
            )
