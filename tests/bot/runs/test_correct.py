"""Check columns: the form, and what saving it does to runs, summaries and later uploads."""

import pytest

from sandbox.blockkit import walk
from tests.support.runs import flagged
from tests.support.world import block_of, buttons_of, listed_ids, table_of, text_of, title_of, versus

pytestmark = pytest.mark.slow


async def stored_pair(world, **labels):
    await world.store(flagged(2), name="a", **labels)
    await world.store(flagged(20), name="b", **labels)
    return await world.command("a b")


async def save(world, summary, roles, *, for_project=False):
    form = await world.press(world.now(summary), "Check columns")
    for heading, role in roles.items():
        await world.you.choose(form, heading, role)
    if for_project:
        await world.you.tick(form, "Also for later runs")
    await world.you.submit()
    await world.settle()
    return world.now(summary)


async def gate(world, *names):
    query = [*(("run", name) for name in names), ("gate", "true")]
    report = (await world.api("GET", "/compare", params=query)).body
    return report["gate"]["result"], report["guessed_columns"]


async def test_the_form_shows_each_column_with_its_values_and_role(world):
    summary = await stored_pair(world)
    assert "This rests on a guess: that true, or higher, is better in “handoff”." in text_of(summary)
    form = await world.press(summary, "Check columns")
    fields = [
        (one["label"]["text"], one["element"]["initial_option"]["text"]["text"], one["hint"]["text"])
        for one in walk(form["blocks"])
        if one.get("type") == "input" and "hint" in one
    ]
    assert fields == [
        ("handoff ⚠️ in doubt", "A check: true is good", "Such as: true · false"),
        ("id", "The item's id", "Such as: q0 · q1 · q2"),
        ("question", "Input", "Such as: Question 0 · Question 1 · Question 2"),
        ("answer", "Output", "Such as: Answer 0 · Answer 1 · Answer 2"),
    ]


async def test_saving_corrects_the_runs_the_summary_and_its_thread(world):
    summary = await stored_pair(world)
    assert title_of(summary).endswith("(none got worse). This depends on the meaning of the column “handoff”")
    assert "a and b: Columns read: id" in text_of(summary)
    corrected = await save(world, summary, {"handoff": "A flaw"})
    assert title_of(corrected) == "❌ b broke 18 of 40 items"
    assert table_of(corrected)[1][1:3] == ["95.00% (38/40)", "50.00% (20/40)"]
    assert ("guess" in text_of(corrected), "Columns set by you" in text_of(corrected)) == (False, True)
    assert (block_of(corrected, "image"), buttons_of(corrected)[0]) == (None, "Regressed 18")
    assert listed_ids(await world.press(corrected, "Regressed"))[0] == "q10"

    findings, *rest = world.thread(summary)
    assert "results fell for the check “handoff” on 18 items" in text_of(findings)
    assert "you set the columns of a (r1) and b (r2): “handoff” (a flaw: true is bad)." in map(text_of, rest)
    assert (len(rest), sum(bool(one.get("files")) for one in rest)) == (2, 1)
    assert await gate(world, "r1", "r2") == ("fail", [])
    assert world.sql("select count(*) from contents") == [(2,)]


async def test_saving_without_a_change_confirms_the_guess(world):
    corrected = await save(world, await stored_pair(world), {})
    assert (title_of(corrected)[:15], "To keep:  b" in text_of(corrected)) == ("✅ b passes 18 m", True)


async def test_a_correction_can_be_corrected_and_marks_stay(world):
    summary = await stored_pair(world)
    await world.accept_first_item(await save(world, summary, {"handoff": "A flaw"}))
    world.you.close_modal(everything=True)
    assert "b passes 18 more" in title_of(await save(world, summary, {"handoff": "A check"}))
    assert "1 acceptable" in text_of(await save(world, summary, {"handoff": "A flaw"}))


async def test_the_main_line_forgets_a_problem_that_the_guess_made(world):
    await world.command("subscribe shop")
    await world.store(flagged(20), name="a", project="shop")
    post = await world.answer_to(world.upload(flagged(2), name="b", project="shop"))
    assert world.sql("select subject from problems") == [("pass_rate",)]
    assert title_of(await save(world, post, {"handoff": "A flaw"})).startswith("✅ b passes 18 more")
    assert world.sql("select subject from problems") == []
    later = await world.answer_to(world.upload(flagged(2, note="again"), name="c", project="shop"))
    assert (title_of(later)[:1], table_of(later)[1][2]) == ("✅", "95.00% (38/40)")
    assert "handoff" in text_of(await world.press(later, "Check columns"))


async def test_roles_saved_for_the_project_are_announced_and_read_its_other_datasets(world):
    other = world.workspace.add_channel("shop-team")
    summary = await stored_pair(world, project="shop")
    await world.command("subscribe shop", other)
    await save(world, summary, {"handoff": "A flaw"}, for_project=True)
    assert (
        text_of(other.posts[-1])
        == "you set how later runs of shop are read: “handoff” (a flaw: true is bad)."
    )
    for project, rate in (("Shop", 0.9), ("another", 0.1)):
        uploaded = await world.upload(
            flagged(4).replace(b"handoff", b"Handoff"), project=project, dataset="new"
        )
        assert uploaded.body["runs"][0]["totals"]["pass_rate"] == rate
    assert (await world.upload(b"id,passed\nq1,true\n", project="shop")).status == 201


