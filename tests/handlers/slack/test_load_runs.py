"""Load runs in the sandbox, from the upload to one request's errors."""

import json
import re

import pytest

from handlers.demo import shop
from tests.support.load import JMETER_HEADER, jmeter_csv
from tests.support.load_runs import MEDIANS, compare, k6_summary, read, regression, table
from tests.support.runs import run
from tests.support.world import block_of, buttons_of, listed_ids, table_of, text_of, title_of, versus


async def stored(world, **runs):
    for name, content in runs.items():
        await world.store(content, name=name, project="shop")


async def announced(world, content, **labels):
    return await world.answer_to(world.store(content, project="shop", channel=world.channel.id, **labels))


async def test_from_the_summary_to_one_request_and_its_chart(world):
    medians = MEDIANS | {f"page {letter}": 30 for letter in "abcdefghi"}
    await stored(world, a=table(medians=medians), b=regression(medians=medians))
    summary = world.now(await world.command("a b"))
    assert title_of(summary).startswith("❌ b fails 2.08% of requests (up from 0.00%)")
    assert ["Errors", "0.00% (0/2,400)", "2.08% (50/2,400)", "+2.1 pts · worse"] in table_of(summary)
    assert block_of(summary, "image")
    assert buttons_of(summary) == ["Got worse 2", "With errors 1", "All requests", "Explore chart"]
    (report,) = world.thread(summary)
    assert "“search” (p50" in text_of(report)
    drawn = await world.reply_to(summary, world.you.press(report, "Explore"))
    assert text_of(drawn).endswith("over time for a and b")

    page = await world.press(summary, "All requests")
    assert (listed_ids(page)[:2], len(listed_ids(page))) == (["checkout", "search"], 10)
    page = await world.press(page, "Next page")
    assert "11–12 of 12" in text_of(page)
    page = await world.changed(world.you.type(page, "Search", "http 503", enter=True))
    assert listed_ids(page) == ["checkout"]
    page = await world.changed(world.you.type(page, "Search", "", enter=True))
    page = await world.press(page, "Got worse")
    assert listed_ids(page) == ["checkout", "search"]
    one = await world.press(page, "Open")
    assert all(text in text_of(one) for text in ("b: failing more", "HTTP 503", "first seen at 2 min 30 s"))
    one = await world.press(one, "Next request")
    assert "b: slower" in text_of(one)

    form = await world.press(one, "Explore chart")
    await world.you.choose(form, "Metrics", "p99", "Throughput")
    await world.you.type(form, "From", "1:00")
    await world.you.type(form, "To", "1.5m")
    reply = await world.reply_to(summary, world.you.submit())
    assert text_of(reply) == "you drew p99 and throughput of “search” from 60 s to 90 s for a and b"

    for way, caption in (
        ("By request", "p95 by request"),
        ("The spread", "the spread"),
        ("Each run", "p95, "),
    ):
        form = await world.press(summary, "Explore chart")
        await world.you.choose(form, "Show", way)
        reply = await world.reply_to(summary, world.you.submit())
        (picture,) = world.workspace.files_of(reply).values()
        assert (text_of(reply).startswith(f"you drew {caption}"), picture[:4]) == (True, b"\x89PNG")

    files = world.workspace.files_of(await world.reply_to(summary, world.you.press(summary, "Export")))
    assert [b"HTTP 503" in content for content in files.values()] == [True, True]


