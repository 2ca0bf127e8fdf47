"""Muting an item, excluding a run, and an item's history."""

import pytest

from bot.analysis.kinds import analysis_of
from bot.analysis.policy import Policy
from bot.conclusions import gate
from storage.model.exemptions import Exemptions, Mute
from tests.support.ci import BROKEN, job, logged, main_line, mute, nightly, open_item, outcome, report_of
from tests.support.runs import measured
from tests.support.world import buttons_of, listed_ids, text_of, versus

pytestmark = pytest.mark.slow


@pytest.mark.both_databases
async def test_a_muted_item_is_counted_apart_and_fails_no_gate_until_its_time_is_up(world):
    await world.configure('[defaults]\ncritical_checks = ["correct"]\nmin_pass_rate = 1')
    await main_line(world)
    report, post = await job(world, nightly([7]), pull_request="41")
    assert outcome(report) == ("fail", "worse")
    view = await mute(world, post, "Times *out*")
    assert "you muted q007 until" in text_of(view)
    assert world.now(post)["text"].startswith("✅")

    report, other = await job(world, nightly([7]), pull_request="42")
    assert (outcome(report), report["muted"][0]["reason"]) == (("pass", "same"), "Times *out*")
    assert "Muted, and not counted: q007. It fails in" in text_of(other)
    assert (buttons_of(other)[0], listed_ids(await world.press(other, "Muted"))) == ("Muted 1", ["q007"])
    assert "q007" in text_of(await world.command("settings"))
    assert outcome((await job(world, nightly([7, 8]), pull_request="43"))[0]) == ("fail", "worse")
    elsewhere, _ = await job(world, nightly([7]) | {"dataset": "other"}, branch="main")
    assert (elsewhere["muted"], outcome(elsewhere)) == ([], ("fail", "worse"))

    world.sql("update mutes set until = 1")
    assert outcome(await report_of(world, "r3")) == ("fail", "worse")


async def test_unmuting_brings_the_failure_back(world):
    await world.configure('[defaults]\ncritical_checks = ["correct"]')
    await main_line(world)
    _, post = await job(world, nightly([7]), pull_request="41")
    view = await world.press(await mute(world, post), "Unmute")
    await world.settle()
    assert ("Mute…" in buttons_of(view), world.now(post)["text"][0]) == (True, "❌")
    assert outcome(await report_of(world, "r2")) == ("fail", "worse")
    assert await logged(world) == [("mute", "you"), ("unmute", "you")]


async def test_an_item_shows_its_history_and_the_run_at_which_it_broke(world):
    await main_line(world, [1], [], [1], [0], [0, 1])
    _, post = await job(world, nightly([0, 1, 2]), pull_request="41")
    first = text_of(view := await open_item(world, post, "Failed"))
    assert "History, r1 to r6    ✓ ✓ ✓ ✓ ✓ ✗   Broke at nightly (r6), pull request 41" in first
    second = text_of(view := await world.press(view, "Next item"))
    assert "✓ ✓ ✓ ✗ ✗ ✗   Broke at nightly (r4), branch main, commit c0ffee03." in second
    assert "It changed 4 times, so it may be flaky." in text_of(await world.press(view, "Next item"))


@pytest.mark.both_databases
async def test_an_excluded_run_is_no_baseline_and_in_no_trend(world):
    await main_line(world, (), (), BROKEN)
    report, _ = await job(world, nightly(BROKEN), pull_request="41")
    assert (outcome(report), report["runs"][0]["id"]) == (("pass", "same"), "r3")
    _, recovered = await job(world, nightly(), branch="main")
    said = await world.command("exclude r3 the judge was down")
    assert said["text"].endswith("from the baselines and trends of shop · faq: “the judge was down”.")
    report = await report_of(world, "r4")
    assert (outcome(report), report["runs"][0]["id"]) == (("fail", "worse"), "r2")
    assert versus(world.now(recovered)) == "r5 vs r2"
    assert "1 run that someone excluded" in text_of(await world.command("trend shop"))
    assert "(excluded)" in text_of(await world.command("list"))
    assert "is excluded" in await world.refusal("pin r3")
    assert "already excluded" in await world.refusal("exclude r3")
    assert "not from a main branch" in await world.refusal("exclude r4")

    await world.command("include r3")
    assert (await report_of(world, "r4"))["runs"][0]["id"] == "r3"
    await world.command("pin r3")
    assert "is the pinned baseline" in await world.refusal("exclude r3")
    assert [action for action, _ in await logged(world)] == ["exclude", "include", "pin"]


def test_what_is_set_aside_opens_no_gap():
    mutes = tuple(Mute(item=f"q{n:03d}", by="maya", reason="Flaky", until=0) for n in range(20))
    sides = [[measured(one)] for one in (nightly(), nightly(range(20), size=82))]
    for name, result in ("q001", "pass"), ("q500", "inconclusive"):
        analysis = analysis_of(sides, Policy(critical_items=(name,)), exemptions=Exemptions((), mutes))
        assert gate.judge(analysis.comparison()).result == result
