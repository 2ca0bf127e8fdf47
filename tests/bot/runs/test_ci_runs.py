"""Runs as CI makes them: shards, retries, subsets, dry runs, and their names."""

import asyncio

import pytest

from tests.support import load_runs
from tests.support.ci import BROKEN, job, main_line, nightly, outcome, report_of
from tests.support.runs import item
from tests.support.world import buttons_of, text_of, until_true, versus

pytestmark = pytest.mark.slow


def part(number, failing=(), of=3, **labels):
    content = nightly(failing, **labels)
    return content | {"items": content["items"][number - 1 :: of]}


async def send_shard(world, number, content=None, batch="77", of=3, **query):
    labels = {"project": "shop", "branch": "main", "commit": "abc123"} | query
    return await world.upload(content or part(number), shard=f"{number}/{of}", batch=batch, **labels)


def summaries(world):
    return [one for one in world.channel.messages[1:] if "thread_ts" not in one]


@pytest.mark.both_databases
async def test_shards_in_any_order_and_format_become_one_run_and_one_post(world):
    await world.command("subscribe shop")
    rows = "\n".join(["id,correct", *(f"q{n:03d},true" for n in range(1, 100, 3))]).encode()
    first = await send_shard(world, 3)
    assert (first.status, first.body["shards"]) == (201, {"of": 3, "received": [3], "waiting": True})
    assert (await send_shard(world, 3)).status == 200
    replies = await asyncio.gather(
        send_shard(world, 1, part(1, [0])), send_shard(world, 2, rows, filename="x.csv")
    )
    assert not all(reply.body["shards"]["waiting"] for reply in replies)
    await world.settle()
    (stored,) = (await world.api("GET", "/runs")).body["runs"]
    assert (stored["status"], stored["totals"]["items"], stored["totals"]["items_passed"]) == (
        "completed",
        100,
        99,
    )
    assert (stored["dataset"], len(summaries(world))) == ("faq", 1)


async def test_a_shard_that_never_comes_ends_the_run_clearly_and_a_late_one_completes_it(world):
    await main_line(world)
    await send_shard(world, 1)
    await send_shard(world, 3)
    assert (await world.api("POST", "/runs/r2/complete", json={"status": "completed"})).status == 409
    await world.restart({"upkeep": 0.05}, runcompare_shard_wait_minutes=1e-6)
    await until_true(lambda: len(summaries(world)) == 2)
    await world.restart()
    await world.settle()
    stopped = summaries(world)[1]
    assert "Only 2 of its 3 shards came (1 and 3)" in stopped["text"]
    assert outcome(await report_of(world, "r2")) == ("inconclusive", "review")

    (whole,) = (await send_shard(world, 2)).body["runs"]
    await world.settle()
    assert (whole["id"], whole["totals"]["items"], outcome(await report_of(world, "r3"))[0]) == (
        "r3",
        100,
        "pass",
    )
    assert world.now(stopped)["text"].startswith("Superseded by nightly (r3)")


async def test_shards_that_are_run_again_replace_their_earlier_results(world):
    await main_line(world)
    for failing in (BROKEN, ()):
        for number in (1, 2, 3):
            last = await send_shard(world, number, part(number, failing), pull_request="41", gate="true")
            await world.settle()
    (stored,) = last.body["runs"]
    assert (stored["totals"]["items"], stored["totals"]["items_passed"]) == (100, 100)
    assert [one["text"][:1] for one in summaries(world)[1:]] == ["S", "✅"]


async def test_shards_that_do_not_belong_together_are_refused(world):
    await send_shard(world, 1, part(1, config={"model": "a"}))
    for reply, said in (
        (await send_shard(world, 2, of=4), "has 3 shards, and not 4"),
        (await send_shard(world, 2, part(2, config={"model": "b"})), "differ in their model"),
        (await send_shard(world, 4), "is not a shard"),
        (await send_shard(world, 2, batch=""), "needs a batch"),
        (await world.upload(nightly(), batch="77"), "Give the shard too"),
        (await send_shard(world, 2, dry_run="true"), "cannot be a shard"),
    ):
        assert (reply.status in (400, 409), said in reply.body["error"]["message"]) == (True, True), reply
    await send_shard(world, 1, batch="78")
    assert [one["totals"]["items"] for one in (await world.api("GET", "/runs")).body["runs"]] == [34, 34]


