"""The slash command, through Bolt's routing."""

import asyncio
import re

import pytest

from bot.commands.arguments import Arguments
from bot.commands.dispatch import Command, corrected_text, parse
from bot.commands.table import NO_VERB, SUB_COMMANDS
from tests.support.runs import SAMPLES, item, run
from tests.support.world import block_of, buttons_of, table_of, text_of, title_of, versus


async def compared(world, text, channel=None):
    """The ids of the runs that a command compares."""
    message = await world.command(text, channel)
    assert "visible_to" not in message, message["text"]
    return [ids[-1] for heading in table_of(message)[0] if (ids := re.findall(r"(?m)^(r\d+)\b", heading))]


@pytest.mark.real_workers
async def test_summary_chart_and_thread(either_world):
    world = either_world
    world.workspace.timings.image_delay = 1.2
    await world.store(*((SAMPLES / f"{size}-model.jsonl").read_bytes() for size in ("large", "small")))
    message = await world.command("large-model small-model")

    assert title_of(message) == "⚠️ small-model is 78% cheaper and 58% faster. 2 items broke: review them"
    assert message["text"] == title_of(message)
    assert "Review before shipping  · Gate passed · Divergent · Medium confidence" in text_of(message)
    assert table_of(message)[1:] == [
        ["Percentage passed", "91.84% (45/49)", "91.49% (43/47)", "−0.35 pts · within noise"],
        ["Items passing", "82.61% (19/23)", "82.61% (19/23)", "0 pts"],
        ["Total errors", "0", "0", "0"],
        ["Total cost", "$2.0824", "$0.4538", "−78% · better"],
        ["Avg request duration", "16.961 s", "7.137 s", "−58% · better"],
        ["Total tokens", "1,277,185", "1,224,888", "−4%"],
        ["Total calls", "343", "329", "−4%"],
    ]
    assert buttons_of(message) == ["Regressed 2", "Improved 2", "Failed 6", "All items", "Explore chart"]

    image = block_of(message, "image")
    assert world.workspace.files[image["slack_file"]["id"]].data.startswith(b"\x89PNG")
    assert "78% cheaper" in image["alt_text"]
    assert block_of(world.calls("chat.postMessage")[0], "image")["slack_file"] == image["slack_file"]
    assert (len(world.calls("chat.postMessage")), world.calls("chat.update")) == (2, [])
    assert len(world.workspace.files) == 1

    (reply,) = world.channel.replies(message["ts"])
    assert re.search("Findings.*Recommendations.*Explore in the chart.*by rules", text_of(reply), re.S)


async def test_five_runs(world):
    await world.store(*(run(name, 60, range(10 * n)) for n, name in enumerate("abcde")))
    message = await world.command("a, b vs c d e")
    assert title_of(message) == "❌ e broke 40 of 60 items. Keep a"
    assert table_of(message)[1][1:3] == ["100.00%", "83.33%\n−16.7 pts · worse"]
    assert buttons_of(message) == ["Regressed 40", "Failed 40", "All items", "Explore chart"]


async def test_got_worse_comes_first_when_it_says_more(world):
    def checks(name, second):
        return {"name": name, "items": [item(0, checks={"a": False, "b": second})]}

    await world.store(checks("a", True), checks("b", False))
    assert buttons_of(await world.command("a b")) == ["Got worse 1", "Failed 1", "All items", "Explore chart"]


@pytest.mark.slow
async def test_every_way_of_naming_a_run(world):
    names = ["nightly", "Big Model", "nightly", "model.ai", "a&b--c", "r2"]
    await world.store(*(run(name, project="shop", commit=n) for n, name in enumerate(names)))
    await world.command("pin r1")
    for text, ids in {
        "nightly model.ai": ["r3", "r4"],
        "nightly~1 nightly": ["r1", "r3"],
        "“big model” R4": ["r2", "r4"],
        "shop/nightly SHOP/latest": ["r3", "r6"],
        "latest~1 latest": ["r5", "r6"],
        "r4~2 r2": ["r2", "r6"],
        "id:2 model.ai~1": ["r2", "r3"],
        "pinned a&b—c": ["r1", "r5"],
        "model.ai": ["r1", "r4"],
    }.items():
        assert await compared(world, text) == ids, text
    await world.command("unpin model.ai")
    assert await compared(world, "model.ai") == ["r3", "r4"]
    assert await compared(world, "r1") == ["r1"]


