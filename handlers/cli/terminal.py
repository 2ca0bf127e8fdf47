"""Runs and comparisons as terminal text."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bot.analysis import headline, keep
from bot.analysis.comparison import Comparison
from bot.analysis.measures import MEASURES
from bot.analysis.table import rows, total_text
from bot.findings.report import Report
from bot.views.names import describe_run, describe_series, origin
from bot.views.thread import byline
from storage.runs import Notice, Run
from storage.text import count, preview


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_stored(runs: Sequence[dict[str, Any]], *, created: bool) -> None:
    for run in runs:
        print(
            run["id"],
            run["name"],
            run["project"],
            count(run["totals"]["items"], "item"),
            run["status"],
            sep="  ",
        )
        for warning in run["warnings"]:
            print(f"Warning: {warning['text']}", file=sys.stderr)
    if not created:
        print("Already stored, so nothing changed.")


def print_runs(runs: Sequence[Run], warnings: Sequence[Notice]) -> None:
    console = _console()
    for run in runs:
        totals = run.totals
        console.print(describe_run(run), style="bold")
        console.print(" · ".join([describe_series(run), f"{run.format} format", run.status, *origin(run)]))
        table = Table.grid(padding=(0, 3))
        repeats = f" ({totals.distinct_items:,} distinct)" if 0 < totals.distinct_items < totals.items else ""
        table.add_row("Items", f"{totals.items:,}{repeats}")
        for measure in MEASURES:
            table.add_row(measure.label, total_text(measure, totals))
        for key, value in run.config.items():
            table.add_row(preview(key, 30), preview(value, 80), style="dim")
        console.print(table, "")
    for warning in warnings:
        console.print(f"Note: {warning.text}")


def print_comparison(comparison: Comparison, report: Report) -> None:
    console = _console()
    console.print(headline.title(comparison), style="bold")
    console.print(headline.rating(comparison), style="bold")
    console.print("\n".join(headline.lines(comparison)))

    pair = len(comparison.candidates) == 1
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in [*comparison.labels, *(["Change"] if pair else [])]:
        table.add_column(heading, justify="right", overflow="fold")
    for row in rows(comparison):
        cells = [cell.value if pair else f"{cell.value}\n{cell.outcome}".strip() for cell in row.cells]
        table.add_row(
            f"  {row.label}" if row.matched else row.label, *cells, *([row.cells[1].outcome] if pair else [])
        )
    console.print(table)
    console.print(Text.assemble(("To keep: ", "bold"), keep.choose(comparison).reason))

    for warning in comparison.warnings:
        if warning.code != "incomplete":
            console.print(f"Note: {warning.text}")
    for title, part in (("Findings", report.findings), ("Recommendations", report.recommendations)):
        console.print(Text.assemble((f"\n{title}. ", "bold"), part.summary))
        points = Table.grid(padding=(0, 1))
        for position, point in enumerate(part.points):
            points.add_row("-", f"AI: {point}" if position in part.by_ai else point)
        console.print(points)
    if report.model or report.problem:
        console.print(f"\n{byline(report)}.")


def _console() -> Console:
    """Names and item ids are text, never Rich's markup."""
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 120)
