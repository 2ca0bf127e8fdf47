"""The worker processes."""

import asyncio
import os
import signal
import time
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing

import pytest

from bot.processes import CrashedError, Importers, Pool
from tests.support.world import until_true


async def test_a_pool_outlives_a_dead_process():
    with closing(Pool(1)) as pool:
        with pytest.raises(BrokenProcessPool):
            await pool.run(os._exit, 1)
        assert await pool.run(os.getpid) != os.getpid()


def wait_for(started, go):
    with started.open("a") as file:
        file.write("x")
    while not go.exists():
        time.sleep(0.01)
    return "done"


@pytest.mark.slow
async def test_a_crash_fails_only_the_work_that_crashed(tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    with closing(Pool(2)) as pool:
        innocent = asyncio.ensure_future(pool.run(wait_for, started, go))
        try:
            while not started.exists() and not innocent.done():
                await asyncio.sleep(0.01)
            with pytest.raises(CrashedError, match="lack of memory"):
                await pool.run(signal.raise_signal, signal.SIGKILL)
        finally:
            go.touch()
        assert (await innocent, started.read_text()) == ("done", "x")
        os.kill(await pool.run(os.getpid), signal.SIGKILL)
        assert await pool.run(abs, -1) == 1


@pytest.mark.slow
async def test_small_imports_pass_large_ones_and_closing_waits_for_none(tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    started.touch()
    with closing(Importers()) as importers:
        large = [asyncio.ensure_future(importers.sized(10**9).run(wait_for, started, tmp_path / "never"))]
        large.append(asyncio.ensure_future(importers.sized(10**9).run(wait_for, started, go)))
        await until_true(lambda: started.read_text() == "xx")
        waiting = [asyncio.ensure_future(importers.sized(size).run(time.time)) for size in (10**9, 10**8)]
        assert [await importers.sized(size).run(abs, -1) for size in (10**4, 10**7)] == [1, 1]
        go.touch()
        larger, smaller = await asyncio.gather(*waiting)
        assert smaller < larger
    with pytest.raises(CrashedError):
        await large[0]
