"""Filters, search, columns, diffs, marks, sharing and export."""

import asyncio
import csv
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.views.evals.diff import output_diff, word_diff
from sandbox.blockkit import walk
from sandbox.faults import Fault
from storage.text import one_line, shorten
from tests.support.command import run_command
from tests.support.runs import item, read, run
from tests.support.world import buttons_of, listed_ids, text_of, title_of

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


def styled(view, style):
    quotes = [node for node in walk(view["blocks"]) if node.get("type") == "rich_text_quote"]
    return [node["text"] for node in walk(quotes) if node.get("style", {}).get(style)]


async def first_item(world, summary, button="Regressed", person=None):
    return await world.press(await world.press(summary, button, person=person), "Open", person=person)


def cheap(name, failing):
    return {"name": name, "items": [item(n, n not in failing, cost=0.001) for n in range(60)]}


async def test_every_filter_and_the_menus_together(world):
    def one(n, x=True, y=True, **fields):
        return item(n, checks={"x": x, "y": y}, tags=["odd" if n % 2 else "even"], **fields)

    a = [one(n) for n in range(6)]
    b = [one(0, x=False), one(1, y=False), one(2, output="Reworded"), one(3), one(3, x=False), one(4), one(5)]
    c = [*map(one, range(5)), one(5, y=False)]
    await world.store(*({"name": name, "items": items} for name, items in zip("abc", (a, b, c), strict=True)))
    view = await world.press(await world.command("a b c"), "All items")
    for label, ids in (
        ("Output changed (1)", "2"),
        ("Flaky (1)", "3"),
        ("A check changed (4)", "0153"),
        ("Check: y", "15"),
        ("c", "5"),
        ("Tag: even", ""),
        ("Any check", ""),
        ("Any candidate", "0"),
    ):
        view = await world.press(view, label)
        assert listed_ids(view) == [f"q00{n}" for n in ids], label


async def test_search_reads_text_and_not_the_way_it_is_stored(either_world):
    world = either_world
    after = [item(0, output='Say "ÉCOLE"\nnow'), item(1, False), item(2, output={"price": "100%_"}), item(3)]
    await world.store(run("a", 4), {"name": "b", "items": after})
    view = await world.press(await world.command("a b"), "All items")
    for text, ids in (
        ('"école" NOW', "0"),
        ("reason 1", "1"),
        ("%_", "2"),
        ("Q003", "3"),
        ("output", ""),
        ("", "1023"),
    ):
        view = await world.changed(world.you.type(view, "Search", text, enter=True))
        assert listed_ids(view) == [f"q00{n}" for n in ids], text
    await world.you.type(view, "Search", "question 2")
    assert listed_ids(await world.changed(world.you.submit())) == ["q002"]


async def test_columns_are_remembered_for_each_person(world):
    await world.store(run("a", 2), run("b", 2, [1]))
    summary = await world.command("a b")
    view = await world.changed(
        world.you.choose(await world.press(summary, "Regressed"), "Columns", "Output", "Cost")
    )
    await world.restart()
    again = await world.press(summary, "Failed")
    for shown in map(text_of, (view, again)):
        assert ("$0.0110 · “Wrong answer 1”" in shown, "Question 1" in shown, "Reason 1" in shown) == (
            True,
            False,
            False,
        )
    other = world.sandbox.add_person("other")
    assert "Reason 1" in text_of(await world.press(summary, "Failed", person=other))


async def test_the_diff_shows_removed_and_added_words_and_pages(world):
    filler = "The policy goes on at length. " * 40
    outputs = [
        ("You have 14 days to return it.", "You have 30 days to return it for free."),
        ('{"b": 1, "a": {"y": [1], "x": 2}}', {"a": {"x": 3, "y": [1]}, "b": 1}),
        ({"b": 1, "a": 2}, '{"a":2,"b":1}'),
        ("".join(f"{filler}old{n} " for n in range(30)), "".join(f"{filler}new{n} " for n in range(30))),
    ]
    await world.store(
        *({"name": "ab"[s], "items": [item(n, output=o[s]) for n, o in enumerate(outputs)]} for s in (0, 1))
    )
    view = await first_item(world, await world.command("a b"), "All items")
    assert (styled(view, "strike"), styled(view, "bold")) == (["14"], ["30", "for free"])
    view = await world.press(view, "Next item")
    assert (styled(view, "strike"), styled(view, "bold")) == (["2"], ["3"])
    view = await world.press(view, "Next item")
    assert "apart from layout or the order of keys" in text_of(view)
    view, added = await world.press(await world.press(view, "Next item"), "Whole diff"), []
    while True:
        added += styled(view, "bold")
        if "Next page ›" not in buttons_of(view):
            break
        view = await world.press(view, "Next page")
    assert added == [f"new{n}" for n in range(30)]


