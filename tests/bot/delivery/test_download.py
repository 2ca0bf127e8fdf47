"""Which hosts a download, and with it the bot token, may go to. Every name here resolves to loopback."""

import socket

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from slack_sdk.web.async_client import AsyncWebClient

from bot.delivery.download import download
from bot.delivery.slack import Slack
from bot.jobs import SlackFile
from storage.errors import UnusableError


class Loopback(aiohttp.abc.AbstractResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        return [
            {
                "hostname": host,
                "host": "127.0.0.1",
                "port": port,
                "family": socket.AF_INET,
                "proto": 0,
                "flags": 0,
            }
        ]

    async def close(self):
        pass


@pytest.fixture
async def fetch(tmp_path):
    """Downloads from the first host, which redirects through the others. `fetch.visited` has those asked."""

    async def serve(request):
        fetch.visited.append(request.url.host)
        if rest := request.path.strip("/"):
            host, _, rest = rest.partition("/")
            raise web.HTTPFound(f"http://{host}:{server.port}/{rest}")
        if request.headers.get("Authorization") != "Bearer xoxb-test":
            return web.Response(text="Sign in", content_type="text/html")
        return web.Response(body=b"results")

    async def fetch(domain, first, *others):
        client = AsyncWebClient("xoxb-test", f"http://{domain}:{server.port}/api/")
        client.proxy = None
        file = SlackFile("a.json", f"http://{first}:{server.port}/{'/'.join(others)}")
        await download(Slack(client, session), file, tmp_path / "file", 100)
        return (tmp_path / "file").read_bytes()

    fetch.visited = []
    connector = aiohttp.TCPConnector(resolver=Loopback())
    async with RawTestServer(serve) as server, aiohttp.ClientSession(connector=connector) as session:
        yield fetch


DOMAIN = "slack-gov.localhost"
FILES, ORIGIN = f"files.{DOMAIN}", f"files-origin.{DOMAIN}"


@pytest.mark.parametrize("hosts", [[FILES], [FILES, ORIGIN], [FILES, ORIGIN, FILES, ORIGIN]])
async def test_the_file_hosts_follow_from_the_apis_domain(fetch, hosts):
    assert (await fetch(DOMAIN, *hosts), fetch.visited) == (b"results", hosts)


@pytest.mark.parametrize(
    "other", ["files.slack.localhost", f"{FILES}.other.localhost", f"team.{DOMAIN}", f"name@{ORIGIN}"]
)
async def test_a_redirect_elsewhere_is_not_followed(fetch, other):
    with pytest.raises(UnusableError, match="not one of its file hosts"):
        await fetch(DOMAIN, FILES, other)
    assert fetch.visited == [FILES]


async def test_redirects_end(fetch):
    with pytest.raises(UnusableError, match="more than 3 times"):
        await fetch(DOMAIN, *[FILES] * 5)
