"""Reads and checks the options in a request's path and query."""

import re
from collections.abc import Collection

from aiohttp import web

from bot.access import context_for_token
from bot.context import Context
from bot.projects import GateOptions
from handlers.startup.tokens import Token
from storage.errors import NotFoundError, UserError
from storage.text import listing, shorten

CONTEXT = web.AppKey("context", Context)
TOKEN = web.RequestKey("token", Token)
GATE_OPTIONS = ("gate", "strict", "critical", "min_pass_rate", "max_regressed")
ITEM_PAGING = ("limit", "cursor", "steps")
_ITEMS, _MOST_ITEMS = 100, 1000


def token_of(request: web.Request) -> Token:
    return request[TOKEN]


def context_of(request: web.Request) -> Context:
    """Return the context in which queries find only what the request's token may see."""
    return context_for_token(request.app[CONTEXT], token_of(request).projects)


def gate_options(request: web.Request) -> GateOptions:
    return GateOptions.parse({**request.query, "critical": request.query.getall("critical", None)})


def run_id_of(request: web.Request) -> int:
    typed = request.match_info["id"]
    if found := re.fullmatch(r"r?([0-9]{1,9})", typed):
        return int(found[1])
    raise NotFoundError(
        "unknown_run", f"“{shorten(typed, 60)}” is not a run's id. Ids look like r42; list the runs."
    )


def number(request: web.Request, name: str) -> int | None:
    text = request.query.get(name)
    if text and not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise UserError("usage", f"“{name}” must be a whole number from 1, not “{shorten(text, 40)}”.")
    return int(text) if text else None


def item_page(request: web.Request) -> range:
    """Return the positions of the items that are asked for. A cursor is the first one's."""
    start = number(request, "cursor") or 0
    return range(start, start + min(number(request, "limit") or _ITEMS, _MOST_ITEMS))


def flag(request: web.Request, name: str) -> bool:
    text = request.query.get(name, "false").lower()
    if text not in ("true", "1", "false", "0"):
        raise UserError("usage", f"“{name}” must be true or false, not “{shorten(text, 40)}”.")
    return text in ("true", "1")


def check_options(request: web.Request, options: Collection[str], also: Collection[str] = ()) -> None:
    """Reject unknown query options.

    A mistyped `project` would silently store the run in the wrong project.
    """
    if unknown := sorted(set(request.query) - {*options, *also}):
        raise UserError(
            "unknown_option",
            f"“{shorten(unknown[0], 40)}” is not an option here. Use {listing(list(options), 20)}.",
        )