async def test_the_diff_shows_white_space(world):
    changes = [
        ("if x:\n    go()", "if x:\n        go()", [], ["····"]),
        ("42", "42\n", [], ["↵"]),
        ("a b", "a\tb", [], ["→"]),
        ("yes ", "yes", ["·"], []),
        ("a\nb", "a\r\nb", [], ["␍"]),
        ("10 kg", "10\xa0kg", [], ["‹U+00A0›"]),
        ('{"a": 1}', '{"a": 1}\n', [], ["↵"]),
    ]
    await world.store(
        *(
            {"name": "ab"[s], "items": [item(n, not s, output=one[s]) for n, one in enumerate(changes)]}
            for s in (0, 1)
        )
    )
    summary = await world.command("a b")
    view = await first_item(world, summary)
    for n, (_, after, removed, added) in enumerate(changes):
        view = await world.press(view, "Next item") if n else view
        assert (styled(view, "strike"), styled(view, "bold")) == (removed, added), after
    _, page = world.workspace.files_of(
        await world.reply_to(summary, world.you.press(summary, "Export"))
    ).values()
    assert "42<ins>↵\n</ins>" in page.decode()


@given(*[st.text("ab 語.,\n😀", max_size=40) | st.text(max_size=20)] * 2)
def test_a_diff_holds_both_texts_whole(before, after):
    pieces = word_diff(before, after)
    assert ("".join(p.before for p in pieces), "".join(p.after for p in pieces)) == (before, after)
    assert all("".join(p.before.split()) == "".join(p.after.split()) for p in pieces if p.same)


def test_huge_outputs_are_compared_by_lines_or_replaced_whole():
    lines = [f"line {n} of the answer\n" for n in range(12_000)]
    changed = [*lines[:5], "line five of the answer\n", *lines[6:-1], "the end\n"]
    assert next(p.after for p in output_diff("".join(lines), "".join(changed)) if not p.same) == "five "
    ours, theirs = (" ".join(str(n * step % 9973) for n in range(1, 200_000)) for step in (3, 5))
    assert [piece.same for piece in word_diff(ours, theirs)] == [False]


async def test_marks_move_the_tally_and_the_run_to_keep(either_world):
    world = either_world
    await world.store(run("a", 60), cheap("b", (1, 2)))
    summary = await world.command("a b")

    async def decision():
        await world.settle()
        return re.search(
            "To keep:  (.*?\\.) .*?(?:Review:  (.*?)\\. By|$)", text_of(world.now(summary)), re.S
        ).groups()

    assert await decision() == ("b, if the 2 items that it made worse are acceptable.", None)
    view = await world.press(await first_item(world, summary), "Acceptable")
    await world.you.type(await world.press(view, "Add a note"), "Note", "Same <!channel> meaning")
    await world.you.submit()
    await world.workspace.until(lambda: "Same <!channel>" in text_of(world.you.modals[-1]))
    view = world.you.modals[-1]
    assert re.search(r"Acceptable  you, \d{4}-\d\d-\d\d \d\d:\d\d UTC: “Same", text_of(view))
    assert "Acceptable, by you" in text_of(world.you.modals[0])
    assert await decision() == (
        "b, if the remaining item that it made worse is acceptable.",
        "1 acceptable, 0 real regressions, 1 of 2 worse items left to review",
    )
    view = await world.press(await world.press(view, "Next item"), "Real regression")
    assert await decision() == ("a.", "1 acceptable, 1 real regression, nothing left to review")
    view = await world.press(view, "Acceptable")
    assert (await decision())[0] == "b."
    assert (await world.api("GET", "/compare?run=a&run=b")).body["keep"]["reason"].startswith("b. ")
    await world.press(view, "Undo my mark")
    assert "1 of 2 worse items left" in (await decision())[1]
    assert any(block["type"] == "image" for block in world.now(summary)["blocks"])
    unreviewed = await world.press(await world.press(summary, "All items"), "Not reviewed (1)")
    assert listed_ids(unreviewed) == ["q002"]


