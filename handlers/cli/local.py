"""`show` and `compare`: on files, stored runs, or both."""

import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import to_builtins

from bot import heavy
from bot.analysis.audit import run_notices
from bot.charts import legend
from bot.eligibility import check_count, check_finished, repeated
from bot.report import report_json, run_json
from handlers.cli import terminal
from handlers.settings import Settings
from storage.columns import Columns
from storage.errors import UserError
from storage.formats.files import read_file
from storage.formats.paths import ResultFile, find_files
from storage.runs import Run
from storage.text import shorten


def show(settings: Settings, typed: Sequence[str], *, as_json: bool) -> None:
    runs = [run for run, _ in _gather(settings, typed, to_compare=False)]
    warnings = run_notices(runs, [shorten(run.name, 60) for run in runs])
    if as_json:
        terminal.print_json({"runs": list(map(run_json, runs)), "warnings": to_builtins(warnings)})
    else:
        terminal.print_runs(runs, warnings)


def compare(settings: Settings, typed: Sequence[str], chart: Path | None, *, as_json: bool) -> None:
    from bot.analysis import evals

    gathered = _gather(settings, typed, to_compare=True)
    if len(gathered) < 2:
        raise UserError("usage", f"{typed[0]} holds one run. Name a second to compare it with, or use show.")
    comparison = evals.compare([run for run, _ in gathered], [columns for _, columns in gathered if columns])
    if chart:
        try:
            chart.write_bytes(heavy.draw(comparison))
        except OSError as error:
            raise UserError("usage", f"Cannot write the chart to {chart}: {error.strerror}.") from None
        if key := legend.key(comparison):
            print(key, file=sys.stderr)
    if as_json:
        terminal.print_json(report_json(comparison))
    else:
        terminal.print_comparison(comparison)


def _gather(
    settings: Settings, typed: Sequence[str], *, to_compare: bool
) -> list[tuple[Run, Columns | None]]:
    """A name is a path if one exists, and otherwise a stored run."""
    paths = [find_files(name) for name in typed]
    stored: list[tuple[Run, Columns | None]] = []
    if names := [name for name, files in zip(typed, paths, strict=True) if files is None]:
        from handlers.cli.stored import fetch_runs

        stored = asyncio.run(fetch_runs(settings, names, to_compare=to_compare, alone=len(typed) == 1))
        if len(names) == len(typed):
            return stored

    gathered = []
    seen: set[tuple[Path, str | None]] = set()
    for files in paths:
        if files is None:
            gathered.append(stored.pop(0))
        for file in files or ():
            for run, columns in _read(file, settings):
                identity = (file.path.resolve(), run.variant)
                if to_compare:
                    check_finished(run)
                    if identity in seen:
                        raise repeated(run)
                seen.add(identity)
                gathered.append((run, columns))
    if to_compare:
        check_count(len(gathered), " FILE#2 picks one run of a file.")
    return gathered


def _read(file: ResultFile, settings: Settings) -> list[tuple[Run, Columns]]:
    return [heavy.measure(*results) for results in read_file(file, {}, settings.max_file_bytes).runs]
