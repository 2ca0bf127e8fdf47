"""Where the server is, and how to be let in. Secrets come from the variables of MLflow's own client."""

import base64
import ssl
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from yarl import URL

from storage.addresses import is_loopback
from storage.errors import UserError
from storage.sources.options import Options

CREDENTIALS = "MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"


@dataclass(frozen=True)
class Access:
    url: str
    """Without credentials, so it can be shown."""
    headers: dict[str, str] = field(repr=False)
    tls: ssl.SSLContext | bool
    proxy: str | None = field(repr=False)

    @classmethod
    def of(cls, options: Options, env: Mapping[str, str]) -> Self:
        url = _url(options, env)
        plain = str(url.with_user(None)).rstrip("/")
        return cls(plain, _headers(url, env), _tls(env) if url.scheme == "https" else True, _proxy(url))


def _url(options: Options, env: Mapping[str, str]) -> URL:
    try:
        url = URL(options.text("url", env.get("MLFLOW_TRACKING_URI", "")).strip())
        usable = url.scheme in ("http", "https") and url.host and not url.query_string
    except ValueError:
        usable = False
    if not usable:
        raise options.error(
            "url",
            "(or else MLFLOW_TRACKING_URI) must be the tracking server's http(s) address, with no query.",
        )
    if "url" in options.table and (url.user or url.password):
        raise options.error("url", f"must hold no user or password. Set {CREDENTIALS}.")
    # An address copied from the browser ends in the page that was open.
    return url.with_fragment(None)


def _headers(url: URL, env: Mapping[str, str]) -> dict[str, str]:
    headers = {}
    user = url.user or env.get("MLFLOW_TRACKING_USERNAME")
    password = url.password or env.get("MLFLOW_TRACKING_PASSWORD")
    if user and password:
        pair = f"{user}:{password}".encode(errors="surrogateescape")
        headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
    elif token := _header_value(env, "MLFLOW_TRACKING_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    if workspace := _header_value(env, "MLFLOW_WORKSPACE"):
        headers["X-MLFLOW-WORKSPACE"] = workspace
    return headers


def _header_value(env: Mapping[str, str], name: str) -> str:
    value = env.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise UserError("bad_config", f"{name} holds a line break or another odd character. Set it again.")
    return value


def _tls(env: Mapping[str, str]) -> ssl.SSLContext:
    name = "MLFLOW_TRACKING_SERVER_CERT_PATH"
    try:
        context = ssl.create_default_context(cafile=env.get(name) or None)
        name = "MLFLOW_TRACKING_CLIENT_CERT_PATH"
        if env.get(name):
            context.load_cert_chain(env[name], password="")
    except OSError:
        raise UserError("bad_config", f"{name} does not name a readable PEM file. Check it.") from None
    return context


def _proxy(url: URL) -> str | None:
    """Not aiohttp's `trust_env`, which would also take credentials from ~/.netrc."""
    direct = is_loopback(str(url)) or urllib.request.proxy_bypass(url.host or "")
    return None if direct else urllib.request.getproxies().get(url.scheme)
