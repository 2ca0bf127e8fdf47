"""Pacing, failed posts, upkeep, backups, logs, health and `doctor`."""

import asyncio
import json
import re
import shlex
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sandbox.faults import Fault
from storage.database.engine import open_database
from tests.support import databases
from tests.support.model import failure
from tests.support.runs import item, jsonl, run
from tests.support.world import TOKEN, block_of, run_command, start_command, text_of, title_of


async def until_true(check):
    async with asyncio.timeout(30):
        while not check():
            await asyncio.sleep(0.02)


async def scrape(world, token=TOKEN):
    async with world.session.get(
        f"{world.url}/metrics", headers={"Authorization": f"Bearer {token}"}
    ) as reply:
        return reply.status, await reply.text()


async def test_a_burst_is_paced_and_holds_up_neither_a_command_nor_another_channel(idle_world):
    world = idle_world
    await world.start({"pace": 600})
    other = world.workspace.add_channel("other")
    for n in range(5):
        await world.upload(run(f"n{n}", project=f"p{n}"), channel=world.channel.id)
    await world.upload(run("elsewhere"), channel=other.id)
    await world.you.say(world.channel, "/compare n3 n4")
    await world.workspace.until(
        lambda: other.posts and any(one["text"].startswith("Findings") for one in world.channel.messages)
    )
    assert sorted(post["text"][:8] for post in world.channel.messages) == ["Findings", "n0. 30 o", "n4 vs n3"]


async def test_a_lasting_failure_shows_everywhere_and_can_be_sent_again(world):
    other = world.workspace.add_channel("other")
    await world.store(run("a"))
    world.channel.archived = True
    await world.store(run("b"), run("c"), channel=world.channel.id)
    failed = {"channel": world.channel.id, "part": "summary", "state": "failed", "error": "is_archived"}
    assert (await world.api("GET", "/runs/r2")).body["posts"] == [failed]
    assert "runcompare_posts_failed 2.0" in (await scrape(world))[1]
    doctor = await world.cli("doctor", env=world.environment)
    assert (doctor.code, f"2 posts failed in {world.channel.id} (is_archived)" in doctor.out) == (1, True)

    moved = await world.answer_to(world.api("POST", f"/runs/r2/resend?channel={other.id}"), other)
    assert title_of(moved).startswith("b vs a")
    assert [(one["part"], one["state"]) for one in (await world.api("GET", "/runs/r2")).body["posts"]] == [
        (part, "posted") for part in ("summary", "chart", "report")
    ]
    world.channel.archived = False
    assert title_of(await world.answer_to(world.cli("resend"))).startswith("c vs b")
    assert (await world.api("POST", "/runs/r3/resend")).body == {"queued": 0}


async def test_a_chart_that_a_revoked_token_cost_is_sent_again(world):
    world.faults.add(Fault("files.getUploadURLExternal", error="token_revoked", times=9))
    await world.store(run("a"))
    await world.store(run("b", failing=[1]), channel=world.channel.id)
    listed = await world.press(world.channel.posts[0], "Regressed")
    await world.press(await world.press(listed, "Open"), "Acceptable")
    await world.settle()
    world.faults.pending.clear()
    assert (await world.api("POST", "/runs/r2/resend")).body == {"queued": 1}
    await world.settle()
    assert ["files" in message for message in world.channel.messages] == [False, False, True]


async def test_a_batch_that_never_finishes_is_stopped_and_announced(idle_world):
    world = idle_world
    await world.start({"upkeep": 0.05})
    for name in ("stuck", "fresh"):
        await world.upload(jsonl([item(0)]), status="running", name=name, channel=world.channel.id)
    world.sql("update runs set created_at = created_at - 25 * 3600 where name = 'stuck'")
    (post,) = await world.workspace.until(lambda: world.channel.posts)
    assert title_of(post) == "stuck stopped early"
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


async def test_nul_and_lone_surrogates(world):
    odd = "a\0b\ud800c"
    items = [item(0, False, id=odd, output=odd, tags=[odd], checks={odd: {"passed": False, "reason": odd}})]
    await world.store(
        *({"name": f"{name}{odd}", "config": {odd: odd + name}, "items": items} for name in "xy")
    )
    view = await world.press(await world.command("r1 r2"), "All items")
    view = await world.changed(world.you.type(view, "Search", "a\0b", enter=True))
    view = await world.changed(world.you.type(view, "Search", "", enter=True))
    assert "a\ufffdb\ufffdc" in text_of(await world.press(view, "Open"))
    assert (await world.api("GET", "/runs?project=%00")).body["runs"] == []
    assert "subscribed" in text_of(await world.command("subscribe p branch:a\0b"))


