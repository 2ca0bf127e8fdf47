"""Commands in everyday words, names without quotes, and unpinning by project."""

import pytest

from tests.bot.commands.test_commands import compared
from tests.support.runs import run
from tests.support.world import buttons_of, table_of, text_of, versus

pytestmark = pytest.mark.long


async def test_everyday_words_around_names_are_passed_over(world):
    await world.store(run("a"), run("b"), run("c"))
    for text, ids in {
        "compare a b": ["r1", "r2"],
        "a and b": ["r1", "r2"],
        "Hi, can you please compare run b with a?": ["r2", "r1"],
        "a versus b & c, thanks! :pray:": ["r1", "r2", "r3"],
        "show me the diff between a and c.": ["r1", "r3"],
        "compare c": ["r2", "r3"],
    }.items():
        assert await compared(world, text) == ids, text
    assert "Recent runs" in await world.refusal("show list")


async def test_a_word_that_may_be_a_name_is_never_passed_over(world):
    await world.store(run("a"), run("b"), run("and"))
    assert await compared(world, "a and b") == ["r1", "r3", "r2"]
    for text, missing in {
        "a run": "run",
        "good b": "good",
        'a "with" b': "with",
        "a with zzz": "zzz",
    }.items():
        assert f"no run called “{missing}”" in await world.refusal(text), text


async def test_conversation_gets_help(world):
    await world.store(run("nightly"), run("tuned"))
    for text in (
        "hello",
        "Good morning!",
        "compare",
        "help?",
        "what can you do?",
        "how did it go last night then",
    ):
        reply = await world.refusal(text)
        assert ("/compare nightly tuned" in reply, "no run called" in reply) == (True, False), text
    for text in ("thanks", "Thanks a lot for that", "ok, thank you very much :tada:"):
        assert (await world.refusal(text)).startswith("You're welcome"), text
    reply = await world.refusal("zzz")
    assert ("no run called “zzz”" in reply, "/compare nightly tuned" in reply) == (True, True)

    question = await world.command("is nightly any better than tuned?")
    assert (question["visible_to"], buttons_of(question)) == (world.you.id, ["Compare “nightly” and “tuned”"])
    assert versus(await world.answer_to(world.you.press(question, "Compare"))) == "tuned vs nightly"


async def test_names_with_spaces_need_no_quotes(world):
    await world.store(
        *(run(name, project="my shop") for name in ("big model", "mini model", "mini model v2"))
    )
    for text, ids in {
        "big model mini model": ["r1", "r2"],
        "compare Big Model and mini model v2": ["r1", "r3"],
        "my shop/big model vs mini model v2~1": ["r1", "r2"],
        "mini model": ["r1", "r2"],
    }.items():
        assert await compared(world, text) == ids, text
    for text in ("big model+mini model r3", "big model + mini model and r3"):
        assert table_of(await world.command(text))[0][1].startswith("big model+mini model"), text
    for text in ("big modle mini model", "big mini model"):
        corrected = await world.answer_to(world.you.press(await world.command(text), "big model"))
        assert versus(corrected) == "mini model vs big model", text


async def test_words_that_fit_two_sets_of_runs_are_a_choice(world):
    await world.store(*map(run, ("gpt", "gpt 4", "4 mini", "mini")))
    choice = await world.command("gpt 4 mini")
    assert sorted(buttons_of(choice)) == ["Compare “gpt 4” and “mini”", "Compare “gpt” and “4 mini”"]
    summary = await world.answer_to(world.you.press(choice, "Compare “gpt 4”"))
    assert versus(summary) == "mini vs gpt 4"


async def test_a_project_or_a_dataset_names_its_pin(world):
    await world.store(*(run(name, project="shop", dataset=name[:-1]) for name in ("faq1", "cart1", "tax1")))
    assert "No run is pinned for shop" in await world.refusal("unpin shop")
    for name in ("faq1", "cart1", "tax1"):
        await world.command(f"pin {name}")
    choice = await world.command("unpin shop")
    assert "has 3 pinned runs" in text_of(choice)
    assert "unpinned tax1" in text_of(await world.answer_to(world.you.press(choice, "shop · tax")))
    assert "unpinned faq1" in text_of(await world.command("unpin shop/faq"))
    assert "unpinned cart1" in text_of(await world.command("unpin SHOP"))


async def test_a_project_in_place_of_a_run_offers_its_runs(world):
    await world.store(run("a", project="shop"), run("b", project="shop"))
    choice = await world.command("pin shop")
    assert ("“shop” is a project" in text_of(choice), buttons_of(choice)) == (True, ["r2 b", "r1 a"])
    assert "pinned a (r1)" in text_of(await world.answer_to(world.you.press(choice, "r1")))
    assert buttons_of(await world.command("shop")) == ["r2 b", "r1 a"]


@pytest.mark.parametrize(
    ("text", "answer"), [("pin a", "Pinned a (r1)"), ("subscribe default", "Subscribed this channel")]
)
async def test_the_answer_to_a_mention_names_no_stranger(world, text, answer):
    await world.store(run("a"))
    mention = await world.you.say(world.channel, f"@runcompare {text}")
    (reply,) = await world.workspace.until(lambda: world.thread(mention))
    assert text_of(reply).startswith(answer)
