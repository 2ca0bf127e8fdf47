"""Where a mark counts, how marks are tallied, and the messages that follow them."""

import asyncio
import re

import pytest

from tests.support.runs import item, run
from tests.support.world import buttons_of, listed_ids, text_of

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


async def tally(world, summary):
    await world.settle()
    found = re.search(r"\d+ acceptable, .*? left to review[^.]*", text_of(world.now(summary)))
    return found and found[0]


async def opened(world, summary, item_id):
    listed = await world.press(summary, "Regressed")
    return await world.press(listed, "Open", listed_ids(listed).index(item_id))


@pytest.mark.parametrize("change", ["an older run is deleted", "the policy changes", "an earlier release"])
async def test_a_mark_outlives_the_stored_comparison_it_was_made_in(world, change):
    same = {"config": {"model": "m"}}
    await world.store(*(run(f"n{n}", **same) for n in range(3)), run("new", failing=[1, 2], **same))
    await world.accept_first_item(await world.command("n2 new"))
    if change == "an older run is deleted":
        await world.api("DELETE", "/runs/r1")
    elif change == "the policy changes":
        await world.configure('[projects.default]\ncritical_tags = ["safety"]')
    else:
        world.sql("update comparisons set key = '1:3,4'")
    again = await world.command("n2 new")
    assert len(world.sql("select id from comparisons")) == 2
    assert await tally(world, again) == "1 acceptable, 0 real regressions, 1 of 2 worse items left to review"
    assert listed_ids(await world.press(await world.press(again, "All items"), "Not reviewed (1)")) == [
        "q002"
    ]


async def test_a_mark_counts_wherever_its_two_runs_are_compared(world):
    await world.store(run("a"), run("b", failing=[5]), run("c", failing=[1, 2, 5]))
    pair, three, other = [await world.command(names) for names in ("a b", "a c b", "a c")]
    await world.press(await opened(world, pair, "q005"), "Real regression")
    assert (await tally(world, three)).startswith("0 acceptable, 1 real regression, 3 of 3")
    assert await tally(world, other) is None

    view = await opened(world, three, "q005")
    assert buttons_of(view)[:3] == ["Acceptable", "Real regression", "Acceptable"]
    view = await world.press(view, "Acceptable", 1)
    assert await tally(world, pair) == "1 acceptable, 0 real regressions, nothing left to review"
    await world.press(view, "Undo my mark")
    assert (await tally(world, pair), await tally(world, three)) == (None, None)


async def test_a_mark_does_not_count_against_another_baseline(world):
    await world.store(run("a"), run("b", failing=[1]), run("c"))
    await world.accept_first_item(await world.command("a b"))
    assert [await tally(world, await world.command(names)) for names in ("c b", "b a", "a+c b")] == [None] * 3


async def test_a_mark_finds_its_item_when_reruns_are_pooled_in_another_order(world):
    backwards = run("b2", failing=[1, 2])
    backwards["items"].reverse()
    await world.store(run("a"), run("b1", failing=[1, 2]), backwards)
    await world.press(await opened(world, await world.command("a b1+b2"), "q002"), "Acceptable")
    listed = await world.press(await world.command("a b2+b1"), "All items")
    assert listed_ids(await world.press(listed, "Not reviewed")) == ["q001"]


async def test_the_tally_counts_items_as_the_list_does(world):
    await world.store(run("a"), run("b", failing=[1, 2]), run("c", failing=[1, 2, 3]))
    summary = await world.command("a b c")
    view = await world.press(await opened(world, summary, "q001"), "Acceptable")
    assert (await tally(world, summary)).endswith(
        "3 of 3 worse items left to review (1 marked in some runs only)"
    )
    await world.press(view, "Acceptable")
    assert (
        await tally(world, summary) == "1 acceptable, 0 real regressions, 2 of 3 worse items left to review"
    )
    listed = await world.press(await world.press(summary, "All items"), "Not reviewed (2)")
    assert listed_ids(listed) == ["q002", "q003"]


async def test_a_shared_item_follows_its_marks(world):
    await world.store(run("a"), run("b", failing=[7]), run("c"))
    summary = await world.command("a b")
    view = await world.press(await opened(world, summary, "q007"), "Real regression")
    shared = await world.reply_to(summary, world.you.press(view, "Share"))

    async def shown():
        await world.settle()
        return text_of(world.now(shared))

    assert "Real regression  you" in await shown()
    view = await world.press(await opened(world, summary, "q007"), "Undo my mark")
    assert "Real regression" not in await shown()
    view = await world.press(await opened(world, await world.command("a c b"), "q007"), "Acceptable")
    assert "Acceptable  you" in await shown()
    await world.you.type(await world.press(view, "Add a note"), "Note", "Same meaning")
    await world.you.submit()
    assert "“Same meaning”" in await shown()


async def test_an_item_is_shared_once_in_a_thread(world):
    await world.store(run("a"), {"name": "b", "items": [item(n, n > 1) for n in range(30)]})
    summary, other = await world.command("a b"), world.sandbox.add_person("other")
    view = await opened(world, summary, "q000")
    await asyncio.gather(world.you.press(view, "Share"), world.you.press(view, "Share"))
    await world.workspace.until(lambda: "Already in the thread" in text_of(world.you.modals[-1]))
    theirs = await world.press(await world.press(summary, "Failed", person=other), "Open", person=other)
    theirs = await world.press(theirs, "Share", person=other)
    await world.press(await world.press(theirs, "Next item", person=other), "Share", person=other)
    await world.settle()
    assert [reply["text"] for reply in world.thread(summary) if "shared" in reply["text"]] == [
        "you shared q000",
        "other shared q001",
    ]
