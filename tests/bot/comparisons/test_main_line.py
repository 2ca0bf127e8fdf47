"""The main line as evidence, its problems as stored facts, and what is news."""

import pytest

from tests.support.runs import item
from tests.support.world import block_of, text_of, title_of, until_true, versus

pytestmark = pytest.mark.slow


def night(number, broken=0, *, cost=1.0, unsafe=(), size=100, errors=0, **labels):
    items = [
        item(
            n,
            cost=cost,
            checks={"correct": n >= broken, "safety": n not in unsafe},
            error="429" if n < errors else None,
        )
        for n in range(size)
    ]
    return {"name": f"n{number}", "project": "shop", "dataset": "faq", "items": items, **labels}


async def post(world, content, **query):
    return await world.answer_to(world.upload(content, channel=world.channel.id, **query))


async def report(world, *names):
    return (
        await world.api("GET", "/compare", params=[*(("run", name) for name in names), ("gate", "true")])
    ).body


def stored_problems(world):
    return world.sql(
        "select subject, began_id, last_good_id, ending, ended_id from problems order by began_id, subject"
    )


@pytest.mark.both_databases
async def test_the_baseline_is_pooled_with_the_runs_since_the_last_change(world):
    await world.store(*(night(n) for n in range(1, 7)))
    message = await post(world, night(7, 2), pull_request="4")
    assert "Tested against the baseline and the 4 runs before it (r2, r3, r4 and r5)." in text_of(message)
    found = await report(world, "n7")
    assert (found["history"], found["runs"][0]["id"], found["candidates"][0]["regressed"]) == (
        ["r2", "r3", "r4", "r5"],
        "r6",
        2,
    )
    assert (found["runs"][0]["totals"]["items"], (await report(world, "n6", "n7"))["history"]) == (100, [])
    terminal = await world.cli("compare", "n7")
    assert terminal.out.splitlines()[0] == found["decision"]["text"] == message["text"]

    await world.store(night(8, 30), night(9, 30, status="stopped"), night(10, 30), night(11, 30))
    assert [(await report(world, name))["history"] for name in ("n10", "n11")] == [[], ["r8"]]
    await world.command("pin n10")
    assert (await report(world, "n11"))["history"] == []


async def test_running_a_failed_job_again_does_not_pass_it(world):
    await world.store(night(1, commit="good"))
    for number in (2, 3, 4):
        await world.store(night(number, 30, commit="bad"))
        found = await report(world, f"n{number}")
        assert (found["gate"]["result"], found["runs"][0]["id"], found["decision"]["status"]) == (
            "fail",
            "r1",
            "worse",
        )


async def test_a_nightly_run_whose_commit_never_changes_has_yesterdays_as_its_baseline(world):
    await world.store(night(1, commit="same"), night(2, commit="same"))
    assert (await report(world, "n2"))["candidates"] == []
    world.sql("update runs set finished_at = finished_at - 86400 where id = 1")
    assert (await report(world, "n2"))["runs"][0]["id"] == "r1"


async def test_a_retry_of_a_few_items_and_an_outage_are_no_baseline(world):
    await world.store(night(1), night(2, errors=15), night(3, size=15), night(4, 19, pull_request="9"))
    found = await report(world, "n4")
    assert (found["runs"][0]["id"], found["candidates"][0]["regressed"]) == ("r1", 19)
    # Errors that stay are the main line's state, and no pull request's fault.
    await world.store(night(5, errors=15), night(6, errors=15, pull_request="9"))
    assert (await report(world, "n6"))["runs"][0]["id"] == "r5"


