"""What an average hides, pooled reruns, and what earlier reruns teach."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bot.conclusions import keep
from bot.conclusions.gate import judge
from bot.conclusions.table import rows
from bot.views.api_json import report_json
from tests.support.runs import compare, first_line, item, run, said


def signals(comparison):
    return [(signal.code, signal.direction) for signal in comparison.candidates[0].signals]


def named(name, items, **labels):
    return {"name": name, "items": items, **labels}


def scored(name, values, check="f1"):
    return named(name, [item(n, checks={check: value}) for n, value in enumerate(values)])


def test_other_items_failing_is_found_only_against_a_baseline_with_reruns():
    steady, moved = run("a", 100, range(10)), run("b", 100, range(50, 60))
    assert (signals(compare(steady, moved)), compare(steady, moved).verdict) == ([], "Similar")
    pooled = compare(steady, moved, history=[steady])
    assert (signals(pooled), pooled.verdict) == ([("churn", "none")], "SomeDiscrepancies")
    assert (judge(pooled).result, judge(pooled, strict=True).result) == ("pass", "inconclusive")
    assert "about 20 of 100 changed their result, where 0 do" in said(pooled)
    assert signals(compare(steady, moved, history=[run("noisy", 100, range(20, 30))])) == []


@pytest.mark.parametrize("size", [3, 12])
def test_a_small_tag_in_which_everything_broke_leads(size):
    def side(name, broken):
        return named(
            name, [item(n, n >= broken, tags=["refunds" if n < size else "rest"]) for n in range(2000)]
        )

    comparison = compare(side("a", 0), side("b", size))
    assert first_line(comparison) == f"⚠️ b broke all {size} “refunds” items"
    assert (comparison.verdict, judge(comparison).result) == ("SomeDiscrepancies", "inconclusive")


def test_a_small_tag_that_broke_in_a_noisy_system_is_put_down_to_chance():
    def side(name, failing):
        return named(name, [item(n, n not in failing, tags=[f"t{n // 3}"]) for n in range(90)])

    assert signals(compare(side("a", range(1, 90, 4)), side("b", [3, 4, 6, 7, 8, *range(12, 90, 4)]))) == []


@pytest.mark.parametrize(("size", "slow_s", "found"), [(40, 2.0, True), (39, 2.0, False), (40, 1.9, False)])
def test_a_p95_that_doubles_is_named_from_forty_items(size, slow_s, found):
    def side(name, slowest):
        return named(name, [item(n, duration_s=slowest if n < 3 else 1.0) for n in range(size)])

    comparison = compare(side("a", 1.0), side("b", slow_s))
    assert signals(comparison) == [("tail", "worse")] * found
    assert ("p95 duration" in [row.label for row in rows(comparison)]) == found
    assert ("b's p95 duration went from 1.000 s to 2.000 s" in first_line(comparison)) == found


def test_one_check_that_fell_is_named_although_another_rose():
    def side(name, weak):
        return named(
            name,
            [item(n, checks={c: c != weak or n >= 15 for c in ("safe", "tone", "json")}) for n in range(100)],
        )

    comparison = compare(side("a", "tone"), side("b", "safe"))
    assert (comparison.candidates[0].metrics["pass_rate"].change, comparison.verdict) == (
        0,
        "SomeDiscrepancies",
    )
    assert first_line(comparison).startswith("⚠️ b is worse on the check “safe” (100.00% to 85.00%).")
    assert "b is better on the check “tone”" in said(comparison)
    assert judge(comparison).result == "inconclusive"


@pytest.mark.parametrize(("size", "state"), [(20, "changed"), (19, None)])
def test_a_tag_needs_twenty_items(size, state):
    def side(broken):
        return [item(n, n >= broken, tags=["refunds" if n < size else "rest"]) for n in range(1000)]

    slices = {one.name: one.change for one in compare(side(0), side(12)).candidates[0].slices}
    assert (slices["refunds"].state, slices["refunds"].change) == (state, pytest.approx(-12 / size))
    assert slices["rest"].state == "equivalent"


def test_holm_asks_more_of_one_tag_among_many():
    def side(broken, tags):
        return [item(n, n >= broken, tags=[f"t{min(n // 30, tags - 1)}"]) for n in range(1200)]

    states = [compare(side(0, tags), side(9, tags)).candidates[0].slices[0].change.state for tags in (2, 40)]
    assert states == ["changed", "unresolved"]


def test_scores_from_0_to_1_vote():
    comparison = compare(scored("a", [0.9] * 60), scored("b", [0.7] * 60))
    assert (comparison.verdict, comparison.confidence) == ("Divergent", "High")
    assert said(comparison) == "b scores 0.7 on f1, down from 0.9. 60 items got worse and 0 better."
    row = next(row for row in rows(comparison) if row.label == "Mean f1 score")
    assert [(cell.value, cell.outcome) for cell in row.cells] == [("0.900", ""), ("0.700", "−0.200 · worse")]
    assert (judge(comparison).result, keep.choose(comparison).run) == ("fail", 0)
    assert report_json(comparison)["candidates"][0]["scores"]["f1"]["state"] == "changed"


def test_a_project_can_say_that_a_lower_score_is_better():
    comparison = compare(
        scored("a", [0.4] * 60, "Toxicity"), scored("b", [0.1] * 60, "Toxicity"), lower_is_better=("tox*",)
    )
    assert (comparison.candidates[0].got_worse, judge(comparison).result, keep.choose(comparison).run) == (
        0,
        "pass",
        1,
    )


def test_the_items_needed_settle_the_question_at_least_four_times_in_five():
    # 9 x (0 + 2) / 25 / 0.05², and 9 x (6 + 2) / 52 / 0.05², rounded up.
    assert compare(run("a", 23), run("b", 23)).candidates[0].items_needed == 290
    needed = compare(run("a", 50, range(3)), run("b", 50, range(10, 13))).candidates[0].items_needed
    assert needed == 560
    draw, settled = random.Random(1), 0
    for _ in range(40):
        moves = draw.choices((1, -1, 0), (6, 6, 88), k=needed)
        a, b = ([{"id": n, "passed": move != way} for n, move in enumerate(moves)] for way in (1, -1))
        settled += compare(a, b).candidates[0].quality_settled
    assert settled / 40 >= 0.8


def test_pooling_halves_the_drift_and_marks_what_flips_within_a_side():
    def side(name, factor, failing=()):
        return named(name, [item(n, n not in failing, duration_s=factor) for n in range(50)])

    pooled = compare((side("a1", 1), side("a2", 1)), (side("b1", 1.6, [7]), side("b2", 1.6)))
    change = pooled.candidates[0].metrics["duration"]
    assert math.log1p(change.high) - math.log(1.6) == pytest.approx(stats.t.ppf(0.975, 4) * 0.07)
    single = compare(side("a1", 1), side("b1", 1.6)).candidates[0].metrics["duration"]
    assert (single.state, change.state) == ("suspected", "changed")
    assert (pooled.labels, pooled.runs[1].totals.items) == (("a1+a2", "b1+b2"), 100)
    assert "1 item broke (1 flaky)" in said(pooled)


def test_pooled_reruns_with_new_ids_are_one_dataset():
    renamed = named("a2", [item(n, id=f"x{n}") for n in range(30)], config={"model": "other"})
    comparison = compare((run("a1"), renamed), run("b"))
    assert (comparison.candidates[0].matched, comparison.candidates[0].only_in_baseline) == (30, 0)
    assert {"pooled_unlike", "repeats_differ"} <= {warning.code for warning in comparison.warnings}


@pytest.mark.parametrize(
    ("commits", "failing", "flaky"),
    [
        ("xxx", [(), (1, 2, 3), (1, 2, 3)], 3),
        ("xyz", [(), (1, 2, 3), (1, 2, 3)], 0),
        ("xyz", [(), (1, 2, 3), ()], 3),
    ],
)
def test_items_that_flipped_between_reruns_are_flaky_and_stay_in_the_counts(commits, failing, flaky):
    earlier = [
        run("old", 300, some, config={"m": 1}, commit=commit)
        for commit, some in zip(commits, failing, strict=True)
    ]
    comparison = compare(run("a", 300, config={"m": 1}), run("b", 300, (1, 2, 3)), earlier=earlier)
    (candidate,) = comparison.candidates
    assert (candidate.regressed, candidate.regressed_flaky, comparison.item_counts["flaky"]) == (
        3,
        flaky,
        flaky,
    )


@pytest.mark.parametrize(
    ("history", "state"),
    [
        ([], "suspected"),
        ([1, 1.4, 0.9], "suspected"),
        ([1, 1.4, 0.9, 1.3], "unresolved"),
        ([1, 1.4, 0.9, 1.3, 1, 1.5, 1.1, 0.8, 1.2, 1], "unresolved"),
        ([1, 1.01, 1, 1.02, 1, 3, 3.03, 3, 3.05, 3], "changed"),
    ],
)
def test_drift_is_learned_from_reruns_and_a_real_step_is_not(history, state):
    def timed(factor):
        return named("r", [item(n, duration_s=factor) for n in range(50)], config={"m": 1})

    comparison = compare(timed(1), timed(1.4), earlier=list(map(timed, history)))
    assert comparison.candidates[0].metrics["duration"].state == state


@pytest.mark.slow
async def test_the_service_pools_and_learns_from_the_main_line(world):
    same = {"config": {"model": "m"}, "dataset": "d"}
    await world.store(
        *(run(f"n{n}", 100, failing, **same) for n, failing in enumerate([(), (1, 2), (), (1, 2, 9)]))
    )
    assert "3 items broke (2 flaky)" in (await world.command("n3"))["text"]
    # The runs under test teach nothing about each other.
    assert "2 items broke" in (await world.command("n0 n1"))["text"]

    summary = await world.command("n0 + n2 vs n1+n3")
    assert "n1+n3 " in summary["text"]
    opened = await world.press(await world.press(summary, "Regressed"), "Open", 2)
    assert "1 of 2 repeats passed" in str(opened)
    assert "Wrong answer 9" in str(opened)
    pooled = (await world.api("GET", "/compare?run=n0+n2&run=n1%2Bn3")).body["runs"][0]
    assert (pooled["id"], [one["id"] for one in pooled["pooled"]]) == (None, ["r1", "r3"])
    assert "named twice" in await world.refusal("n0+n1 n1")
    assert "Only a comparison" in await world.refusal("pin n0+n1")
    await world.store(run("n0+n2", 100, **same))
    assert (await world.api("GET", "/compare?run=n0%2Bn2&run=n1")).body["runs"][0]["id"] == "r5"


ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "id": st.integers(0, 59),
            "error": st.sampled_from([None] * 5 + ["failed"]),
            "tags": st.lists(st.sampled_from("xy"), max_size=2),
            "checks": st.fixed_dictionaries(
                {
                    "a": st.booleans(),
                    "b": st.none() | st.booleans(),
                    "s": st.integers(0, 8).map(lambda n: n / 8),
                }
            ),
        }
    ),
    min_size=25,
    max_size=70,
).map(lambda found: [{"id": 0}, *found])
OPPOSITE = {"better": "worse", "worse": "better", "none": "none"}


@given(ROWS, ROWS, ROWS)
@pytest.mark.slow
def test_swapping_mirrors_the_verdict_the_slices_and_the_signals(a, a2, b):
    forward, backward = compare((a, a2), b), compare(b, (a, a2))
    # These two look for one way of going wrong, and so have no mirror image.
    one_way = {("churn", "none"), ("broken_tag", "worse")}
    there, back = (set(signals(one)) for one in (forward, backward))
    assert forward.verdict == backward.verdict or (there | back) & one_way
    assert {(code, OPPOSITE[way]) for code, way in there - one_way} == back - one_way
    for ours, theirs in zip(forward.candidates[0].slices, backward.candidates[0].slices, strict=True):
        assert (ours.name, ours.change.state) == (theirs.name, theirs.change.state)
        assert ours.change.change == pytest.approx(-theirs.change.change)


@given(ROWS, ROWS, st.integers())
@pytest.mark.slow
def test_no_order_of_items_changes_what_is_said(a, b, seed):
    def said(*runs):
        report = report_json(compare(*runs, critical_checks=("b",)))
        return [report[key] for key in ("verdict", "confidence", "headline", "keep", "gate", "findings")]

    shuffle = random.Random(seed).sample
    assert said(a, b) == said(shuffle(a, len(a)), shuffle(b, len(b)))


@given(ROWS)
def test_a_copy_has_no_signal_and_never_fails_the_gate(a):
    comparison = compare(a, a, critical_checks=("a",), critical_tags=("x",), max_regressed=0)
    assert (comparison.verdict, signals(comparison), judge(comparison).result != "fail") == (
        "Similar",
        [],
        True,
    )
