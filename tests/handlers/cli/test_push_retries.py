"""`push` through a router that answers with its own error page while the service goes on working."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.runs import run

PAGE = "<!DOCTYPE html><title>Application Error</title>Désolé".encode("latin-1")


@asynccontextmanager
async def open_router(world, errors):
    """Forwards every request. `errors` has, by method, the statuses that replace the first answers."""
    forwarded = []

    async def send(request, body):
        headers = {key: request.headers.get(key, "") for key in ("Authorization", "Content-Type")}
        url = world.url + request.raw_path
        async with world.session.request(request.method, url, data=body or None, headers=headers) as answer:
            return web.Response(status=answer.status, body=await answer.read())

    async def route(request):
        forwarded.append(asyncio.create_task(send(request, await request.read())))
        if errors[request.method]:
            return web.Response(status=errors[request.method].pop(0), body=PAGE, content_type="text/html")
        return await forwarded[-1]

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", route)
    async with TestServer(app) as server:
        yield f"http://127.0.0.1:{server.port}"
        await asyncio.gather(*forwarded)


@pytest.mark.slow
async def test_push_outlasts_a_routers_errors_and_stores_posts_and_judges_once(world):
    await world.store(run("good", 100))
    (world.folder / "bad.json").write_text(json.dumps(run("bad", 100, range(30))))
    errors = {"POST": [503, 502, 504], "GET": [503]}
    async with open_router(world, errors) as url:
        # By the second try `latest` is the pushed run itself, which must not become its own baseline.
        flags = ("--baseline", "latest", "--channel", world.channel.id, "--gate", "--json")
        done = await world.cli("push", "bad.json", "--url", url, *flags)
    assert (done.code, errors) == (1, {"POST": [], "GET": []}), done.err
    (report,) = json.loads(done.out)["reports"]
    assert [side["name"] for side in report["runs"]] == ["good", "bad"]
    assert report["candidates"][0]["regressed"] == 30
    await world.settle()
    assert [one["name"] for one in (await world.api("GET", "/runs")).body["runs"]] == ["bad", "good"]
    assert len(world.channel.posts) == 1
