"""Times the real service against the sandbox, on SQLite: `python -m benchmarks.service [ROUNDS]`."""

import asyncio
import os
import re
import sqlite3
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
import numpy as np
import psutil

from benchmarks.data import eval_pair
from handlers.slack.manifest import manifest
from sandbox.server import Sandbox, open_sandbox

ITEMS, RATE = 100_000, 50
_ROOT = Path(__file__).parents[1]
SERVE = ("-c", "from handlers.cli.main import main; main()", "serve")


@asynccontextmanager
async def started_app(folder: Path, *command: str) -> AsyncIterator[tuple[Sandbox, int]]:
    """Start an app in its own process, connected to its own sandbox."""
    async with open_sandbox(manifest("/compare", None)) as sandbox:
        sandbox.workspace.timings.image_delay = 0
        env = {
            k: v
            for k, v in os.environ.items()
            if not k.startswith(("RUNCOMPARE_", "OPENAI_", "SLACK_", "DATABASE_"))
        }
        env |= sandbox.environment | {"PYTHONPATH": str(_ROOT), "PORT": "0", "RUNCOMPARE_API_TOKEN": "bench"}
        with (folder / "log").open("ab") as log:
            process = await asyncio.create_subprocess_exec(
                sys.executable, *command, cwd=folder, env=env, stderr=log, stdout=log
            )
        try:
            await sandbox.workspace.until(lambda: sandbox.transport.sockets, timeout_s=60)
            yield sandbox, process.pid
        finally:
            process.terminate()
            await process.wait()


async def timed(work: Awaitable[Any]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


class Service:
    def __init__(self, sandbox: Sandbox, folder: Path) -> None:
        self.sandbox, self._folder = sandbox, folder
        self._url = re.findall(r"Listening on (\S+);", (folder / "log").read_text())[0]

    async def upload(self, path: Path, name: str) -> None:
        with path.open("rb") as file:
            async with aiohttp.request(
                "POST",
                f"{self._url}/api/v1/runs?name={name}",
                data=file,
                headers={"Authorization": "Bearer bench"},
                raise_for_status=True,
            ):
                pass

    async def compare(self, names: str) -> tuple[float, dict[str, Any]]:
        """Compare with nothing cached.

        Return the seconds until the summary and chart appear, and the summary.
        """
        await self.settle()
        self._sql("delete from messages", "delete from comparisons")
        workspace = self.sandbox.workspace
        channel, began = workspace.add_channel(f"c{len(workspace.channels)}"), time.perf_counter()
        await self.sandbox.you.say(channel, f"/compare {names}")
        (summary,) = await workspace.until(lambda: channel.posts, timeout_s=120)
        if not any(block["type"] == "image" for block in summary["blocks"]):
            raise RuntimeError("The summary was posted without its chart.")
        return time.perf_counter() - began, summary

    async def page(self, summary: dict[str, Any]) -> float:
        """Return the median seconds from a click on Next page until the page appears."""
        you, until = self.sandbox.you, self.sandbox.workspace.until

        async def press(surface: dict[str, Any], label: str) -> None:
            before = you.modals[-1]["hash"] if you.modals else None
            await you.press(surface, label)
            await until(
                lambda: you.modals and you.modals[-1]["hash"] != before and "submit" in you.modals[-1]
            )

        await self.settle()
        await press(summary, "All items")
        return median([await timed(press(you.modals[-1], "Next page")) for _ in range(30)])

    async def settle(self) -> None:
        while self._sql("select 1 from outbox where state = 'pending'"):
            await asyncio.sleep(0.05)

    def _sql(self, *statements: str) -> list[Any]:
        with closing(sqlite3.connect(self._folder / "runcompare.db", timeout=30)) as connection, connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]


async def _acknowledgements(sandbox: Sandbox, going: Callable[[], bool]) -> list[float]:
    """Time the acknowledgements of commands sent at a fixed rate, however slow the answers are.

    Each command is a comparison, so charts are being drawn throughout.
    """
    channels = [sandbox.workspace.add_channel(f"busy{n}") for n in range(3)]
    sent: list[asyncio.Task[float]] = []
    began = time.perf_counter()
    while going():
        sent.append(
            asyncio.create_task(timed(sandbox.you.say(channels[len(sent) % 3], "/compare large small")))
        )
        await asyncio.sleep(began + len(sent) / RATE - time.perf_counter())
    return await asyncio.gather(*sent)


async def _script(*paths: Path) -> None:
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-m",
        "benchmarks.baseline",
        "evals",
        *paths,
        cwd=_ROOT,
        stdout=asyncio.subprocess.DEVNULL,
    )
    if await process.wait():
        raise SystemExit("The pandas script failed.")


def _row(work: str, ours: float, against: str = "", theirs: float | None = None) -> None:
    other = f"{against}: {theirs * 1000:,.0f} ms | {ours / theirs:.2f}" if theirs else " | "
    print(f"| {work} | {ours * 1000:,.0f} ms | {other} |", flush=True)


async def main(folder: Path, rounds: int) -> None:
    large, small = eval_pair(folder, ITEMS), eval_pair(folder, ITEMS // 100)
    samples = sorted((_ROOT / "handlers/demo/samples").glob("*-model.jsonl"))
    async with started_app(folder, *SERVE) as (sandbox, pid):
        await asyncio.sleep(10)
        processes = [psutil.Process(pid), *psutil.Process(pid).children()]
        own, *workers = (process.memory_full_info().pss / 2**20 for process in processes)
        print(
            f"Idle: {own:.0f} MiB in the service, and {sum(workers):.0f} MiB in its other processes (PSS).\n"
        )
        print("| Work | runcompare | Against | Ratio |\n|---|---|---|---|")
        service = Service(sandbox, folder)
        for path, name in zip((*samples, *small), ("large", "small", "k1", "k2"), strict=True):
            await service.upload(path, name)
        uploads = [await timed(service.upload(path, f"big{n}")) for n, path in enumerate(large, 1)]
        _row(f"Uploading {ITEMS:,} items", median(uploads))

        pair = [await service.compare("large small") for _ in range(rounds)]
        _row("`/compare` to the summary with its chart, 23 items", median(one[0] for one in pair))
        ours, theirs = [], []
        for _ in range(rounds):
            ours.append(await service.compare("big1 big2"))
            await service.settle()
            theirs.append(await timed(_script(*large)))
        _row(
            f"The same, {ITEMS:,} items, first time",
            median(one[0] for one in ours),
            "pandas",
            median(theirs),
        )
        pages = await service.page(ours[-1][1]), await service.page((await service.compare("k1 k2"))[1])
        _row(f"A page of the list, {ITEMS:,} items", pages[0], f"{ITEMS // 100:,} items", pages[1])

        # Both apps are asked at the same time, so that they see the same load.
        async with started_app(folder, "-m", "benchmarks.bare_bolt") as (bare, _):
            await bare.you.say(bare.channel, "/compare")

            async def import_again() -> None:
                for number in range(rounds):
                    await service.upload(large[0], f"again{number}")

            importing = asyncio.create_task(import_again())
            real, floor = await asyncio.gather(
                *(_acknowledgements(one, lambda: not importing.done()) for one in (sandbox, bare))
            )
            await importing
        work = f"p99 of {len(real):,} acknowledgements at {RATE} a second, while importing and drawing"
        _row(work, float(np.quantile(real, 0.99)), "bare Bolt", float(np.quantile(floor, 0.99)))
        _row("The slowest of them", max(real), "bare Bolt", max(floor))


if __name__ == "__main__":
    with TemporaryDirectory(prefix="runcompare-bench-") as temporary:
        asyncio.run(main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 3))
