"""The schema, its migrations, and what earlier releases stored."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from storage.database import contents
from storage.database.engine import open_database
from storage.database.tables import metadata
from storage.errors import UserError
from storage.model.item_batches import pack_items
from storage.model.runs import Item
from tests.support import databases
from tests.support.paths import DATA
from tests.support.runs import item, run
from tests.support.world import table_of, text_of, title_of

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


async def restore(world, dump):
    """A dump is SQLite's. PostgreSQL gets it as a team's own installation would: by `move`."""
    path = world.folder / "test.db"
    with closing(sqlite3.connect(path)) as connection:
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
    assert title_of(post).startswith("c vs a")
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
    assert title_of(await world.answer_to(world.api("POST", "/runs/r5/resend"))).startswith("c vs a")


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
