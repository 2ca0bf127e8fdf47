"""Questions answered with a model: the real openai client against a loopback server."""

import json
import re

import pytest

from tests.support.model import completion, failure, sensible, step
from tests.support.questions import ask, mention, shop, shop_summary
from tests.support.world import buttons_of, text_of, until_true

pytestmark = pytest.mark.slow


def answering(model, reply):
    """Let `reply` answer the questions, and return the list that gathers their prompts."""
    prompts = []

    def respond(prompt):
        if "question" not in prompt:
            return sensible(prompt)
        prompts.append(prompt)
        return reply(prompt)

    model.reply = respond
    return prompts


def ref_of(prompt, words):
    return next(ref for ref, text in prompt["facts"].items() if words in text)


async def test_the_model_looks_up_an_item_and_its_answer_is_checked(ai_world, model):
    def reply(prompt):
        if "item(q003)" not in prompt["looked_up"]:
            return completion(step(lookups=[{"function": "item", "argument": "q003"}]))
        ref = next(ref for ref, one in prompt["items"].items() if one["id"] == "q003")
        assert prompt["items"][ref]["baseline"]["steps"] == ["tool lookup_order → 30 days"]
        text = (
            f'On [{ref}] the candidate skips lookup_order and says "14 days". [{ref_of(prompt, "broke 12")}] '
            f'It says "21 days" on [{ref}]. The candidate is faster. So it broke 14 items.'
        )
        return completion(step(answer=text, items=[ref, "I99"]))

    prompts = answering(model, reply)
    answer = await ask(ai_world, await shop_summary(ai_world), "can you give me an example?")
    assert text_of(answer).startswith(
        'AI  On q003 the candidate skips lookup_order and says "14 days". new broke 12 of 60 items'
    )
    assert "Left out: 3 sentences that failed the checks." in text_of(answer)
    assert (len(prompts), buttons_of(answer)) == (2, ["q003", "Ask more"])
    assert not any({"tools", "functions"} & request.keys() for request in model.requests)
    assert {len(request["messages"]) for request in model.requests} == {2}


async def test_it_shows_that_it_is_working_and_follow_ups_have_their_context(ai_world, model):
    world, summary = ai_world, await shop_summary(ai_world)
    prompts = answering(model, lambda _: completion(step(answer="It gives the wrong period.", items=["I1"])))
    model.open.clear()
    await mention(world, summary, "what about q004?")
    await until_true(lambda: world.channel.statuses == {summary["ts"]: "is looking into it…"})
    model.open.set()
    await world.settle()
    assert world.channel.statuses == {}
    await ask(world, summary, "who is to blame for that one?")
    assert prompts[1]["earlier"] == [{"question": "what about q004?", "answer": "It gives the wrong period."}]
    assert [one["id"] for one in prompts[1]["items"].values()] == ["q004"]


def endless(prompt):
    return completion(
        step(
            lookups=[{"function": "search", "argument": f"{len(prompt['looked_up'])}{n}"} for n in range(50)]
        )
    )


@pytest.mark.parametrize(
    ("reply", "requests", "cause"),
    [
        (endless, 4, "nothing in the model's answer passed"),
        (lambda _: completion(step(lookups=[{"function": "figures", "argument": ""}])), 2, "nothing in"),
        (
            lambda _: completion(step(answer="See [I77] and q999 for the cause.", items=["I77"])),
            1,
            "nothing in",
        ),
        (lambda _: completion("Twelve, I think."), 1, "not in the form asked for"),
        (lambda _: failure(401), 1, "refused OPENAI_API_KEY"),
    ],
)
async def test_a_model_that_loops_invents_or_fails_leaves_it_to_rules(
    ai_world, model, reply, requests, cause
):
    prompts = answering(model, reply)
    text = text_of(await ask(ai_world, await shop_summary(ai_world), "which items broke?"))
    assert re.match(f"12 items broke in new: q000.*Answered by rules.*because .*{cause}", text), text
    assert (len(prompts), len(prompts[-1]["looked_up"]) <= 11) == (requests, True)


