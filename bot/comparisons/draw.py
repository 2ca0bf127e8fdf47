"""Draws a stored comparison's charts, in a worker process."""

from bot.actions import Drawing
from bot.analysis.comparison import Comparison
from bot.comparisons import process_calls
from bot.context import Context
from bot.runs.catalogue import columns_of


async def overview(context: Context, comparison: Comparison) -> bytes:
    """Render the summary chart as a PNG."""
    return await context.analyst.run(process_calls.draw, comparison)


async def draw(context: Context, comparison: Comparison, drawing: Drawing) -> bytes:
    """Render a chart that a user chose as a PNG, loading the runs' columns only if it needs them."""
    runs = drawing.runs or tuple(range(len(comparison.runs)))
    wanted = runs if drawing.by in ("distribution", "time") or drawing.has_window else ()
    packed = [await columns_of(context, comparison.sides[run]) for run in wanted]
    return await context.analyst.run(process_calls.draw_chosen, comparison, drawing.at(runs=runs), packed)
