"""The automatic post, and the baseline that it picks."""

import pytest

from tests.support.promptfoo import file, row
from tests.support.runs import item, run
from tests.support.world import buttons_of, listed_ids, text_of, title_of, versus

pytestmark = pytest.mark.both_databases


@pytest.fixture
async def subscribed(world):
    await world.command("subscribe default")
    return world


async def announced(world, content, **query):
    return await world.answer_to(world.store(content, **query))


async def baseline_of(world, content, **query):
    return versus(await announced(world, content, **query)).partition(" vs ")[2] or None


async def test_real_promptfoo_files_from_push_to_the_items(either_world, corpus):
    world, folder = either_world, corpus / "promptfoo" / "gen-0.126.0"
    for name in ("baseline", "candidate"):
        assert (await world.cli("push", folder / f"{name}.json")).code == 0
    summary = await world.command("baseline candidate")
    assert "image" in [block["type"] for block in summary["blocks"]]
    assert len(world.channel.replies(summary["ts"])) == 1
    assert sorted(listed_ids(await world.press(summary, "Regressed 9"))) == [
        *("acct-email", "acct-merge", "bill-invoice", "bill-twice", "bill-vat"),
        *("lang-de", "lang-ja", "ship-intl", "sub-cancel"),
    ]

    await world.command("subscribe default")
    for _ in range(2):
        assert (await world.cli("push", folder / "repeat3.json")).code == 0
    await world.settle()
    (post,) = world.channel.posts[2:]
    assert versus(post) == "repeat3 vs candidate"


async def test_a_first_run_gets_its_own_summary_and_the_next_a_comparison(subscribed):
    first = await announced(subscribed, run("a", failing=[1]))
    assert "29 of 30 items and 29 of 30 checks passed" in first["text"]
    assert buttons_of(first) == ["Failed 1", "All items"]
    assert listed_ids(await subscribed.press(first, "Failed")) == ["q001"]

    second = await announced(
        subscribed, run("b"), branch="main", commit="0123456789abcdef", link="https://ci.example/7"
    )
    assert "New run r2 · branch main · commit 0123456789 · Against the main line" in text_of(second)
    await subscribed.you.press(second, "Open the job")


async def test_the_main_branch_is_a_setting(idle_world):
    await idle_world.start(runcompare_main_branches="develop")
    await idle_world.store(run("a", branch="develop"), run("b", branch="main"))
    assert await baseline_of(idle_world, run("c"), channel=idle_world.channel.id) == "a"


async def test_two_datasets_never_meet(subscribed):
    await subscribed.store(run("faq-1", dataset="faq"))
    await subscribed.command("pin faq-1")
    assert await baseline_of(subscribed, run("chat-1", dataset="chat")) is None
    assert await baseline_of(subscribed, run("faq-2", dataset="faq")) == "faq-1"
    assert await baseline_of(subscribed, run("chat-2", dataset="chat")) == "chat-1"


@pytest.mark.slow
async def test_a_pin_outranks_the_previous_run_and_a_named_baseline_the_pin(subscribed):
    await subscribed.store(run("a"), run("b"))
    await subscribed.command("pin a")
    assert await baseline_of(subscribed, run("c")) == "a"
    assert await baseline_of(subscribed, run("d"), baseline="b") == "b"
    await subscribed.api("DELETE", "/runs/r1")
    assert await baseline_of(subscribed, run("e")) == "d"


@pytest.mark.slow
@pytest.mark.parametrize("named", ["latest", "nightly"])
async def test_a_jobs_baseline_is_looked_for_on_its_own_main_line(subscribed, named):
    await subscribed.store(run("nightly", dataset="faq"), run("nightly", dataset="chat"))
    await subscribed.store(
        run("nightly", dataset="faq", pull_request=7), run("nightly", dataset="faq", status="running")
    )
    post = await announced(subscribed, run("new", dataset="faq"), baseline=named)
    assert "r1 · baseline" in text_of(post)
    post = await announced(subscribed, run("new", dataset="faq"), baseline="r3")
    assert "The baseline is not on the main line (pull request 7)" in text_of(post)


async def test_a_subscription_before_the_first_run_forgives_letter_case(world):
    await world.command("subscribe Shop")
    assert versus(await announced(world, run("a", project="shop"))) == "a"


async def test_a_matrix_that_shares_nothing_with_its_baseline_is_compared_within_itself(subscribed):
    await subscribed.store(run("unrelated"))
    grid = file(*(row("a", prompt=n, provider=f"m{n}") for n in range(3)))
    assert versus(await announced(subscribed, grid, baseline="unrelated")) == "m1, m2 vs m0"


async def test_the_main_line_is_in_the_order_that_runs_finished(subscribed):
    await subscribed.store(run("slow", status="running"), run("quick"))
    ended = await subscribed.answer_to(subscribed.api("POST", "/runs/r1/complete"))
    assert versus(ended) == "slow vs quick"
    assert await baseline_of(subscribed, run("next")) == "slow"


async def test_a_stopped_or_failed_run_says_so_first(subscribed):
    await subscribed.store(run("a"))
    assert (await announced(subscribed, run("b", 12), status="stopped"))["text"].startswith(
        "⚠️ b stopped early, with 12 items in"
    )
    assert (await announced(subscribed, b"", name="c", status="failed"))["text"].startswith("⚠️ c failed")


async def test_a_run_that_shares_nothing_with_its_baseline_is_still_announced(subscribed):
    await subscribed.store(run("a", dataset="faq"))
    post = await announced(subscribed, {"name": "b", "dataset": "faq", "items": [{"id": "new"}]})
    assert "Shown without a baseline, because a and b have no item in common" in text_of(post)


@pytest.mark.parametrize(("size", "note"), [(3, "each other"), (7, "7. m6 (r7)")])
async def test_a_matrix_is_one_post(subscribed, size, note):
    grid = file(*(row("a", prompt=n, provider=f"m{n}") for n in range(size)))
    post = await announced(subscribed, grid, filename="grid.json")
    assert title_of(post).startswith("✅ m1 shows no change beyond noise")
    assert note in text_of(post)


async def test_each_channel_hears_what_it_asked_for_once(world):
    channels = {
        name: world.workspace.add_channel(name) for name in ("all", "changes", "branch", "other", "left")
    }
    await world.command("subscribe default", channels["all"])
    await world.command("subscribe default changes", channels["changes"])
    await world.command("subscribe default branch:release/*", channels["branch"])
    await world.command("subscribe blog", channels["other"])
    await world.command("subscribe default", channels["left"])
    await world.command("unsubscribe Default", channels["left"])

    flaky = run("flaky", 100)
    flaky["items"].append(item(0, passes=False))
    await world.store(run("first", 100), run("same", 100), channel=channels["all"].id)
    await world.store(
        flaky, run("one-regressed", 100, [5]), run("broken", 100, range(20)), branch="release/2"
    )

    def heard(channel):
        return [title_of(post).split()[1] for post in channel.posts if post["blocks"][0]["type"] == "header"]

    assert {name: heard(channel) for name, channel in channels.items()} == {
        "all": ["first", "same", "flaky", "one-regressed", "broken"],
        "changes": ["first", "broken"],
        "branch": ["flaky", "one-regressed", "broken"],
        "other": [],
        "left": [],
    }
