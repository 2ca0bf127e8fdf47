"""The routes that compare stored runs: the report, and the items."""

from contextlib import suppress

from aiohttp import web

from bot.analysis.evals.item_index import FILTERS
from bot.comparisons.baseline import Sides
from bot.comparisons.browse import page_of_items
from bot.comparisons.compare import compare_runs
from bot.comparisons.findings import latest_ai_report
from bot.comparisons.items import worst_of
from bot.comparisons.main_line import Against, standing_of, with_baseline
from bot.comparisons.review import reviews_of
from bot.comparisons.stored import Stored
from bot.conclusions.tallies import tallies
from bot.context import Context
from bot.runs.resolve import resolve_sides
from bot.runs.source_sync import resolve_or_fetch
from bot.views.api_json import report_json
from bot.views.item_json import row_json
from handlers.api import push_only
from handlers.api.query import (
    GATE_OPTIONS,
    ITEM_PAGING,
    check_options,
    context_of,
    flag,
    gate_options,
    item_page,
)
from storage.errors import NotFoundError, UserError


async def report(request: web.Request) -> web.Response:
    check_options(request, ("run", *GATE_OPTIONS))
    context, (against, stored) = context_of(request), await _compared(request)
    body = report_json(
        stored.comparison,
        await latest_ai_report(context, stored.id),
        tallies(await reviews_of(context, stored.id)),
        await standing_of(context, against),
        strict=gate_options(request).strict,
        worst=await worst_of(context, stored),
    )
    return web.json_response(push_only.shown_report(request, body))


async def items(request: web.Request) -> web.Response:
    check_options(request, ("run", "filter", *ITEM_PAGING, *GATE_OPTIONS))
    page, key, traces = item_page(request), request.query.get("filter") or "all", flag(request, "steps")
    _, stored = await _compared(request)
    rows, total = await page_of_items(
        context_of(request), stored, key, slice(page.start, page.stop), traces=traces
    )
    found = [row_json(row, FILTERS[key].mark) for row in rows]
    return web.json_response(
        {"items": found, "total": total, "next": str(page.stop) if page.stop < total else None}
    )


async def _compared(request: web.Request) -> tuple[Against, Stored]:
    context, options = context_of(request), gate_options(request)
    is_gate = request.query.get("gate", "false").lower() not in ("false", "0")
    against = Against(await _sides(context, request.query.getall("run", []), for_gate=is_gate))
    await push_only.check_own(
        request, [run.key for side in against.sides[1:] or against.sides for run in side]
    )
    as_gate = is_gate or len(against.sides) == 1
    try:
        against = await with_baseline(context, against.sides)
    except NotFoundError:
        # A first run has no baseline, but a gate can still check it against the project's requirements.
        if not is_gate:
            raise
    return against, await compare_runs(context, against.sides, options, against.history, as_gate=as_gate)


async def _sides(context: Context, names: list[str], *, for_gate: bool) -> Sides:
    if not names:
        raise UserError("usage", "Name 1 to 5 runs, the baseline first: ?run=a&run=b.")
    try:
        return await resolve_or_fetch(context, names, for_gate=for_gate)
    except NotFoundError:
        # In a query, the + of pooled reruns arrives as a space unless it was written %2B.
        with suppress(NotFoundError):
            return await resolve_sides(context, [name.replace(" ", "+") for name in names], for_gate=for_gate)
        raise
