"""`/compare trend`: where a series is now, which runs count, and how a series is named."""

import re

import msgspec
import pytest

from benchmarks.trend_calibration import CASES
from bot.charts.trend import draw
from bot.comparisons import trends
from bot.conclusions.trend import Trend
from bot.runs.catalogue import get_run
from tests.support.load_runs import k6_summary, regression, table
from tests.support.runs import item
from tests.support.world import block_of, buttons_of, text_of, title_of

pytestmark = pytest.mark.long


def night(rate=100, time=1.0, size=100, errors=(), **labels):
    """A run in which the first `rate` items pass."""
    items = [item(n, n < rate, duration_s=time * (1 + n % 5 / 10)) for n in range(size)]
    items = [{"id": one["id"], "error": "Timeout"} if n in errors else one for n, one in enumerate(items)]
    return {"project": "shop", "dataset": "faq", "items": items, **labels}


def graded(grade, **checks):
    return night() | {"items": [item(n, checks={"grade": {"score": grade}, **checks}) for n in range(30)]}


async def store(world, runs):
    """Stores them as n1, n2… A number is a pass rate, and bytes are a load test."""
    for n, one in enumerate(runs, 1):
        await world.store(night(one) if isinstance(one, int) else one, name=f"n{n}", project="shop")


async def trend(world, name=""):
    message = await world.command(f"trend {name}")
    return title_of(message).partition(": ")[2], text_of(message)


async def check(world, runs, label, *phrases):
    await store(world, runs)
    found, text = await trend(world)
    assert (found, [phrase for phrase in phrases if phrase not in text]) == (label, []), text
    return text


@pytest.mark.parametrize(
    ("runs", "said"),
    [
        ([95] * 5 + [45, 95, 95], "fell 50.0 points at n6 (r6), from 95.00% to 45.00%, and recovered at n7"),
        ([95] * 5 + [45] * 3 + [95], "at n6 (r6), from 95.00% to 45.00%, and recovered at n9"),
        ([95, 95, 85, 75, 65, 75, 85, 95, 95], "fell 30.0 points between n2 (r2) and n5 (r5)"),
        ([95, *[70] * 11, 95], "at n2 (r2), from 95.00% to 70.00%, and recovered at n13"),
        (
            [100] * 4 + [night(time=2)] + [100] * 4,
            "Duration rose 100% at n5 (r5), from 1.200 s to 2.400 s, and",
        ),
    ],
)
async def test_a_dip_that_has_recovered_is_not_degrading(world, runs, said):
    await check(world, runs, "SomeIssues", said)


@pytest.mark.parametrize(
    ("runs", "said"),
    [
        ([100] * 9 + [86], "Pass rate fell 14.0 points at n10 (r10), from 100.00% to 86.00%."),
        ([100] * 6 + [80] * 4, "20.0 points at n7 (r7), from 100.00% to 80.00%, and has stayed there for 3"),
        ([100] * 3 + [90] * 3 + [70] * 3, "fell 30.0 points in steps at n4 (r4) and n7 (r7)"),
        ([95, 95, 45, 95, 95, 95, 80, 80], "fell 15.0 points at n7 (r7)"),
        ([95, 95, 95, 45, 45, 80, 80], "is still 15.0 points lower than before n4 (r4)"),
        ([90, 90, 60], "fell 30.0 points at n3 (r3)"),
        ([graded(4.5)] * 5 + [graded(4.2)], "Grade score fell 0.300 at n6 (r6), from 4.500 to 4.200."),
        ([night(config={"model": "a"})] * 3 + [night(70, config={"model": "b"})], "r4 also changed model."),
    ],
)
async def test_a_step_is_given_at_its_full_size_and_at_its_run(world, runs, said):
    await check(world, runs, "Degrading", said)


@pytest.mark.parametrize(
    ("runs", "said"),
    [
        (
            [70, 70, 70, 85, 100, 94, 88, 82, 76, 70],
            "fell 30.0 points over the 5 runs since n5 (r5), from 100.00% to 70.00%. "
            "That is 5 falls in a row.",
        ),
        (range(100, 88, -1), "fell 11.0 points over the 11 runs since n1 (r1)"),
        ([night(time=1.08**n) for n in range(10)], "Duration rose 100% over the 9 runs since n1 (r1)"),
        ([graded(5 - 0.35 * n) for n in range(10)], "Grade score fell 3.150 over the 9 runs since n1 (r1)"),
        ([graded(90 - 4 * n, correct=True) for n in range(6)], "from 90.000 to 70.000"),
    ],
)
async def test_a_steady_fall_is_degrading(world, runs, said):
    await check(world, runs, "Degrading", said)


