"""Runs of a platform that does not say when they end: from polling to a post, and scores that come late."""

import asyncio
import time

import pytest
from aiohttp import web

from bot.runs import source_sync, source_watch
from sandbox.faults import Fault
from tests.support.mlflow import feedback, open_mlflow, trace
from tests.support.platforms import on
from tests.support.platforms.stand_in import KEY, Row, rows
from tests.support.world import block_of, table_of, text_of, until_true, versus

NEVER = 100_000
"""With this interval, the service polls once, and the test does the rest."""


def summaries(world):
    return [post for post in world.channel.posts if block_of(post, "table")]


def passed(world, summary):
    return next(row[1:3] for row in table_of(world.now(summary)) if row[0] == "Percentage passed")


def notes(world, summary):
    return [text_of(one) for one in world.thread(summary) if "Results came after" in one["text"]]


async def connect(world, toml, subscription="shop", **settings):
    (world.folder / "runcompare.toml").write_text(toml)
    await world.start(runcompare_config=world.folder / "runcompare.toml", **settings)
    await until_true(lambda: world.sql("select 1 from sources"))
    await world.command(f"subscribe {subscription}")


async def let_pass(world, seconds):
    """In a thread, because the service, which shares this event loop, may hold the write lock."""
    earlier = f"update source_runs set marked_at = marked_at - {seconds}, check_at = check_at - {seconds}"
    await asyncio.to_thread(world.sql, earlier)


async def poll(world, after_s=200):
    """Lets time pass for the watched runs, and polls."""
    await let_pass(world, after_s)
    await source_sync.poll(world.context, "lab")
    await source_watch.look_at_due_runs(world.context, "lab")
    await world.settle()


async def settle(world):
    """One poll sees a change, and the next that nothing has changed since."""
    await poll(world)
    await poll(world)


def by_hand(platform, **more):
    return platform.toml(poll_seconds=NEVER, quiet_seconds=120, **more)


def fail(experiment, count):
    for row in experiment.rows[:count]:
        row.scores["correct"] = False


@on()
async def test_polling_leads_to_one_comparison_and_history_to_none(idle_world, platform):
    world, platform.page_size = idle_world, 100
    platform.add("old", rows(4))
    await connect(world, platform.toml())
    assert (summaries(world), world.sql("select name from runs")) == ([], [("old",)])

    experiment = platform.add("new", rows(4, failing=[1]), age_s=5, api_key=KEY)
    await until_true(lambda: summaries(world))
    await world.settle()
    (summary,) = summaries(world)
    assert (versus(summary), passed(world, summary)) == ("new vs old", ["100.00% (4/4)", "75.00% (3/4)"])
    assert experiment.id in str(summary["blocks"])
    assert KEY not in str(world.workspace.calls) + str(world.sql("select config from runs"))


@pytest.mark.both_databases
@on("langsmith")
async def test_late_scores_correct_the_run_its_post_and_its_findings(idle_world, platform):
    world, platform.page_size = idle_world, 100
    platform.add("old", rows(12))
    await connect(world, by_hand(platform))
    new = platform.add("new", rows(12), age_s=300)
    await poll(world)
    assert summaries(world) == []
    await poll(world)
    (summary,) = summaries(world)
    (findings,) = world.thread(summary)
    assert "results fell" not in text_of(findings)
    place = world.sql("select id, finish_order, finished_at from runs order by id")

    fail(new, 9)
    await poll(world)
    assert passed(world, summary)[1] == "100.00% (12/12)"
    await world.restart(runcompare_config=world.folder / "runcompare.toml")
    await settle(world)

    assert (len(summaries(world)), versus(world.now(summary))) == (1, "new vs old")
    assert passed(world, summary) == ["100.00% (12/12)", "25.00% (3/12)"]
    (note,) = notes(world, summary)
    assert "new (r2) has other results for the same items" in note
    assert "The decision has changed" in note
    assert "Gate failed" in note
    assert "results fell for the check “correct” on 9 items" in text_of(world.now(findings))
    assert world.sql("select id, finish_order, finished_at from runs order by id") == place
    assert world.sql("select began_id from problems") == [(2,)]
    assert "What is 0 + 0?" in text_of(await world.press(world.now(summary), "Regressed 9"))


