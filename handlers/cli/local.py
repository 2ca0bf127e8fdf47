"""Implements the `show` and `compare` commands, for files, stored runs or both."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, cast

from msgspec import to_builtins
from msgspec.structs import replace

from bot.analysis.audit import run_notices
from bot.analysis.comparison import Comparison
from bot.analysis.evals.entry import entries_from
from bot.analysis.evals.item_index import ItemIndex
from bot.analysis.kinds import analysis_kind, analysis_of
from bot.charts import legend
from bot.comparisons import process_calls
from bot.conclusions.decision import decide
from bot.findings.report import Report
from bot.findings.rules import write_report
from bot.processes import Inline
from bot.views.api_json import report_json, run_json
from bot.views.item_json import worst_items, worst_positions
from handlers.cli import gating, inputs
from handlers.cli.file_options import FileOptions
from handlers.startup.model import open_model
from handlers.startup.settings import Settings
from runcompare_client import Gate, Outcome, job, log
from runcompare_client import Report as ReportJson
from storage.errors import UserError
from storage.model.runs import Item
from storage.text import shorten


class Outputs(NamedTuple):
    """The output options of `compare`: JSON or text, and the files to write."""

    as_json: bool
    chart: Path | None
    html: Path | None
    csv: Path | None
    result: job.ResultFiles


def show(settings: Settings, typed: Sequence[str], files: FileOptions, *, as_json: bool) -> None:
    runs = inputs.runs_to_show(settings, typed, files)
    warnings = run_notices(runs, [shorten(run.name, 60) for run in runs])
    if as_json:
        log.print_json({"runs": list(map(run_json, runs)), "warnings": to_builtins(warnings)})
    else:
        from handlers.cli import terminal

        terminal.print_runs(runs, warnings)


def compare(
    settings: Settings,
    typed: Sequence[str],
    files: FileOptions,
    outputs: Outputs,
    gate: Gate | None,
    *,
    subset: bool,
) -> int:
    """Compare the runs, write the requested outputs and return the exit code."""
    projects, options = settings.config.projects, gating.options_of(gate)
    # A key that happens to be in the shell must not send a local file's text anywhere.
    with_ai = settings.uses_ai and "runcompare_ai" in settings.model_fields_set
    with_text = bool(with_ai or outputs.html or outputs.csv or outputs.result.wanted)
    sides, earlier, history, main_line, saved, exemptions = inputs.sides_to_compare(
        settings, typed, files, with_text=with_text, as_gate=bool(gate)
    )
    if len(sides) < 2:
        raise UserError("usage", f"{typed[0]} holds one run. Name a second to compare it with, or use show.")
    if subset:
        sides[1:] = [[one._replace(run=replace(one.run, subset=True)) for one in side] for side in sides[1:]]
    policy = options.apply_to(projects.policy_for([side[0].run for side in sides], saved))
    analysis = analysis_of(
        [[one[:2] for one in side] for side in sides],
        policy,
        [one[:2] for one in earlier],
        [one[:2] for one in history],
        exemptions,
    )
    comparison = analysis.comparison()
    items = [[item for one in side for item in one.items] for side in sides]
    index = analysis.index() if with_text else None
    report = (
        asyncio.run(_write_ai_report(settings, index, comparison, items))
        if with_ai
        else write_report(comparison)
    )

    if outputs.chart:
        with _writing("chart", outputs.chart):
            outputs.chart.write_bytes(process_calls.draw(comparison))
        if key := legend.key(comparison):
            log.say(key, aside=True)
    if outputs.html or outputs.csv:
        asyncio.run(_export(outputs, index, comparison, report, items))
    worst = worst_items(index, entries_from(index, worst_positions(index), items)) if index else None
    result_json = cast(
        ReportJson, report_json(comparison, report, main_line=main_line, strict=options.strict, worst=worst)
    )
    if not with_text and analysis_kind(comparison.runs[0]).HAS_ITEMS:
        # Keeping the items' text would take several times the memory, and rule out reading in parallel.
        result_json["worst"] = result_json["worst_total"] = None
    if outputs.as_json:
        log.print_json(result_json)
    else:
        from handlers.cli import terminal

        terminal.print_comparison(
            comparison, decide(comparison, main_line=main_line, strict=options.strict), report
        )
    outcome = Outcome(result_json["runs"][1:], [result_json], gate)
    if gate:
        job.print_gate(outcome, aside=outputs.as_json)
    outputs.result.write(outcome)
    return outcome.exit_code


async def _write_ai_report(
    settings: Settings, index: ItemIndex | None, comparison: Comparison, items: list[list[Item]]
) -> Report:
    from bot.ai.compose import write_with
    from bot.ai.prompt import NO_ITEMS, build_brief, sample_of

    async with open_model(settings) as model:
        assert model
        sample = (sample_of(index) if index else NO_ITEMS) if model.reads_items else None
        entries = entries_from(index, sample.entries, items) if index and sample else []
        return await write_with(model, build_brief(comparison, sample, entries, model.prompt_tokens))


async def _export(
    outputs: Outputs, index: ItemIndex | None, comparison: Comparison, report: Report, items: list[list[Item]]
) -> None:
    from bot.comparisons.export import Exporter
    from bot.views.evals.item_list import Row

    async def rows(positions: Sequence[int], _traces: bool) -> list[Row]:
        assert index
        return [
            Row(*pair, {}, {})
            for pair in zip(positions, entries_from(index, positions, items, None), strict=True)
        ]

    exporter = Exporter(comparison, report, (), index, rows, Inline())
    for path, write in ((outputs.html, exporter.write_html), (outputs.csv, exporter.write_csv)):
        if path:
            with _writing("export", path):
                await write(path)


@contextmanager
def _writing(what: str, path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into an error for the user."""
    try:
        yield
    except OSError as error:
        raise UserError("usage", f"Cannot write the {what} to {path}: {error.strerror}.") from None
