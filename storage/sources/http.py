"""The HTTP client for sources that read a platform's JSON API.

Requests are bounded in time, size and number of tries. They must be read-only, because any may be retried.
Redirects are never followed. Errors never quote the server or aiohttp, since both can echo credentials.
"""

import asyncio
import math
import os
import random
import ssl
import time
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, ClassVar, TypeVar

import aiohttp
import msgspec
from yarl import URL

from storage.addresses import is_loopback
from storage.errors import TooLargeError, UserError
from storage.formats.common.limits import MEGABYTE
from storage.sources.options import Options
from storage.sources.source import SourceDownError

OPTION_KEYS = ("timeout_seconds", "retry_seconds", "max_mb")
"""The keys of a source's table that `Server` reads."""

_T = TypeVar("_T")
_Query = Sequence[tuple[str, str]]
_MAX_TRIES = 4
_MAX_PAGES = 10_000
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}
_LIMITED = "Its rate limit is used up. If that goes on, poll it less often."


class TransientError(Exception):
    """A failure that may not happen again on a retry."""

    def __init__(self, cause: str, retry_after_s: float = 0, *, limited: bool = False) -> None:
        self.cause, self.retry_after_s, self.limited = cause, retry_after_s, limited


class Server:
    """A platform's address, credentials and limits. A subclass supplies the wording for its errors."""

    platform: ClassVar[str]
    """The platform's name."""
    expected_server: ClassVar[str]
    """What the `url` key should point to."""
    credential_variables: ClassVar[str]
    """The environment variables that hold the credentials."""
    certificate_variable: ClassVar[str]
    """The environment variable that names a private certificate authority."""
    longest_wait_s: ClassVar[float] = 30
    """If the server asks for a longer wait than this, the call fails instead."""
    limit_backoff: ClassVar[float] = 1
    """How many times as long the backoff is after a rate limit that does not say how long to wait."""

    def __init__(
        self, options: Options, url: URL, headers: Mapping[str, str], tls: ssl.SSLContext | bool
    ) -> None:
        self.options, self.headers, self.tls = options, headers, tls
        self.url = str(url.with_user(None)).rstrip("/")
        """The base URL. It holds no credentials, so it can be shown."""
        self.proxy = _proxy_for(url)
        self.timeout_s = options.number("timeout_seconds", 30, least=0.1, most=3600)
        self.retry_s = options.number("retry_seconds", 1, most=60)
        self.max_mb = options.number("max_mb", 500, least=0.01)
        self.busy_until = 0.0
        """The monotonic time at which a wait ends that was too long to sit out."""

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["Client"]:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=self.timeout_s)) as session:
            yield Client(self, session)

    def check_size(self, size: int) -> None:
        if size > self.max_mb * MEGABYTE:
            raise TooLargeError(
                "too_large",
                f"The source {self.options.name} sent more than {self.max_mb:,g} MB. "
                f"Raise {self.options.key('max_mb')}.",
            )

    def error_for(self, status: int, body: bytes) -> UserError:
        """Return the error for a response that is not retried. A subclass adds its platform's own cases."""
        if status in (401, 403):
            return self.down_error(f"denied access (HTTP {status}). Check {self.credential_variables}.")
        if 300 <= status < 400:
            return self.down_error(
                f"redirects, and credentials are sent to no other address. Set {self.options.key('url')} "
                f"to the final address; if that is a sign-in page, check {self.credential_variables}."
            )
        return self.wrong_server_error(f"answered HTTP {status}")

    def down_error(self, problem: str) -> SourceDownError:
        return SourceDownError("source_down", f"The source {self.options.name} ({self.url}) {problem}")

    def wrong_server_error(self, problem: str) -> SourceDownError:
        return self.down_error(f"{problem}. Check that {self.options.key('url')} is {self.expected_server}.")