async def test_people_marking_at_once_lose_nothing(world):
    await world.store(run("a", 60), cheap("b", range(4)))
    summary = await world.command("a b")
    people = [world.sandbox.add_person(f"p{n}") for n in range(5)]
    views = [
        await world.press(await world.press(summary, "Regressed", person=p), "Open", n % 4, p)
        for n, p in enumerate(people)
    ]
    # An edit that is under way must not be the last word.
    world.faults.add(Fault("chat.update", delay_s=0.3, times=2))
    marks = ["Real regression", *["Acceptable"] * 4]
    await asyncio.gather(
        *(world.press(v, mark, person=p) for v, mark, p in zip(views, marks, people, strict=True))
    )
    await world.settle()
    assert "3 acceptable, 1 real regression, nothing left" in text_of(world.now(summary))
    disputed = text_of(await first_item(world, summary))
    assert re.search("Real regression  p0.*Acceptable  p4", disputed)


async def test_the_tally_needs_no_chart(world):
    world.faults.add(Fault("files.getUploadURLExternal", error="file_uploads_disabled", times=9))
    await world.store(run("a"), run("b", failing=[1]))
    summary = await world.command("a b")
    await world.press(await first_item(world, summary), "Acceptable")
    await world.settle()
    assert "1 acceptable" in text_of(world.now(summary))


async def test_the_same_change_shows_its_earlier_mark(world):
    other = run("d", failing=[1])
    other["items"][1]["output"] = "Wrong in another way"
    await world.store(run("a"), run("b", failing=[1]), run("c", failing=[1, 2]), other)
    await world.press(await first_item(world, await world.command("a b")), "Acceptable")
    later = await world.command("a c")
    assert "Review:" not in text_of(later)
    listed = await world.press(later, "Regressed")
    assert text_of(listed).count("Acceptable before, by you") == 1
    assert "on the same change in another comparison" in text_of(await world.press(listed, "Open"))
    assert "by you" not in text_of(await world.press(await world.command("a d"), "Regressed"))


async def test_a_shared_item_opens_from_the_thread(world):
    await world.store(run("a"), run("b", failing=[7]))
    summary = await world.command("a b")
    shared = await world.reply_to(
        summary, world.you.press(await first_item(world, summary), "Share to the thread")
    )
    assert re.search("you shared q007.*Question 7.*regressed.*Reason 7", text_of(shared), re.S)
    assert "Wrong answer 7" in text_of(await world.press(await world.press(shared, "Open"), "Acceptable"))


async def test_a_click_on_a_deleted_run_is_explained(world):
    await world.store(run("a"), run("b", failing=[7]))
    summary = await world.command("a b")
    view = await first_item(world, summary)
    await world.api("DELETE", "/runs/r2")
    assert "r2 has been deleted" in text_of(await world.press(view, "Acceptable"))
    assert "r2 has been deleted" in text_of(await world.answer_to(world.you.press(summary, "Export")))


HOSTILE = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", " =1", "\t=1", "</pre><script>alert(1)</script>", 'a,"b"\nc']


async def test_the_export_holds_every_attempt_and_no_formula(world):
    after = [
        item(n, False, output=text, checks={"=x": False, "delta": -0.5}) for n, text in enumerate(HOSTILE)
    ]
    await world.store(run("a", 9), {"name": "=b", "items": [*after, after[0]]})
    summary = await world.command("a =b")
    await world.press(await first_item(world, summary), "Real regression")
    world.faults.add(Fault("files.completeUploadExternal", drop=True, after_effect=True))
    files = world.workspace.files_of(await world.reply_to(summary, world.you.press(summary, "Export")))
    table, page = files.values()
    rows = list(csv.DictReader(io.StringIO(table.decode("utf-8-sig"), newline="")))
    assert (*files, len(rows)) == ("a-vs--b.csv", "a-vs--b.html", 10)
    outputs = [row["'=b: output"] for row in rows if row["attempt"] == "1"]
    assert outputs == [*(f"'{text}" for text in HOSTILE[:6]), *HOSTILE[6:], ""]
    assert (rows[0]["a: cost"], rows[0]["'=b: check =x"], rows[-1]["'=b: status"]) == (
        "0.01",
        "failed",
        "not in this run",
    )
    assert rows[0]["'=b: review"].startswith("Real regression: you")
    assert b"<script>alert" not in page