async def test_load_generators_side_by_side_add_up(world):
    for number in (1, 2):
        content = load_runs.table(number, 60)
        reply = await send_shard(world, number, content, of=2, filename="x.csv")
    totals = reply.body["runs"][0]["totals"]
    assert (totals["requests"], round(totals["throughput_rps"])) == (1440, 24)


@pytest.mark.both_databases
async def test_a_retry_replaces_the_failed_attempts_in_a_new_run(world):
    await main_line(world)
    content = nightly()
    errored = content | {"items": [item(n, error="429") if n in BROKEN else item(n) for n in range(100)]}
    labels = {"pull_request": "41", "commit": "abc123", "project": "shop", "dataset": "faq"}
    report, post = await job(world, errored, **labels)
    assert outcome(report)[0] == "fail"
    retry = content | {"items": [item(n, steps=[{"kind": "tool", "name": "search"}]) for n in BROKEN]}
    report, amended = await job(world, retry, amend="nightly", **labels)
    assert (outcome(report), report["runs"][1]["totals"]["items"]) == (("pass", "same"), 100)
    assert "It amends r2: 15 items retried, 15 after an error" in text_of(amended)
    assert world.now(post)["text"].startswith("Superseded by nightly (r3)")
    assert (await world.api("GET", "/runs/r2")).body["superseded_by"] == "r3"
    (first,) = (await world.api("GET", "/runs/r3/items?limit=1&steps=true")).body["items"]
    assert (first["error"], first["steps"][0]["name"]) == (None, "search")
    assert (await world.upload(retry, amend="nightly", gate="true", **labels)).status == 200

    for sent, target, said in (
        (retry, "r2", "has been superseded by r3"),
        (retry, "r1", "can only amend a run with the same"),
        (content | {"items": [item(500)]}, "r3", "has no item of"),
    ):
        assert said in (await world.upload(sent, amend=target, **labels)).body["error"]["message"]


async def test_a_subset_is_judged_on_its_items_and_is_never_a_baseline(world):
    await world.configure('[defaults]\ncritical_checks = ["correct"]')
    await main_line(world)
    assert outcome((await job(world, nightly(size=25), pull_request="41"))[0])[0] == "inconclusive"
    report, post = await job(world, nightly(size=25), branch="main", subset="true")
    assert (outcome(report), "25 of 100 items were compared" in text_of(post)) == (("pass", "same"), True)
    report, _ = await job(world, nightly([3], size=25), pull_request="42", subset="true")
    assert (outcome(report)[0], report["runs"][0]["id"]) == ("fail", "r1")
    assert "is a subset" in await world.refusal("pin r3")


async def test_a_dataset_that_grew_is_judged_on_the_old_items_and_the_new_are_counted(world):
    await main_line(world)
    report, post = await job(world, nightly(range(100, 104), size=170), pull_request="41")
    assert (outcome(report), "70 new items; 4 fail" in post["text"]) == (("pass", "same"), True)
    assert outcome((await job(world, nightly(BROKEN, size=170), pull_request="42"))[0])[0] == "fail"


async def test_a_dry_run_gives_the_real_answer_and_leaves_nothing(world):
    await main_line(world, (), [50])
    tables = ("runs", "uploads", "contents", "outbox", "comparisons")
    before = [world.sql(f"select count(*) from {table}") for table in tables]
    query = {"pull_request": "41", "commit": "abc123"}
    status, body = await world.upload(nightly(BROKEN), dry_run="true", gate="true", **query)
    assert (status, body["runs"][0]["id"], body["channels"]) == (200, None, [])
    assert [world.sql(f"select count(*) from {table}") for table in tables] == before
    real, _ = await job(world, nightly(BROKEN), **query)
    for key in ("gate", "decision", "history", "worst", "worst_total", "table"):
        assert body["reports"][0][key] == real[key]
    named = await world.upload(nightly(), dry_run="true", baseline="r1")
    first = await world.upload(nightly() | {"project": "new"}, dry_run="true")
    assert (named.body["baseline"], outcome(first.body["reports"][0])[0]) == ("r1", "inconclusive")


