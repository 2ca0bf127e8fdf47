"""Draws a stored comparison's charts, in a worker process."""

from collections.abc import Sequence

from bot.actions import Drawing
from bot.analysis.comparison import Comparison
from bot.comparisons import worker_calls
from bot.context import Context
from bot.runs.catalogue import columns_of
from storage.model.columns import Columns
from storage.model.load import Traffic


async def overview(context: Context, comparison: Comparison) -> bytes:
    """The summary's own."""
    return await context.analyst.run(worker_calls.draw, comparison)


async def draw(context: Context, comparison: Comparison, drawing: Drawing) -> bytes:
    runs = drawing.runs or tuple(range(len(comparison.runs)))
    wanted = runs if drawing.by in ("distribution", "time") or drawing.has_window else ()
    packed = [await columns_of(context, comparison.sides[run]) for run in wanted]
    return await context.analyst.run(_draw, comparison, drawing.at(runs=runs), packed)


def _draw(comparison: Comparison, drawing: Drawing, packed: Sequence[Sequence[bytes]]) -> bytes:
    from bot.analysis.evals.pooling import joined
    from bot.charts import overview
    from bot.charts.evals import breakdown
    from bot.charts.load import requests, timeline

    if comparison.load and drawing.by != "run":
        charts = {
            "time": timeline.over_time,
            "request": requests.by_request,
            "distribution": requests.distribution,
        }
        return charts[drawing.by](
            comparison, drawing, [list(map(Traffic.from_bytes, side)) for side in packed]
        )
    if drawing.by == "distribution":
        columns = [joined([Columns.from_bytes(data) for data in side]) for side in packed]
        return breakdown.distributions(comparison, drawing.metrics, drawing.runs, columns)
    if drawing.by in ("check", "tag"):
        return breakdown.by_slice(comparison, drawing.by, drawing.runs)
    return overview.draw(comparison, drawing.metrics, drawing.runs)
