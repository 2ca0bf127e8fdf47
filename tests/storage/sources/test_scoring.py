"""What the scores of a platform are taken to mean."""

import pytest

from tests.support.mlflow_reading import measured
from tests.support.platforms import on
from tests.support.platforms.stand_in import Row
from tests.support.world import text_of

ANY_DIRECTION = ("phoenix", "langfuse", "langsmith")


def add(platform, run, name, values):
    return platform.add(run, [Row(n, {name: value}) for n, value in enumerate(values)])


async def read(platform, name, values, **settings):
    run, items = await measured(platform.source(**settings), add(platform, "a", name, values).id)
    items.sort(key=lambda item: item.input["question"])
    checks = [(one.passed, one.score) for item in items for one in item.checks]
    return checks, [notice.code for notice in run.warnings]


@on()
async def test_ones_and_zeros_of_a_merit_are_verdicts_and_other_numbers_scores(platform):
    assert await read(platform, "exact_match", [1.0, 0.0]) == ([(True, 1), (False, 0)], [])
    assert await read(platform, "accuracy", [1.0, 0.5]) == ([(None, 1), (None, 0.5)], [])


@on()
async def test_a_threshold_makes_a_verdict_in_either_direction(platform):
    passing = await read(platform, "zest", [0.7, 0.6], pass_at={"Zest": 0.7})
    assert passing == ([(True, 0.7), (False, 0.6)], [])
    for values in ([0.5, 0.4], [True, False]):
        failing = await read(platform, "toxicity", values, fail_at={"toxicity": 0.5})
        assert failing == ([(False, None), (True, None)], [])


@on(*ANY_DIRECTION)
@pytest.mark.parametrize(
    ("name", "values", "wanted"),
    [
        ("hallucination", [True, False], ([], ["direction_unknown"])),
        ("word_count", [120.0, 80.0], ([], ["direction_unknown"])),
        ("zest", [1.0, 0.0], ([(None, 1), (None, 0)], ["direction_assumed"])),
        ("toxicity", ["pass", "fail"], ([(True, None), (False, None)], [])),
    ],
)
async def test_a_direction_that_nothing_states_is_not_taken_for_a_fact(platform, name, values, wanted):
    assert await read(platform, name, values) == wanted


@on("phoenix")
async def test_a_fall_in_a_score_of_unknown_direction_is_said_to_rest_on_a_guess(platform, world):
    add(platform, "old", "zest", [0.9] * 12)
    add(platform, "new", "zest", [0.1] * 12)
    await world.configure(platform.toml())
    text = text_of(await world.command("old new"))
    assert "This rests on a guess: that true, or higher, is better in “zest”" in text
    assert "Set higher_is_better, pass_at or fail_at in [sources.lab]" in text


@on("phoenix")
async def test_a_score_that_was_only_ever_1_is_still_compared_with_fractions(platform, world):
    add(platform, "old", "accuracy", [1.0] * 12)
    add(platform, "new", "accuracy", [1.0] * 11 + [0.99])
    add(platform, "bad", "accuracy", [0.2] * 12)
    add(platform, "none", "accuracy", [0.0] * 12)
    await world.configure(platform.toml())
    assert "Gate failed" in text_of(await world.command("new none"))
    assert "Gate passed" in text_of(await world.command("old new"))
    assert "Gate failed" in text_of(await world.command("old bad"))


@on("phoenix")
async def test_lower_is_better_does_not_settle_what_a_true_means(platform, world):
    add(platform, "old", "zest", [True] * 12)
    add(platform, "new", "zest", [False] * 12)
    await world.configure(platform.toml() + '\n[defaults]\nlower_is_better = ["zest"]')
    assert "This rests on a guess" in text_of(await world.command("old new"))