@pytest.mark.parametrize(
    ("runs", "label", "said"),
    [
        ([95, 94, 96, 95, 93, 95] * 2, "Stable", "between 93.00% and 96.00%. The main line's last 10 runs"),
        ([80] * 4 + [100] * 4, "Stable", "Pass rate rose 20.0 points at n5 (r5)"),
        ([95, 45] + [95] * 10, "Stable", "No change beyond noise."),
        ([100] * 5 + [97] * 5, "SomeIssues", "fell 3.0 points at n6 (r6)"),
        ([70, 70, 70, 95, 70, 70], "SomeIssues", "rose 25.0 points in n4 (r4) alone"),
        (
            [100] * 5 + [night() | {"items": [item(n, checks={}) for n in range(100)]}],
            "SomeIssues",
            "n6 (r6) has no pass rate.",
        ),
        ([100] * 5, "", "Too few runs to call it stable: 5 of the 6 needed."),
        ([100], "", "1 of the 6 needed"),
    ],
)
async def test_the_other_labels(world, runs, label, said):
    await check(world, runs, label, said)


@pytest.mark.parametrize("pinned", [False, True])
async def test_a_series_that_is_still_down_is_not_stable(world, pinned):
    await store(world, [95, *[70] * 11])
    if pinned:
        await world.command("pin n1")
    message = await world.command("trend")
    text = text_of(message)
    assert (title_of(message), bool(block_of(message, "image"))) == ("Trend of shop · faq: Degrading", True)
    assert ("fell 25.0 points at n2 (r2)" in text, "last 12 runs" in text) == (True, True)
    assert ("against the pinned n1 (r1): pass rate −25.0 pts (worse)." in text) == pinned
    compared = await world.answer_to(world.you.press(message, "Compare r1 and r2"))
    assert "Regressed 25" in buttons_of(compared)


async def test_a_problem_that_is_older_than_the_runs_searched_still_counts(world):
    await store(world, [night(20, size=20), night(10, size=20)])
    await trend(world)
    for batch in "ab":
        await world.store(*(night(10, size=20, name=f"{batch}{n}") for n in range(25)))
        label, text = await trend(world)
    assert (label, "still 50.0 points below r1's, since r2" in text) == ("Degrading", True), text


async def test_a_critical_check_that_still_fails_is_degrading(world):
    await world.configure('[projects.shop]\ncritical_checks = ["correct"]')
    await check(world, [100] * 4 + [99] * 3, "Degrading", "Ongoing since r5")


async def test_pinning_a_later_run_accepts_a_fall(world):
    await store(world, [95] * 3 + [70] * 4)
    await world.command("pin n5")
    label, text = await trend(world)
    assert (label, "A pinned or accepted run already has that." in text) == ("SomeIssues", True), text
    assert "against the pinned n5 (r5): pass rate unchanged." in text


async def test_new_items_are_no_fall_and_hide_none(world):
    grown = [100] * 3 + [night(size=130)] * 3
    await check(world, grown, "Stable", "on what the runs share", "from 100 to 130 items")
    await world.store(night(74, size=130, name="n7"))
    label, text = await trend(world)
    assert (label, "fell 20.0 points at n7 (r7)" in text) == ("Degrading", True), text


async def test_a_fall_does_not_hide_behind_an_outage(world):
    runs = [100] * 4 + [night(errors=range(80, 100))] + [80] * 2
    await check(world, runs, "Degrading", "Pass rate fell 20.0 points at n6 (r6)", "Error rate rose 20.0")


async def test_it_counts_the_runs_that_it_left_out(world):
    alien = night() | {"items": [item(n) for n in range(500, 600)]}
    others = [night(0, size=15), night(50, status="stopped"), alien, night(10, pull_request="7")]
    await check(
        world,
        [100] * 3 + others + [100] * 3 + [night(0, status="failed")],
        "Stable",
        "last 6 runs",
        "Left out: 1 run that had under half of the usual items, 1 run that had other items and "
        "2 runs that did not complete.",
    )


