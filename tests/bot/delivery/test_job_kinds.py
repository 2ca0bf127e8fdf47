"""The table of job kinds is complete, and the outbox schedules jobs by it."""

import pytest

from bot import jobs
from bot.delivery.tasks.registry import KINDS, scheduling
from storage.database import outbox
from storage.database.engine import open_database
from storage.database.outbox import Priority

pytestmark = pytest.mark.both_databases


def test_every_payload_type_has_a_row():
    payloads = {*jobs.Payload.__subclasses__(), *jobs.Answer.__subclasses__()} - {jobs.Answer}
    assert {kind.payload for kind in KINDS.values()} == payloads


async def test_a_slow_kind_runs_in_the_slow_lane_whatever_its_priority(database_url):
    async with open_database(database_url) as database, database.write() as connection:
        await jobs.enqueue(connection, "export", "C1", jobs.Export("c"), Priority.COMMAND)
        assert await outbox.next_due(connection, [Priority.COMMAND], scheduling(1)) is None
        assert await outbox.claim(connection, [Priority.COMMAND], 60, scheduling(1)) is None
        job = await outbox.claim(connection, [Priority.SLOW], 60, scheduling(1))
    assert (job.key, job.lane) == ("export", Priority.SLOW)


async def test_an_unpaced_kind_neither_waits_for_a_turn_nor_uses_one(database_url):
    payloads = [jobs.Index("c"), jobs.Note("first"), jobs.Note("second"), jobs.Edit("m")]
    claimed = []
    async with open_database(database_url) as database, database.write() as connection:
        for number, payload in enumerate(payloads):
            await jobs.enqueue(connection, str(number), "C1", payload, Priority.FETCH)
        while job := await outbox.claim(connection, [Priority.FETCH], 60, scheduling(60)):
            claimed.append(payloads[int(job.key)])
    assert claimed == [jobs.Index("c"), jobs.Note("first"), jobs.Edit("m")]