@pytest.mark.slow
@on("braintrust")
async def test_a_corrected_baseline_keeps_its_pin_and_changes_the_posts_against_it(idle_world, platform):
    world, platform.page_size = idle_world, 100
    old = platform.add("old", rows(4))
    await connect(world, by_hand(platform))
    await world.command("pin old")
    platform.add("new", rows(4), age_s=300)
    await settle(world)
    asked = await world.command("old new")

    old.rows[0].scores["tone"] = 0.5
    fail(old, 1)
    # A run that has long been quiet is looked at less often.
    await poll(world, 3600)
    await poll(world)
    for summary in summaries(world):
        assert passed(world, summary) == ["75.00% (3/4)", "100.00% (4/4)"]
        assert ["old (r1) now has 5 scores, not 4" in note for note in notes(world, summary)] == [True]
    assert summaries(world)[1:] == [world.now(asked)]
    assert world.sql("select run_id from pins") == [(1,)]


@pytest.mark.slow
@on("phoenix")
async def test_two_replicas_post_once_and_correct_once(idle_world, platform):
    world, platform.page_size = idle_world, 100
    await connect(world, platform.toml())
    await world.start(runcompare_config=world.folder / "runcompare.toml")
    new = platform.add("new", rows(4), age_s=5)
    await until_true(lambda: summaries(world))
    new.rows.append(Row(4, {"correct": False}))
    await until_true(lambda: notes(world, summaries(world)[0]))
    await asyncio.sleep(0.3)
    await world.settle()
    (summary,) = summaries(world)
    assert ["now has 5 items, not 4" in note for note in notes(world, summary)] == [True]
    assert world.sql("select revision from runs") == [(1,)]


@pytest.mark.slow
@on("phoenix")
async def test_scores_that_come_while_the_post_is_on_its_way(idle_world, platform):
    world = idle_world
    platform.add("old", rows(2))
    await connect(world, by_hand(platform))
    new = platform.add("new", rows(2), age_s=300)
    await poll(world)
    world.faults.add(Fault("chat.postMessage", delay_s=1))
    posting = asyncio.create_task(poll(world))
    await until_true(lambda: world.sql("select 1 from comparisons"))
    fail(new, 1)
    for _ in range(2):
        await let_pass(world, 200)
        await source_watch.look_at_due_runs(world.context, "lab")
    await posting
    await world.settle()
    (summary,) = summaries(world)
    assert (passed(world, summary)[1], len(notes(world, summary))) == ("50.00% (1/2)", 1)


@pytest.mark.slow
@on("langfuse")
async def test_a_channel_that_gets_only_changes_hears_of_a_late_regression(idle_world, platform):
    world, platform.page_size = idle_world, 100
    platform.add("old", rows(8))
    await connect(world, by_hand(platform), "shop changes")
    new = platform.add("new", rows(8), age_s=300)
    await settle(world)
    assert (summaries(world), len(world.sql("select 1 from runs"))) == ([], 2)
    fail(new, 8)
    await settle(world)
    assert [passed(world, one)[1] for one in summaries(world)] == ["0.00% (0/8)"]


@on("phoenix")
async def test_a_half_written_run_waits_and_is_at_last_stored_as_stopped(idle_world, platform):
    world = idle_world
    running = platform.add("running", [Row(0, {"correct": True}), Row(1, ended=False)], age_s=30)
    await connect(world, by_hand(platform))
    platform.add("empty", age_s=20)
    platform.add("killed", [Row(0, {"correct": True}), Row(1, ended=False)], age_s=10)
    assert "may still be running" in await world.refusal("running")
    await settle(world)
    assert "does not have all its items yet" in await world.refusal("killed")
    assert "has no results yet" in await world.refusal("empty")
    assert world.sql("select 1 from runs") == []

    # It had not finished when the source was connected, so it is no history.
    running.rows[1].ended = True
    await settle(world)
    await poll(world, 25 * 3600)
    assert world.sql("select name, status from runs order by id") == [
        ("running", "completed"),
        ("killed", "stopped"),
    ]
    assert len(summaries(world)) == 2
    assert world.sql("select 1 from source_runs where check_at is not null") == []
    assert world.sql("select 1 from outbox where state = 'failed'") == []


