"""Periodic maintenance: stale batches, overdue runs and retention."""

import pytest

from tests.support.runs import item, jsonl, run
from tests.support.world import (
    text_of,
    title_of,
    until_true,
)

pytestmark = pytest.mark.both_databases


async def test_a_batch_that_never_finishes_is_stopped_and_announced(idle_world):
    world = idle_world
    await world.start({"upkeep": 0.05})
    for name in ("stuck", "fresh"):
        await world.upload(jsonl([item(0)]), status="running", name=name, channel=world.channel.id)
    world.sql("update runs set created_at = created_at - 25 * 3600 where name = 'stuck'")
    (post,) = await world.workspace.until(lambda: world.channel.posts)
    assert title_of(post).startswith("⚠️ stuck stopped early, with 1 item in.")
    assert (await world.api("GET", "/runs/r2")).body["status"] == "running"


async def test_a_batch_that_never_arrives_is_reported_once(world):
    await world.store(run("a", project="shop"))
    await world.command("subscribe shop")
    (world.folder / "c.toml").write_text("[projects.shop]\nexpect_every_hours = 26")
    world.sql("update runs set finished_at = finished_at - 27 * 3600")
    for _ in range(2):
        await world.restart({"upkeep": 0.02}, runcompare_config=world.folder / "c.toml")
        await world.workspace.until(lambda: world.channel.posts[1:])
        await world.command("list")
    (notice,) = world.channel.posts[1:]
    assert text_of(notice).startswith("No run of shop has arrived for 26 hours. The last was a (r1)")


async def test_retention_spares_the_pinned_and_the_recent(world):
    await world.store(run("pinned"), run("old", failing=[1]), run("new"))
    await world.command("pin r1")
    summary = await world.command("r1 old")
    await world.press(await world.press(await world.press(summary, "Regressed"), "Open"), "Acceptable")
    await world.settle()
    world.sql("update runs set created_at = 0, finished_at = 0 where name != 'new'")
    world.sql("update comparisons set created_at = 0")
    await world.restart(runcompare_keep_days=30)
    await until_true(lambda: not world.sql("select 1 from comparisons"))
    assert world.sql("select name from runs order by id") == [("pinned",), ("new",)]
    assert (world.sql("select count(*) from item_texts"), world.sql("select * from reviews")) == ([(60,)], [])
    assert "no longer stored" in text_of(await world.press(summary, "Failed"))


async def test_retention_keeps_what_a_quiet_series_is_judged_against(world):
    labels = {"project": "shop", "dataset": "faq"}
    crashed = run("outage", **labels)
    crashed["items"][:9] = [item(n, error="Timeout") for n in range(9)]
    unlabelled = [
        {"name": name, "items": [item(n, input=f"{name[0]} {n}") for n in range(9)]}
        for name in ("x1", "x2", "y1")
    ]
    await world.store(run("older", **labels), run("good", **labels), crashed, *unlabelled)
    world.sql("update runs set created_at = created_at - 1e7, finished_at = finished_at - 1e7")
    await world.restart(runcompare_keep_days=30)
    await until_true(lambda: world.sql("select name from runs order by id") == [("good",), ("x2",), ("y1",)])
    await world.store(run("pr", failing=range(15), pull_request="4", **labels))
    assert (await world.api("GET", "/compare?run=pr&gate=true")).body["gate"]["result"] == "fail"

    await world.store(run("newer", **labels))
    await world.restart({"upkeep": 0.02}, runcompare_keep_days=30)
    world.sql("update runs set created_at = 0, finished_at = 0 where name = 'y1'")
    await world.store(unlabelled[-1] | {"name": "y2"}, unlabelled[-1] | {"name": "y3"})
    world.sql("update runs set created_at = 1, finished_at = 1 where name = 'y2'")
    await until_true(lambda: not world.sql("select 1 from runs where name = 'y1'"))
    assert (await world.api("GET", "/compare?run=pr&gate=true")).body["gate"]["result"] == "fail"
