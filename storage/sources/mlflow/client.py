"""Requests to a tracking server, bounded in time, size and tries. All only read, so all can be repeated."""

import asyncio
import os
import random
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp
import msgspec

from storage.errors import NotFoundError, TooLargeError
from storage.sources.mlflow.access import CREDENTIALS, Access
from storage.sources.mlflow.wire import Page
from storage.sources.options import Options
from storage.sources.source import SourceDownError

_T = TypeVar("_T")
_P = TypeVar("_P", bound=Page)
_Query = Sequence[tuple[str, str]]
_MEGABYTE = 1024 * 1024
_TRIES = 4
_LONGEST_WAIT_S = 30
_MOST_PAGES = 10_000
_PASSING = {408, 429, 500, 502, 503, 504}


class _PassingError(Exception):
    """A failure that another try may not meet."""

    def __init__(self, cause: str, wait_s: float = 0) -> None:
        self.cause, self.wait_s = cause, wait_s


@dataclass(frozen=True)
class Server:
    options: Options
    access: Access
    timeout_s: float
    retry_s: float
    max_mb: float

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["Client"]:
        timeout = aiohttp.ClientTimeout(total=self.timeout_s)
        async with aiohttp.ClientSession(timeout=timeout) as session:
            yield Client(self, session)

    def check_size(self, size: int) -> None:
        if size > self.max_mb * _MEGABYTE:
            raise TooLargeError(
                "too_large",
                f"The source {self.options.name} sent more than {self.max_mb:,g} MB. "
                f"Raise {self.options.key('max_mb')}.",
            )

    def down(self, problem: str) -> SourceDownError:
        """Never in the words of the server or of aiohttp, which can quote a request's credentials."""
        return SourceDownError("source_down", f"The source {self.options.name} ({self.access.url}) {problem}")


class Client:
    def __init__(self, server: Server, session: aiohttp.ClientSession) -> None:
        self._server, self._session = server, session

    async def get(self, route: str, query: _Query, shape: type[_T]) -> _T:
        """Raises NotFoundError if MLflow says that what was asked for does not exist."""
        return await self._decoded(await self._retried(route, query, None), shape)

    async def pages(self, route: str, search: dict[str, Any], shape: type[_P]) -> AsyncIterator[_P]:
        tokens: set[str] = set()
        size = 0
        while True:
            body = await self._retried(route, (), search)
            size += len(body)
            self._server.check_size(size)
            page = await self._decoded(body, shape)
            yield page
            if not page.next_page_token:
                return
            if page.next_page_token in tokens or len(tokens) >= _MOST_PAGES:
                raise self._server.down("sends pages without end. Check the server and any cache before it.")
            tokens.add(page.next_page_token)
            search = {**search, "page_token": page.next_page_token}

    async def _decoded(self, body: bytes, shape: type[_T]) -> _T:
        try:
            # Not strict, because some versions write 64-bit numbers as text.
            return await asyncio.to_thread(msgspec.json.decode, body, type=shape, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise self._not_mlflow("answered, but not as MLflow does") from None

    async def _retried(self, route: str, query: _Query, search: dict[str, Any] | None) -> bytes:
        tries = 0
        while True:
            try:
                return await self._once(route, query, search)
            except _PassingError as error:
                tries += 1
                if tries == _TRIES or error.wait_s > _LONGEST_WAIT_S:
                    raise self._server.down(f"{error.cause}. Check that the server is running.") from None
                backoff_s = self._server.retry_s * 2 ** (tries - 1) * random.uniform(1, 1.25)
                await asyncio.sleep(max(backoff_s, error.wait_s))

    async def _once(self, route: str, query: _Query, search: dict[str, Any] | None) -> bytes:
        server, access = self._server, self._server.access
        try:
            async with self._session.request(
                "GET" if search is None else "POST",
                access.url + route,
                params=query,
                json=search,
                headers=access.headers,
                ssl=access.tls,
                proxy=access.proxy,
                allow_redirects=False,
            ) as response:
                body = bytearray()
                async for part in response.content.iter_any():
                    body += part
                    server.check_size(len(body))
        except aiohttp.ClientSSLError:
            raise server.down(
                "cannot be trusted or does not speak TLS. For a private certificate authority, "
                "set MLFLOW_TRACKING_SERVER_CERT_PATH."
            ) from None
        except TimeoutError:
            raise _PassingError(f"did not answer within {server.timeout_s:g} s") from None
        except aiohttp.ClientError as error:
            number = getattr(error, "errno", None)
            cause = os.strerror(number) if number and number > 0 else type(error).__name__
            raise _PassingError(f"cannot be reached ({cause})") from None
        if response.status != 200:
            raise self._failure(response, bytes(body))
        return bytes(body)

    def _failure(self, response: aiohttp.ClientResponse, body: bytes) -> Exception:
        status, server = response.status, self._server
        if status in _PASSING:
            asked = response.headers.get("Retry-After", "")
            return _PassingError(f"answered HTTP {status}", float(asked) if asked.isdecimal() else 0)
        if status == 403 and b"Invalid Host header" in body:
            return server.down(
                f"does not allow the host name {response.url.host_port_subcomponent} (HTTP 403). Add it to "
                "the server's --allowed-hosts or MLFLOW_SERVER_ALLOWED_HOSTS, or set "
                f"{server.options.key('url')} to an allowed address."
            )
        if status in (401, 403):
            return server.down(f"refused us (HTTP {status}). Check {CREDENTIALS}.")
        if 300 <= status < 400:
            return server.down(
                f"redirects, and credentials are sent to no other address. Set {server.options.key('url')} "
                f"to the final address; if that is a sign-in page, check {CREDENTIALS}."
            )
        if b'"RESOURCE_DOES_NOT_EXIST"' in body or b'"NOT_FOUND"' in body:
            return NotFoundError("unknown_run", f"The source {server.options.name} no longer has this run.")
        return self._not_mlflow(f"answered HTTP {status}")

    def _not_mlflow(self, problem: str) -> SourceDownError:
        key = self._server.options.key("url")
        return self._server.down(f"{problem}. Check that {key} is a tracking server of MLflow 3.")
