"""Times the command on large files against the scripts in baseline.py: `python -m benchmarks.files`."""

import argparse
import json
import math
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

import psutil

from benchmarks import data

_ROOT = Path(__file__).parents[1]
RUNCOMPARE = ("-c", "from handlers.cli.main import main; main()")
_SCRIPT = ("-m", "benchmarks.baseline")
_EARLIER_RUNS = 12


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    megabytes: float = math.nan


class Row(NamedTuple):
    work: str
    ours: Cost
    against: str = ""
    theirs: Cost | None = None


class Bench:
    """Runs Python in its own folder, with no settings, and with cached bytecode as in a real installation."""

    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder, self.rounds = folder, rounds
        ignored = ("RUNCOMPARE_", "OPENAI_", "PYTHONDONTWRITEBYTECODE")
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
        self._env |= {"PYTHONPATH": str(_ROOT), "PYTHONPYCACHEPREFIX": str(folder / "compiled")}

    def in_turn(self, *commands: Sequence[str | Path], exit_code: int = 0) -> list[tuple[Cost, str]]:
        """Return each command's median cost and its output.

        Measuring memory is slow, so it uses separate runs.
        """
        outputs = [self.run(command, exit_code)[1] for command in commands]
        timed = [[self.run(command, exit_code)[0] for command in commands] for _ in range(self.rounds)]
        peaks = [self.run(command, exit_code, watched=True)[0].megabytes for command in commands]
        return [
            (_medians(costs)._replace(megabytes=peak), output)
            for costs, peak, output in zip(zip(*timed, strict=True), peaks, outputs, strict=True)
        ]

    def run(
        self, command: Sequence[str | Path], exit_code: int = 0, *, watched: bool = False
    ) -> tuple[Cost, str]:
        with TemporaryFile("w+", encoding="utf-8") as output:
            before, began, peak = os.times(), time.perf_counter(), 0
            with subprocess.Popen(
                [sys.executable, *command], stdout=output, stderr=output, cwd=self.folder, env=self._env
            ) as process:
                while watched and process.poll() is None:
                    peak = max(peak, memory_of(process.pid))
                    time.sleep(0.005)
            wall, after = time.perf_counter() - began, os.times()
            output.seek(0)
            if process.returncode != exit_code:
                raise SystemExit(f"{command} failed:\n{output.read()}")
            cpu = after.children_user + after.children_system - before.children_user - before.children_system
            return Cost(wall, cpu, peak / 2**20), output.read()