async def test_a_run_without_its_file_is_corrected_once_the_file_is_sent_again(world):
    await world.store(flagged(2), name="a")
    world.sql("delete from kept_files")
    world.sql("update runs set reading = '[]'")
    await world.store(flagged(20), name="b")
    summary = await world.command("a b")
    assert "No file was kept for a (r1)." in text_of(await world.press(summary, "Check columns"))
    world.you.close_modal()
    half = await save(world, summary, {"handoff": "A flaw"})
    assert "The reading of “handoff” differs between a and b" in text_of(half)
    assert await gate(world, "a", "b") != ("fail", [])
    await world.you.send_files(("a-again.csv", flagged(2)))
    await world.settle()
    assert title_of(await save(world, summary, {})) == "❌ b broke 18 of 40 items"


async def test_a_role_that_the_values_do_not_allow_changes_nothing(world):
    summary = await stored_pair(world)
    assert title_of(await save(world, summary, {"answer": "Duration in seconds"})) == title_of(summary)
    (refusal,) = [one for one in world.channel.messages if "visible_to" in one]
    assert "In row 2, column “answer” should be a duration" in text_of(refusal)
    assert world.sql("select count(*) from contents") == [(2,)]
    await save(world, summary, {"question": "The item's id"})
    assert list(world.calls("ack")[-1]["errors"].values()) == ["Another column has this role. Only one can."]


async def test_a_column_that_turns_out_to_name_the_runs(world):
    rows = [f"q{n},{side},{n > 9 or side == 1}" for side in (1, 2) for n in range(40)]
    await world.store("\n".join(["id,lane,passed", *rows]).encode(), name="both")
    summary = await world.command("both")
    corrected = await save(world, summary, {"lane": "The run that"})
    assert (versus(corrected), "broke 10 of 40 items" in title_of(corrected)) == ("2 vs 1", True)
    assert [text_of(one)[:8] for one in world.thread(summary)].count("Findings") == 1


async def test_an_ignored_column_is_not_shown_and_a_file_goes_with_its_last_run(world):
    summary = await stored_pair(world, map="ignore=question")
    assert "Question 0" not in text_of(await world.press(summary, "Check columns"))
    await world.store(flagged(2), name="copy", map="ignore=question")
    for run_id, left in (("r1", 2), ("r3", 1), ("r2", 0)):
        await world.api("DELETE", f"/runs/{run_id}")
        assert world.sql("select count(*) from kept_files") == [(left,)]


async def test_the_whole_series_is_corrected_so_that_no_change_is_invented(world):
    await world.command("subscribe shop")
    posts = []
    for n in range(8):
        posts.append(
            await world.answer_to(world.upload(flagged(2, note=f"n{n}"), name=f"m{n}", project="shop"))
        )
        if n == 0:
            await world.command("pin m0")
    await world.store(flagged(2).replace(b"Question", b"Other").replace(b"q", b"z"), name="z", project="shop")
    await save(world, posts[-1], {"handoff": "A flaw"})
    assert {tuple(table_of(world.now(post))[1][1:3]) for post in posts[1:]} == {("95.00% (38/40)",) * 2}
    rates = [one["totals"]["pass_rate"] for one in (await world.api("GET", "/runs")).body["runs"]]
    assert rates == [0.05, *[0.95] * 8]


async def test_the_trend_leaves_out_runs_that_could_not_be_corrected(world):
    for n in range(8):
        await world.store(flagged(2, note=f"n{n}"), name=f"m{n}", project="shop")
        if n == 2:
            world.sql("delete from kept_files")
    await save(world, await world.command("m6 m7"), {"handoff": "A flaw"})
    text = text_of(await world.command("trend shop"))
    assert ("3 runs that had a column read in another way" in text, "rose" in text) == (True, False)


async def test_a_split_that_would_lose_the_runs_or_a_pin_is_refused(world):
    summary = await stored_pair(world)
    await save(world, summary, {"id": "The run that", "question": "The item's id"})
    assert "40 runs with no item in common. Nothing was changed." in text_of(world.channel.messages[-1])
    rows = [f"q{n},{side},{n > 9 or side == 1}" for side in (1, 2) for n in range(40)]
    await world.store("\n".join(["id,lane,passed", *rows]).encode(), name="both")
    await world.command("pin both")
    await save(world, await world.command("both"), {"lane": "The run that"})
    assert "would replace both (r3), which is pinned" in text_of(world.channel.messages[-1])
    assert world.sql("select name from runs order by id") == [("a",), ("b",), ("both",)]


async def test_nothing_is_corrected_once_a_compared_run_is_deleted(world):
    summary = await stored_pair(world)
    form = await world.press(summary, "Check columns")
    await world.you.choose(form, "handoff", "A flaw")
    await world.api("DELETE", "/runs/r2")
    await world.you.submit()
    await world.settle()
    assert "r2 has been deleted" in text_of(world.calls("ack")[-1]["view"])
    assert (await world.api("GET", "/runs/r1")).body["totals"]["pass_rate"] == 0.05
