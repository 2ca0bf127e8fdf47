"""The chart form, and the report's button that draws a chart."""

import re

import pytest

from tests.support.load_runs import table
from tests.support.runs import item, run
from tests.support.world import text_of

pytestmark = pytest.mark.long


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
    assert "Draw pass rate for c against a." in text_of(report)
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


async def drawn(world, summary, way, *, without=(), **choices):
    form = await world.press(summary, "Explore chart")
    await world.you.choose(form, "Show", way)
    for field, labels in choices.items():
        await world.you.choose(form, field, *labels)
    for name in without:
        await world.you.tick(form, name, on=False)
    return text_of(await world.reply_to(summary, world.you.submit()))


async def test_a_caption_counts_what_is_left_out_and_names_a_missing_baseline(world):
    def six_tags(name):
        return {"name": name, "items": [item(n, tags=[f"t{n % 6}"]) for n in range(60)]}

    await world.store(*map(six_tags, "abcde"))
    summary = await world.command("a b c d e")
    assert await drawn(world, summary, "Quality by tag") == (
        "you drew quality by tag for a, b, c, d and e · 4 of 6 tags"
    )
    for way, named in (("Quality by tag", True), ("Each run", True), ("The spread", False)):
        caption = await drawn(world, summary, way, without="abc")
        assert caption.endswith("for d and e" + " · Changes are against a, which is not drawn" * named), way


async def test_requests_are_chosen_by_the_metric_that_is_drawn(world):
    """The caption spells out the names that the font lacks, and so shows which requests are drawn."""
    medians = {"一": 10, "二": 20, "三": 300, "四": 400, "五": 500, "六": 600}
    changes = {
        "slower": lambda name, _: 3 if name == "一" else 1,
        "fails": lambda name, _: name == "二" and "503",
    }
    for n, name in enumerate("abcde"):
        await world.store(table(n, medians=medians, **(changes if name == "e" else {})), name=name)
    summary = await world.command("a b c d e")
    by_p95 = await drawn(world, summary, "By request")
    assert "p95 by request for a, b, c, d and e · 4 of 6 requests" in by_p95
    assert re.findall("“(.)”", by_p95) == ["一", "六", "五", "四"]
    assert re.findall("“(.)”", await drawn(world, summary, "By request", Metrics=["Errors"]))[0] == "二"
    assert re.findall("“(.)”", await drawn(world, summary, "By request", without="e")) == list("六五四三二")


async def test_a_request_is_not_said_to_have_the_whole_tests_figures(world):
    await world.store(table(), name="a")
    await world.store(table(1), name="b")
    caption = await drawn(
        world, await world.command("a b"), "Over time", Metrics=["p95", "Users"], Request=["checkout"]
    )
    assert caption == "you drew p95 of “checkout”, and users of the whole test over time for a and b"
