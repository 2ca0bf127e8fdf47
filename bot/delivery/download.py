"""Downloads a file that someone sent in Slack. The bot token goes to Slack's file hosts only."""

import asyncio
from pathlib import Path

import aiohttp
from yarl import URL

from bot.delivery.slack import BusyError, Slack
from bot.jobs import SlackFile
from storage.errors import UnusableError
from storage.formats.common.limits import MEGABYTE, too_large
from storage.text import shorten

_SLACK_DOMAINS = ("slack.com", "slack-gov.com")
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 3
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=15, sock_read=60)


async def download(slack: Slack, file: SlackFile, path: Path, max_bytes: int) -> None:
    """Download the file to `path`. Redirects are followed here, as aiohttp drops the token on a new host."""
    name, url, api = shorten(file.name, 80), URL(file.url), URL(slack.client.base_url)
    if not _is_file_host(url, api):
        raise _unreadable(f"{name} is not stored in Slack. Attach the file itself.")
    if file.size > max_bytes:
        raise too_large(max_bytes)
    headers = {"Authorization": f"Bearer {slack.client.token}"}
    try:
        for _ in range(1 + _MAX_REDIRECTS):
            async with slack.session.get(
                url, headers=headers, timeout=_TIMEOUT, allow_redirects=False, proxy=slack.client.proxy
            ) as reply:
                if reply.status not in _REDIRECTS:
                    return await _save(reply, name, path, max_bytes)
                url = url.join(URL(reply.headers.get("Location", "")))
            if not _is_file_host(url, api):
                raise _unreadable(
                    f"Slack redirected the download of {name} to {url.host}, which is not one of its file "
                    "hosts. If that is a sign-in page, the app needs the files:read scope."
                )
    except (aiohttp.ClientError, TimeoutError) as error:
        raise BusyError(f"download: {type(error).__name__}") from None
    raise _unreadable(f"Slack redirected the download of {name} more than {_MAX_REDIRECTS} times.")


def _is_file_host(url: URL, api: URL) -> bool:
    """Return whether the URL is on one of Slack's file hosts.

    Enterprise Grid redirects to files-origin. A stand-in for Slack may serve files from its API's host.
    """
    domain = (api.host or "").removeprefix("www.")
    hosts = [f"files.{domain}", f"files-origin.{domain}", *([] if domain in _SLACK_DOMAINS else [api.host])]
    return url.host in hosts and (url.scheme, url.port) == (api.scheme, api.port) and not url.user


async def _save(reply: aiohttp.ClientResponse, name: str, path: Path, max_bytes: int) -> None:
    if reply.status == 429 or reply.status >= 500:
        raise BusyError(f"download: HTTP {reply.status}")
    # Slack answers a token that may not read the file with its sign-in page.
    if reply.status != 200 or reply.content_type == "text/html":
        raise _unreadable(
            f"Slack gave a web page in place of {name}. Send a result file; if that is one, "
            "the app needs the files:read scope."
        )
    with path.open("wb") as copy:
        async for data in reply.content.iter_chunked(MEGABYTE):
            if copy.tell() + len(data) > max_bytes:
                raise too_large(max_bytes)
            await asyncio.to_thread(copy.write, data)


def _unreadable(message: str) -> UnusableError:
    return UnusableError("unreadable", message)
