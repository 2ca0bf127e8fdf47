"""The schema, its migrations, and what earlier releases stored."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from bot.delivery.tasks.registry import scheduling
from sandbox.workspace import BOT_ID, File
from storage.database import contents, outbox
from storage.database.engine import MIGRATIONS, open_database
from storage.database.tables import metadata
from storage.errors import UserError
from storage.model.item_batches import pack_items
from storage.model.runs import Item
from tests.support import ci, databases
from tests.support.paths import DATA
from tests.support.runs import item, run
from tests.support.world import block_of, table_of, text_of, versus

pytestmark = pytest.mark.both_databases


async def test_the_migrations_build_the_declared_schema(database_url):
    async with (
        open_database(database_url.replace("test.db", "new/a.db")) as database,
        database.read() as connection,
    ):
        assert (
            await connection.run_sync(
                lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)
            )
            == []
        )
        if database.path:
            assert (await connection.exec_driver_sql("pragma journal_mode")).scalar() == "wal"


async def test_a_newer_database_is_left_alone(tmp_path):
    async with open_database(f"sqlite:///{tmp_path}/a.db"):
        pass
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("update alembic_version set version_num = '9999'")
    with pytest.raises(UserError, match="newer runcompare"):
        await open_database(f"sqlite:///{tmp_path}/a.db").__aenter__()


async def test_the_sweep_removes_only_what_a_crash_left_hidden(world):
    database = world.context.database
    await world.store(run("kept", 3))
    await contents.stage(database, b"", pack_items(Item(str(n)) for n in range(2500)))
    world.sql("update contents set touched_at = 0")
    await contents.stage(database, b"", pack_items([Item("still being imported")]))
    await contents.sweep(database)
    assert world.sql("select content_id, count(*) from item_texts group by 1 order by 1") == [(1, 3), (3, 1)]
    assert world.sql("select id from contents order by 1") == [(1,), (3,)]


async def restore(world, *dumps):
    """Load SQLite dumps. PostgreSQL gets them through `runcompare move`, as a real installation would."""
    path = world.folder / "test.db"
    with closing(sqlite3.connect(path)) as connection:
        for dump in dumps:
            connection.executescript((DATA / dump).read_text(encoding="utf-8"))
    if not world.database_url.startswith("sqlite"):
        moved = await world.cli("move", world.database_url, env={"DATABASE_URL": f"sqlite:///{path}"})
        assert moved.code == 0, moved


async def test_what_the_first_release_stored_opens_whole(idle_world):
    world = idle_world
    await restore(world, "schema-0001.sql")
    await world.start()

    button = {
        "type": "button",
        "text": {"type": "plain_text", "text": "Regressed 1"},
        "action_id": "open:regressed",
    }
    button["value"] = '{"c":"cc76e74814fa8136","f":"regressed"}'
    old = world.workspace.add_message(
        world.channel, blocks=[{"type": "actions", "block_id": "b", "elements": [button]}]
    )
    assert "Wrong answer 1" in text_of(await world.press(await world.press(old, "Regressed"), "Open"))

    # The running batch, the subscription and the pin are all still there.
    post = await world.answer_to(world.api("POST", "/runs/r3/complete"))
    assert versus(post) == "c vs a"
    assert table_of(post)[1][1:3] == ["100.00% (3/3)", "66.67% (2/3)"]


async def test_what_the_second_release_stored_opens_whole(idle_world):
    world = idle_world
    await restore(world, "schema-0002.sql")
    await world.start()
    values = {
        "open:regressed": '{"c":"9b0fdfb3e5819d7c","f":"regressed"}',
        "open:all": '{"c":"e6df5d6fd877f4ea"}',
        "draw:": '{"comparison":"9b0fdfb3e5819d7c","metrics":["pass_rate"],"runs":[0,1]}',
    }
    buttons = [
        {"type": "button", "text": {"type": "plain_text", "text": key}, "action_id": key, "value": value}
        for key, value in values.items()
    ]
    old = world.workspace.add_message(
        world.channel, blocks=[{"type": "actions", "block_id": "b", "elements": buttons}]
    )

    listed = await world.press(old, "open:regressed")
    assert "“Wrong answer 1”" in text_of(listed)
    opened = text_of(await world.press(listed, "Open"))
    assert ("“Only wording”" in opened, "It gives the opposite advice." in opened) == (True, True)
    assert "search" in text_of(await world.press(old, "open:all"))
    assert "drew pass rate" in text_of(await world.answer_to(world.you.press(old, "draw:")))
    assert (await world.api("GET", "/compare?run=load-b&run=load-a")).body["runs"][0]["totals"][
        "requests"
    ] == 144
    assert versus(await world.answer_to(world.api("POST", "/runs/r5/resend"))) == "c vs a"


def restore_as_released(world):
    """Leave the second release's data in the second release's schema, on either database."""
    path = world.folder / "test.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((DATA / "schema-0002.sql").read_text(encoding="utf-8"))
    if world.database_url.startswith("sqlite"):
        return
    urls = f"sqlite:///{path}", world.database_url.replace("postgresql:", "postgresql+psycopg:")
    source, target = (sa.create_engine(url, poolclass=sa.NullPool) for url in urls)
    with source.connect() as reader, target.begin() as writer:
        config = Config(attributes={"connection": writer})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0002")
        (released := sa.MetaData()).reflect(reader)
        for table in released.sorted_tables:
            rows = [dict(row) for row in reader.execute(table.select()).mappings()]
            if rows and table.name != "alembic_version":
                writer.execute(sa.Table(table.name, sa.MetaData(), autoload_with=writer).insert(), rows)
        for name in ("contents", "runs", "outbox"):
            writer.exec_driver_sql(
                f"select setval(pg_get_serial_sequence('{name}', 'id'), max(id)) from {name}"
            )


async def test_the_released_schema_is_migrated_in_place_and_its_runs_take_part_in_what_is_new(idle_world):
    world = idle_world
    restore_as_released(world)
    assert world.sql("select * from alembic_version") == [("0002",)]
    names = world.sql("select id, name from runs order by id")
    await world.start()
    stored = (await world.api("GET", "/runs")).body["runs"]
    assert [(int(one["id"][1:]), one["name"]) for one in reversed(stored)] == names
    assert {(one["subset"], one["excluded"], one["superseded_by"]) for one in stored} == {
        (False, False, None)
    }
    assert (await world.api("GET", "/runs/r1/items?limit=1")).body["items"][0]["id"] == "q000"
    await world.command("exclude r2")

    await ci.main_line(world)
    assert await ci.set_settings(world, max_errors="0") == {}
    assert (await world.upload(ci.nightly(), shard="1/2", batch="7")).body["shards"]["waiting"]
    _, post = await ci.job(world, ci.nightly(ci.BROKEN), pull_request="41")
    await ci.mute(world, post)
    world.you.close_modal(everything=True)
    await ci.accept(world, post)
    assert [action for action, _ in await ci.logged(world)] == ["exclude", "settings", "mute", "accept"]


async def test_a_mark_of_the_second_release_counts_in_a_new_comparison(idle_world):
    world = idle_world
    await restore(world, "schema-0002.sql")
    await world.start()
    summary = await world.command("r1 r2")
    assert ("1 acceptable" in text_of(summary), "9b0fdfb3e5819d7c" in str(summary)) == (True, False)
    assert "“Only wording”" in text_of(await world.press(await world.press(summary, "Regressed"), "Open"))


async def restore_pending_jobs(world):
    await restore(world, "schema-0002.sql", "schema-0002-pending-jobs.sql")
    # The jobs must be due whatever this machine's clock says.
    world.sql("update outbox set due_at = 0")


async def test_jobs_queued_by_the_second_release_find_their_lanes(idle_world):
    await restore_pending_jobs(idle_world)
    claimed = {lane.name: set() for lane in outbox.Priority}
    async with open_database(idle_world.database_url) as database, database.write() as connection:
        for lane in outbox.Priority:
            while job := await outbox.claim(connection, [int(lane)], 60, scheduling(0)):
                claimed[lane.name].add(job.kind)
    assert claimed == {
        "COMMAND": {"summary", "note", "reply", "share", "draw", "trend"},
        "FOLLOW_UP": {"edit", "index"},
        "AUTOMATIC": set(),
        "SLOW": {"export", "files"},
        "REPORT": {"findings"},
        "QUESTION": {"retry"},
        "SET_ASIDE": set(),
        "FETCH": {"fetch"},
    }


async def test_jobs_of_every_kind_queued_by_the_second_release_finish(idle_world):
    world, workspace, channel = idle_world, idle_world.workspace, idle_world.channel
    await restore_pending_jobs(world)
    queued = world.sql("select id from outbox where state = 'pending'")
    assert len(queued) == 13

    # These are the messages, the files and the source that the jobs refer to.
    summary = workspace.add_message(channel, ts="1798194460.763875", bot_id=BOT_ID, blocks=[])
    report = workspace.add_message(channel, ts="1798194461.900000", bot_id=BOT_ID, blocks=[])
    sent = json.dumps(run("sent", 3)).encode()
    for file in (
        File("FAE3190F9CE", "chart.png", 4, b"\x89PNG", ready_at=0, posted=True),
        File("F0SENT00000", "sent.json", len(sent), sent, ready_at=0, user=world.you.id, shared_in=channel),
    ):
        workspace.files[file.id] = file
    channel.has_bot = True
    world.sql("update comparisons set item_index = null")
    (world.folder / "results").mkdir()
    (world.folder / "results/fetched.json").write_text(json.dumps(run("fetched", 3)))
    (world.folder / "c.toml").write_text(
        '[sources.nightly]\ntype = "folder"\npath = "results"\nproject = "nightly"\n'
        "quiet_seconds = 0\npoll_seconds = 0"
    )
    await world.start(runcompare_config=world.folder / "c.toml")
    await world.settle()

    states = dict(world.sql("select id, state from outbox"))
    assert {states[job_id] for (job_id,) in queued} == {"done"}
    assert versus(world.now(summary)) == "b vs a"
    assert block_of(world.now(summary), "image")["slack_file"] == {"id": "FAE3190F9CE"}
    assert "Findings" in text_of(world.now(report))
    thread = world.thread(summary)
    assert len(thread) == 4
    for words in ("Findings", "you shared q000", "you drew pass rate", "you exported"):
        assert any(words in text_of(reply) for reply in thread), words
    assert sorted(name for reply in thread for name in workspace.files_of(reply)) == [
        "a-vs-b.csv",
        "a-vs-b.html",
        "chart.png",
    ]
    others = [one for one in channel.messages[2:] if "thread_ts" not in one]
    assert [text_of(one) for one in others if "visible_to" in one] == ["A queued reply."]
    assert len(others) == 5
    for words in ("b \nr2 · baseline", "A queued note.", "Trend of default", "3 of 3 items"):
        assert any(words in text_of(one) for one in others), words
    assert set(world.sql("select name, project from runs where id > 5")) == {
        ("sent", "sent"),
        ("fetched", "nightly"),
    }
    assert world.sql("select 1 from comparisons where id = '9b0fdfb3e5819d7c' and item_index is not null")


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
