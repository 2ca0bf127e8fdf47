"""Which earlier run is a run's baseline. test_announce.py follows a baseline into the post."""

import pytest

from bot.comparisons import baseline
from bot.runs.catalogue import find_runs
from tests.support.runs import item, run

pytestmark = pytest.mark.both_databases


async def baseline_of(world, content, **labels):
    (stored,) = await find_runs(world.context, await world.store(content, **labels))
    found = await baseline.baseline_of(world.context, [stored])
    return found and found.run.name


@pytest.mark.parametrize(
    "labels",
    [{"branch": "fix"}, {"branch": "main", "pull_request": "7"}, {"status": "stopped"}, {"status": "failed"}],
    ids=str,
)
async def test_what_never_becomes_the_baseline(world, labels):
    await world.store(run("main-1"), branch="refs/heads/main")
    assert await baseline_of(world, run("aside"), **labels) == "main-1"
    assert await baseline_of(world, run("aside-2"), **labels) == "main-1"
    assert await baseline_of(world, run("main-2")) == "main-1"
    assert await baseline_of(world, run("main-3"), branch="master") == "main-2"


async def test_two_unnamed_datasets_never_meet_even_with_the_same_ids(world):
    def chat(name):
        return {"name": name, "items": [item(n, input=f"Chat {n}") for n in range(30)]}

    await world.store(run("faq-1"))
    assert await baseline_of(world, chat("chat-1")) is None
    assert await baseline_of(world, run("faq-2", 40)) == "faq-1"
    assert await baseline_of(world, chat("chat-2")) == "chat-1"


async def test_false_is_no_pull_request(world):
    await world.store(run("a", pull_request=False))
    assert await baseline_of(world, run("b")) == "a"


async def test_unnamed_suites_with_only_their_numbering_in_common_never_meet(world):
    def suite(check):
        return {"name": check, "items": [{"id": n, "checks": {check: True}} for n in range(30)]}

    await world.store(suite("sql"))
    assert await baseline_of(world, suite("tone")) is None
    assert await baseline_of(world, suite("sql"), name="again") == "sql"
