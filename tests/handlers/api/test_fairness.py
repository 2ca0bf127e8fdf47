"""Nobody holds up the rest, and trouble is shown."""

import asyncio
import json
import sqlite3
from contextlib import closing

import psycopg
import pytest

from sandbox.faults import Fault
from tests.support import load_runs
from tests.support.runs import run
from tests.support.world import readiness, scrape, stalled_upload, text_of, until_true, versus


async def test_stalled_uploads_give_way_and_time_out(idle_world, caplog):
    world = idle_world
    await world.start(runcompare_max_imports=2, runcompare_read_timeout=2)
    stalled = [await stalled_upload(world.url) for _ in range(2)]
    while (answer := await readiness(world))[0] == 200:
        await asyncio.sleep(0.01)
    assert answer[1]["troubles"] == ["upload_slots_full"]
    assert 'runcompare_trouble{kind="upload_slots_full"} 1.0' in (await scrape(world))[1]
    await asyncio.sleep(0.25)
    assert (await world.upload(run("a"))).status == 201

    async def drip(writer):
        while True:
            writer.write(b" ")
            await asyncio.sleep(0.1)

    dripping = [asyncio.create_task(drip(writer)) for _, writer in stalled]
    for (reader, writer), task in zip(stalled, dripping, strict=True):
        assert b" 408 " in await asyncio.wait_for(reader.readline(), 30)
        task.cancel()
        writer.close()
    assert ((await readiness(world))[0], "All slots for uploads are taken" in caplog.text) == (200, True)


async def test_a_slow_but_steady_upload_is_not_cut_off(idle_world):
    await idle_world.start(runcompare_read_timeout=1)
    content = json.dumps(run("a", 900)).encode()

    async def slowly():
        for start in range(0, len(content), 20_000):
            yield content[start : start + 20_000]
            await asyncio.sleep(0.2)

    assert len(content) > 120_000
    assert (await idle_world.api("POST", "/runs", data=slowly())).status == 201


@pytest.mark.slow
async def test_a_hung_model_holds_up_no_file_export_or_question(ai_world, model):
    world = ai_world
    await world.store(run("a", dataset="d"), run("b", failing=[1], dataset="d"))
    summary = await world.command("a b")
    model.open.clear()
    other = world.workspace.add_channel("other")
    for n in range(6):
        await world.upload(run(f"n{n}", failing=[n + 2], dataset="d"), channel=other.id)
    await until_true(lambda: len(other.posts) == 6 and len(model.requests) == 5)

    await world.you.press(summary, "Export")
    await world.workspace.until(lambda: any("files" in one for one in world.thread(summary)))
    await world.you.send_files(("x.json", json.dumps(run("x")).encode()))
    assert versus((await world.workspace.until(lambda: world.you.direct.posts[1:]))[0]) == "x"
    await world.you.say(world.channel, "@runcompare which items broke?", summary["ts"])
    await until_true(lambda: len(model.requests) == 6)
    model.open.set()
    await world.settle()


async def test_a_request_that_waits_for_its_lane_is_told_once(idle_world):
    world = idle_world
    await world.start({"patience": 0.05, "poll": 0.05, "send_timeout": 9})
    await world.store(run("a"))
    summary = await world.command("a")
    world.faults.add(Fault("files.getUploadURLExternal", delay_s=1.5, times=4))
    for _ in range(5):
        await world.you.press(summary, "Export")
    await world.workspace.until(lambda: sum("files" in one for one in world.thread(summary)) == 5)
    (notice,) = [one for one in world.channel.messages if "visible_to" in one]
    assert "busy with earlier requests. Yours is kept" in text_of(notice)


async def test_a_list_has_the_figures_by_request_and_commands_do_not_read_them(world):
    await world.store(load_runs.table(seconds=9), name="load")
    (listed,) = (await world.api("GET", "/runs")).body["runs"]
    assert listed | {"posts": []} == (await world.api("GET", "/runs/r1")).body
    assert "checkout" in json.dumps(listed)
    world.sql("update runs set by_request = ?", b"not readable")
    assert "Did you mean load?" in await world.refusal("laod")
    assert "load" in await world.refusal("list")
    assert "pinned load" in text_of(await world.command("pin load"))
    assert "load (r1)" in text_of(await world.you.open_home())


@pytest.mark.slow
@pytest.mark.both_databases
async def test_a_locked_database_is_shown_and_told(world, caplog):
    await world.store(run("a"), run("b"))
    if world.database_url.startswith("sqlite"):
        holder, lock = sqlite3.connect(world.folder / "test.db"), "begin immediate"
    else:
        holder, lock = psycopg.connect(world.database_url), f"select pg_advisory_xact_lock({0x72756E636D70})"
    with closing(holder):
        holder.execute(lock)
        await world.you.say(world.channel, "/compare a b")
        await world.you.say(world.channel, "@runcompare list")
        uploading = asyncio.create_task(world.upload(run("c")))
        status, body = await readiness(world)
        assert (status, body["database"], body["troubles"]) == (503, False, ["database_locked"])
        assert 'runcompare_trouble{kind="database_locked"} 1.0' in (await scrape(world))[1]
        await world.workspace.until(lambda: world.channel.messages[2:])
        told = " ".join(text_of(one) for one in world.channel.messages if "visible_to" in one)
        assert ("database is locked, so that was not done" in told, "Recent runs" in told) == (True, True)
        assert (await uploading).status == 503
    assert versus(await world.command("a b")) == "b vs a"
    while (await readiness(world))[0] != 200:
        await asyncio.sleep(0.2)
    assert ("The database is locked" in caplog.text, "No longer so" in caplog.text) == (True, True)


@pytest.mark.slow
async def test_an_upload_does_not_wait_for_a_burst_of_commands_and_each_is_answered(world):
    await world.store(run("a"))
    await asyncio.gather(*(world.you.say(world.channel, "/compare list") for _ in range(300)))
    assert (await world.upload(run("b"))).status == 201
    assert world.context.pending_commands
    await world.settle()
    await world.workspace.until(lambda: len(world.channel.messages) == 300)
    assert all("r1" in text_of(one) for one in world.channel.messages)