@pytest.mark.slow
@on("braintrust")
async def test_watching_costs_few_requests_and_ends(idle_world, platform):
    world = idle_world
    experiments = [platform.add(f"run-{n}", rows(1), age_s=7200 - n) for n in range(30)]
    await connect(world, by_hand(platform))

    async def requests_of_a_poll(after_s):
        platform.requests.clear()
        await poll(world, after_s)
        return len(platform.requests)

    # Listing takes three requests, and a look four. The ten stored runs were due after half an hour.
    assert [await requests_of_a_poll(after_s) for after_s in (60, 1800, 0, 0)] == [3, 23, 23, 3]
    await world.api("DELETE", "/runs/r10")
    fail(experiments[-1], 1)
    for after_s in (3600, 0, 3600, 0, 25 * 3600, 0):
        await poll(world, after_s)
    assert await requests_of_a_poll(3600) == 3
    assert (len(world.sql("select 1 from runs")), summaries(world)) == (9, [])


@pytest.mark.slow
@on("langfuse")
async def test_old_runs_are_found_by_name_in_the_picker_and_by_doctor(idle_world, platform):
    world = idle_world
    for n in range(2):
        platform.add(f"old-{n}", rows(2), age_s=9000 - n)
    await connect(world, platform.toml(poll_seconds=0, quiet_seconds=120))
    form = await world.changed(world.you.say(world.channel, "/compare"))
    assert [one["text"]["text"] for one in await world.you.search(form, "Baseline", "old-1")] == [
        "old-1 (in lab)"
    ]
    assert versus(await world.command("old-0 lab/old-1")) == "old-1 vs old-0"
    assert len(summaries(world)) == 1
    (world.folder / ".env").write_text("".join(f"{name}={key}\n" for name, key in platform.environment))
    doctor = await world.cli("doctor", env=world.environment | {name: "" for name, _ in platform.environment})
    assert "The source lab answers" in doctor.out


@pytest.mark.slow
@on("langsmith")
async def test_a_notification_stores_a_run_and_a_second_one_corrects_it(idle_world, platform):
    world = idle_world
    await connect(world, platform.toml(poll_seconds=0))
    new = platform.add("new", [*rows(2), Row(2, ended=False)], age_s=5)

    async def notify():
        await world.api("POST", "/notifications", json={"source": "lab", "run": new.id})
        await world.settle()
        return world.sql("select status, revision from runs")

    assert [await notify(), await notify()] == [[("stopped", 0)]] * 2
    new.rows[2].ended = True
    assert await notify() == [("completed", 1)]
    (summary,) = summaries(world)
    assert len(notes(world, summary)) == 1


@pytest.mark.slow
@on("phoenix")
async def test_a_run_that_cannot_be_looked_at_is_not_lost(idle_world, platform):
    async def expired(_):
        return web.Response(status=401)

    world = idle_world
    await connect(world, by_hand(platform))
    platform.add("new", rows(2), age_s=300)
    await poll(world)
    platform.faults = [None, None, expired, expired]
    await poll(world)
    assert (platform.faults, [versus(one) for one in summaries(world)]) == ([], ["new"])


@pytest.mark.slow
async def test_a_late_assessment_corrects_an_mlflow_run(idle_world):
    world = idle_world
    async with open_mlflow() as mlflow:
        table = f'[sources.lab]\ntype = "mlflow"\nurl = "{mlflow.url}"\nexperiments = ["support-bot"]\n'
        await connect(world, f'{table}project = "shop"\npoll_seconds = {NEVER}')
        traces = [trace({"n": n}, assessments=[feedback("correct", True, "Fine")]) for n in range(2)]
        mlflow.add_run("new", traces, end_time=int(time.time() * 1000))
        await poll(world)
        (summary,) = summaries(world)

        traces[0]["assessments"][0]["rationale"] = "Reworded"
        await settle(world)
        assert notes(world, summary) == []
        assert "Reworded" in str(world.sql("select json from item_texts"))

        traces[0]["assessments"][0]["feedback"]["value"] = False
        await settle(world)
        assert (passed(world, summary), len(notes(world, summary))) == (["50.00%"], 1)
