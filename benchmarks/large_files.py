"""Measures other tools' large files, and refusals at the item limit: `python -m benchmarks.large_files`."""

import argparse
import asyncio
import json
import math
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks import table_data, tool_data
from benchmarks.files import RUNCOMPARE, Bench, Cost, Row, against_script, agree, memory_of, print_rows
from benchmarks.service import SERVE, Service, started_app
from storage.formats.common.limits import Limits

_BAD_INPUT = 2


def promptfoo(bench: Bench, items: int) -> Iterator[Row]:
    pair = [tool_data.write_promptfoo(bench.folder / f"promptfoo-{n}.json", items, n) for n in (1, 2)]
    ours, script = against_script(bench, pair, "benchmarks.promptfoo_script")
    work = f"`compare --json`, two promptfoo files of {items:,} items ({_size(pair[0])} each)"
    yield Row(work, ours, "`json.loads`", script)


def upload(bench: Bench, items: int) -> Iterator[Row]:
    path = tool_data.write_promptfoo(bench.folder / "promptfoo.json", items, 1)
    yield Row(f"Uploading a promptfoo file of {items:,} items ({_size(path)})", asyncio.run(_upload(path)))
    path.unlink()


async def _upload(path: Path) -> Cost:
    async with started_app(path.parent, *SERVE) as (sandbox, pid):
        # The service's workers are started and idle by then.
        await asyncio.sleep(10)
        began, before, peak = time.perf_counter(), _cpu_of(pid), 0
        sending = asyncio.create_task(Service(sandbox, path.parent).upload(path, "large"))
        while not sending.done():
            peak = max(peak, await asyncio.to_thread(memory_of, pid))
            await asyncio.sleep(0.05)
        await sending
        return Cost(time.perf_counter() - began, _cpu_of(pid) - before, peak / 2**20)


def inspect(bench: Bench, samples: int) -> Iterator[Row]:
    for suffix in (".eval", ".json"):
        path = tool_data.write_inspect(bench.folder / f"inspect{suffix}", samples, 1)
        cost, output = bench.run((*RUNCOMPARE, "show", "--json", path), watched=True)
        agree((read := json.loads(output)["runs"][0]["totals"]["items"]) == samples, read, samples)
        yield Row(f"`show`, an Inspect `{suffix}` log of {samples:,} samples ({_size(path)})", cost)
        path.unlink()


def refusals(bench: Bench, _: int) -> Iterator[Row]:
    rows = Limits().items + 1
    for suffix in table_data.SUFFIXES:
        path = table_data.write_table(bench.folder / f"table.{suffix}", rows)
        ((cost, output),) = bench.in_turn((*RUNCOMPARE, "show", path), exit_code=_BAD_INPUT)
        agree("RUNCOMPARE_MAX_ITEMS" in output, output, "a refusal")
        yield Row(f"Refusing {rows:,} rows of `.{suffix}` ({_size(path)})", cost._replace(wall_s=math.nan))


def _cpu_of(pid: int) -> float:
    processes = (parent := psutil.Process(pid), *parent.children(recursive=True))
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def main() -> None:
    parts = {part.__name__: part for part in (promptfoo, upload, inspect, refusals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000, help="A fifth of it is compared.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    with TemporaryDirectory(prefix="runcompare-bench-") as folder:
        bench = Bench(Path(folder), options.rounds)
        # This compiles the bytecode, so that no measured run has to.
        bench.run((*RUNCOMPARE, "show", table_data.write_table(bench.folder / "small.csv", 20)))
        rows = (
            row
            for name in options.only or parts
            for row in parts[name](bench, options.items // 5 if name == "promptfoo" else options.items)
        )
        print_rows(rows, options.rounds)


if __name__ == "__main__":
    main()
