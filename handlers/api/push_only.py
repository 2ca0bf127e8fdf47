"""What a token that may only push is kept from: other senders' runs, and the text in a report."""

from collections.abc import Iterable

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.views.api_json import Json
from handlers.api.query import context_of, run_id_of, token_of
from storage.database import runs, uploads
from storage.errors import ForbiddenError


def refused(handler: Handler) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        if token_of(request).push_only:
            raise _forbidden()
        return await handler(request)

    return handle


def own_run(handler: Handler) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        await check_own(request, [run_id_of(request)])
        return await handler(request)

    return handle


async def check_own(request: web.Request, run_ids: Iterable[int]) -> None:
    if not (token := token_of(request)).push_only:
        return
    async with context_of(request).database.read() as connection:
        for run_id in run_ids:
            if (
                await runs.get(connection, run_id)
                and (await uploads.of_run(connection, run_id)).token != token.name
            ):
                raise _forbidden()


def shown_report(request: web.Request, report: Json) -> Json:
    """Return the report. A token that may only push gets its decision and figures, but no items."""
    if not token_of(request).push_only:
        return report
    runs_json = [run | {"config": {}} | ({"pooled": []} if "pooled" in run else {}) for run in report["runs"]]
    candidates = [candidate | {"causes": [], "config_changes": []} for candidate in report["candidates"]]
    return report | {"worst": [], "findings": None, "runs": runs_json, "candidates": candidates}


def _forbidden() -> ForbiddenError:
    return ForbiddenError(
        "forbidden", "This token can only send runs, and ask for the gate of those that it sent."
    )
