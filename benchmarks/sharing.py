"""Measures what one user's large work costs the others: `python -m benchmarks.sharing`."""

import asyncio
import random
import sqlite3
import time
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.data import eval_pair, write_eval
from benchmarks.service import ITEMS, SERVE, Service, started_app, timed

_PAUSE_S = 0.2


def _write_load_run(path: Path, names: int, seed: int) -> Path:
    """Write a table of 100 requests for each name, over ten minutes."""
    source, requests = random.Random(seed), 100 * names
    rows = (
        f"{600 * n / requests:.3f},GET /api/v2/resource-{n % names},"
        f"{source.lognormvariate(3.5 + n % names % 7 / 5, 0.5):.1f},{source.random() > 0.005}"
        for n in range(requests)
    )
    path.write_text("\n".join(["time,name,duration_ms,ok", *rows]))
    return path


async def _small_uploads(service: Service, folder: Path) -> None:
    small, large, names = write_eval(folder / "small.jsonl", 30, 1), eval_pair(folder, ITEMS), count()

    async def upload_small() -> float:
        await asyncio.sleep(_PAUSE_S)
        return await timed(service.upload(small, f"small{next(names)}"))

    await upload_small()
    alone, behind = [], []
    for _ in range(3):
        alone += [await upload_small() for _ in range(15)]
        importing = asyncio.gather(*(service.upload(path, f"large{next(names)}") for path in large))
        while not importing.done():
            behind.append(await upload_small())
        await importing
    for label, share in (("median", 0.5), ("p95", 0.95)):
        ours, theirs = (float(np.quantile(times, share)) * 1000 for times in (behind, alone))
        work = f"A 30-item upload behind two of {ITEMS:,} items, {label} of {len(behind)}"
        print(f"| {work} | {ours:,.0f} ms | alone: {theirs:,.0f} ms | {ours / theirs:.1f} |", flush=True)


async def _stored_size(service: Service, folder: Path) -> None:
    def used_bytes() -> int:
        with closing(sqlite3.connect(folder / "runcompare.db")) as connection:
            pages, free, size = (
                connection.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
        return int((pages - free) * size)

    sizes = []
    for seed in range(20):
        path = _write_load_run(folder / "load.csv", 200, seed)
        await service.upload(path, f"load{seed}&dataset=d&channel={service.sandbox.channel.id}")
        await service.settle()
        sizes.append(used_bytes())
    each = (sizes[-1] - sizes[9]) / 10
    print(
        f"| Stored for an announced load run of 200 names and 20,000 requests | {each / 1000:,.0f} KB | | |"
    )


async def _mistyped_name(service: Service, folder: Path, pid: int) -> None:
    sandbox = service.sandbox

    async def cpu_time() -> float:
        channel, process = sandbox.workspace.add_channel(f"c{time.time()}"), psutil.Process(pid)
        before = sum(process.cpu_times()[:2])
        for _ in range(20):
            await sandbox.you.say(channel, "/compare wdie")
        await sandbox.workspace.until(lambda: channel.messages[19:])
        return float(sum(process.cpu_times()[:2]) - before) / 20 * 1000

    before, path = await cpu_time(), _write_load_run(folder / "wide.csv", 2000, 0)
    for n in range(100):
        await service.upload(path, f"wide{n}")
    after = await cpu_time()
    work = "CPU time of a mistyped name, after 100 load runs of 2,000 names"
    print(f"| {work} | {after:,.0f} ms | before them: {before:,.0f} ms | {after / before:.1f} |")


async def main(folder: Path) -> None:
    async with started_app(folder, *SERVE) as (sandbox, pid):
        service = Service(sandbox, folder)
        await asyncio.sleep(10)
        print("| Work | runcompare | Against | Ratio |\n|---|---|---|---|")
        await _small_uploads(service, folder)
        await _stored_size(service, folder)
        await _mistyped_name(service, folder, pid)


if __name__ == "__main__":
    with TemporaryDirectory(prefix="runcompare-bench-") as temporary:
        asyncio.run(main(Path(temporary)))