class Client:
    """An open session with a `Server`. Responses are decoded into the msgspec type given as `shape`."""

    def __init__(self, server: Server, session: aiohttp.ClientSession) -> None:
        self._server, self._session = server, session
        self.requests = 0

    async def get(self, route: str, query: _Query, shape: type[_T]) -> _T:
        return await self._parse(await self._request_with_retries(route, query, None), shape)

    def get_pages(
        self,
        route: str,
        query: _Query,
        shape: type[_T],
        cursor_key: str,
        next_cursor: Callable[[_T], str | None],
    ) -> AsyncIterator[_T]:
        """Yield the pages of a list, which share one size limit. Cursors are sent as `cursor_key`."""

        def request(cursor: str | None) -> Awaitable[bytes]:
            return self._request_with_retries(
                route, [*query, (cursor_key, cursor)] if cursor else query, None
            )

        return self._pages(request, shape, next_cursor)

    def post_pages(
        self,
        route: str,
        payload: dict[str, Any],
        shape: type[_T],
        cursor_key: str,
        next_cursor: Callable[[_T], str | None],
    ) -> AsyncIterator[_T]:
        """Yield the pages of a search, like `get_pages`."""

        def request(cursor: str | None) -> Awaitable[bytes]:
            return self._request_with_retries(
                route, (), payload | {cursor_key: cursor} if cursor else payload
            )

        return self._pages(request, shape, next_cursor)

    async def _pages(
        self,
        request: Callable[[str | None], Awaitable[bytes]],
        shape: type[_T],
        next_cursor: Callable[[_T], str | None],
    ) -> AsyncIterator[_T]:
        cursors: set[str] = set()
        cursor, size = None, 0
        while True:
            body = await request(cursor)
            size += len(body)
            self._server.check_size(size)
            page = await self._parse(body, shape)
            yield page
            if not (cursor := next_cursor(page)):
                return
            if cursor in cursors or len(cursors) >= _MAX_PAGES:
                raise self._server.down_error(
                    "sends pages without end. Check the server and any cache in front of it."
                )
            cursors.add(cursor)

    async def _parse(self, body: bytes, shape: type[_T]) -> _T:
        try:
            # Decoding is not strict, because some servers write 64-bit numbers as strings.
            return await asyncio.to_thread(msgspec.json.decode, body, type=shape, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            server = self._server
            raise server.wrong_server_error(f"answered, but not as {server.platform} does") from None

    async def _request_with_retries(self, route: str, query: _Query, payload: dict[str, Any] | None) -> bytes:
        server, tries = self._server, 0
        while True:
            try:
                return await self._request(route, query, payload)
            except TransientError as error:
                tries += 1
                if too_long := error.retry_after_s > server.longest_wait_s:
                    server.busy_until = time.monotonic() + error.retry_after_s
                if too_long or tries == _MAX_TRIES:
                    advice = _LIMITED if error.limited else "Check that the server is running."
                    raise server.down_error(f"{error.cause}. {advice}") from None
                backoff_s = server.retry_s * 2 ** (tries - 1) * random.uniform(1, 1.25)
                if error.limited and not error.retry_after_s:
                    backoff_s *= server.limit_backoff
                await asyncio.sleep(max(backoff_s, error.retry_after_s))

    async def _request(self, route: str, query: _Query, payload: dict[str, Any] | None) -> bytes:
        server = self._server
        self.requests += 1
        try:
            async with self._session.request(
                "GET" if payload is None else "POST",
                server.url + route,
                params=query,
                json=payload,
                headers=server.headers,
                ssl=server.tls,
                proxy=server.proxy,
                allow_redirects=False,
            ) as response:
                body = bytearray()
                async for part in response.content.iter_any():
                    body += part
                    server.check_size(len(body))
        except aiohttp.ClientSSLError:
            raise server.down_error(
                "cannot be trusted or does not speak TLS. For a private certificate authority, "
                f"set {server.certificate_variable}."
            ) from None
        except TimeoutError:
            raise TransientError(f"did not answer within {server.timeout_s:g} s") from None
        except aiohttp.ClientError as error:
            number = getattr(error, "errno", None)
            cause = os.strerror(number) if number and number > 0 else type(error).__name__
            raise TransientError(f"cannot be reached ({cause})") from None
        if response.status in _TRANSIENT_STATUSES:
            limited = response.status == 429
            wait_s = _asked_wait_s(response.headers, limited=limited)
            raise TransientError(f"answered HTTP {response.status}", wait_s, limited=limited)
        if response.status != 200:
            raise server.error_for(response.status, bytes(body))
        return bytes(body)


def _asked_wait_s(headers: Mapping[str, str], *, limited: bool) -> float:
    """Return how long a response asks to wait, or 0. A moment is measured against the server's own clock."""
    now, after = _moment(headers.get("Date", "")) or time.time(), headers.get("Retry-After", "")
    waits = (
        _number(headers.get("Retry-After-Ms", "")) / 1000,
        _number(after),
        _moment(after) - now,
        # This one can come with every response, whether or not the limit is used up.
        _number(headers.get("X-RateLimit-Reset", "")) - now if limited else 0,
    )
    return next((wait for wait in waits if 0 < wait < math.inf), 0)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return 0


def _moment(text: str) -> float:
    with suppress(ValueError, OverflowError):
        if parts := parsedate_tz(text):
            return mktime_tz(parts)
    return 0


def _proxy_for(url: URL) -> str | None:
    """Return the environment's proxy. aiohttp's `trust_env` is avoided because it also reads ~/.netrc."""
    direct = is_loopback(str(url)) or urllib.request.proxy_bypass(url.host or "")
    return None if direct else urllib.request.getproxies().get(url.scheme)
