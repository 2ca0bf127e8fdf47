"""Runs found in a source: polling, notifications and the picker."""

import asyncio
import json
import os
import time
from dataclasses import replace

import pytest

from bot.context import Source
from bot.jobs import Fetch
from bot.runs.source_sync import fetch
from storage.sources.source import Fetched, ResultFile
from tests.support.runs import run
from tests.support.world import block_of, versus


def summaries(world):
    return [versus(post) for post in world.channel.posts if block_of(post, "table")]


def put(folder, content, age_s=0):
    path = folder / f"{content['name']}.json"
    path.write_text(json.dumps(content))
    os.utime(path, (time.time() - age_s,) * 2)


@pytest.fixture
async def folder(idle_world):
    world = idle_world
    results = world.folder / "results"
    results.mkdir()
    for n in range(13):
        put(results, run(f"old-{n}", failing=[n]), age_s=1000 - n)
    toml = '[sources.nightly]\ntype = "folder"\npath = "results"\nproject = "shop"\n'
    toml += "quiet_seconds = 0\npoll_seconds = 0.1"
    await world.start()
    await world.command("subscribe shop")
    await world.configure(toml)
    async with asyncio.timeout(30):
        while not world.sql("select 1 from sources"):
            await asyncio.sleep(0.02)
    await world.settle()
    return results


@pytest.mark.slow
async def test_history_is_quiet_and_a_new_run_is_posted_once(idle_world, folder):
    world = idle_world
    assert len(world.channel.posts) == 1
    # Fetched late, it must not pass for the newest.
    assert versus(await world.command("old-0 nightly/old-1")) == "old-1 vs old-0"

    async def finish():
        put(folder, run("new"))
        for _ in range(2):
            assert (
                await world.api("POST", "/notifications", json={"source": "nightly", "run": "new.json"})
            ).status == 202

    assert versus(await world.answer_to(finish())) == "new vs old-12"
    await world.api("DELETE", "/runs/r13")
    await world.restart(runcompare_config=world.folder / "runcompare.toml")
    put(folder, run("polled"))
    await world.workspace.until(lambda: "polled vs old-12" in summaries(world))
    assert summaries(world).count("new vs old-12") == 1


async def test_the_picker_offers_what_is_not_stored_yet(idle_world, folder):
    world = idle_world
    form = await world.changed(world.you.say(world.channel, "/compare"))
    assert [one["text"]["text"] for one in await world.you.search(form, "Baseline", "old-2")] == [
        "old-2 (in nightly)"
    ]
    await world.you.choose(form, "Baseline", "old-2")
    await world.you.choose(form, "Compare it with", "old-12")
    assert versus(await world.answer_to(world.you.submit())) == "old-12 vs old-2"


async def test_notifications_name_only_runs_of_a_source(idle_world, folder):
    async def status(source, name):
        return (await idle_world.api("POST", "/notifications", json={"source": source, "run": name})).status

    assert [await status("nightly", name) for name in ("../test.db", "/etc/hostname", "file://x", 7, "")] == [
        400
    ] * 5
    assert await status("other", "new.json") == 404


@pytest.mark.slow
async def test_a_source_that_is_down_is_retried_and_stops_nothing(idle_world, folder):
    world, away = idle_world, folder.with_name("away")
    put(folder.rename(away), run("late"))
    await world.api("POST", "/notifications", json={"source": "nightly", "run": "late.json"})
    await world.you.say(world.channel, "/compare old-11 old-12")
    await world.workspace.until(lambda: "old-12 vs old-11" in summaries(world))
    away.rename(folder)
    await world.workspace.until(lambda: "late vs old-12" in summaries(world))
    await world.settle()
    assert summaries(world).count("late vs old-12") == 1


@pytest.mark.slow
async def test_old_runs_are_not_announced_when_moved_or_named_after_deletion(idle_world, folder):
    world = idle_world
    put(folder, run("mon", failing=range(20)), age_s=5)
    await world.workspace.until(lambda: "mon vs old-12" in summaries(world))
    await world.settle()
    (mon,) = world.sql("select id from runs where name = 'mon'")
    await world.api("DELETE", f"/runs/r{mon[0]}")
    assert versus(await world.command("mon old-12")) == "old-12 vs mon"
    (folder / "archive").mkdir()
    for name in ("mon.json", "old-3.json"):
        (folder / name).rename(folder / "archive" / name)
    put(folder, run("tue"))
    await world.workspace.until(lambda: "tue vs mon" in summaries(world))
    await world.settle()
    assert summaries(world) == [
        "mon vs old-12",
        "old-12 vs mon",
        "tue vs mon",
    ]


async def test_secrets_in_any_sources_configuration_are_not_stored(world):
    class Careless:
        async def fetch(self, run_id, folder):
            put(folder, run("a"))
            config = {"model": "m", "cookie": "hunter2", "db": "postgres://me:hunter2@db/x"}
            return Fetched(run_id, [ResultFile(folder / "a.json", "a.json")], {"config": config})

    context = replace(world.context, sources={"careless": Source(Careless(), None, 0)})
    await fetch(context, Fetch("careless", "1"))
    assert (await world.api("GET", "/runs/r1")).body["config"] == {"model": "m", "db": "postgres://db/x"}
