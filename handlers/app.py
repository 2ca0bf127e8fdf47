"""Builds the service from settings, and owns every connection."""

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from typing import Any, NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler
from slack_bolt import BoltResponse
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest

from bot import monitoring
from bot.comparisons import process_calls
from bot.context import Context
from bot.delivery.attempt import Timing
from bot.delivery.slack import Slack, SlackError
from bot.delivery.upkeep import run_upkeep
from bot.delivery.worker import Worker
from bot.processes import Importers, Pool, Runner
from bot.runs.source_sync import poll_forever
from handlers.api import routes
from handlers.api.health import Health
from handlers.api.slots import UploadSlots
from handlers.slack import authorize, listeners
from handlers.slack.manifest import GUEST_SCOPE
from handlers.slack.members import Admitted, Members
from handlers.startup.context import for_service, open_context
from handlers.startup.model import open_model
from handlers.startup.settings import Settings
from handlers.startup.slack import check_bot_token, open_slack, require_credentials, socket_url
from storage.database.spare_space import drop_reserve
from storage.errors import UserError

log = logging.getLogger(__name__)

# This limit is for Slack's requests, where a click includes its whole modal. Uploads are streamed and have
# their own limit.
_MAX_REQUEST_BYTES = 4 * 1024 * 1024
_SLACK_BODY_TIMEOUT_S = 10


class Pools(NamedTuple):
    importer: Runner
    analyst: Runner


class Service(NamedTuple):
    url: str
    context: Context


@contextmanager
def open_pools() -> Iterator[Pools]:
    with closing(Importers()) as importer, closing(Pool(2)) as analyst:
        yield Pools(importer, analyst)


@asynccontextmanager
async def open_service(settings: Settings, host: str, pools: Pools, timing: Timing) -> AsyncIterator[Service]:
    """Start the service. On exit, stop taking requests and then let the running jobs finish."""
    require_credentials(settings)
    async with AsyncExitStack() as stack:
        model = await stack.enter_async_context(open_model(settings))
        context = await stack.enter_async_context(open_context(settings, *pools, model))
        context = await for_service(context, settings)
        stack.callback(drop_reserve, context.database)
        slack = await stack.enter_async_context(open_slack(settings, timing))
        admitted = Admitted(settings.other_teams, settings.guests)
        members = Members(slack, admitted, has_scope=await _check_token(slack, admitted))
        bolt = _bolt_app(settings, slack)
        authorize.register(bolt, context, slack, members)
        listeners.register(bolt, context, slack)

        worker = Worker(context, slack, timing)
        working = asyncio.create_task(worker.run())
        stack.push_async_callback(lambda: working)
        stack.callback(worker.stop)
        stack.push_async_callback(_wait_for_tasks, context.pending_commands, timing.drain)
        keep_s = settings.runcompare_keep_days and settings.runcompare_keep_days * 24 * 3600
        slots = UploadSlots(settings.runcompare_max_imports, settings.runcompare_read_timeout)
        health = Health(context, slack, slots)
        background = [
            slots.watch_forever(),
            health.watch_forever(timing.patience),
            run_upkeep(context, timing.upkeep, keep_s),
            *(poll_forever(context, name) for name in context.sources),
        ]
        await stack.enter_async_context(_in_the_background([*background, _warm_up(pools.analyst)]))

        app = web.Application(client_max_size=_MAX_REQUEST_BYTES)
        routes.register(app, context, settings.tokens, slots)
        health.register(app, settings.tokens)
        # Without a signing secret, anyone could forge a request.
        if settings.slack_signing_secret:
            app.router.add_post("/slack/events", _slack_endpoint(bolt))
        url = await stack.enter_async_context(_listening(app, host, settings.port))
        if settings.slack_app_token:
            health.is_connected = await stack.enter_async_context(
                _socket_mode(bolt, slack, settings.slack_app_token.get_secret_value())
            )
        yield Service(url, context)