@pytest.mark.both_databases
@pytest.mark.parametrize("pinned", [False, True])
async def test_a_problem_stays_open_until_it_recovers(world, pinned):
    await world.store(night(1))
    if pinned:
        await world.command("pin n1")
    new = await post(world, night(2, 50))
    assert (title_of(new), "new with this run" in text_of(new)) == ("❌ n2 broke 50 of 100 items", True)
    await world.store(*(night(n, 50) for n in range(3, 13)))
    ongoing = await post(world, night(13, 50))
    assert (
        title_of(ongoing)
        == f"{'❌' if pinned else '⚠️'} The pass rate is still 25.0 points below r1's, since r2"
    )
    assert (await report(world, "n13"))["decision"]["text"] == title_of(ongoing)
    assert stored_problems(world) == [("pass_rate", 2, 1, None, None)]
    assert "still" not in text_of(await post(world, night(14, 50, pull_request="1")))

    assert "Recovered: pass rate, a problem since r2." in text_of(await post(world, night(15)))
    assert stored_problems(world) == [("pass_rate", 2, 1, "recovered", 15)]
    assert title_of(await post(world, night(16))) == "✅ n16 shows no change beyond noise. No item broke"


async def test_each_metric_and_critical_check_has_its_own_problem(world):
    await world.configure('[projects.shop]\ncritical_checks = ["safety"]')
    await world.store(night(1), night(2, cost=2), night(3, cost=2))
    fall = await post(world, night(4, 40, cost=2))
    assert title_of(fall) == "❌ n4 broke 40 of 100 items"
    assert "The cost is still 100% above r1's, since r2. This problem is new with this run." in text_of(fall)
    await world.store(night(5, 40, unsafe=[99]))
    assert "Ongoing since r5: n6 newly fails the critical check" in text_of(
        await post(world, night(6, 40, unsafe=[99]))
    )
    assert stored_problems(world) == [
        ("cost", 2, 1, "recovered", 5),
        ("pass_rate", 4, 3, None, None),
        ("critical check “safety”", 5, 4, None, None),
    ]


async def test_a_missed_requirement_is_a_problem_from_the_first_run(world):
    await world.configure("[projects.shop]\nmin_pass_rate = 0.9")
    await world.store(night(1, 30))
    assert title_of(await post(world, night(2, 30))).startswith(
        "❌ Ongoing since r1: n2's percentage passed is 85.00%"
    )
    assert "Recovered: min_pass_rate" in text_of(await post(world, night(3)))


async def test_half_a_recovery_and_a_run_that_shows_nothing_end_no_problem(world):
    blank = night(3)
    blank["items"] = [{**one, "checks": {"correct": None}} for one in blank["items"]]
    await world.store(night(1), night(2, 60))
    assert "may not be over" in title_of(await post(world, blank))
    assert "still 15.0 points below r1's, since r2" in title_of(await post(world, night(4, 30)))


async def test_a_pin_accepts_a_problem(world):
    await world.store(night(1))
    await post(world, night(2, 50))
    await world.command("pin n2")
    assert title_of(await post(world, night(3, 50))).startswith("✅ n3 shows no change")
    assert stored_problems(world) == [("pass_rate", 2, 1, "accepted", 2)]


async def test_retention_keeps_the_last_good_run_of_an_open_problem(world):
    await world.store(night(1), night(2))
    await post(world, night(3, 50))
    world.sql("update runs set created_at = created_at - 1e6, finished_at = finished_at - 1e6")
    await world.restart(runcompare_keep_days=1)
    await until_true(lambda: world.sql("select id from runs order by id") == [(2,), (3,)])
    assert "still 25.0 points below r2's, since r3" in text_of(await post(world, night(4, 50)))


async def test_what_is_news(world):
    await world.command("subscribe shop changes")
    nights = {
        "first": night(1),
        "one item": night(2, 1),
        "one error": night(3, errors=1),
        "same": night(4),
        "maybe costlier": night(5, cost=1.08),
        "maybe costlier again": night(6, cost=1.11),
        "fall": night(7, 50),
        "ongoing": night(8, 50),
        "stopped": night(9, 50, status="stopped"),
        "recovered": night(10),
    }
    await world.store(*({**one, "name": name} for name, one in nights.items()))
    heard = [versus(one).partition(" vs ")[0] for one in world.channel.posts if block_of(one, "table")]
    assert heard == ["first", "maybe costlier again", "fall", "stopped", "recovered"]
