"""Starts the sandbox on loopback."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from sandbox.blockkit import Json
from sandbox.events import Events
from sandbox.faults import Faults
from sandbox.page import Page
from sandbox.person import Person
from sandbox.transport import Transport
from sandbox.webapi import WebApi
from sandbox.workspace import Workspace, new_id

HOST = "127.0.0.1"
_LARGEST_FILE = 1024**3


class Sandbox:
    """A workspace with the manifest's app installed, one channel and one member."""

    def __init__(self, manifest: Json, session: aiohttp.ClientSession) -> None:
        self.workspace = Workspace(manifest)
        self.faults = Faults()
        self.transport = Transport(self.workspace, session)
        self.events = Events(self.workspace, self.transport)
        self.channel = self.workspace.add_channel("evals")
        self.you = self.add_person("you", "U0YOU0000")
        self.page = Page(self.workspace, self.you)

    def add_person(self, name: str, user_id: str | None = None) -> Person:
        """Add a member of every channel, with their own modals, Home tab and direct message."""
        user_id = user_id or new_id("U")
        self.workspace.users[user_id] = name
        return Person(self.workspace, self.transport, self.events, user_id)

    @property
    def url(self) -> str:
        return self.workspace.base_url

    @property
    def environment(self) -> dict[str, str]:
        """The environment variables that connect an app to this sandbox."""
        workspace = self.workspace
        common = {"SLACK_API_URL": f"{self.url}/api/", "SLACK_BOT_TOKEN": workspace.bot_token}
        if workspace.manifest["settings"].get("socket_mode_enabled"):
            return {**common, "SLACK_APP_TOKEN": workspace.app_token}
        return {**common, "SLACK_SIGNING_SECRET": workspace.signing_secret}


@asynccontextmanager
async def open_sandbox(
    manifest: Json, port: int = 0, extra_routes: Iterable[web.RouteDef] = ()
) -> AsyncIterator[Sandbox]:
    async with aiohttp.ClientSession() as session:
        sandbox = Sandbox(manifest, session)
        app = web.Application(middlewares=[_local_only], client_max_size=_LARGEST_FILE)
        app.add_routes(
            [*WebApi(sandbox.workspace, sandbox.faults).routes(), *sandbox.page.routes(), *extra_routes]
        )
        app.router.add_get("/socket", sandbox.transport.accept)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, HOST, port).start()
            sandbox.workspace.base_url = f"http://{HOST}:{runner.addresses[0][1]}"
            yield sandbox
        finally:
            sandbox.page.closing = True
            sandbox.workspace.touch()
            await sandbox.events.close()
            await sandbox.transport.close()
            await runner.cleanup()


@web.middleware
async def _local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse requests from other sites, because people drop their own results on this page."""
    foreign = request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}"
    if foreign or request.url.host not in (HOST, "localhost"):
        raise web.HTTPForbidden
    return await handler(request)