async def test_an_ambiguous_name_is_a_choice_unless_something_settles_it(world):
    await world.store(*(run(name, project=project) for project in ("shop", "blog") for name in "ab"))
    await world.store(run("only", project="shop"))
    assert await compared(world, "a only") == ["r1", "r5"]

    choice = await world.command("a b")
    assert (choice["visible_to"], buttons_of(choice)) == (world.you.id, ["r3 blog/a", "r1 shop/a"])
    summary = await world.answer_to(world.you.press(choice, "r3"))
    assert table_of(summary)[0][1:3] == ["a\nr3 · baseline", "b\nr4"]

    await world.command("subscribe shop")
    assert await compared(world, "a b") == ["r1", "r2"]


async def test_the_one_before_is_not_a_pull_requests_and_latest_keeps_to_the_series(world):
    await world.store(
        run("nightly"), run("nightly", branch="fix"), run("nightly", commit="c"), run("x", project="shop")
    )
    await world.command("subscribe shop")
    assert await compared(world, "nightly~1 nightly") == ["r1", "r3"]
    assert await compared(world, "r1 latest") == ["r1", "r3"]


async def test_letter_case_is_forgiven_only_when_unambiguous(world):
    await world.store(run("Base"), run("BASE"), run("new"))
    assert await compared(world, "Base NEW") == ["r1", "r3"]
    assert "could be 2 runs" in await world.refusal("base new")


async def test_a_typo_offers_near_names(either_world):
    world = either_world
    await world.store(run("baseline"), run("candidate two"))
    reply = await world.command("baseline canddiate-two")
    assert "Did you mean candidate two?" in text_of(reply)
    assert versus(await world.answer_to(world.you.press(reply, "candidate"))) == "candidate two vs baseline"


async def test_mistakes_get_a_private_reply_with_the_cause(world):
    assert "No runs are stored yet" in await world.refusal("a b")
    await world.store(run("a"), run("pr", branch="fix"), {"name": "other", "items": [{"id": "x"}]})
    await world.store(run("busy", 7, status="running"), run("void", 0, status="failed"))
    for text, cause in {
        "a zzz": "no run called “zzz”. Recent runs are busy, void and other. See /compare list",
        "a busy": "busy (r4) is still running, with 7 items in so far",
        "a r1": "a (r1) is named twice",
        "a b c d e f": "6 runs, and at most 5",
        "a other": "no item in common",
        "a~1 a": "has 0 earlier runs",
        "pinned a": "No run is pinned for default",
        "pin": "Name the run",
        "pin pr": "cannot be the baseline",
        "pin void": "has no items",
        "unpin a": "nothing changed",
        "list shop": "There are runs of default",
        "subscribe": "Name the project",
        "subscribe default daily": "“daily” is not an option",
        "unsubscribe default": "not subscribed",
        "a " + "9" * 3000: "no run called",
        "a r99999999999999999999": "no run called",
    }.items():
        assert cause in await world.refusal(text), text
    assert world.channel.posts == []


async def test_list_and_help_use_the_workspaces_runs(world):
    await world.store(
        run("old", project="my shop"), run("new one", failing=[1], project="my shop", branch="main")
    )
    await world.store(run("elsewhere", project="blog", status="stopped"))
    await world.command("pin old")
    everything = await world.refusal("list")
    assert re.search(
        r"r3 +elsewhere +\(stopped\).*r2 +new one.*96.67% passed · branch main.*r1 +old +\(pinned\)",
        everything,
    )
    assert "elsewhere" not in await world.refusal("list My Shop")

    await world.command('subscribe "my shop"')
    help_text = await world.refusal("help")
    assert "/compare old r2" in help_text
    assert '/compare subscribe "my shop"' in help_text


async def test_a_run_is_pinned_from_the_summarys_menu(world):
    await world.store(run("a"), run("b"), run("c"), run("d"))
    note = await world.answer_to(world.you.press(await world.command("a b"), "Pin b"))
    assert text_of(note) == "you pinned b (r2) as the baseline of default."
    assert await compared(world, "d") == ["r2", "r4"]


