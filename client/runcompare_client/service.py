"""Calls the service's API, and waits out its restarts."""

from __future__ import annotations

import itertools
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from runcompare_client import log
from runcompare_client.errors import ClientError, UnreachableError
from runcompare_client.form import Form
from runcompare_client.shapes import Json, Query
from runcompare_client.transport import Response, exchange

DEFAULT_WAIT_S = 120.0
_ANSWER_S = 900
_PAUSES_S = (1, 2, 4, 5)
# A router returns these itself while the service restarts, or when a request exceeds its time limit.
_GATEWAY_ERRORS = (502, 503, 504)
_TRY_LATER = (408, 429)
_TRIES_AFTER_FAULTS = 3


class Service:
    def __init__(self, url: str | None, token: str | None, wait: float) -> None:
        self._api = f"{_checked_url(url or '')}/api/v1"
        self._headers = {"Authorization": f"Bearer {_checked_token(token or '')}"}
        if not wait >= 0:
            raise ClientError(f"--wait must be a number of seconds from 0, not {wait}.")
        self._wait = wait

    def call(
        self,
        method: str,
        path: str,
        query: Query = (),
        *,
        expect: str,
        body: Form | bytes | None = None,
        headers: Mapping[str, str] | None = None,
        within: float | None = None,
    ) -> Response:
        """Return an answer that has the key `expect`. With `within`, try only once, for that many seconds.

        The service recognises a repeated request, so a retry cannot store or post anything twice.
        """
        url = self._api + path
        address = f"{url}?{urlencode(query, errors='replace')}" if query else url
        sent = {**self._headers, **(body.headers if isinstance(body, Form) else {}), **(headers or {})}
        pauses, faults, deadline = itertools.chain(_PAUSES_S, itertools.repeat(_PAUSES_S[-1])), 0, None
        while True:
            status = None
            try:
                status, content = response = exchange(method, address, sent, body, within or _ANSWER_S)
            except ssl.SSLCertVerificationError as error:
                raise UnreachableError(
                    f"The certificate of {url} is not trusted ({error.verify_message}). SSL_CERT_FILE can "
                    "name your own authority's.",
                    "unreachable",
                ) from None
            except OSError as error:
                code = "unreachable"
                problem = (
                    f"Cannot reach {url} ({error.strerror or error}). Check that the service is running."
                )
            else:
                if status in (200, 201) and isinstance(content, dict) and expect in content:
                    return response
                code, problem = _refusal(url, response)
                if status < 500 and status not in _TRY_LATER:
                    raise ClientError(problem, code, status)
                faults += status not in (*_GATEWAY_ERRORS, *_TRY_LATER)
            now = time.monotonic()
            deadline = deadline or now + self._wait
            if within or now >= deadline or faults == _TRIES_AFTER_FAULTS:
                raise UnreachableError(problem, code, status)
            pause = min(next(pauses), deadline - now)
            log.say(f"The request failed; trying again in {pause:.1g} s. {problem}", aside=True)
            time.sleep(pause)

    def get(self, path: str, query: Query = (), *, expect: str, within: float | None = None) -> Any:
        return self.call("GET", path, query, expect=expect, within=within).body

    def pages(self, path: str, query: Query, key: str) -> Iterator[Any]:
        """Yield the entries under `key` of every page."""
        cursor: Query = ()
        while True:
            page: Json = self.get(path, [*query, *cursor], expect=key)
            yield from page[key]
            if page.get("next") is None:
                return
            cursor = [("cursor", str(page["next"]))]


def _checked_url(url: str) -> str:
    # Reading a port that is no number raises ValueError, as does encoding a name that is no host's.
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.username is not None:
            raise ClientError("The service's address cannot hold a user or a password. The token serves.")
        host = parts.netloc.encode("idna").decode()
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in host:
            return f"{parts.scheme}://{host}{quote(parts.path, '/%').rstrip('/')}"
    raise ClientError("Give the service's http(s) address with --url or RUNCOMPARE_URL.")


def _checked_token(tokens: str) -> str:
    """Return the first token, since the service's own setting lists several."""
    token = next(filter(None, map(str.strip, tokens.split(","))), None)
    if not token:
        raise ClientError("Set RUNCOMPARE_API_TOKEN to one of the service's tokens.")
    if not (token.isascii() and token.isprintable()):
        raise ClientError(
            "The setting RUNCOMPARE_API_TOKEN is wrong: it must be one line of plain characters."
        )
    return token


def _refusal(url: str, response: Response) -> tuple[str, str]:
    """Return the code and the message of an answer that was not the one expected."""
    error = response.body.get("error") if isinstance(response.body, dict) else None
    if isinstance(error, dict) and error.get("message"):
        return str(error.get("code")), str(error["message"])
    if response.status in _GATEWAY_ERRORS:
        return "unreachable", (
            f"A router or proxy answered HTTP {response.status} for {url}. The service is down, or takes "
            "longer than the router allows, so the run may have been stored. Check the service's log."
        )
    return "refused", f"{url} answered HTTP {response.status}, and not as runcompare does. Check the address."