async def test_replicas_that_start_together_migrate_once(postgresql):
    async def start():
        async with open_database(postgresql):
            pass

    await asyncio.gather(*(start() for _ in range(4)))
    assert len(databases.sql(postgresql, "select * from alembic_version")) == 1


async def test_a_backup_restores_whole_and_never_reuses_an_id(world):
    await world.store(run("a"), run("b", failing=[3]), run("gone"))
    await world.api("DELETE", "/runs/r3")
    summary = await world.command("a b")
    assert (await world.cli("backup", "copy.db")).code == 0
    assert "exists already" in (await world.cli("backup", "copy.db")).err
    assert "is not empty" in (await world.cli("move", "sqlite:///copy.db")).err
    with closing(sqlite3.connect(world.folder / "copy.db")) as copy:
        assert copy.execute("pragma integrity_check").fetchall() == [("ok",)]

    await world.stop()
    world.database_url = f"sqlite:///{world.folder / 'copy.db'}"
    await world.start()
    assert "Wrong answer 3" in text_of(await world.press(await world.press(summary, "Regressed"), "Open"))
    assert await world.store(run("next")) == ["r4"]


async def test_only_so_many_imports_at_once(idle_world):
    world, gate = idle_world, asyncio.Event()
    await world.start(runcompare_max_imports=1)

    async def slowly():
        yield b'{"id": 1}\n'
        await gate.wait()

    both = [asyncio.create_task(world.api("POST", "/runs", data=slowly())) for _ in range(2)]
    (refused,), (first,) = await asyncio.wait(both, timeout=30, return_when=asyncio.FIRST_COMPLETED)
    refusal = refused.result()
    gate.set()
    assert refusal.status == 429
    assert ((await first).status, "RUNCOMPARE_MAX_IMPORTS" in refusal.body["error"]["message"]) == (201, True)


async def test_readiness_and_metrics(world):
    async def ready():
        async with world.session.get(f"{world.url}/readyz") as reply:
            return reply.status, await reply.json()

    await world.store(run("a"), channel=world.channel.id)
    await world.command("list")
    assert await ready() == (200, {"status": "ok", "database": True, "slack": True})
    assert (await scrape(world, "wrong"))[0] == 401
    _, text = await scrape(world)
    assert 'runcompare_runs{status="completed"} 1.0' in text
    assert re.search(r"runcompare_acknowledgement_seconds_count [1-9]", text)
    world.faults.add(Fault("auth.test", status=500, times=99))
    await world.restart()
    assert await ready() == (503, {"status": "unavailable", "database": True, "slack": False})


async def test_doctor(idle_world, model):
    world = idle_world
    env = world.environment | {"OPENAI_BASE_URL": model.url, "DYNO": "web.1"}
    well = await world.cli("doctor", env=env)
    assert (well.code, "blocks.validate accepts" in well.out, "gpt-6-luna answers" in well.out) == (
        0,
        True,
        True,
    ), well
    assert ("own disk of Heroku" in well.out) == world.database_url.startswith("sqlite")
    assert world.calls("chat.postMessage") == []

    world.workspace.manifest["oauth_config"]["scopes"]["bot"].remove("files:read")
    model.reply = lambda _: failure(401)
    (world.folder / "runcompare.toml").write_text('[sources.nightly]\ntype = "folder"\npath = "missing"')
    ill = await world.cli("doctor", env=env | {"SLACK_APP_TOKEN": "xapp-wrong"})
    assert ill.code == 1
    for cause in (
        "lacks files:read",
        "refused SLACK_APP_TOKEN",
        "source nightly cannot be read",
        "refused OPENAI_API_KEY",
    ):
        assert re.search(f"^problem .*{cause}", ill.out, re.MULTILINE), ill.out


async def test_doctor_posts_a_sample(world):
    world.workspace.timings.image_delay = 0.5
    done = await world.cli("doctor", "--post", world.channel.id, env=world.environment)
    assert (done.code, "Ask a second person" in done.out, "Sample: Slack did not" in done.out) == (
        0,
        True,
        False,
    )
    summary, report = world.channel.messages
    assert re.match("sample-after vs sample-before.*runcompare doctor.*made up", text_of(summary))
    assert (report["thread_ts"], report["text"][:8]) == (summary["ts"], "Findings")
    sent = [world.calls(method)[0] for method in ("chat.postMessage", "chat.update")]
    assert [block_of(one, "image")["slack_file"] for one in sent] == [
        {"id": next(iter(world.workspace.files))}
    ] * 2
    assert "Your click reached runcompare" in text_of(await world.press(summary, "Regressed"))
    assert world.sql("select 1 from runs union all select 1 from outbox") == []


