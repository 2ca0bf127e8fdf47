"""Questions in a comparison's thread, answered without a model."""

import pytest

from sandbox.faults import Fault
from tests.support.load_runs import regression, table
from tests.support.questions import ask, mention, shop, shop_summary
from tests.support.runs import item, run
from tests.support.world import buttons_of, listed_ids, text_of, versus

pytestmark = pytest.mark.long

NOT_UNDERSTOOD = "runcompare did not understand that, or this comparison does not hold the answer."
ANSWERS = {
    "why did it get worse?": "all 12 “refunds” items broke",
    "Which items broke?": "12 items broke in new: q000, q001,",
    "list the items that failed": "12 items failed in new",
    "what got fixed": "No item got fixed in new.",
    "why did it get slower?": "The largest rises in an item's duration in new: q059 (1.400 s to 9.000 s).",
    "is it more expensive?": "Total cost: $0.6600 in old, $0.6600 in new",
    "what about shipping?": "Of 48 items tagged “shipping”, 0 broke in new, 0 got fixed, and 0 fail",
    "and the refund ones?": "Of 12 items tagged “refunds”, 12 broke in new",
    "how is the correct check doing?": "The check “correct” got worse on 12 items in new, and better on 0.",
    "q003": "q003 regressed in new: failed “correct” (Reason 3). It took 1.300 s and $0.0100. Output: “You",
    "what changed in the config?": "temperature from “0” to “0.7”",
    "can we ship it?": "Do not ship. Gate failed. Divergent.",
    "which answers mention “14 days”?": "A search for “14 days” finds 12 items, of which 12 broke in new",
    "thanks, but any errors?": "No item ended in an error in new.",
    "which items failed in old?": "No item failed in old.",
    "which is the slowest item?": "The highest duration in new: q059 (9.000 s),",
    "did shipping get slower?": "Their mean duration: ",
    "which items failed the correct check?": "“correct” fails on 12 items in new: q000,",
    "why did q999 fail?": "No item is called “q999”.",
    "what happened on item 61?": "No item is called “61”.",
    "should we roll back?": "Do not ship.",
    "which tag is worst?": "The tag “refunds” in new",
    "which answers don't mention “14 days”?": NOT_UNDERSTOOD,
    "what broke apart from refunds?": NOT_UNDERSTOOD,
    "which still fail in both?": NOT_UNDERSTOOD,
    "help me see why it broke": "all 12 “refunds” items broke",
}


async def test_the_common_questions(world):
    summary = await shop_summary(world)
    for question, expected in ANSWERS.items():
        reply = await ask(world, summary, question)
        assert expected in text_of(reply), question
        assert ("visible_to" in reply, "with no AI" in text_of(reply)) == (False, True)


async def test_a_question_that_the_data_cannot_answer_is_told_so(world):
    reply = await ask(world, await shop_summary(world), "who wrote the billing service?")
    assert text_of(reply).startswith(NOT_UNDERSTOOD + " You can ask why")


async def test_a_follow_up_keeps_its_subject_and_items_have_buttons(world):
    summary = await shop_summary(world)
    await ask(world, summary, "what about q003?")
    reply = await ask(world, summary, "why?")
    assert ("(Reason 3)" in text_of(reply), buttons_of(reply)) == (True, ["q003", "Ask more"])
    assert "Question 3?" in text_of(await world.press(reply, "q003"))
    world.you.close_modal(everything=True)
    tagged = await world.press(await ask(world, summary, "and shipping?"), "Items of shipping")
    assert listed_ids(tagged)[0] == "q012"


async def test_a_bare_why_keeps_the_topic(world):
    summary = await shop_summary(world)
    await ask(world, summary, "is it slower?")
    assert "The largest rises in an item's duration" in text_of(await ask(world, summary, "why?"))


