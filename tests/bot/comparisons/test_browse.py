"""The item list and the item view."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.views import blocks
from sandbox import blockkit
from sandbox.faults import Fault
from tests.support.runs import item, run
from tests.support.world import block_of, buttons_of, listed_ids, text_of

HOSTILE = "<!channel> @here <@U1> https://evil.example/x <https://a.example|b> *x* ``` & :fire: \u202e\0שלום"


async def test_the_list_pages_and_an_item_shows_every_run(either_world):
    world = either_world
    await world.store(run("a"), run("b", failing=range(23)))
    view = await world.press(await world.command("a b"), "Regressed 23")
    pages = [listed_ids(view)]
    while "Next page ›" in buttons_of(view):
        view = await world.press(view, "Next page")
        pages.append(listed_ids(view))
    assert [len(page) for page in pages] == [10, 10, 3]
    assert [item_id for page in pages for item_id in page] == [f"q{n:03d}" for n in range(23)]
    assert "21–23 of 23" in text_of(view)

    opened = await world.press(view, "Open", nth=1)
    shown = (
        r"q021.*Question 21\?.*a +✓ passed.*Answer 21.*" r"b +✗ failed.*regressed.*Wrong answer 21.*Reason 21"
    )
    assert re.search(shown, text_of(opened))
    last = await world.press(opened, "Next item")
    assert ("q022" in text_of(last), buttons_of(last), len(world.you.modals)) == (
        True,
        ["Acceptable", "Real regression", "‹ Previous item", "Share to the thread", "Mute…"],
        2,
    )


async def test_filters_and_worst_first(world):
    def both(number, first, second, **fields):
        return item(number, checks={"x": first, "y": second}, **fields)

    base = [
        both(0, True, True),
        both(1, True, True),
        both(2, False, True),
        both(3, True, True),
        both(4, True, True),
    ]
    candidate = [
        both(0, True, False),
        both(1, False, False),
        both(2, True, True),
        item(3, error="HTTP 500"),
        item(9),
    ]
    await world.store({"name": "a", "items": base}, {"name": "b", "items": candidate})
    view = await world.press(await world.command("a b"), "All items")
    assert listed_ids(view) == ["q003", "q001", "q000", "q002", "q004", "q009"]
    for label, ids in {
        "Improved (1)": ["q002"],
        "Errored (1)": ["q003"],
        "Unmatched (2)": ["q004", "q009"],
    }.items():
        view = await world.press(view, label)
        assert listed_ids(view) == ids
    assert "a: – not in this run" in text_of(view)


async def test_repeats_show_the_one_that_failed(world):
    await world.store(run("a", 1), {"name": "b", "items": [item(0), item(0, passes=False), item(0)]})
    view = await world.press(await world.press(await world.command("a b"), "Regressed"), "Open")
    assert re.search("2 of 3 repeats passed.*Repeat 2 of 3.*Wrong answer 0", text_of(view))
    assert text_of(await world.press(view, "Read every repeat")).count("Output") == 3


async def test_a_changed_expected_answer_is_shown_for_each_run(world):
    await world.store(
        *({"name": n, "items": [item(0, expected=e)]} for n, e in (("a", "14 days"), ("b", "30 days")))
    )
    view = await world.press(await world.press(await world.command("a b"), "All items"), "Open")
    assert re.search("Expected 14 days.*Expected, in this run 30 days", text_of(view))


async def test_long_text_is_announced_as_cut_and_can_be_read_whole(world):
    output = "".join(f"line {n} 😀\n" for n in range(5000))
    await world.store(run("a", 1), {"name": "b", "items": [item(0, input=None, output=output, checks={})]})
    view = await world.press(await world.press(await world.command("a b"), "All items"), "Open")
    assert f"the first 900 of {len(output):,} characters" in text_of(view)

    view, read = await world.press(view, "Read in full"), ""
    while True:
        parts = [
            node for node in blockkit.walk(view["blocks"]) if node.get("type") == "rich_text_preformatted"
        ]
        read += "".join(part["elements"][0]["text"] for part in parts)
        if "Next page ›" not in buttons_of(view):
            break
        view = await world.press(view, "Next page")
    assert read == output


async def test_old_buttons_work_after_a_restart(world):
    await world.store(run("a"), run("b", failing=[3]))
    message = await world.command("a b")
    await world.restart()
    # Spelled out, because messages keep these for ever.
    button = block_of(message, "actions")["elements"][0]
    assert button["action_id"] == "open:regressed"
    assert re.fullmatch(r'\{"c":"[0-9a-f]{16}","f":"regressed"\}', button["value"])
    assert listed_ids(await world.press(message, "Regressed")) == ["q003"]


async def test_a_slow_list_opens_with_a_loading_view(world):
    await world.store(run("a"), run("b", failing=[3]))
    message = await world.command("a b")
    world.sql("update comparisons set item_index = null")
    world.context.indexes.clear()
    async with world.context.database.write():
        await world.you.press(message, "Regressed")
        assert text_of((await world.workspace.until(lambda: world.you.modals))[0]) == "Loading…"
    await world.workspace.until(lambda: listed_ids(world.you.modals[0]) == ["q003"])


async def test_a_click_on_a_deleted_run_says_so(world):
    await world.store(run("a"), run("b"))
    message = await world.command("a b")
    await world.api("DELETE", "/runs/r2")
    assert "r2 has been deleted" in text_of(await world.press(message, "All items"))


async def test_an_expired_trigger_asks_for_another_click(world):
    await world.store(run("a"), run("b"))
    message = await world.command("a b")
    world.faults.add(Fault("views.open", error="expired_trigger_id"))
    assert "Try again" in text_of(await world.answer_to(world.you.press(message, "All items")))


@pytest.mark.slow
async def test_hostile_text_pings_nobody_and_breaks_nothing(world):
    """The fixture checks for pings, unfurls and refused payloads."""
    long = (HOSTILE + "😀" * 300)[:299]

    def hostile(number):
        def one(n):
            checks = {f"{k}{long * 9}": {"passed": number == 0, "reason": "😀" * 2000} for k in range(12)}
            texts = dict.fromkeys(("input", "output", "expected"), f"{number}{HOSTILE}" + "😀" * 5000)
            return item(n, id=f"{n}{long * 9}", checks=checks, tags=[long] * 9, cached=n == 1, **texts)

        items = [one(n) for n in range(12 + number)] + [item(99, error=long * 50, **{HOSTILE: 1})]
        labels = dict.fromkeys(("project", "dataset", "commit"), long)
        config = {f"{k}{long}": long * number for k in range(20)}
        return {"name": f"{long}{number}", "config": config, "status": "stopped", "items": items, **labels}

    await world.store(*map(hostile, range(5)), channel=world.channel.id, link="https://ci.example/?a=@here")
    await world.store(*(run(f"{n}{long}", 1, project=long, dataset=long, branch=long) for n in range(9)))
    summary = await world.command("r1 r2 r3 r4 r5")
    assert block_of(summary, "table")
    assert ("In the chart: A is …fire:" in text_of(summary), "“<!channel> @here" in text_of(summary)) == (
        True,
        True,
    )
    assert len(world.channel.replies(summary["ts"])) == 1
    view = await world.press(await world.press(summary, "All items"), "Open")
    assert "<https://a.example|b> *x* ``` & :fire:" in text_of(view)
    await world.press(view, "Read in full")
    for text in ("list", "help", "pin r1", "unpin r1", f'subscribe "{HOSTILE}"', f'"{HOSTILE}" r1', "r1 r6"):
        assert "fault" not in text_of(await world.command(text))


@given(st.text(), st.integers(1, 40))
def test_clipped_text_fits_and_is_never_empty(text, limit):
    assert 1 <= blockkit.length(blocks.clip(text, limit)) <= limit
