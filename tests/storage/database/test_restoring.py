"""Restoring a backup."""

import json
import sqlite3
from contextlib import closing

import pytest

from sandbox.faults import Fault
from tests.support import databases
from tests.support.runs import attached, item, jsonl, run
from tests.support.world import listed_ids, until_true, versus


async def restore(world, way, **settings):
    await world.stop()
    backup = {"DATABASE_URL": f"sqlite:///{world.folder / 'backup.db'}"}
    if way == "unmarked":
        databases.sql(backup["DATABASE_URL"], "pragma user_version = 0")
        assert "Ids go on from r1" in (await world.cli("restored", env=backup)).out
    if way.startswith(("sqlite", "postgresql")):
        assert (await world.cli("move", way, env=backup)).code == 0
    world.database_url = way if "://" in way else backup["DATABASE_URL"]
    await world.start(**settings)
    await world.settle()


def posted(channel):
    return [(one["ts"], one.get("thread_ts")) for one in channel.messages]


@pytest.fixture(params=["in place", "unmarked", "sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def way(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql")
    return f"sqlite:///{tmp_path / 'new.db'}" if request.param == "sqlite" else request.param


@pytest.mark.slow
async def test_a_restore_doubles_no_post_and_gives_out_no_id_again(idle_world, way):
    world, channel = idle_world, idle_world.channel
    settings = {"runcompare_charts": "thread"} if "new.db" in way else {}
    await world.start(**settings)
    await world.store(run("a", dataset="d"))
    old = await world.command("a")
    await world.upload(jsonl([item(0)]), status="running", name="half")
    world.faults.add(
        *(
            Fault(method, error="org_login_required", times=10**6)
            for method in ("chat.postMessage", "files.info")
        ),
        Fault(
            "files.getUploadURLExternal",
            error="org_login_required",
            times=10**6,
            when=lambda a: "csv" in str(a),
        ),
    )
    for n in range(3):
        await world.upload(run(f"n{n}", failing=[n], dataset="d"), channel=channel.id)
    await world.you.press(old, "Export")
    await world.you.say(channel, "@runcompare", files=[attached(run("x")), attached(run("y"))])
    await until_true(lambda: len(world.sql("select 1 from outbox where state = 'pending'")) == 5)
    assert (await world.cli("backup", "backup.db")).code == 0
    world.faults.pending.clear()
    await world.settle()
    await world.store(run("lost", project="pay"), channel=channel.id)
    lost = (await world.upload(b"", status="running", name="lost batch")).body["runs"][0]["id"]
    before = posted(channel)

    await restore(world, way, **settings)
    assert posted(channel) == before
    first = next(post for post in channel.posts if "New run r3" in str(post))
    assert listed_ids(await world.press(first, "Regressed")) == ["q000"]
    new = await world.store(run("lost", project="pay"), run("new"), channel=channel.id)
    assert min(int(one[1:]) for one in new) > int(lost[1:]) + 1000
    assert [versus(post) for post in channel.posts[-2:]] == ["lost", "new"]
    assert (await world.api("PUT", f"/runs/{lost}/items/1", data=jsonl([item(1)]))).status == 404
    ended = (await world.api("POST", "/runs/r2/complete")).body
    assert "may lack items" in ended["warnings"][0]["text"]
    await world.restart(**settings)
    assert int((await world.store(run("next")))[0][1:]) == int(new[-1][1:]) + 1


async def test_a_source_announces_nothing_twice_after_a_restore(world):
    (world.folder / "results").mkdir()
    toml = '[sources.s]\ntype = "folder"\npath = "results"\nquiet_seconds = 0\npoll_seconds = 0.05'
    await world.configure(toml)
    await world.command("subscribe default")
    await until_true(lambda: world.sql("select 1 from sources"))
    await world.cli("backup", "backup.db")
    (world.folder / "results/a.json").write_text(json.dumps(run("a")))
    await world.workspace.until(lambda: world.channel.posts[1:])
    await world.settle()
    await restore(world, "in place", runcompare_config=world.folder / "runcompare.toml")
    await until_true(lambda: world.sql("select 1 from runs"))
    await world.settle()
    (post,) = world.channel.posts[1:]
    assert len(listed_ids(await world.press(post, "All items"))) > 5


async def test_an_older_backup_skips_more_ids(world):
    await world.cli("backup", "backup.db")
    with closing(sqlite3.connect(world.folder / "backup.db")) as backup:
        backup.execute(
            f"pragma user_version = {backup.execute('pragma user_version').fetchone()[0] - 24 * 60}"
        )
    await restore(world, "in place")
    assert 874_000 <= int((await world.store(run("a")))[0][1:]) < 880_000