async def test_the_export_holds_each_runs_own_question(world):
    await world.store(
        {"name": "a", "items": [item(0, expected="14 days"), *map(item, range(1, 5))]},
        {
            "name": "b",
            "items": [item(0, input="=Returns?", expected="30 days", tags=["new"]), *map(item, range(1, 6))],
        },
    )
    summary = await world.command("a b")
    table, _ = world.workspace.files_of(
        await world.reply_to(summary, world.you.press(summary, "Export"))
    ).values()
    rows = {row["id"]: row for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig"), newline=""))}
    assert [
        [rows["q000"][f"{run}{name}"] for name in ("input", "expected", "tags")] for run in ("", "a: ", "b: ")
    ] == [
        ["Question 0?", "14 days", ""],
        ["Question 0?", "14 days", ""],
        ["'=Returns?", "30 days", "new"],
    ]
    assert (rows["q005"]["a: input"], rows["q005"]["b: input"]) == ("", "Question 5?")


@pytest.mark.parametrize("stored", [False, True])
async def test_the_command_line_exports(tmp_path, stored):
    for one in (run("a", 3), run("b", 3, [1])):
        (tmp_path / f"{one['name']}.json").write_text(json.dumps(one))
    if stored:
        await run_command("import", "a.json", "b.json", cwd=tmp_path)
    names = ["a", "b"] if stored else ["a.json", "b.json"]
    assert (
        await run_command("compare", *names, "--csv", "x.csv", "--html", "x.html", cwd=tmp_path)
    ).code == 0
    assert (tmp_path / "x.csv").read_text("utf-8-sig").splitlines()[1].startswith("q001,1,Question 1?")
    assert "<ins>Wrong answer </ins>" in (tmp_path / "x.html").read_text()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_on_real_results_the_reason_for_the_worst_regression_is_two_clicks_away(world, corpus):
    """A crash's reason is its error. Some tools record no reason at all."""
    pairs = json.loads((corpus / "expected.json").read_text(encoding="utf-8"))["pairs"]
    by_tool = {pair["a"].partition("/")[0]: pair for pair in reversed(pairs) if pair["regressed"]}
    reasons = 0
    for tool in ("promptfoo", "inspect", "deepeval", "pydantic-evals", "langsmith"):
        contents = [(corpus / by_tool[tool][side].partition("#")[0]).read_bytes() for side in "ab"]
        summary = await world.command(" ".join(await world.store(*contents, project=tool)))
        opened = await first_item(world, summary)
        (worst,) = [one for one in read(contents[1])[0].items if shorten(one.id, 150) == title_of(opened)]
        for reason in filter(
            None, [worst.error, *(check.reason for check in worst.checks if check.passed is False)]
        ):
            assert one_line(reason)[:300] in one_line(text_of(opened)), tool
            reasons += 1
    assert reasons >= 5


async def test_two_quick_changes_in_a_list_both_show(world):
    tagged = run("b", failing=[1, 2])
    for one in tagged["items"]:
        one["tags"] = ["odd" if int(one["id"][1:]) % 2 else "even"]
    await world.store(run("a"), tagged)
    listed = await world.press(await world.command("a b"), "All items")
    world.faults.add(Fault("views.update", delay_s=0.5))
    await world.you.choose(listed, "Filter", "Regressed")
    await world.you.choose(listed, "Tag", "Tag: even")
    await world.workspace.until(lambda: listed_ids(world.you.modals[-1]) == ["q002"])
    assert (len(world.calls("views.update")), world.faults.pending) == (2, [])


async def test_the_second_of_two_quick_marks_is_the_one_shown(world):
    await world.store(run("a"), run("b", failing=[1]))
    view = await first_item(world, await world.command("a b"))
    world.faults.add(Fault("views.update", delay_s=0.5))
    await world.you.press(view, "Acceptable")
    await world.you.press(view, "Real regression")
    await world.workspace.until(lambda: "Real regression  you" in text_of(world.you.modals[-1]))
    await world.workspace.until(lambda: "Real regression, by you" in text_of(world.you.modals[0]))
    # The delayed update must not land last and overwrite it.
    await asyncio.sleep(0.6)
    assert "Real regression  you" in text_of(world.you.modals[-1])
    assert world.sql("select judgement from reviews") == [("regression",)]
