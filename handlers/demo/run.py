"""Starts the sandbox and the unchanged service together, on loopback, with a temporary database."""

import itertools
import json
import os
import secrets
import threading
import webbrowser
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
from aiohttp import web

from bot.analysis.comparison import MAX_RUNS
from bot.delivery.attempt import Timing
from bot.runs.ingest import store_files
from bot.runs.upload import UploadOptions
from handlers.api.bodies import receive_files
from handlers.app import Service, open_pools, open_service, until_signalled
from handlers.demo import agent, nightly, shop
from handlers.slack.manifest import manifest
from handlers.startup.settings import Settings, load_settings
from sandbox.server import Sandbox, open_sandbox
from storage.database.subscriptions import Subscription, put
from storage.errors import UserError
from storage.formats.common.result_file import ResultFile
from storage.formats.find import require_files

SAMPLES = Path(__file__).with_name("samples")
_CONFIG = Path(__file__).with_name("runcompare.toml")
_FIRST_COMMAND = "/compare large-model small-model"
_PANEL = {
    "suggestions": [
        _FIRST_COMMAND,
        f"/compare {' '.join(agent.NAMES)}",
        "/compare nightly-4 nightly-5 nightly-6",
        "/compare trend order-bot",
        "/compare shop-6 shop-7",
        "/compare shop-4 shop-5 shop-6 shop-7 shop-8",
        "/compare trend web-shop",
        "/compare",
        "/compare list",
        "/compare help",
    ],
    "buttons": [{"label": "Finish a batch now", "path": "/demo/batch"}],
    "drop": {
        "label": "Drop your own result files here (evaluations or load tests)",
        "path": "/demo/files",
    },
    "note": "The sample runs are made up. Nothing leaves this machine, or is kept after the demo.",
}
_NOTE_WITH_AI = (
    "The sample runs are made up. What is compared here goes to your model, as RUNCOMPARE_AI asks."
)


class Demo:
    """Stands in for a team's CI jobs by sending runs to the service."""

    sandbox: Sandbox
    service: Service

    def __init__(self) -> None:
        self.token = secrets.token_hex(12)
        self._nights = itertools.count(nightly.STORED_NIGHTS + 1)

    async def finish_batch(self, _request: web.Request) -> web.Response:
        """Upload the next nightly run through the API, as a real job would."""
        run = nightly.night(next(self._nights))
        url, headers = f"{self.service.url}/api/v1/runs", {"Authorization": f"Bearer {self.token}"}
        async with aiohttp.request("POST", url, json=run, headers=headers, raise_for_status=True) as response:
            posted = (await response.json())["channels"]
        not_posted = f"{run['name']} is stored, but no channel subscribes to {nightly.PROJECT}."
        return web.json_response({} if posted else {"note": not_posted})

    async def take_files(self, request: web.Request) -> web.Response:
        """Store dropped files. Several are compared with each other; one is announced as a finished run."""
        context, channel = self.service.context, self.sandbox.workspace.channels[request.query["channel"]]
        try:
            async with receive_files(request, context.limits.bytes) as files:
                single_file = len(files) == 1
                receipt = await store_files(
                    context, files, UploadOptions({}, announce=single_file, channel=channel.id)
                )
        except UserError as error:
            return web.json_response({"problem": error.message})
        if not (single_file and receipt.created):
            await self.sandbox.you.say(
                channel, "/compare " + " ".join(f"id:{r.id}" for r in receipt.runs[:MAX_RUNS])
            )
        return web.json_response(
            {"note": "Stored " + ", ".join(f"{r.name} ({r.short_id})" for r in receipt.runs)}
        )

    async def seed(self, folder: Path) -> None:
        paths = []
        for run in (*map(nightly.night, range(1, nightly.STORED_NIGHTS + 1)), *map(agent.run, (False, True))):
            paths.append(folder / f"{run['name']}.json")
            paths[-1].write_text(json.dumps(run))
        files = [ResultFile(path, path.name) for path in (*paths, *sorted(SAMPLES.glob("*.jsonl")))]
        await store_files(self.service.context, files, UploadOptions({}, announce=False))
        for number in range(1, shop.RUNS + 1):
            files = require_files([str(shop.write(folder, number))])
            await store_files(self.service.context, files, UploadOptions(shop.labels(number), announce=False))
        async with self.service.context.database.write() as connection:
            for project in ("support-bot", nightly.PROJECT, shop.PROJECT):
                await put(connection, Subscription(self.sandbox.channel.id, project))


@asynccontextmanager
async def open_demo(port: int, ai: Mapping[str, Any] | None = None) -> AsyncIterator[Demo]:
    """Start the demo. `ai` holds the settings of a real model, if it is to use one."""
    demo = Demo()
    routes = [web.post("/demo/batch", demo.finish_batch), web.post("/demo/files", demo.take_files)]
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="runcompare-demo-")))
        try:
            sandbox = demo.sandbox = await stack.enter_async_context(
                open_sandbox(manifest("/compare", None), port, routes)
            )
        except OSError as error:
            raise UserError(
                "usage", f"Cannot listen on port {port} ({error.strerror}). Choose another --port."
            ) from None
        sandbox.page.panel = _PANEL | ({"note": _NOTE_WITH_AI} if ai else {})
        sandbox.workspace.add_channel("releases", "private", has_bot=False)

        # Every setting is given, so that the user's real tokens and database are never used.
        given: dict[str, Any] = {name: field.default for name, field in Settings.model_fields.items()}
        given["_env_file"] = None
        given |= {name.lower(): value for name, value in sandbox.environment.items()}
        given |= {
            "database_url": f"sqlite:///{folder / 'demo.db'}",
            "port": 0,
            "runcompare_api_token": demo.token,
            "runcompare_config": _CONFIG,
            **(ai or {}),
        }
        pools = stack.enter_context(open_pools())
        service = open_service(Settings(**given), "127.0.0.1", pools, Timing())
        demo.service = await stack.enter_async_context(service)
        await demo.seed(folder)
        await sandbox.workspace.until(lambda: sandbox.transport.sockets)
        await sandbox.you.say(sandbox.channel, _FIRST_COMMAND)
        # The page should open on the comparison, and a batch finished at once must not overtake it.
        await sandbox.workspace.until(lambda: sandbox.channel.messages, timeout_s=120)
        yield demo


def _model_settings() -> dict[str, Any]:
    """Return the user's settings for the model, if RUNCOMPARE_AI asks for one. A key alone does not."""
    if not os.environ.get("RUNCOMPARE_AI", "").strip() or (own := load_settings()).runcompare_ai == "off":
        return {}
    if not own.uses_ai:
        raise UserError(
            "bad_setting", "RUNCOMPARE_AI asks for a model. Set OPENAI_API_KEY or OPENAI_BASE_URL."
        )
    return {name: value for name, value in own if name.startswith(("runcompare_ai", "openai_"))}


async def run_demo(port: int, *, open_browser: bool) -> None:
    async with open_demo(port, _model_settings()) as demo:
        print(
            f"The demo is at {demo.sandbox.url} (a simulated Slack workspace, with made-up runs).\n"
            "Drop your own files on the page. To send them from another terminal, as a job would, first:\n"
            f"  export RUNCOMPARE_URL={demo.service.url} RUNCOMPARE_API_TOKEN={demo.token}\n"
            "Ctrl-C stops it.",
            flush=True,
        )
        if open_browser:
            # A text-mode browser would hold the thread for as long as it is open.
            threading.Thread(target=webbrowser.open, args=[demo.sandbox.url], daemon=True).start()
        await until_signalled()
