"""Deleting a run."""

import logging
from pathlib import Path

import pytest

from sandbox.faults import Fault
from tests.support import ci, databases, load_runs
from tests.support.runs import item, run
from tests.support.world import text_of, until_true, versus

pytestmark = pytest.mark.both_databases


def secret_run(name, failing=(), **labels):
    def secret_item(n):
        check = {"zebra-check": {"passed": n not in failing, "reason": "zebra reason"}}
        steps = [{"kind": "tool", "name": "zebra-tool", "output": "zebra output"}]
        return item(n, id=f"zebra-{n}", input=f"zebra {n}?", tags=["zebra-tag"], checks=check, steps=steps)

    labels = {"project": "shop", "dataset": "faq", "config": {"prompt": f"zebra {name}"}, **labels}
    return {"name": f"zebra-{name}", "items": list(map(secret_item, range(40))), **labels}


def stored_anywhere(world):
    files = [path.read_bytes() for path in Path(world.folder).glob("test.db*")]
    rows = [row for row in databases.everything(world.database_url).splitlines() if "zebra" in row]
    return [row[:300] for row in rows] or [b"in a file" for content in files if b"zebra" in content]


async def test_nothing_of_deleted_runs_stays(ai_world, caplog):
    world = ai_world
    caplog.set_level(logging.INFO)
    await world.command("subscribe shop")
    await ci.job(world, secret_run("a"))
    await world.command("pin zebra-a")
    _, post = await ci.job(world, secret_run("b", ci.BROKEN))
    view = await world.press(await ci.open_item(world, post), "Acceptable")
    await world.press(view, "Share")
    await ci.mute(world, post, "zebra-0 is flaky")
    await ci.accept(world, post, "zebra is meant")
    await world.you.say(world.channel, "@runcompare what about zebra-3?", post["ts"])
    await until_true(lambda: world.sql("select 1 from questions"))
    await world.reply_to(post, world.you.press(world.now(post), "Export"))
    for text in ("trend", "zebra-b zebra-a"):
        await world.command(text)
    await world.send(world.you.direct, text="list")
    await world.send(world.you.direct, secret_run("c"), secret_run("c"))
    await world.store(load_runs.table(seconds=9, medians={"zebra": 9}), name="load", project="shop")
    await world.store(run("other", project="other"))
    assert len(stored_anywhere(world)) > 100

    for number in range(1, 5):
        assert (await world.api("DELETE", f"/runs/r{number}")).status == 204
    await world.settle()
    assert stored_anywhere(world) == []
    assert len((await world.api("GET", "/runs/r5/items")).body["items"]) == 30
    assert "An API token deleted r1, the pinned baseline of shop · faq." in text_of(world.channel.posts[-1])
    assert [action for action, _ in await ci.logged(world)] == ["pin", "mute", "accept", *["delete"] * 3]
    assert "An API token deleted run r3" in caplog.text
    assert "Recent comparisons" not in text_of(await world.you.open_home())


async def test_a_post_whose_baseline_is_deleted_while_it_waits_finds_another(world):
    await world.store(run("a", dataset="d"), run("b", dataset="d"))
    outage = Fault("chat.postMessage", error="org_login_required", times=10**6)
    world.faults.add(outage)
    await world.upload(run("c", dataset="d"), channel=world.channel.id)
    await until_true(lambda: world.calls("chat.postMessage"))
    await world.api("DELETE", "/runs/r2")
    tried = len(world.calls("chat.postMessage"))
    await until_true(lambda: world.calls("chat.postMessage")[tried + 1 :])
    world.faults.pending.clear()
    await world.settle()
    assert list(map(versus, world.channel.posts)) == ["c vs a"]
    assert world.sql("select kind from outbox where state = 'failed'") == []


async def test_a_mute_outlives_the_run_that_it_was_made_on(world):
    await ci.main_line(world)
    _, post = await ci.job(world, ci.nightly([7]), pull_request="4")
    await ci.mute(world, post)
    await world.api("DELETE", "/runs/r2")
    report, _ = await ci.job(world, ci.nightly([7]), pull_request="5")
    assert [one["item"] for one in report["muted"]] == ["q007"]
