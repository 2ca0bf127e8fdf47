"""Real processes, killed at random while Slack misbehaves. `make test-faults` runs it at full size."""

import asyncio
import json
import os
import random
import re
from collections import Counter
from contextlib import contextmanager, suppress

import aiohttp
import psycopg
import pytest

from sandbox.faults import Fault
from sandbox.transport import UndeliveredError
from tests.support import databases, postgresql
from tests.support.replica import Replica
from tests.support.runs import run
from tests.support.world import TOKEN, block_of, stalled_upload, text_of

pytestmark = [pytest.mark.slow, pytest.mark.first]


RUNS, KILLS = (1000, 22) if os.environ.get("RUNCOMPARE_FULL_FAULTS") else (16, 3)
DISTURBED = 0.2
METHODS = (
    *("chat.postMessage", "chat.update", "files.getUploadURLExternal", "files.completeUploadExternal"),
    *(
        "files.info",
        "conversations.history",
        "conversations.replies",
        "apps.connections.open",
        "auth.test",
        "chat.getPermalink",
    ),
)
MISHAPS = (
    {"status": 429},
    {"status": 500},
    {"status": 503, "after_effect": True},
    {"drop": True},
    {"drop": True, "after_effect": True},
    {"error": "internal_error", "after_effect": True},
    {"error": "org_login_required"},
    {"delay_s": 3.5, "after_effect": True},
)