@pytest.mark.slow
async def test_automatic_posts_list_home_and_trend(world):
    first = await announced(world, table(), name="n1")
    assert "2,400 requests in 3 min 20 s, with 0 errors" in text_of(first)
    for n in range(2, 6):
        await stored(world, **{f"n{n}": table(n)})
    failed = await announced(world, b"", name="crashed", status="failed")
    assert title_of(failed).startswith("⚠️ crashed failed")
    other = await announced(world, table(medians={"login": 30}), name="other-test")
    assert "No baseline yet" in text_of(other)
    short = await announced(world, table(6, 50), name="short")
    assert (versus(short), title_of(short)[:19]) == ("short vs n5", "⚠️ short is shorter")
    worse = await announced(world, regression(), name="n6")
    assert (versus(worse), title_of(worse)[:10]) == ("n6 vs n5", "❌ n6 fails")
    assert "This problem is new with this run." in text_of(worse)
    assert "Tested against the baseline and the 4 runs before it (r1, r2, r3 and r4)." in text_of(worse)

    await stored(world, n7=regression(2), n8=regression(3))
    trend = world.now(await world.command("trend shop"))
    assert title_of(trend) == "Trend of shop: Degrading"
    assert re.search(r"p95 rose \d+% at n6", text_of(trend))
    assert block_of(trend, "image")
    for surface in (await world.command("list"), await world.you.open_home()):
        assert "8.33% failed" in text_of(surface)
    assert "holds no requests" in await world.refusal("n6 crashed")
    await world.store(run("an-eval"))
    assert "is a load test and an-eval" in await world.refusal("n6 an-eval")


async def test_push_gates_a_load_run(world):
    await stored(world, a=table())
    (world.folder / "b.csv").write_bytes(regression())
    code, out, _ = await world.cli("push", "b.csv", "--project", "shop", "--gate")
    assert (code, "2,400 requests" in out, "b is slower on “search”" in out) == (1, True, True)


async def test_drift_is_learned_from_the_series(world):
    await stored(world, **{f"n{n}": table(n, 40, slower=lambda *_, n=n: 1 + n % 2 * 0.4) for n in range(6)})
    summary = await world.command("n4 n5")
    assert "is learned from 5 earlier runs" in text_of(summary)
    assert "Divergent" not in text_of(summary)


async def test_appended_jmeter_runs_keep_their_order(world):
    starts = [0, 200_000, 900_000, 1_300_000, 3_000_000, 3_500_000, 7_000_000]
    parts = [jmeter_csv(from_ms=start).removeprefix(JMETER_HEADER) for start in starts]
    summary = await announced(world, (JMETER_HEADER + "".join(parts)).encode(), filename="all.jtl")
    head, *rows = table_of(summary)
    assert head == ["Run", "Duration", "Throughput", "Errors", "p95"]
    assert [row[0].split()[0] for row in rows] == [f"run{n}" for n in range(1, 8)]
    assert "The verdict is of the last 5" in text_of(summary)


async def test_the_form_says_what_cannot_be_drawn(world):
    await stored(world, a=table(), b=k6_summary())
    form = await world.press(await world.command("a b"), "Explore chart")
    for text, advice in (("soon", "such as 90"), ("2h", "are over by 5 min")):
        await world.you.type(form, "From", text)
        assert advice in (await world.you.submit())["start"]


async def test_names_and_messages_reach_the_model_only_in_mode_on(model, idle_world):
    world = idle_world
    await world.start(openai_base_url=model.url, runcompare_ai="metrics-only")
    await stored(world, a=table(), b=regression(), c=regression(2))
    (report,) = world.thread(await world.command("a b c"))
    assert all(text in text_of(report) for text in ("read the computed facts", "“checkout”", "HTTP 503"))
    await world.restart(openai_base_url=model.url, runcompare_ai="on")
    await world.command("a b")
    private, whole = map(json.dumps, model.briefs)
    assert [word in private for word in ("checkout", "search", "HTTP 503", "p95")] == [
        False,
        False,
        False,
        True,
    ]
    assert all(word in whole for word in ("checkout", "search", "HTTP 503"))


def test_the_demos_series_is_steady_until_it_breaks(tmp_path):
    folders = [shop.write(tmp_path, n) for n in (shop.REGRESSED - 2, shop.REGRESSED - 1, shop.REGRESSED)]
    a, b, c = (read((f / "requests.csv").read_bytes(), (f / "cpu.csv").read_bytes()) for f in folders)
    assert compare(a, b, ramp_up_s=60).verdict == "Similar"
    assert compare(b, c, ramp_up_s=60).candidates[0].worst_items == ("search", "checkout")
