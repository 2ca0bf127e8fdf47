"""The order of a channel's automatic posts, and a clock that is set back."""

import re

import pytest

from sandbox.faults import Fault
from tests.support.runs import run
from tests.support.world import text_of, until_true, versus

pytestmark = pytest.mark.both_databases


def announced(channel):
    return [int(re.search(r"New run r(\d+)", text_of(post))[1]) for post in channel.posts]


async def send(world, count):
    for n in range(count):
        await world.upload(run(f"n{n + 1}", 5, dataset=f"d{n}"), channel=world.channel.id)


@pytest.mark.parametrize(
    "outage", [{"error": "org_login_required"}, pytest.param({"status": 503}, marks=pytest.mark.slow)]
)
async def test_posts_keep_their_order_through_an_outage(idle_world, outage):
    world = idle_world
    await world.start({"longest_retry": 0.02, "send_timeout": 1})
    world.faults.add(Fault("chat.postMessage", **outage, times=10**6))
    await send(world, 6)
    await until_true(lambda: world.calls("chat.postMessage")[10:])
    world.faults.pending.clear()
    await world.settle()
    assert announced(world.channel) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "trouble", [{"error": "restricted_action"}, pytest.param({"status": 500}, marks=pytest.mark.slow)]
)
async def test_a_post_that_cannot_be_posted_blocks_no_other(idle_world, trouble):
    world = idle_world
    await world.start({"longest_retry": 0.02, "send_timeout": 1})
    world.faults.add(Fault("chat.postMessage", **trouble, times=10**6, when=lambda a: "New run r2" in str(a)))
    await send(world, 4)
    await world.workspace.until(lambda: world.channel.posts[2:])
    world.faults.pending.clear()
    await world.api("POST", "/runs/r2/resend")
    await world.settle()
    assert announced(world.channel) == [1, 3, 4, 2]


@pytest.mark.slow
async def test_a_clock_that_is_set_back_silences_nobody_and_keeps_the_order_of_runs(idle_world):
    world = idle_world
    await world.start({"pace": 0.05})
    await world.store(run("nightly"), channel=world.channel.id)
    world.faults.add(Fault("chat.postMessage", status=500, after_effect=True))
    await world.upload(run("nightly", failing=[1]), channel=world.channel.id)
    await until_true(lambda: world.sql("select 1 from outbox where error is not null"))
    await world.stop()
    # All that is stored now lies an hour ahead.
    world.sql("update paces set free_at = free_at + 3600")
    world.sql("update runs set created_at = created_at + 3600, finished_at = finished_at + 3600")
    world.sql("update outbox set created_at = created_at + 3600, due_at = due_at + 3600")
    ((job_id, progress),) = world.sql("select id, cast(progress as text) from outbox where state = 'pending'")
    later = re.sub(r'(?<="sending_at": )\d+', lambda found: str(int(found[0]) + 3600), progress)
    world.sql("update outbox set progress = ? where id = ?", later, job_id)

    await world.start({"pace": 0.05, "poll": 0.05, "send_timeout": 1})
    await world.store(run("nightly", failing=[2]), channel=world.channel.id)
    assert announced(world.channel) == [1, 2, 3]
    assert versus(await world.command("r1 nightly")) == "r3 vs r1"