@pytest.fixture(params=["sqlite", "postgresql"])
def own_database(request, tmp_path):
    """PostgreSQL is restarted, so this test has a server to itself."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path / 'test.db'}", None
        return
    request.getfixturevalue("postgresql")
    if not postgresql.programs():
        pytest.skip("initdb was not found")
    with postgresql.own_server() as server:
        yield server.url, server


@pytest.fixture
def database_url(own_database):
    return own_database[0]


def disturb(world, chance):
    struck = Counter()

    def strikes(_arguments, share):
        hit = chance.random() < share
        struck["calls"] += hit
        return hit

    for method in METHODS:
        for position, mishap in enumerate(MISHAPS):
            # Each is tried only if those before it did not strike.
            each = DISTURBED / len(MISHAPS)
            share = each / (1 - position * each)
            world.faults.add(
                Fault(method, **mishap, times=10**9, when=lambda a, share=share: strikes(a, share))
            )
    return struck


async def upload(world, replicas, chance, content, channel):
    """As a job would: again and again, until it is accepted."""
    while True:
        with suppress(aiohttp.ClientError, TimeoutError):
            async with world.session.post(
                f"{chance.choice(replicas).url}/api/v1/runs",
                data=json.dumps(content),
                params={"channel": channel.id},
                headers={"Authorization": f"Bearer {TOKEN}"},
            ) as reply:
                assert reply.status in (200, 201, 429, 503), await reply.text()
                if reply.status < 400:
                    return (await reply.json())["runs"][0]["id"]
        await asyncio.sleep(0.2)


async def redeliver(world, event):
    """As Slack would: until it is acknowledged."""
    async with asyncio.timeout(120):
        while True:
            await world.workspace.until(lambda: world.sandbox.transport.sockets, timeout_s=90)
            with suppress(UndeliveredError):
                return await world.sandbox.events.redeliver(event)
            await asyncio.sleep(0.2)


async def drained(world):
    async with asyncio.timeout(2400):
        while True:
            with suppress(psycopg.OperationalError):
                if not world.sql("select 1 from outbox where state = 'pending'"):
                    return
            await asyncio.sleep(0.3)


@contextmanager
def slack_down(world, struck):
    def strikes(_arguments):
        struck["in the outage"] += 1
        return True

    outage = [Fault(method, status=503, times=10**9, when=strikes) for method in METHODS]
    world.faults.pending[:0] = outage
    yield
    world.faults.pending = [
        fault for fault in world.faults.pending if not any(fault is one for one in outage)
    ]


async def stall_every_slot(replicas):
    return [await stalled_upload(replica.url) for replica in replicas for _ in range(32)]


async def restore(world, replicas, server):
    for replica in replicas:
        await replica.kill()
    if server:
        databases.sql(server.url, "create database restored")
    target = (
        f"{server.url.rpartition('/')[0]}/restored" if server else f"sqlite:///{world.folder}/restored.db"
    )
    moved = await world.cli("move", target, env={"DATABASE_URL": f"sqlite:///{world.folder}/backup.db"})
    assert moved.code == 0, moved
    world.database_url = target
    await asyncio.gather(*(replica.start() for replica in replicas))


async def test_no_post_is_lost_doubled_or_out_of_order(idle_world, own_database):
    world, server, chance = idle_world, own_database[1], random.Random(7)
    channels = [world.workspace.add_channel(f"c{n}") for n in range(4)]
    replicas = [Replica(world, RUNCOMPARE_READ_TIMEOUT="5") for _ in range(2 if server else 1)]
    try:
        # Together, on an empty database.
        await asyncio.gather(*(replica.start() for replica in replicas))
        await upload(world, replicas, chance, run("first", 5, dataset="d"), world.channel)
        await drained(world)
        struck, calls_before = disturb(world, random.Random(8)), len(world.workspace.calls)
        ids, mentions, mid_work = [], [], 0

        async def send(numbers):
            sending = [
                upload(world, replicas, chance, run(f"n{n}", 5, [n % 5], dataset="d"), channels[n % 4])
                for n in numbers
            ]
            ids.extend(await asyncio.gather(*sending))

        during_outage, after_backup, others = range(4), range(4, 6), range(6, RUNS)
        for round_, numbers in enumerate([others[n::KILLS] for n in range(KILLS)]):
            if round_ == KILLS // 3:
                with slack_down(world, struck):
                    await send(during_outage)
                    assert (await world.cli("backup", "backup.db")).code == 0
                    await asyncio.sleep(4)
                await send(after_backup)
                await drained(world)
                await restore(world, replicas, server)
            stalled = await stall_every_slot(replicas) if round_ % 4 == 0 else []
            uploading = asyncio.create_task(send(numbers))
            if stalled:
                await uploading
            await world.workspace.until(lambda: world.sandbox.transport.sockets, timeout_s=90)
            mentions.append(await world.you.say(world.channel, "@runcompare first"))
            event = world.sandbox.events.sent[-1]
            await asyncio.sleep(chance.uniform(0.1, 4))
            victim = chance.choice(replicas)
            await victim.kill()
            mid_work += bool(world.sql("select 1 from outbox where state = 'pending' and lease > 0"))
            await victim.start()
            if server and round_ == KILLS // 2:
                await asyncio.to_thread(server.stop, "immediate")
                await asyncio.sleep(2)
                await asyncio.to_thread(server.start)
            await uploading
            await redeliver(world, event)
            await world.sandbox.transport.recycle()
            for _, writer in stalled:
                writer.close()
        await drained(world)
    finally:
        for replica in replicas:
            await replica.kill()

    summaries = [(channel, post) for channel in channels for post in channel.posts if "thread_ts" not in post]
    in_order = [[re.search(r"New run (r\d+)", text_of(post))[1] for post in one.posts] for one in channels]
    announced = Counter(run_id for posted in in_order for run_id in posted)
    calls = sum(method in METHODS for method, _ in world.workspace.calls[calls_before:])
    calls -= struck["in the outage"]
    print(
        f"\n{len(ids)} runs, {KILLS} kills ({mid_work} with jobs under way), {struck['calls']} of "
        f"{calls} calls disturbed, and {struck['in the outage']} more in the outage"
    )
    assert (len(set(ids)), announced) == (RUNS, Counter(ids))
    # These runs arrive whole, so they finish in the order of their ids.
    assert in_order == [sorted(posted, key=lambda run_id: int(run_id[1:])) for posted in in_order]
    for channel, post in summaries:
        replies = [one for one in channel.messages if one.get("thread_ts") == post["ts"]]
        charts = bool(block_of(post, "image")) + sum("files" in one for one in replies)
        assert (charts, sum(one["text"].startswith("Findings") for one in replies)) == (1, 1)
    assert [len(world.thread(mention)) for mention in mentions] == [1] * KILLS
    assert world.sql("select kind, error from outbox where state = 'failed'") == []
    assert (struck["calls"] > 0.1 * calls, struck["in the outage"] > 0) == (True, True)
