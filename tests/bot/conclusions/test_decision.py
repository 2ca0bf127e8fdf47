"""One decision, from which Slack, the terminal and the JSON all speak."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from bot.analysis.policy import Policy
from bot.analysis.run_names import labels_for
from bot.comparisons import process_calls
from bot.comparisons.process_calls import Inputs
from bot.conclusions import gate
from bot.conclusions.decision import decide
from bot.findings.rules import write_report
from bot.views.api_json import report_json
from storage.model.exemptions import NO_EXEMPTIONS, Acceptance, Exemptions, Mute
from storage.model.runs import Run
from tests.support import load_runs
from tests.support.runs import compare, first_line, item, measured, run
from tests.support.world import text_of


def system(name, size=100, failing=(), cost=1.0, time=1.0, errors=0, **labels):
    fields = {"cost": cost, "duration_s": time}
    items = [
        item(
            n, n not in failing, error="Boom" if n >= size - errors else None, tags=[f"t{n // 12}"], **fields
        )
        for n in range(size)
    ]
    return {"name": name, "items": items, **labels}


@pytest.mark.parametrize(
    ("base", "cand", "status", "text"),
    [
        ({}, {"failing": range(19)}, "worse", "❌ b broke 19 of 100 items, including all 12 “t0” items"),
        ({}, {"failing": range(8)}, "worse", "❌ b broke 8 of 100 items, all on “t0”"),
        ({}, {"cost": 2, "time": 3}, "worse", "❌ b costs 100% more and is 200% slower. No item broke"),
        ({}, {"failing": [0, 20, 40, 60, 80]}, "review", "⚠️ b broke 5 of 100 items, which may be noise"),
        ({}, {"cost": 0.5, "failing": [0]}, "review", "⚠️ b is 50% cheaper. 1 item broke: review it"),
        (
            {"failing": range(12)},
            {},
            "better",
            "✅ b passes 12 more of 100 items (none got worse)",
        ),
        ({}, {"cost": 0.5}, "better", "✅ b is 50% cheaper. No item broke"),
        (
            {"failing": range(4)},
            {"failing": [20, 40, 60]},
            "same",
            "✅ b shows no change beyond noise. 3 items broke and 4 were fixed",
        ),
        (
            {"size": 30},
            {"size": 30, "failing": [0, 20]},
            "same",
            "✅ b's pass rate is not settled (−6.7 pts). 2 items broke",
        ),
    ],
)
def test_the_first_line(base, cand, status, text):
    decision = report_json(compare(system("a", **base), system("b", **cand)))["decision"]
    assert (decision["status"], decision["text"]) == (status, text)


def test_with_several_candidates_the_line_and_the_thread_have_one_focus():
    comparison = compare(
        system("a"),
        system("b", cost=0.3),
        system("c", time=1.5),
        system("d", errors=20),
        system("e", failing=[1]),
    )
    assert first_line(comparison) == "❌ d has new errors on 20 of 100 items. Keep b"
    assert decide(comparison).answer.advice == "Do not ship d · Gate failed"
    assert [point.split()[0] for point in decide(comparison).points[:3]] == ["b", "c", "e"]
    report = write_report(comparison)
    assert (report.findings.summary[:5], report.chart.runs) == ("In d,", (0, 3))


def check_agreement(comparison, strict):
    report = report_json(comparison, strict=strict)
    status, result, kept = report["decision"]["status"], report["gate"]["result"], report["keep"]["run"]
    own = [candidate["gate"]["result"] for candidate in report["candidates"]]
    assert result == next(one for one in ("fail", "inconclusive", "pass") if one in own)
    assert (
        status
        in {"fail": ["worse"], "inconclusive": ["review"], "pass": ["review", "accepted", "better", "same"]}[
            result
        ]
    )
    assert bool(report["gate"]["reasons"]) == (result != "pass")
    assert not kept or own[kept - 1] == "pass"
    assert not (kept and status == "same")
    assert not (kept == 0 and status == "better" and len(own) == 1)
    assert report["decision"]["advice"].startswith("OK to ship") == (status in ("accepted", "better", "same"))


FACTOR = st.sampled_from([1, 1, 1, 0.3, 0.92, 1.08, 1.45, 3])
SYSTEM = st.fixed_dictionaries(
    {
        "failing": st.builds(
            lambda start, n: range(start, start + n),
            st.sampled_from([0, 30]),
            st.sampled_from([0, 0, 1, 3, 5, 12, 30]),
        ),
        "cost": FACTOR,
        "time": FACTOR,
        "errors": st.sampled_from([0, 0, 0, 1, 20]),
    },
    optional={"config": st.just({"judge": "other"})},
)
POLICY = st.sampled_from(
    [
        {},
        {},
        {},
        {"critical_tags": ("t0",)},
        {"min_pass_rate": 0.95},
        {"max_regressed": 2},
        {"max_cost": 50},
        {"drift": {"cost": 0.001}},
    ]
)


@settings(max_examples=150)
@given(
    st.lists(SYSTEM, min_size=2, max_size=4),
    st.sampled_from([15, 60, 150]),
    POLICY,
    st.sampled_from([False] * 4 + [True]),
)
def test_the_status_the_gate_and_the_run_to_keep_never_contradict_each_other(systems, size, policy, strict):
    runs = [system(name, size, **options) for name, options in zip("abcd", systems, strict=False)]
    check_agreement(compare(*runs, **policy), strict)


SUMMARY = st.builds(
    lambda p50, p95, **rest: load_runs.k6_summary(50 * p50, 400 * p95, **rest),
    FACTOR,
    FACTOR,
    errors=st.sampled_from([0, 0, 20, 600, 5000]),
    breached=st.sampled_from([False] * 4 + [True]),
    requests=st.sampled_from([6000] * 4 + [9000]),
)


@settings(max_examples=100)
@given(st.lists(SUMMARY, min_size=2, max_size=3), st.sampled_from([{}, {"max_p95_ms": 420}]))
def test_nor_do_they_for_load_tests(summaries, policy):
    check_agreement(load_runs.compare(*summaries, **policy), strict=False)


async def test_a_gated_push_and_its_post_give_one_answer_and_say_whose_rules_they_used(world):
    await world.store(run("short", 50), run("main", 100))
    (world.folder / "pr.json").write_text(json.dumps(run("pr", 100, [1])))
    (world.folder / "runcompare.toml").write_text('[defaults]\ncritical_checks = ["correct"]')
    flags = ("push", "pr.json", "--gate", "--channel", world.channel.id)
    for number, (options, code, advice) in enumerate(
        [
            ((), 0, "OK to ship"),
            (("--critical", "correct"), 1, "Do not ship"),
            (("--baseline", "short"), 3, "Review before"),
        ],
        1,
    ):
        pushed = []

        async def push(number=number, options=options, pushed=pushed):
            pushed.append(await world.cli(*flags, "--pull-request", str(number), *options))

        message = await world.answer_to(push())
        (done,) = pushed
        assert (done.code, advice in text_of(message), f"\n{message['text']}\n{advice}" in done.out) == (
            code,
            True,
            True,
        )
        assert "To keep" not in text_of(message)
        assert "Judged by the service's rules for the project default." in done.err
        assert ("local runcompare.toml was not used, and differs in critical_checks" in done.err) == (
            code != 1
        )


@pytest.mark.parametrize(
    ("fields", "labels"),
    [
        ([{"branch": "main"}, {"branch": "fix", "pull_request": "41"}], ("main", "PR #41")),
        ([{}, {"branch": "fix"}], ("main line", "fix")),
        ([{"config": {"model": m, "k": k}} for m, k in (("big", 1), ("mini", 2))], ("big", "mini")),
        ([{"config": {"top_k": k}} for k in (3, 5)], ("top_k=3", "top_k=5")),
        ([{"branch": "main", "commit": c * 40} for c in "ab"], ("main@aaaaaaa", "main@bbbbbbb")),
        ([{}, {}], ("r1", "r2")),
        (
            [{"name": "ci"}, {"name": "other"}, {"name": "ci", "pull_request": "7"}],
            ("main line", "other", "PR #7"),
        ),
        ([{"name": f"support-bot-nightly-eval-gpt-{n}"} for n in (4, 5)], ("…gpt-4", "…gpt-5")),
    ],
)
def test_runs_are_called_by_what_tells_them_apart(fields, labels):
    assert labels_for([Run(**{"id": n, "name": "ci", **own}) for n, own in enumerate(fields, 1)]) == labels


async def test_the_thread_adds_to_the_summary_and_advises_only_a_pin_that_can_be_made(world):
    await world.store(system("a"), system("b", cost=0.5), system("c", cost=0.5, pull_request="1"))
    for name, can_pin in (("b", True), ("c", False)):
        summary = await world.command(f"a {name}")
        (thread,) = map(text_of, world.thread(summary))
        assert ("pin it" in thread, "cheaper" in thread, thread.count("95% interval")) == (can_pin, False, 1)


def inputs_of(base, cand, policy, exemptions=NO_EXEMPTIONS):
    sides = [
        [(replace(one, id=n), columns.to_bytes())]
        for n, (one, columns) in enumerate(map(measured, (base, cand)), 1)
    ]
    return Inputs(sides, Policy(**policy), [], (), exemptions)


@pytest.mark.slow
@settings(max_examples=40)
@given(SYSTEM, SYSTEM, POLICY, st.booleans(), st.sets(st.sampled_from(["q000", "q001", "q031", "q099"])))
def test_whatever_was_accepted_passes_and_agrees_with_itself(base, cand, policy, strict, muted):
    mutes = tuple(Mute(item=one, by="maya", reason="Flaky", until=0) for one in muted)
    inputs = inputs_of(system("a", **base), system("b", **cand), policy, Exemptions((), mutes))
    check_agreement(before := process_calls.compare(inputs), strict)
    acceptance = process_calls.acceptance_of(inputs, Acceptance(run_id=2), strict)
    if gate.judge(before, strict=strict).result != "pass":
        after = process_calls.compare(inputs._replace(exemptions=Exemptions((acceptance,), mutes)))
        check_agreement(after, strict)
        assert decide(after, strict=strict).answer.status == "accepted", gate.judge(after, strict=strict)
