"""The service's disk: one that is really full, and what a crash or a stop leaves on it."""

import asyncio
import os
import secrets
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.replica import Replica
from tests.support.runs import item, run
from tests.support.world import readiness, scrape, stalled_upload, text_of, until_true, versus

pytestmark = pytest.mark.slow

OWN_MOUNTS = ("unshare", "--map-root-user", "--mount")


def bulky(name):
    return {"name": name, "items": [item(n, output=secrets.token_hex(4000)) for n in range(1500)]}


async def test_a_full_disk_is_shown_and_told_and_deleting_frees_it(idle_world):
    world, disk = idle_world, idle_world.folder / "disk"
    if not os.environ.get("CI") and subprocess.run(" ".join([*OWN_MOUNTS, "true"]), shell=True).returncode:
        pytest.skip("A process cannot have a file system of its own here")
    disk.mkdir()
    mounting = (*OWN_MOUNTS, "sh", "-c", 'mount -t tmpfs -o size=40m tmpfs disk && exec "$@"', "-")
    replica = Replica(world, *mounting, DATABASE_URL=f"sqlite:///{disk}/test.db")
    try:
        await replica.start()
        await world.attach(replica.url)
        seen_from_it = Path(f"/proc/{replica.process.pid}/root{disk}")
        await until_true((seen_from_it / "test.db-reserve").exists)
        for content in (bulky("large"), run("a"), run("b")):
            assert (await world.upload(content)).status == 201
        with suppress(OSError), (seen_from_it / "something else").open("wb", 0) as filler:
            while True:
                filler.write(bytes(4096))
        assert (await readiness(world))[1]["troubles"] == ["disk_full"]
        assert 'runcompare_trouble{kind="disk_full"} 1.0' in (await scrape(world))[1]
        # The write-ahead log has room of its own, which these use up.
        for n in range(500):
            if (await world.upload(run(f"n{n}", 200))).status == 507:
                break
        async with asyncio.timeout(60):
            while not any("has a full disk" in one["text"] for one in world.channel.messages):
                await world.you.say(world.channel, "/compare a b")
                await asyncio.sleep(0.3)

        assert (await world.api("DELETE", "/runs/r1")).status == 204
        assert (await world.upload(run("after"))).status == 201
        async with asyncio.timeout(30):
            while (await readiness(world))[0] != 200:
                await asyncio.sleep(0.2)
        other = world.workspace.add_channel("other")
        await world.you.say(other, "/compare a after")
        assert versus((await world.workspace.until(lambda: other.posts))[0]) == "after vs a"
        assert "large" not in text_of(await world.you.open_home())
    finally:
        await replica.kill()
    assert "A disk is full" in replica.log.read_text()


async def test_a_crash_leaves_no_upload_behind_and_a_stop_asks_its_sender_to_try_again(idle_world):
    world, temporary = idle_world, idle_world.folder / "tmp"
    temporary.mkdir()
    replica = Replica(world, TMPDIR=str(temporary))
    try:
        await replica.start()
        _, writer = await stalled_upload(replica.url)
        await until_true(lambda: list(temporary.glob("*/files/body")))
        await replica.kill()
        writer.close()
        await replica.start()
        await until_true(lambda: not list(temporary.iterdir()))

        reader, writer = await stalled_upload(replica.url)
        await until_true(lambda: list(temporary.glob("*/files/body")))
        replica.process.terminate()
        assert b" 503 " in await reader.readline()
        writer.close()
        assert (await replica.process.wait(), list(temporary.iterdir())) == (0, [])
    finally:
        await replica.kill()