async def test_doctor_says_why_its_sample_failed(idle_world):
    world = idle_world

    async def doctor(channel):
        return await world.cli("doctor", "--post", channel, env=world.environment)

    named = await doctor("#evals")
    assert (named.code, "is not a channel id" in named.err) == (2, True)
    private = await doctor(world.workspace.add_channel("private", "private", has_bot=False).id)
    assert (private.code, "/invite @runcompare" in private.out, "second person" in private.out) == (
        1,
        True,
        False,
    )
    world.faults.add(Fault("files.getUploadURLExternal", error="file_uploads_disabled", times=9))
    blocked = await doctor(world.channel.id)
    assert (blocked.code, len(world.channel.posts)) == (1, 1)
    assert re.search("^problem .*the chart.*file_uploads_disabled", blocked.out, re.MULTILINE)


async def test_a_wrong_postgresql_address_keeps_its_password(postgresql, tmp_path):
    url = (
        postgresql.replace("tester@", "tester:hunter22@") + "_missing?sslmode=disable&channel_binding=require"
    )
    done = await run_command(
        "resend", cwd=tmp_path, env={"DATABASE_URL": url.replace("postgresql:", "postgres:")}
    )
    assert (done.code, "does not exist" in done.err, "hunter22" in done.err) == (2, True, False), done


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_the_procfiles_command_drains_and_logs_no_secret(idle_world):
    world = idle_world
    kind, *command = shlex.split((Path(__file__).parents[1] / "Procfile").read_text())
    program, arguments = command[:3], command[3:]
    assert (kind, program, arguments[1:]) == ("web:", ["python", "-m", "handlers"], ["--host", "0.0.0.0"])
    # A test listens on loopback only, and the last --host holds.
    process = await start_command(*arguments, "--host", "127.0.0.1", cwd=world.folder, env=world.environment)
    try:
        first = json.loads(await asyncio.wait_for(process.stderr.readline(), 60))
        await world.attach(re.search(r"Listening on (\S+);", first["message"])[1])
        await world.store(run("a"), run("b", failing=[1]))
        world.sql("update item_texts set json = ?", '{"id": "q", "cost": "PRIVATE WORDS"}')
        summary = await world.command("a b")
        assert "fault" in text_of(await world.press(summary, "Regressed"))
        world.faults.add(Fault("chat.postMessage", delay_s=1))
        await world.upload(run("c", project="other"), channel=world.channel.id)
        await world.workspace.until(lambda: not world.faults.pending)
    finally:
        process.send_signal(signal.SIGTERM)
        _, log = await asyncio.wait_for(process.communicate(), 60)
    assert (process.returncode, title_of(world.channel.posts[-1])) == (0, "c")
    assert world.sql("select state from outbox where kind = 'summary'") == [("done",)] * 2
    lines = list(map(json.loads, log.splitlines()))
    assert any("ValidationError" in line.get("traceback", "") for line in lines)
    assert not re.search(rb"PRIVATE|Question|xox|xapp|test-token", log)


async def test_a_failed_post_is_not_sent_where_its_project_may_not_be_and_can_be_dismissed(world):
    world.channel.archived = True
    await world.store(run("secret", project="legal"), channel=world.channel.id)
    world.channel.archived = False
    await world.configure('[projects.legal]\nchannels = ["C0LEGAL"]')
    assert "Name the run" in (await world.cli("resend", "--channel", world.channel.id)).err
    await world.api("POST", "/runs/r1/resend")
    await world.settle()
    assert (world.channel.messages, world.sql("select error from outbox")) == ([], [("not_in_this_channel",)])
    assert (await world.cli("resend", "--dismiss")).out == "Dismissed 1 failed post.\n"
    assert "runcompare_posts_failed 0.0" in (await scrape(world))[1]


async def test_a_post_that_lands_after_its_timeout_is_not_doubled(idle_world):
    await idle_world.start({"send_timeout": 1})
    idle_world.faults.add(Fault("chat.postMessage", delay_s=1.5))
    await idle_world.store(run("a"), channel=idle_world.channel.id)
    assert (len(idle_world.channel.posts), len(idle_world.calls("chat.postMessage"))) == (1, 1)


async def test_looking_at_the_last_releases_database_does_not_migrate_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runcompare.db")) as connection:
        connection.executescript(
            (Path(__file__).with_name("data") / "schema-0001.sql").read_text(encoding="utf-8")
        )
    for arguments in (["backup", "copy.db"], ["doctor"], ["move", "sqlite:///new.db"]):
        await run_command(*arguments, cwd=tmp_path)
    versions = [
        databases.sql(f"sqlite:///{tmp_path}/{name}.db", "select * from alembic_version")
        for name in ("runcompare", "copy", "new")
    ]
    assert versions == [[("0001",)], [("0001",)], [("0002",)]]
