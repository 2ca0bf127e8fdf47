"""Runs and comparisons as terminal text."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bot.analysis.comparison import Comparison, measures_of
from bot.analysis.load.words import load_text
from bot.analysis.load_metrics import OF_A_REQUEST
from bot.analysis.run_names import describe_run, describe_series, origin
from bot.conclusions import headline, keep
from bot.conclusions.table import rows, total_text
from bot.findings.report import Report
from bot.views.thread import byline
from storage.model.load import LoadTotals
from storage.model.runs import Notice, Run
from storage.text import count, preview, shorten

_REQUESTS_SHOWN = 20


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_stored(runs: Sequence[dict[str, Any]], *, created: bool) -> None:
    for run in runs:
        noun = "request" if run["kind"] == "load" else "item"
        print(
            run["id"],
            run["name"],
            run["project"],
            count(run["totals"][f"{noun}s"] or 0, noun),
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
        if not totals.load:
            table.add_row("Items", f"{totals.items:,}{repeats}")
        for measure in measures_of(run.kind):
            table.add_row(measure.label, total_text(measure, totals))
        for key, value in run.config.items():
            table.add_row(preview(key, 30), preview(value, 80), style="dim")
        console.print(table, "")
        if totals.load and totals.load.by_request:
            console.print(_requests(totals.load.by_request))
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


def _requests(by_request: Mapping[str, LoadTotals]) -> Table:
    """The most called."""
    table = Table("Request", box=box.SIMPLE_HEAD, pad_edge=False)
    measures = [measure for measure in OF_A_REQUEST if measure.key == "requests" or not measure.minor]
    for measure in measures:
        table.add_column(measure.label, justify="right")
    ranked = sorted(by_request.items(), key=lambda pair: -(pair[1].requests or 0))
    for name, totals in ranked[:_REQUESTS_SHOWN]:
        table.add_row(shorten(name, 40), *(load_text(measure, totals) for measure in measures))
    if rest := ranked[_REQUESTS_SHOWN:]:
        table.caption = f"And {len(rest):,} more, which --json lists."
    return table


def _console() -> Console:
    """Names and item ids are text, never Rich's markup."""
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 120)