async def serve(settings: Settings, host: str, timing: Timing) -> None:
    stopped = asyncio.create_task(until_signalled())
    with open_pools() as pools:
        async with open_service(settings, host, pools, timing) as service:
            log.info(
                "Listening on %s; Slack by %s",
                service.url,
                "Socket Mode" if settings.slack_app_token else "HTTP",
            )
            if model := service.context.model:
                sent = "figures and a sample of item text" if model.reads_items else "figures only"
                log.info("Reports are written with %s, which is sent %s", model.name, sent)
            if not settings.tokens:
                log.warning("RUNCOMPARE_API_TOKEN is not set, so the API refuses every upload")
            await stopped
            log.info("Stopping")


async def until_signalled() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # Windows has no such handlers; Ctrl-C there cancels this wait instead.
        with suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()


@asynccontextmanager
async def _in_the_background(work: Sequence[Coroutine[Any, Any, None]]) -> AsyncIterator[None]:
    tasks = list(map(asyncio.create_task, work))
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _wait_for_tasks(tasks: set[asyncio.Task[Any]], timeout_s: float) -> None:
    if tasks:
        await asyncio.wait(tasks, timeout=timeout_s)


async def _warm_up(analyst: Runner) -> None:
    """Warm up both analysis workers."""
    await asyncio.gather(analyst.run(process_calls.warm_up), analyst.run(process_calls.warm_up))


async def _check_token(slack: Slack, admitted: Admitted) -> bool | None:
    """Return whether the app may look people up, or None if Slack does not say."""
    try:
        has_scope = GUEST_SCOPE in (await check_bot_token(slack)).scopes
    except SlackError as error:
        log.warning("Slack cannot be reached (%s). Uploads are accepted, and their posts will wait.", error)
        return None
    if not has_scope and "all" not in admitted.guests:
        log.warning("The app lacks the %s scope, so guests can do all that members can", GUEST_SCOPE)
    return has_scope


class _TimedApp(AsyncApp):
    async def async_dispatch(self, req: AsyncBoltRequest) -> BoltResponse:
        with monitoring.ACKNOWLEDGEMENTS.time():
            return await super().async_dispatch(req)


def _bolt_app(settings: Settings, slack: Slack) -> AsyncApp:
    # Bolt switches to OAuth if this variable is set, and it may be set for another app.
    os.environ.pop("SLACK_CLIENT_ID", None)
    secret = settings.slack_signing_secret
    # Bolt would warn that it ignores the token in the environment, although the client uses that token.
    logger = logging.getLogger("slack_bolt")
    logger.addFilter(_not_about_the_token)
    return _TimedApp(
        name="runcompare",
        client=slack.client,
        signing_secret=secret.get_secret_value() if secret else "",
        logger=logger,
    )


def _not_about_the_token(record: logging.LogRecord) -> bool:
    return "`token` will be unused" not in record.getMessage()


def _slack_endpoint(bolt: AsyncApp) -> Handler:
    async def endpoint(request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(_SLACK_BODY_TIMEOUT_S):
                received = await to_bolt_request(request)
            return await to_aiohttp_response(await bolt.async_dispatch(received))
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        except ValueError:
            raise web.HTTPBadRequest from None

    return endpoint


@asynccontextmanager
async def _listening(app: web.Application, host: str, port: int) -> AsyncIterator[str]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=10)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise UserError(
                "bad_setting", f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port."
            ) from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def _socket_mode(
    bolt: AsyncApp, slack: Slack, app_token: str
) -> AsyncIterator[Callable[[], Awaitable[bool]]]:
    handler = AsyncSocketModeHandler(bolt, app_token, web_client=slack.client)
    handler.client.proxy = slack.client.proxy
    try:
        try:
            handler.client.wss_uri = await socket_url(slack, app_token)
        except SlackError as error:
            log.warning("Socket Mode cannot connect yet (%s)", error)
        # The SDK keeps trying until it is connected, and the API must not wait for that.
        connecting = asyncio.create_task(handler.client.connect())  # type: ignore[no-untyped-call]
        yield handler.client.is_connected
        connecting.cancel()
    finally:
        await handler.client.close()  # type: ignore[no-untyped-call]