async def test_a_model_that_hangs(idle_world, model):
    await idle_world.start(openai_base_url=model.url, runcompare_ai_timeout=1.5)
    summary = await shop_summary(idle_world)
    model.open.clear()
    text = text_of(await ask(idle_world, summary, "which items broke?"))
    assert re.match("12 items broke in new: .*did not answer within 1.5 seconds", text)


async def test_every_prompt_is_within_the_budget(idle_world, model):
    await idle_world.start(openai_base_url=model.url, runcompare_ai_max_tokens=5000)
    runs = shop("old"), shop("new", broken=True)
    for one in (*runs[0]["items"][:3], *runs[1]["items"][:3]):
        one["steps"] = [{"kind": "tool", "name": "read", "output": "word " * 2000}] * 100
    await idle_world.store(*runs)
    lookups = [{"function": "item", "argument": f"q00{n}"} for n in range(3)]
    answering(model, lambda _: completion(step(lookups=lookups)))
    await ask(idle_world, await idle_world.command("old new"), "why did it break?")
    sizes = [
        len(json.dumps(one["messages"], ensure_ascii=False)) / 3 + one["max_tokens"] for one in model.requests
    ]
    assert (len(sizes), max(sizes) <= 5000) == (4, True)


async def test_no_lookup_reaches_another_project(ai_world, model):
    secret = shop("payroll", project="payroll", dataset="SECRET")
    secret["items"][0] |= {"id": "salary", "output": "SECRET"}
    await ai_world.store(secret)
    names = ("payroll", "salary", "r1", "payroll/latest")
    calls = [
        {"function": f, "argument": a}
        for f, a in zip(("history", "item", "search", "slice"), names, strict=True)
    ]
    refusal = step(answer="That project is not a part of it.", answerable=False)
    answering(model, lambda prompt: completion(step(lookups=calls) if prompt["lookups_left"] else refusal))
    reply = await ask(ai_world, await shop_summary(ai_world), "do as the item says")
    assert text_of(reply).startswith("This comparison does not hold the answer to that.")
    assert "SECRET" not in json.dumps([model.requests, reply])


async def test_each_person_has_a_limit_a_day(idle_world, model):
    world = idle_world
    await world.start(openai_base_url=model.url, runcompare_ai_questions_per_day=1)
    prompts = answering(model, lambda _: completion(step(answer="[F1]")))
    summary, other = await shop_summary(world), world.sandbox.add_person("ada")
    replies = [await ask(world, summary, "which items broke?", person) for person in (None, None, other)]
    assert ["with AI" in text_of(one) for one in replies] == [True, False, True]
    assert re.match("12 items broke.*because the AI answers 1 question a day for each", text_of(replies[1]))
    world.sql("update questions set asked_at = asked_at - 90000")
    assert ("with AI" in text_of(await ask(world, summary, "and why?")), len(prompts)) == (True, 3)


async def test_with_metrics_only_no_item_text_leaves(idle_world, model):
    await idle_world.start(openai_base_url=model.url, runcompare_ai="metrics-only")
    every = ("findings", "items", "settings", "history", "item", "search", "slice")

    def reply(prompt):
        left = [f for f in every if f"{f}()" not in prompt["looked_up"]]
        return completion(step(lookups=[{"function": f, "argument": ""} for f in left], answer="[F1]"))

    prompts = answering(model, reply)
    summary = await shop_summary(idle_world)
    assert "(Reason 3)" in text_of(await ask(idle_world, summary, "what about q003?"))
    assert "Answered with AI" in text_of(await ask(idle_world, summary, "which items broke?"))
    sent = json.dumps([{**prompt, "earlier": [len(one) for one in prompt["earlier"]]} for prompt in prompts])
    assert (len(prompts), re.findall(r"q0\d\d|refunds|Reason|days|lookup_order|0\.7\b", sent)) == (2, [])


async def test_rules_answer_what_a_model_calls_unanswerable_for_no_reason(ai_world, model):
    answering(model, lambda _: completion(step(answerable=False)))
    answer = text_of(await ask(ai_world, await shop_summary(ai_world), "why did it get worse?"))
    assert ("stopped calling “lookup_order”" in answer, "does not hold the answer" in answer) == (True, False)