@pytest.mark.both_databases
async def test_runs_are_named_and_listed_by_their_origin(world):
    await main_line(world, (), ())
    _, old = await job(world, nightly(BROKEN), pull_request="41", branch="fix/x", commit="abc1234def")
    await job(world, nightly(), pull_request="41", branch="fix/x", commit="abd9999")
    assert (old := world.now(old))["text"].startswith(
        "Superseded by nightly (r4), branch fix/x, pull request 41"
    )
    assert "Accept…" not in buttons_of(old)
    names = {"main": "r2", "main~1": "r1", "pr:41": "r4", "#41": "r4", "branch:fix/x": "r4", "ABC12": "r3"}
    for name, expected in names.items():
        reply = await world.api(
            "GET", "/compare", params=[("run", name), ("run", "r2" if expected == "r1" else "r1")]
        )
        assert reply.body["runs"][0]["id"] == expected, name
    assert versus(await world.command("main vs pr:41")) == "PR #41 vs main"
    assert "no run called “pr:42”" in await world.refusal("main pr:42")
    for query, expected in (
        ("branch=main", 2),
        ("commit=ab", 2),
        ("commit=a_", 0),
        ("dataset=faq&pull_request=41", 2),
    ):
        assert len((await world.api("GET", f"/runs?{query}")).body["runs"]) == expected, query
    await world.store(nightly() | {"name": "main"}, branch="side")
    assert (await world.api("GET", "/compare?run=r1&run=main")).body["runs"][1]["id"] == "r5"


async def test_shards_that_each_number_their_items_from_one_are_matched_by_input(world):
    def numbered(questions, failing=()):
        return nightly() | {"items": [item(q, q not in failing, id=n) for n, q in enumerate(questions, 1)]}

    await world.command("subscribe shop")
    await job(world, numbered(range(120)), branch="main")
    for n in range(6):
        await send_shard(world, n, numbered(range(n, 120, 6), range(1, 18)), of=6, pull_request="41")
    (candidate,) = (await report_of(world, "r2"))["candidates"]
    assert (candidate["matched"], candidate["regressed"], candidate["gate"]["result"]) == (120, 17, "fail")


@pytest.mark.parametrize("how", ["amend", "shard"])
async def test_a_new_version_of_a_main_line_run_keeps_its_place_and_its_exclusion(world, how):
    async def send_again(failing):
        if how == "shard":
            return await send_shard(world, 1, part(1, [*BROKEN, failing]))
        return await world.upload({"items": [item(failing, False)]}, amend=f"r{2 if failing == 96 else 4}")

    await main_line(world)
    for number in (1, 2, 3):
        await send_shard(world, number, part(number, BROKEN))
    await job(world, nightly(), branch="main")
    assert (await send_again(96)).status == 201
    assert (await report_of(world, "r4"))["runs"][0]["id"] == "r1"
    assert (await world.api("GET", "/compare?run=r1&run=main")).body["runs"][1]["id"] == "r3"
    await world.command("exclude r4")
    assert (await send_again(99)).body["runs"][0]["excluded"]
    assert (await report_of(world, "r3"))["runs"][0]["id"] == "r1"


async def test_a_shard_after_a_retry_leaves_one_run_and_a_pinned_run_cannot_be_amended(world):
    for number in (1, 2, 3):
        await send_shard(world, number)
    await world.upload({"items": [item(0, False)]}, amend="r1")
    await send_shard(world, 2, part(2, [1]))
    assert [one["superseded_by"] for one in (await world.api("GET", "/runs")).body["runs"]] == [
        None,
        "r3",
        "r2",
    ]
    await world.command("pin r3")
    assert (await world.upload({"items": [item(1)]}, amend="r3")).body["error"]["code"] == "pinned"


async def test_a_retry_keeps_an_items_other_attempts_and_the_files_other_runs(world):
    await world.store({"items": [item(0, False), item(0, error="429"), item(0), item(1)]})
    await world.upload({"items": [item(0, output="Again")]}, amend="r1")
    attempts = (await world.api("GET", "/runs/r2/items")).body["items"]
    assert [one["output"] for one in attempts] == ["Again", "Wrong answer 0", "Answer 0", "Answer 1"]

    rows = (f"q{n},{model},{n > 4}" for model in "ab" for n in range(30))
    await world.store("\n".join(["id,model,passed", *rows]).encode(), filename="m.csv")
    retried = (await world.upload({"items": [{"id": "q0", "passed": True}]}, amend="r4")).body["runs"]
    assert [(one["variant"], one["totals"]["items_passed"]) for one in retried] == [("a", 25), ("b", 26)]


async def test_an_older_commits_job_that_is_run_again_leaves_the_newer_post_alone(world):
    await main_line(world)
    await job(world, nightly(), pull_request="41", commit="aaaa")
    _, head = await job(world, nightly(BROKEN), pull_request="41", commit="bbbb")
    await job(world, nightly([50]), pull_request="41", commit="aaaa")
    assert "Accept…" in buttons_of(world.now(head))