async def test_the_bot_joins_a_public_channel_and_asks_into_a_private_one(world):
    await world.store(run("a"), run("b"))
    public = world.workspace.add_channel("open", has_bot=False)
    assert await compared(world, "a b", public) == ["r1", "r2"]

    private = world.workspace.add_channel("secret", "private", has_bot=False)
    hint = await world.refusal("a b", private)
    assert "/invite @runcompare" in hint
    assert "b shows no change beyond noise" in hint
    await world.you.say(private, "/invite @runcompare")
    assert await compared(world, "a b", private) == ["r1", "r2"]


async def test_a_command_delivered_twice_posts_once(world):
    await world.store(run("a"), run("b"))
    payload = world.you.command_payload(world.channel, "/compare", "a b")
    await asyncio.gather(*(world.you.send_command(world.channel, payload) for _ in range(2)))
    await world.settle()
    assert len(world.channel.posts) == 1


async def test_a_busy_database_does_not_cost_the_acknowledgement(world):
    await world.store(run("a"), run("b"))
    async with world.context.database.write():
        await world.you.say(world.channel, "/compare a b")
        assert world.channel.messages == []
    await world.workspace.until(lambda: world.channel.posts)


@pytest.mark.parametrize(
    "damage",
    [
        "update contents set columns = (select substr(columns, 1, 9) from contents limit 1)",
        "update runs set totals = '7'",
    ],
)
async def test_a_fault_of_ours_gets_an_id_that_is_in_the_log(world, caplog, damage):
    await world.store(run("a"), run("b"))
    world.sql(damage)
    (fault_id,) = re.findall(r"fault (\w{8})", await world.refusal("a b"))
    assert [bool(record.exc_info) for record in caplog.records if fault_id in record.getMessage()] == [True]


async def test_the_command_can_be_renamed(idle_world):
    await idle_world.start(runcompare_command="/evals")
    reply = await idle_world.answer_to(idle_world.you.say(idle_world.channel, "/evals help"))
    assert "/evals run-a run-b" in text_of(reply)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a vs. b,c", ["a", "b", "c"]),
        ("<http://model.ai|model.ai>\xa0<mailto:a@b.co|a@b.co>", ["model.ai", "a@b.co"]),
        ("&amp;lt; &lt;b&gt;", ["&lt;", "<b>"]),
        ("`a` `b c`", ["a", "b c"]),
        ("`a b`", ["a", "b"]),
        ("‘a, b’ it's", ["a, b", "it's"]),
        ('"a b', ["a", "b"]),
        ('"list" "vs" b', ["list", "vs", "b"]),
    ],
)
def test_text_as_slack_sends_it(text, names):
    assert parse(text, "/compare") == Command(NO_VERB, Arguments(names))


@pytest.mark.parametrize("name", ["a b", 'say "hi" now', "it's <b>&", "list"])
@pytest.mark.parametrize("others", [[], ["y"]])
def test_a_corrected_command_parses_back(name, others):
    text = corrected_text(Command(NO_VERB, Arguments(["x", *others])), "x", name)
    assert parse(text, "/compare") == Command(NO_VERB, Arguments([name, *others]))


@pytest.mark.parametrize("verb", [verb for verb in SUB_COMMANDS if verb != NO_VERB])
def test_a_verb_is_a_run_name_only_in_quotes(verb):
    assert parse(f"{verb.upper()} a", "/compare").verb == verb
    assert parse(f'"{verb}" a', "/compare") == Command(NO_VERB, Arguments([verb, "a"]))


async def test_the_help_and_the_usage_hint_name_the_sub_commands(world):
    help_text = await world.refusal("help")
    assert [verb for verb in SUB_COMMANDS if verb not in help_text] == ["help"]
    hint = world.workspace.commands["/compare"]["usage_hint"].split(" | ")
    assert (hint[0], hint[-1]) == ("run-a run-b", "help")
    assert hint[1:-1] == re.findall(r"/compare (?!run-)(\w+)", help_text)


async def test_no_change_in_errors_is_not_a_second_zero(world):
    broken = {"name": "c", "items": [item(0, error="HTTP 500"), *map(item, range(1, 30))]}
    await world.store(run("a"), run("b"), broken)
    (errors,) = [row for row in table_of(await world.command("a b c")) if row[0] == "Total errors"]
    assert (errors[1:3], errors[3][:4]) == (["0", "0"], "1\n+1")
