"""`backup`, `move` and `resend`."""

import sqlite3
from contextlib import closing

import pytest

from tests.support import databases
from tests.support.command import run_command
from tests.support.paths import DATA
from tests.support.runs import run
from tests.support.world import text_of

pytestmark = pytest.mark.both_databases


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
    assert int((await world.store(run("next")))[0][1:]) > 10_000


async def test_a_wrong_postgresql_address_keeps_its_password(postgresql, tmp_path):
    url = (
        postgresql.replace("tester@", "tester:hunter22@") + "_missing?sslmode=disable&channel_binding=require"
    )
    done = await run_command(
        "resend", cwd=tmp_path, env={"DATABASE_URL": url.replace("postgresql:", "postgres:")}
    )
    assert (done.code, "does not exist" in done.err, "hunter22" in done.err) == (2, True, False), done


async def test_looking_at_the_last_releases_database_does_not_migrate_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runcompare.db")) as connection:
        connection.executescript((DATA / "schema-0001.sql").read_text(encoding="utf-8"))
    for arguments in (["backup", "copy.db"], ["doctor"], ["move", "sqlite:///new.db"]):
        await run_command(*arguments, cwd=tmp_path)
    versions = [
        databases.sql(f"sqlite:///{tmp_path}/{name}.db", "select * from alembic_version")
        for name in ("runcompare", "copy", "new")
    ]
    assert versions == [[("0001",)], [("0001",)], [("0006",)]]
