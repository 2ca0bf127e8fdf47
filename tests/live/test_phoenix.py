"""The Phoenix source against a real server. The right figures follow from phoenix_runs.py."""

import asyncio
from pathlib import Path

import pytest

from storage.errors import NotFoundError
from storage.sources.registry import open_source
from storage.sources.source import NotFinishedError, SourceDownError
from tests.support.mlflow_reading import measured
from tests.support.world import block_of, table_of, text_of, until_true, versus

OWN_SCORES = ["closeness", "short", "polite"]


@pytest.fixture
def phoenix(phoenix_server, monkeypatch):
    monkeypatch.setenv("PHOENIX_API_KEY", phoenix_server.key)
    return phoenix_server


async def opened(phoenix, dataset):
    table = {"type": "phoenix", "url": phoenix.url, "higher_is_better": OWN_SCORES}
    source = open_source("live", table | ({"datasets": dataset} if dataset else {}), Path())
    return source, {run.name: run.id for run in await source.list_finished(10)}


def toml(phoenix, dataset, quiet_s):
    table = f'[sources.lab]\ntype = "phoenix"\nurl = "{phoenix.url}"\ndatasets = ["{dataset}"]\n'
    return table + f"poll_seconds = 0.5\nquiet_seconds = {quiet_s}\nhigher_is_better = {OWN_SCORES}"


def percentages(summary):
    return next(row[1:3] for row in table_of(summary) if row[0] == "Percentage passed")


async def test_both_runs_are_read_right(phoenix):
    source, ids = await opened(phoenix, "sums")
    assert list(ids) == ["small", "large"]
    large, _ = await measured(source, ids["large"])
    small, items = await measured(source, ids["small"])
    for run, wanted in ((large, (8, 0, 7, 14, 15, 1, 320, 16)), (small, (8, 1, 5, 11, 13, 1, 280, 14))):
        t = run.totals
        counts = (t.items, t.errors, t.items_passed, t.checks_passed, t.checks_total, t.checks_unscored)
        assert (*counts, t.total_tokens, t.total_calls) == wanted
        assert (t.total_cost, run.warnings) == (None, ())
        assert t.avg_duration_s >= 0.02
    assert (small.status, small.branch, small.commit) == ("completed", "main", "commit-of-small")
    assert (small.project, small.dataset, small.config) == ("sums", "sums", {"model": "small"})

    by_number = {item.input["n"]: item for item in items}
    assert "the model fell over" in by_number[3].error
    assert (by_number[2].output, by_number[2].expected, by_number[2].model) == ("5", {"answer": "4"}, "small")
    assert [(step.kind, step.name) for step in by_number[2].steps] == [
        ("retrieval", "search"),
        ("tool", "add"),
        ("model", "chat"),
    ]
    assert (by_number[2].steps[2].output, by_number[2].context) == ("5", ("Sums",))
    assert by_number[2].link.startswith(f"{phoenix.url}/redirects/traces/")
    assert [(c.name, c.passed, c.score, c.reason) for c in by_number[5].checks] == [
        ("closeness", None, 1.0, None),
        ("correct", True, None, None),
        ("short", None, None, "The scorer failed: ValueError('the scorer broke')"),
    ]


async def test_runs_that_are_easy_to_misread(phoenix, tmp_path):
    source, ids = await opened(phoenix, "odd")
    repeated, half = [(await measured(source, ids[name]))[0] for name in ("repeated", "half")]
    assert (repeated.status, repeated.totals.items, repeated.totals.distinct_items) == ("completed", 16, 8)
    assert (half.status, half.totals.items, half.totals.items_passed) == ("stopped", 1, None)
    assert (await source.progress(ids["empty"])).mark == ""
    with pytest.raises(NotFinishedError, match="empty has no results yet"):
        await source.fetch(ids["empty"], tmp_path)


async def test_what_is_not_there_or_not_allowed(phoenix, tmp_path, monkeypatch):
    source, _ = await opened(phoenix, "sums")
    _, others = await opened(phoenix, "odd")
    for run_id in ("RXhwZXJpbWVudDo5OTk=", others["repeated"]):
        with pytest.raises(NotFoundError, match="has no experiment"):
            await source.fetch(run_id, tmp_path)
    assert {"large", "repeated"} <= (await opened(phoenix, None))[1].keys()
    with pytest.raises(NotFoundError, match="has no dataset “nothing”"):
        await opened(phoenix, "nothing")
    monkeypatch.setenv("PHOENIX_API_KEY", "expired")
    with pytest.raises(SourceDownError, match=r"denied access \(HTTP 401\). Check PHOENIX_API_KEY"):
        await opened(phoenix, "sums")


async def test_two_real_runs_end_as_a_comparison_in_slack(phoenix, world):
    await world.configure(toml(phoenix, "sums", 0))
    summary = await world.command("large small")
    assert percentages(summary) == ["93.33% (14/15)", "84.62% (11/13)"]
    assert "⚠ error" in text_of(await world.press(summary, "Regressed 2"))


async def test_a_new_run_is_posted_and_a_later_evaluation_corrects_it(phoenix, world):
    await world.command("subscribe nightly")
    await world.configure(toml(phoenix, "nightly", 5))
    await until_true(lambda: world.sql("select 1 from runs"))
    await asyncio.to_thread(phoenix.run, "tuesday")
    await until_true(lambda: len(world.channel.posts) == 2)
    await world.settle()
    summary = world.channel.posts[-1]
    assert (versus(summary), percentages(summary)[1]) == ("tuesday vs monday", "100.00% (8/8)")

    await asyncio.to_thread(phoenix.run, "score_later")
    await until_true(lambda: any("now has 16 scores, not 8" in one["text"] for one in world.thread(summary)))
    await world.settle()
    assert percentages(world.now(summary))[1] == "87.50% (14/16)"
    assert len([post for post in world.channel.posts if block_of(post, "table")]) == 1