@pytest.mark.parametrize("lengths", [[120] * 7 + [160], [160] * 7 + [120], [120, 140] * 4])
async def test_load_runs_of_different_lengths_all_stay_over_their_shared_time(world, lengths):
    runs = [table(n, s, 4, slower=lambda _, at: 4 if at > 121 else 1) for n, s in enumerate(lengths)]
    text = await check(world, runs, "Stable", "last 8 runs", "the chart shows the first 2 min")
    assert "Left out" not in text
    points = (await trends.trend(world.context, await get_run(world.context, 8))).points
    assert max(one["p95"].value for one in points) < 200


async def test_a_short_load_run_hides_no_late_errors(world):
    runs = [*map(table, range(3)), table(3, 50), regression(4), regression(5)]
    await store(world, runs)
    label, text = await trend(world)
    assert (label, "Error rate rose 8.3 points at n5 (r5)" in text) == ("Degrading", True), text


async def test_failing_fast_is_no_level_to_fall_from(world):
    runs = [k6_summary()] * 3 + [k6_summary(5, 10, errors=5000)] * 2 + [k6_summary()] * 2
    text = await check(world, runs, "SomeIssues", "Error rate rose 83.3 points at n4 (r4)")
    assert "p95" not in text


async def test_a_tick_of_the_clock_is_no_fall(world):
    await check(world, [k6_summary(2, 4)] * 5 + [k6_summary(3, 5)], "Stable")


async def test_a_slow_drift_is_mentioned(world):
    await store(world, [night(time=1.08**n) for n in range(7)])
    post = await world.answer_to(world.upload(night(time=1.08**7, name="n8"), channel=world.channel.id))
    assert "Slow drift: Duration rose 71% over the 7 runs since n1" in text_of(post)


async def test_a_dataset_names_its_trend(world):
    assert "No project is on the main line yet" in await world.refusal("trend")
    datasets = ["faq", "refund policy", "a, b", "support-bot", "tone"]
    await world.store(*(night(name="ci", project="support-bot", dataset=one) for one in datasets))
    for name in ("faq", "support-bot/faq", "FAQ", "r1"):
        assert title_of(await world.command(f"trend {name}")) == "Trend of support-bot · faq"
    hints = re.findall(r"\(trend (.+?)\)", text_of(await world.command("trend support-bot")))
    assert hints == ["support-bot/support-bot", "id:3", "refund policy", "faq"]
    titles = [title_of(await world.command(f"trend {hint}")) for hint in hints]
    assert titles == [f"Trend of support-bot · {one}" for one in reversed(datasets[:-1])]


async def test_which_trend(world):
    await world.store(night(name="n1"), night(name="n2", dataset="other"), night(name="n3", project="blog"))
    for typed, meant in (("", "other"), ("faq", "faq")):
        choice = await world.command(f"trend {typed}")
        assert buttons_of(choice) == ["blog", "shop"]
        assert title_of(await world.answer_to(world.you.press(choice, "shop"))) == f"Trend of shop · {meant}"
    assert "shop · faq (trend shop/faq)" in text_of(await world.command("trend shop"))
    assert title_of(await world.command("trend n1")) == "Trend of shop · faq"
    refusal = await world.command("trend shpo")
    assert "No project, dataset or run is called “shpo”" in text_of(refusal)
    assert title_of(await world.answer_to(world.you.press(refusal, "shop"))) == "Trend of shop · other"
    await world.command("subscribe blog")
    assert title_of(await world.command("trend faq")) == "Trend of blog · faq"


async def test_a_trend_that_an_earlier_release_stored_is_drawn(world):
    await store(world, [100, 100, 70])
    stored = msgspec.to_builtins(await trends.trend(world.context, await get_run(world.context, 3)))
    del stored["notes"]
    stored["onsets"] = [{"metric": "pass_rate", "at": 2}]
    assert draw(msgspec.convert(stored, Trend)).startswith(b"\x89PNG")


def test_unchanged_noisy_series_seldom_raise_an_alarm():
    labels = [CASES["Nothing changed, 100×4"](trial).label for trial in range(60)]
    assert (labels.count("Stable") >= 54, labels.count("Degrading") <= 2) == (True, True)
