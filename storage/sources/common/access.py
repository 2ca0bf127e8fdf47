"""Reads a platform's address and credentials, from a source's table and the environment."""

import base64
from collections.abc import Mapping

from yarl import URL

from storage.errors import UserError
from storage.sources.options import Options

_SECRET_KEYS = ("token", "api_token", "username", "password", "api_key", "public_key", "secret_key")


def refuse_secrets(options: Options, credentials: str) -> None:
    for key in options.table.keys() & _SECRET_KEYS:
        raise options.error(key, f"does not belong in a file. Remove it, and set {credentials}.")


def base_url(
    options: Options, env: Mapping[str, str], variables: tuple[str, ...], credentials: str, default: str = ""
) -> URL:
    """Return `url`, or else the first of the variables that is set, or else the default."""
    try:
        url = URL(options.text("url", next(filter(None, map(env.get, variables)), default)).strip())
        usable = url.scheme in ("http", "https") and url.host and not url.query_string
    except ValueError:
        usable = False
    if not usable:
        other = f"(or else {variables[0]}) " if variables else ""
        raise options.error("url", f"{other}must be the server's http(s) address, with no query.")
    if "url" in options.table and (url.user or url.password):
        raise options.error("url", f"must hold no user or password. Set {credentials}.")
    # An address copied from the browser ends in the page that was open.
    return url.with_fragment(None)


def header_value(env: Mapping[str, str], *names: str) -> str:
    """Return the first of these variables that is set, or an empty text."""
    name = next((name for name in names if env.get(name, "").strip()), names[0])
    value = env.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise UserError(
            "bad_config", f"{name} holds a line break or another invalid character. Set it again."
        )
    return value


def basic(user: str, password: str) -> dict[str, str]:
    pair = f"{user}:{password}".encode(errors="surrogateescape")
    return {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}


def bearer(env: Mapping[str, str], name: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if (token := header_value(env, name)) else {}
