"""Steps, context and links in the item view and the export, and an edited prompt in the thread."""

import json

import pytest

from bot.analysis.evals.steps import align
from sandbox.blockkit import walk
from storage.model.runs import Item, Step
from tests.bot.comparisons.test_browse import HOSTILE
from tests.support.agents import ANSWER, SKIPS, USUAL, agent_run, tool
from tests.support.runs import jsonl
from tests.support.world import buttons_of, text_of

LINK = "https://traces.example.com/1"


def aligned(before, after):
    """Each word is a step: a tool's name and input, or what the model said after a colon."""

    def attempt(text):
        words = (word.partition(":") for word in text.split())
        return Item(
            "", steps=tuple(Step("tool", a, b) if a else Step("model", output=b) for a, _, b in words)
        )

    pairs, parting = align(attempt(before), attempt(after))
    return "".join("=" if p.same else "~" if all(p) else "-" if p.before else "+" for p in pairs), parting


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("a b :x", "a b :x", ("===", None)),
        (":x a b :y", ":z a :y", ("~=-=", 2)),
        ("a:1 a:2 a:3", "a:2 a:4", ("-=~", 0)),
        ("a :x", "a :y", ("=~", 1)),
        ("a", "b", ("-+", 0)),
        ("", "a", ("+", 0)),
    ],
)
def test_steps_are_aligned_and_a_models_wording_is_the_last_place_to_part(before, after, expected):
    assert aligned(before, after) == expected


async def first_regressed(world, names="a b"):
    return await world.press(await world.press(await world.command(names), "Regressed"), "Open")


@pytest.mark.both_databases
async def test_a_trace_is_stored_apart_shown_with_its_item_and_deleted_with_its_run(world):
    await world.store(agent_run("a"))
    await world.upload(b"", name="b", status="running")
    items = agent_run("b", range(12), **SKIPS, context=["Rules.", "Archive."], link=LINK)["items"]
    for key, chunk in enumerate((items[:5], items[5:])):
        await world.api("PUT", f"/runs/r2/items/{key}", data=jsonl(chunk))
    await world.api("POST", "/runs/r2/complete")
    assert world.sql("select count(*) from item_texts where json like '%search%'") == [(0,)]

    view = await first_regressed(world)
    assert "First difference, at step 2: only a calls “lookup”." in text_of(view)
    assert "Only in b:  Archive. Only in a:  Prices. In both:  Rules." in text_of(view)
    assert [node["url"] for node in walk(view["blocks"]) if "url" in node] == [LINK]
    await world.you.press(view, "Open trace")
    assert "▶ 2. Tool lookup   only in a input: in" in text_of(await world.press(view, "Steps in full"))

    await world.api("DELETE", "/runs/r2")
    assert world.sql("select count(*) from item_traces") == [(60,)]


@pytest.mark.slow
async def test_five_runs_with_megabytes_of_hostile_steps_fit_in_slack(world):
    def large(name, failing):
        steps = [
            tool(HOSTILE, "😀" * 2000, HOSTILE * 50 + name * (n > 90), error=HOSTILE) for n in range(300)
        ]
        usual = {"steps": steps, "context": [f"{name}{n}{HOSTILE}" * 40 for n in range(80)], "link": LINK}
        return agent_run(name, failing, size=1, usual=usual)

    await world.store(large("a", ()), *(large(name, [0]) for name in "bcde"))
    view = await first_regressed(world, "a b c d e")
    assert "at step 92:" in text_of(view)
    assert "Only the first 200 steps are kept. Steps 90 to 94 of 200" in text_of(view)
    assert "page 2 of 38" in text_of(await world.press(await world.press(view, "Steps in full"), "Next page"))


async def test_steps_that_one_run_lacks_stand_alone(world):
    await world.store(agent_run("a", usual={}), agent_run("b", [0]), agent_run("c", [0], usual={}))
    for names in ("a b", "b c", "a c"):
        view = await world.press(await world.press(await world.command(names), "All items"), "Open")
        assert (text_of(view).count("2. Tool lookup"), "difference" in text_of(view)) == ("b" in names, False)
        assert ("Steps in full" in buttons_of(view)) == ("b" in names)
        world.you.close_modal(everything=True)


async def test_the_thread_shows_an_edited_prompt_once_as_a_diff(world):
    prompt = "You work for a shop, and answer its customers.\nYou {} look up the order first. " + HOSTILE
    await world.store(
        agent_run("a") | {"config": {"prompt": prompt.format("must")}},
        agent_run("b", range(12), steps=[tool(HOSTILE), *USUAL["steps"]])
        | {"config": {"prompt": prompt.format("never")}},
    )
    (reply,) = world.thread(await world.command("a b"))
    styles = {node["text"]: node.get("style") for node in walk(reply["blocks"]) if node.get("type") == "text"}
    assert (styles["must"], styles["never"]) == ({"strike": True}, {"bold": True})
    assert (text_of(reply).count("Edited prompt"), "began calling “<!channel>" in text_of(reply)) == (1, True)


async def test_the_export_keeps_a_traces_text_as_text(world):
    markup = "<img src=x onerror=alert(1)>"
    changed = {
        "steps": [tool(markup, markup, markup), ANSWER],
        "context": [markup],
        "link": 'https://a.example/"x',
    }
    runs = agent_run("a"), agent_run("b", range(12), **changed)
    for one, prompt in zip(
        runs, ("Be brief and polite to every customer of the shop.", markup * 2), strict=True
    ):
        (world.folder / one["name"]).write_text(json.dumps(one | {"config": {"prompt": prompt}}))
    await world.cli("compare", "a", "b", "--html", "page.html")
    page = (world.folder / "page.html").read_text(encoding="utf-8")
    assert ("<img src=x" in page, page.count('class="parting"')) == (False, 12)
    assert 'href="https://a.example/&#34;x"' in page


async def test_slacks_export_has_the_steps(world):
    await world.store(agent_run("a"), agent_run("b", range(12), **SKIPS))
    summary = await world.command("a b")
    reply = await world.reply_to(summary, world.you.press(summary, "Export as CSV and HTML"))
    page = next(world.workspace.files[one["id"]] for one in reply["files"] if one["name"].endswith(".html"))
    assert page.data.decode().count("only a calls “lookup”") == 12