def evals(bench: Bench, items: int) -> Iterator[Row]:
    pair, tenth = data.eval_pair(bench.folder, items), data.eval_pair(bench.folder, items // 10)
    command = (*RUNCOMPARE, "compare", "--json")
    (ours, report), (script, answer), (small, _) = bench.in_turn(
        (*command, *pair), (*_SCRIPT, "evals", *pair), (*command, *tenth)
    )
    _same_counts(report, answer)
    yield Row(f"`compare --json`, two files of {items:,} items", ours, "pandas", script)
    yield Row("Ten times the items", ours, f"{items // 10:,} items", small)
    yield from _stored(bench, pair, script._replace(megabytes=math.nan), json.loads(answer)["regressed"])


def with_steps(bench: Bench, items: int) -> Iterator[Row]:
    ours, script = against_script(bench, data.eval_pair(bench.folder, items, steps=True), _SCRIPT[1], "evals")
    yield Row(f"`compare --json`, two files of {items:,} items with steps", ours, "pandas", script)


def against_script(bench: Bench, pair: Sequence[Path], *script: str) -> tuple[Cost, Cost]:
    """Return the costs of comparing the pair, and of a module that must give the same counts."""
    (ours, report), (theirs, answer) = bench.in_turn(
        (*RUNCOMPARE, "compare", "--json", *pair), ("-m", *script, *pair)
    )
    _same_counts(report, answer)
    return ours, theirs


def _same_counts(report: str, answer: str) -> None:
    (candidate,), expected = json.loads(report)["candidates"], json.loads(answer)
    agree({key: candidate[key] for key in expected} == expected, candidate, expected)


def loads(bench: Bench, requests: int) -> Iterator[Row]:
    pair, tenth = data.jmeter_pair(bench.folder, requests), data.jmeter_pair(bench.folder, requests // 10)
    command = (*RUNCOMPARE, "compare", "--json")
    (ours, report), (script, answer), (small, _) = bench.in_turn(
        (*command, *pair), (*_SCRIPT, "load", *pair), (*command, *tenth)
    )
    for run, expected in zip(json.loads(report)["runs"], json.loads(answer), strict=True):
        agree(run["requests"].keys() == expected.keys(), run["requests"], expected)
        for name, (count, errors, *percentiles) in expected.items():
            got = run["requests"][name]
            # pandas' nearest value can stand one rank from the nearest rank.
            near = map(partial(math.isclose, rel_tol=0.02, abs_tol=1), percentiles, _percentiles(got))
            agree((got["requests"], got["errors"]) == (count, errors) and all(near), got, expected[name])
    yield Row(f"`compare --json`, two JMeter files of {requests:,} requests", ours, "pandas", script)
    yield Row("Ten times the requests", ours, f"{requests // 10:,} requests", small)


def _stored(bench: Bench, pair: Sequence[Path], script: Cost, regressed: int) -> Iterator[Row]:
    """Time the work of the service's worker processes, which have already done their imports."""
    from bot.analysis.policy import Policy
    from bot.comparisons import process_calls
    from bot.runs import read_files
    from storage.formats.common.limits import Limits
    from storage.formats.common.result_file import ResultFile

    process_calls.warm_up()
    prepare = [partial(read_files.prepare_file, ResultFile(path, path.name), {}, Limits()) for path in pair]
    runs = [(prepared.run, prepared.numbers) for one in prepare for prepared in one()[0]]
    yield Row("Preparing one of the files for the database", _timed(prepare[0], bench.rounds))
    inputs = process_calls.Inputs([[run] for run in runs], Policy(), [])
    found = process_calls.compare(inputs).candidates[0].regressed
    agree(found == regressed, found, regressed)
    yield Row(
        "Comparing the stored runs",
        _timed(lambda: process_calls.compare(inputs), bench.rounds),
        "pandas",
        script,
    )
    reruns = inputs._replace(earlier=runs * (_EARLIER_RUNS // 2))
    cost = _timed(lambda: process_calls.compare(reruns), bench.rounds)
    yield Row(f"The same with {_EARLIER_RUNS} earlier reruns", cost, "pandas", script)


def _timed(work: Callable[[], object], rounds: int) -> Cost:
    costs = []
    for _ in range(rounds):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu))
    return _medians(costs)


def _medians(costs: Sequence[Cost]) -> Cost:
    return Cost(median(cost.wall_s for cost in costs), median(cost.cpu_s for cost in costs))


def memory_of(pid: int) -> int:
    """Return the memory used by a process and its children.

    Shared pages count once if the system can tell.
    """
    total = 0
    with suppress(psutil.Error):
        for process in (parent := psutil.Process(pid), *parent.children(recursive=True)):
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
    return total


def _percentiles(totals: dict[str, Any]) -> list[float]:
    return [totals[key] for key in ("p50_ms", "p95_ms", "p99_ms")]


def agree(same: bool, ours: object, theirs: object) -> None:
    if not same:
        raise SystemExit(f"The answers differ. runcompare: {ours}\nExpected: {theirs}")


def _line(row: Row) -> str:
    cells = []
    for place, form in enumerate(("{:.2f} s", "{:.2f} s", "{:,.0f} MB")):
        ours, theirs = row.ours[place], row.theirs[place] if row.theirs else math.nan
        ratio = "" if math.isnan(theirs) else f" / {form.format(theirs)} = **{ours / theirs:.2f}x**"
        cells.append("" if math.isnan(ours) else form.format(ours) + ratio)
    return f"| {' | '.join([row.work, row.against, *cells])} |"


def print_rows(rows: Iterable[Row], rounds: int) -> None:
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}.")
    print(f"Times are medians of {rounds}.\n")
    print("| Work | Against | Wall time | CPU time | Peak memory |\n|---|---|---|---|---|")
    for row in rows:
        print(_line(row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory(prefix="runcompare-bench-") as folder:
        bench = Bench(Path(folder), options.rounds)
        first = Row("`runcompare --help`", bench.in_turn((*RUNCOMPARE, "--help"))[0][0])
        parts = (
            loads(bench, options.requests),
            evals(bench, options.items),
            with_steps(bench, options.items),
        )
        print_rows(chain([first], *parts), options.rounds)


if __name__ == "__main__":
    main()