async def test_with_several_candidates_the_answer_is_of_the_run_that_is_named_or_of_each(world):
    failing = {"base": range(10), "alpha": range(30), "beta": (), "delta": [*range(10), 70, 71]}
    await world.store(*(run(name, 80, items) for name, items in failing.items()))
    summary = await world.command(" ".join(failing))
    reply = await ask(world, summary, "what broke in delta?")
    assert text_of(reply).startswith("2 items broke in delta: q070 and q071.")
    assert listed_ids(await world.press(reply, "Regressed")) == ["q070", "q071"]
    assert "In delta" in text_of(await ask(world, summary, "why?"))
    assert "10 items got fixed in beta" in text_of(await ask(world, summary, "which items improved?"))
    assert "for beta alone: pass." in text_of(await ask(world, summary, "can we ship beta?"))


async def test_runs_with_only_scores(world):
    for name, score in (("a", 0.5), ("b", 0.8)):
        items = [item(n, checks={"relevance": score + n % 3 / 100}) for n in range(30)]
        await world.store({"name": name, "items": items})
    summary = await world.command("a b")
    for question, expected in {
        "what improved?": "30 items got better in b",
        "how many failed?": "b does not record whether an item passed or failed.",
        "what about relevance?": "relevance score 0.510 to 0.810",
    }.items():
        assert expected in text_of(await ask(world, summary, question))


async def test_since_when(world):
    await world.store(*(shop(f"n{n}", broken=n > 4, dataset="faq") for n in range(1, 8)))
    reply = await ask(world, await world.command("n1 n7"), "since when is it like this?")
    assert "Pass rate fell 20.0 points at n5 (r5), from 100.00% to 80.00%" in text_of(reply)


async def test_commands_stay_commands(world):
    summary = await shop_summary(world)
    assert versus(await ask(world, summary, "could you compare new with old?")) == "old vs new"
    assert "There is no run called “neww”" in text_of(await ask(world, summary, "old neww"))
    assert "Recent runs" in text_of(await ask(world, summary, "list"))
    assert "You're welcome" in text_of(await ask(world, summary, "thanks!"))
    # The thread's newest comparison is the one that is meant.
    assert "12 items got fixed in old" in text_of(await ask(world, summary, "which items improved?"))


async def test_the_ask_button(world):
    summary = await shop_summary(world)
    form = await world.press(world.thread(summary)[0], "Ask")
    await world.you.type(form, "Your question", "Which <!channel> items broke?")
    reply = await world.reply_to(summary, world.you.submit())
    assert text_of(reply).startswith("you asked: Which <!channel> items broke? 12 items broke in new")


async def test_a_request_of_a_load_test(world):
    await world.store(table(), name="a")
    await world.store(regression(), name="b")
    summary = await world.command("a b")
    reply = await ask(world, summary, "what about checkout?")
    assert "Errors of “checkout” in b: “HTTP 503” (" in text_of(reply)
    assert "checkout" in text_of(await world.press(reply, "checkout"))
    assert "whole of b: “search” (" in text_of(await ask(world, summary, "which request is slowest?"))
    assert " from 2 min 30 s" in text_of(await ask(world, summary, "when did the errors start?"))
    assert "“search” is slower" in text_of(await ask(world, summary, "why did it get slower?"))


async def test_a_limited_project_is_not_discussed_elsewhere(world):
    summary = await shop_summary(world)
    await world.configure('[projects.shop]\nchannels = ["C0ELSEWHERE"]')
    reply = await ask(world, summary, "which items broke?")
    assert (reply["visible_to"], "limited to other channels" in text_of(reply)) == (world.you.id, True)


async def test_a_deleted_run_and_a_single_run(world):
    summary = await shop_summary(world)
    await world.api("DELETE", "/runs/r2")
    assert "r2 has been deleted" in text_of(await ask(world, summary, "which items broke?"))
    await world.store(run("alone", project="other"))
    assert "is of one run" in text_of(await ask(world, await world.command("alone"), "why is that so?"))


async def test_an_answer_is_posted_once_although_slack_loses_the_reply(world):
    summary = await shop_summary(world)
    world.faults.add(Fault("chat.postMessage", drop=True, after_effect=True))
    await mention(world, summary, "which items broke?")
    await world.settle()
    assert sum("12 items broke in new:" in one["text"] for one in world.thread(summary)) == 1
