"""The chart form, the picker, Home, mentions, and answers where the bot cannot post."""

import re

import pytest

from tests.support.runs import item, run
from tests.support.world import block_of, buttons_of, listed_ids, text_of, title_of


def tagged(name, failing=()):
    def one(n):
        checks = {"correct": n not in failing, "tone": True, "f1": 0.9 - n % 7 / 10 - 0.2 * (n in failing)}
        return item(n, checks=checks, tags=["返品" if n < 25 else "billing"])

    return {"name": name, "items": list(map(one, range(60)))}


@pytest.mark.parametrize(
    ("way", "metrics", "caption"),
    [
        ("Each run", ["cost", "total tokens"], "cost and total tokens for a and c"),
        ("Quality by check", [], "quality by check for a and c"),
        ("Quality by tag", [], "quality by tag for a and c · Tag 1 is 返品"),
        (
            "The spread",
            ["pass rate", "f1 score", "duration"],
            "the spread of f1 score and duration for a and c",
        ),
    ],
)
async def test_the_chosen_chart_goes_to_the_thread(world, tmp_path, way, metrics, caption):
    await world.store(tagged("a"), tagged("b", [40]), tagged("c", range(12)))
    summary = await world.command("a b c")
    form = await world.press(summary, "Explore chart")
    await world.you.choose(form, "Show", way)
    await world.you.choose(form, "Metrics", *metrics)
    await world.you.tick(form, "b", on=False)
    reply = await world.reply_to(summary, world.you.submit())
    (picture,) = world.workspace.files_of(reply).values()
    (tmp_path / "chart.png").write_bytes(picture)
    assert (text_of(reply), picture[:4]) == (f"you drew {caption}", b"\x89PNG")


async def test_the_reports_button_draws_what_it_suggested(world):
    await world.store(run("a", 60), run("b", 60), run("c", 60, range(20)))
    summary = await world.command("a b c")
    (report,) = world.thread(summary)
    assert "Look at pass rate for c against a." in text_of(report)
    assert (
        text_of(await world.reply_to(summary, world.you.press(report, "Explore")))
        == "you drew pass rate for a and c"
    )


async def test_a_spread_of_rates_is_refused_in_the_form(world):
    await world.store(run("a"), run("b"))
    form = await world.press(await world.command("a b"), "Explore chart")
    await world.you.choose(form, "Show", "The spread")
    await world.you.choose(form, "Metrics", "pass rate")
    await world.you.submit()
    assert world.calls("ack")[-1]["errors"] == {"metrics": "Choose cost, duration, tokens, calls or a score."}


async def test_the_picker(either_world):
    world = either_world
    assert "No runs are stored yet" in await world.refusal("")
    await world.store(
        run("old", project="shop", dataset="faq"), run("new", project="shop"), run("100%", project="other")
    )
    await world.upload(b"", status="running", name="busy")
    form = await world.changed(world.you.say(world.channel, "/compare"))
    for typed, found in (
        ("", ["100% (r3)", "new (r2)", "old (r1)"]),
        ("SHOP faq", ["old (r1)"]),
        ("%", ["100% (r3)"]),
    ):
        options = await world.you.search(form, "Baseline", typed)
        assert [option["text"]["text"] for option in options] == found
    assert re.match(r"other · \d{4}-", options[0]["description"]["text"])
    await world.you.choose(form, "Baseline", "old")
    await world.you.choose(form, "Compare it with", "old")
    await world.you.submit()
    assert "named twice" in str(world.calls("ack")[-1]["errors"])
    await world.you.choose(form, "Compare it with", "new")
    assert title_of(await world.answer_to(world.you.submit())).startswith("new vs old")


async def test_home(world):
    assert "Welcome" in text_of(await world.you.open_home())
    await world.store(
        run("a", project="shop", dataset="faq"), run("b", failing=[3], project="shop", dataset="faq")
    )
    await world.command("pin a")
    await world.command("a b")
    home = await world.you.open_home()
    assert re.search(
        r"Recent comparisons b vs a.*shop · faq \nNewest: b \(r2\).*Pinned: a \(r1\).*Recent runs",
        text_of(home),
        re.S,
    )

    listed = await world.press(home, "Open")
    assert listed_ids(listed) == ["q003"]
    sent = await world.answer_to(
        world.you.press(await world.press(listed, "Open"), "Send to me"), world.you.direct
    )
    assert "you shared q003" in text_of(sent)
    assert title_of(
        await world.answer_to(world.you.press(home, "Compare the newest"), world.you.direct)
    ).startswith("b vs a")

    form = await world.press(home, "Compare runs")
    for field in ("Baseline", "Compare it with"):
        await world.you.search(form, field)
    await world.you.choose(form, "Baseline", "b (r2)")
    await world.you.choose(form, "Compare it with", "a (r1)")
    await world.you.choose(form, "Post it in", "evals")
    assert title_of(await world.answer_to(world.you.submit())).startswith("a vs b")


async def test_a_mention_is_answered_once_in_its_thread(either_world):
    world = either_world
    await world.store(run("a"), run("b", failing=[3]))
    parent = await world.you.say(world.channel, "How did last night go?")
    await world.you.say(world.channel, "let me see @runcompare a vs b", parent["ts"])
    await world.sandbox.events.redeliver()
    await world.workspace.until(lambda: world.thread(parent)[1:])
    await world.settle()
    _, summary, report = world.thread(parent)
    assert (title_of(summary)[:6], bool(block_of(summary, "image")), report["text"][:8]) == (
        "b vs a",
        True,
        "Findings",
    )
    assert world.workspace.files_of(await world.reply_to(parent, world.you.press(summary, "Export")))

    await world.you.say(world.channel, "@runcompare a bb", parent["ts"])
    await world.sandbox.events.redeliver()
    await world.workspace.until(lambda: "visible_to" in world.thread(parent)[-1])
    await world.settle()
    (mistake,) = [message for message in world.thread(parent) if "visible_to" in message]
    assert "no run called “bb”" in text_of(mistake)


async def test_a_direct_message_is_a_command(world):
    await world.store(run("a"), run("b"))
    await world.you.say(world.you.direct, "a b")
    await world.you.say(world.you.direct, "hello")
    await world.workspace.until(lambda: len(world.you.direct.messages) == 5)
    await world.settle()
    assert len(world.you.direct.messages) == 5


async def test_where_the_bot_cannot_post_the_answer_comes_directly(world):
    await world.store(run("a"), run("b", failing=[3]))
    private = world.workspace.add_channel("secret", "private", has_bot=False)
    assert "The whole answer is in your direct message" in await world.refusal("a b", private)
    summary, _ = world.you.direct.messages
    assert (bool(block_of(summary, "image")), buttons_of(summary)[0]) == (True, "Regressed 1")
