"""The MLflow source against a real server. The right figures follow from mlflow_runs.py."""

from pathlib import Path

import pytest

from bot.views.api_json import report_json
from storage.errors import NotFoundError
from storage.sources.registry import open_source
from tests.support.mlflow_reading import compared, measured
from tests.support.world import table_of, text_of


async def opened(url, experiment):
    source = open_source("live", {"type": "mlflow", "url": url, "experiments": experiment}, Path())
    return source, {run.name: run.id for run in await source.list_finished(10)}


async def test_two_runs_are_listed_newest_first(mlflow_url):
    source, _ = await opened(mlflow_url, "support-bot")
    small, large = await source.list_finished(10)
    assert (small.name, large.name, small.project, small.dataset) == ("small", "large", "support-bot", "sums")
    assert small.finished_at > large.finished_at
    assert await source.list_finished(1) == [small]


async def test_both_runs_are_read_right(mlflow_url):
    source, ids = await opened(mlflow_url, "support-bot")
    large, _ = await measured(source, ids["large"])
    small, items = await measured(source, ids["small"])
    for run, wanted in ((large, (8, 0, 7, 14, 15, 1, 320, 8)), (small, (8, 1, 5, 11, 13, 1, 280, 7))):
        t = run.totals
        counts = (t.items, t.errors, t.items_passed, t.checks_passed, t.checks_total, t.checks_unscored)
        assert (*counts, t.total_tokens, t.total_calls) == wanted
        assert (t.distinct_items, run.warnings) == (8, ())
        assert t.avg_duration_s >= 0.02
    assert (large.totals.total_cost, small.totals.total_cost) == pytest.approx((0.16, 0.035))
    assert (small.status, small.branch, small.commit) == ("completed", "main", "commit-of-small")
    assert small.config == {"model": "small", "temperature": "0"}

    by_number = {int(item.input["question"][-2]): item for item in items}
    assert by_number[3].error == "RuntimeError: the model fell over"
    assert (by_number[2].output, by_number[2].expected, by_number[2].tags) == ("5", "4", ("parity:even",))
    assert [(c.name, c.passed, c.score, c.reason) for c in by_number[5].checks] == [
        ("closeness", None, 1.0, None),
        ("correct", True, None, "Wanted 10, got 10"),
        ("short", None, None, "The scorer failed: the scorer broke"),
    ]
    assert by_number[7].input == {"question": "Think it through, café style. " * 400 + "What is 7 + 7?"}


async def test_the_runs_are_compared_item_by_item(mlflow_url):
    source, ids = await opened(mlflow_url, "support-bot")
    (candidate,) = report_json(await compared(source, ids["large"], ids["small"]))["candidates"]
    assert [candidate[key] for key in ("matched", "only_in_baseline", "regressed", "improved")] == [
        8,
        0,
        2,
        0,
    ]
    (change,) = candidate["config_changes"]
    assert change == {"key": "model", "baseline": "large", "candidate": "small"}
    assert candidate["metrics"]["cost"]["change"] == pytest.approx(-0.75)


async def test_runs_that_are_easy_to_misread(mlflow_url):
    source, ids = await opened(mlflow_url, "odd-runs")
    runs = {name: (await measured(source, run_id))[0] for name, run_id in ids.items()}
    assert {
        name: (
            run.status,
            run.totals.items,
            run.totals.errors,
            run.totals.checks_passed,
            run.totals.checks_total,
        )
        for name, run in runs.items()
    } == {
        "given-outputs": ("completed", 3, 0, 4, 6),
        "nested": ("completed", 1, 0, None, None),
        "retried": ("completed", 3, 0, 3, 3),
        "scored-once": ("completed", 3, 0, 2, 3),
        "scored-again": ("completed", 3, 0, 3, 3),
        "failed": ("failed", 3, 0, 3, 3),
    }
    assert (runs["given-outputs"].totals.avg_duration_s, runs["given-outputs"].dataset) == (None, "odd-runs")
    _, (item,) = await measured(source, ids["nested"])
    assert item.input == item.output == {"list": [1, 0.5, False, None, "", {}], "zero": 0}
    assert item.expected == {"expected_facts": ["a", "b"]}


async def test_what_is_not_there(mlflow_url, tmp_path):
    source, _ = await opened(mlflow_url, "support-bot")
    _, others = await opened(mlflow_url, "odd-runs")
    for run_id in ("0" * 32, others["failed"]):
        with pytest.raises(NotFoundError, match="has no run"):
            await source.fetch(run_id, tmp_path)
    with pytest.raises(NotFoundError, match="has no experiment “nothing”"):
        await opened(mlflow_url, "nothing")


async def test_two_real_runs_end_as_a_comparison_in_slack(mlflow_url, world):
    await world.configure(
        f'[sources.tracking]\ntype = "mlflow"\nurl = "{mlflow_url}"\nexperiments = ["support-bot"]'
    )
    summary = await world.command("large small")
    rows = {row[0]: row[1:3] for row in table_of(summary)}
    assert (rows["Percentage passed"], rows["Total errors"]) == (
        ["93.33% (14/15)", "84.62% (11/13)"],
        ["0", "1"],
    )
    assert "⚠ error" in text_of(await world.press(summary, "Regressed 2"))
