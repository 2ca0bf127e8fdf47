"""A project's settings in Slack, its approvers, and the log."""

import pytest

from tests.support.ci import (
    BROKEN,
    job,
    logged,
    main_line,
    nightly,
    open_item,
    outcome,
    report_of,
    set_settings,
)
from tests.support.runs import run
from tests.support.world import text_of, versus

pytestmark = pytest.mark.slow


def policy_of(report):
    return {key: value for key, value in report["policy"].items() if value}


@pytest.mark.both_databases
async def test_settings_take_effect_at_once_and_in_another_process(world):
    await main_line(world)
    assert outcome((await job(world, nightly([7]), pull_request="41"))[0]) == ("pass", "same")
    fields = {
        "critical_checks": "corr*\n\n",
        "min_pass_rate": "95",
        "margins.cost": "20 %",
        "max_cost": "$1,200.5",
    }
    assert await set_settings(world, **fields) == {}
    assert world.channel.messages[-1]["text"] == (
        "you changed the settings of shop: lowest pass rate: unset → 95%; highest total cost, in dollars: "
        "unset → 1200.5; critical checks: unset → corr*; margin for cost: unset → 20%."
    )
    report = await report_of(world, "r2")
    policy = {
        "min_pass_rate": 0.95,
        "max_cost": 1200.5,
        "critical_checks": ["corr*"],
        "margins": {"cost": 0.2},
    }
    assert (outcome(report), policy_of(report)) == (("fail", "worse"), policy)
    assert (await world.cli("compare", "r2", "--gate")).code == 1

    assert await set_settings(world, critical_checks="") == {}
    assert outcome(await report_of(world, "r2")) == ("pass", "same")
    assert await set_settings(world) == {}
    assert await logged(world) == [("settings", "you")] * 2


async def test_what_could_be_misread_is_refused_at_its_field(world):
    await main_line(world)
    wrong = [("min_pass_rate", "0.9", "Write 90% or 0.9%"), ("min_pass_rate", "120", "up to 100%")]
    wrong += [("max_cost", "1,5", "not a number"), ("max_errors", "1.5", "whole number")]
    wrong += [("margins.cost", "0", "above 0%"), ("max_cost", "nan", "not a number")]
    for key, text, said in [*wrong, ("mention-groups", "@oncall", "not a group's id")]:
        assert said in (await set_settings(world, **{key: text}))[key]
    assert await logged(world) == []


async def test_the_file_wins_and_its_keys_show_as_locked(world):
    await main_line(world)
    await set_settings(
        world, min_pass_rate="50%", max_errors="3", **{"margins.cost": "30%", "margins.duration": "40%"}
    )
    await world.configure("[defaults]\nmin_pass_rate = 0.9\n[projects.SHOP.margins]\ncost = 0.5")
    expected = {"min_pass_rate": 0.9, "max_errors": 3, "margins": {"cost": 0.5, "duration": 0.4}}
    assert policy_of(await report_of(world, "r1")) == expected
    overview = await world.command("settings shop")
    form = await world.press(overview, "Edit settings")
    inputs = {block["block_id"] for block in form["blocks"] if block["type"] == "input"}
    assert inputs & {"min_pass_rate", "margins.cost", "margins.duration", "max_p95_ms"} == {
        "margins.duration"
    }
    assert [text_of(one).count("🔒 set in runcompare.toml") for one in (overview, form)] == [2, 2]


async def test_two_people_cannot_overwrite_each_other(world):
    await main_line(world)
    await world.press(await world.command("settings"), "Edit settings")
    await set_settings(world, world.sandbox.add_person("maya"), max_errors="3")
    await world.you.submit({"max_cost": ["5"]})
    assert "changed these settings meanwhile" in text_of(world.you.modals[-1])
    assert policy_of(await report_of(world, "r1")) == {"max_errors": 3}


async def test_only_approvers_can_move_the_gate(world):
    await main_line(world)
    _, post = await job(world, nightly(BROKEN), pull_request="41")
    maya = world.sandbox.add_person("maya")
    assert "Include yourself" in (await set_settings(world, approvers=[maya.id]))["approvers"]
    assert await set_settings(world, maya, approvers=[maya.id]) == {}
    refused = [await world.refusal(text) for text in ("pin r1", "unpin r1", "exclude r1")]
    world.you.close_modal(everything=True)
    refused.append(text_of(await world.press(await world.command("settings"), "Edit settings")))
    world.you.close_modal(everything=True)
    await world.press(post, "Accept…")
    await world.you.submit({"reason": ["Mine"]})
    refused.append(text_of(world.you.modals[-1]))
    await world.press(await open_item(world, post), "Mute…")
    refused.append((await world.you.submit({"reason": ["Mine"]}))["reason"])
    assert [text.startswith("Only the approvers of shop may") for text in refused] == [True] * 6
    assert await logged(world) == [("settings", "maya")]
    # The overview is private, so it notifies nobody.
    assert world.workspace.pings.pop() == maya.id


async def test_people_are_mentioned_once_when_the_main_line_breaks(world):
    await main_line(world, (), ())
    await set_settings(world, mention=[world.you.id], **{"mention-groups": "S0ONCALL"})
    await job(world, nightly(BROKEN), pull_request="41")
    assert world.workspace.pings == []
    await job(world, nightly(BROKEN), branch="main")
    await job(world, nightly(BROKEN), branch="main")
    await world.command("r4")
    assert world.workspace.pings == [world.you.id, "S0ONCALL"]
    world.workspace.pings.clear()


@pytest.mark.both_databases
async def test_deeds_are_announced_where_the_dataset_is_followed_and_logged(world):
    faq, other, secret = map(world.workspace.add_channel, ("faq", "other", "secret"))
    await world.configure(f'[projects.legal]\nchannels = ["{secret.id}"]')
    await world.command("subscribe shop dataset:f*", faq)
    await world.command("subscribe shop dataset:returns dataset:refunds", other)
    await world.store(nightly(), run("case", project="legal"))
    await world.command("pin case", secret)
    await world.command("pin r1")
    await world.command("unpin r1", faq)
    texts = [[one["text"][:12] for one in channel.messages[1:]] for channel in (faq, other)]
    assert texts == [["⚠️ nightly h", "you pinned n", "you unpinned"], []]

    log = text_of(await world.command("log"))
    assert (log.index("unpinned nightly") < log.index(" pinned nightly"), "case" in log) == (True, False)
    assert "No run of a project called “legal”" in await world.refusal("log legal")
    first = (await world.api("GET", "/log?project=shop&limit=1")).body
    rest = (await world.api("GET", f"/log?project=shop&cursor={first['next']}")).body
    assert [one["action"] for one in (*first["entries"], *rest["entries"])] == ["unpin", "pin"]
    assert (rest["entries"][0]["user"], rest["next"]) == (world.you.id, None)


async def test_runs_that_are_called_like_the_newer_verbs_are_still_compared(world):
    await world.store(run("log"), run("settings"), run("exclude"))
    assert versus(await world.command("log settings")) == "settings vs log"
    assert versus(await world.command("exclude vs log")) == "log vs exclude"
    assert "log is empty" in await world.refusal("log default")
