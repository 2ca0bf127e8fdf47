"""Holds the stand-ins to what the vendors publish: an OpenAPI file or, for LangSmith, its SDK."""

import asyncio
from copy import deepcopy
from typing import get_args

import pytest

from tests.support.mlflow_reading import measured
from tests.support.openapi import contract_at
from tests.support.platforms import on
from tests.support.platforms.stand_in import BROKEN, KEY, Row, rows


@pytest.mark.parametrize(
    ("platform", "route", "listing", "field", "routes"),
    [
        ("langfuse", "/api/public/experiments", "data", "itemCount", 5),
        ("braintrust", "/v1/experiment", "objects", "public", 5),
    ],
    indirect=["platform"],
)
async def test_the_openapi_file_allows_every_exchange_and_no_mistake(
    platform, specs, route, listing, field, routes
):
    experiment, source = platform.add("a", rows(1)), platform.source()
    await source.list_finished(5)
    await source.progress(experiment.id)
    await measured(source, experiment.id)
    assert len({path for _, path, *_ in platform.exchanges}) == routes
    assert platform.problems(specs) == []

    problems = contract_at(specs / platform.spec).problems
    method, path, query, _, _, reply = next(one for one in platform.exchanges if one[1] == route)
    without_limit = [pair for pair in query if pair[0] != "limit"]
    mistyped, lacking = deepcopy(reply), deepcopy(reply)
    mistyped[listing][0][field] = "many"
    del lacking[listing][0][field]
    mistakes = {
        "limits is not a parameter": (method, path, [*query, ("limits", "1")], None, 200, reply),
        "is not of type 'integer'": (method, path, [*without_limit, ("limit", "all")], None, 200, reply),
        f"{field}: 'many' is not of type": (method, path, query, None, 200, mistyped),
        f"'{field}' is a required property": (method, path, query, None, 200, lacking),
        "204 is not one of its answers": (method, path, query, None, 204, None),
        "is not in the API": (method, f"{path}z", query, None, 200, reply),
    }
    for says, exchange in mistakes.items():
        assert says in " ".join(problems(*exchange))


def test_the_openapi_file_catches_a_missing_parameter_and_a_wrong_body(specs):
    empty = {"data": [], "meta": {}}
    assert contract_at(specs / "langfuse.yaml").problems(
        "GET", "/api/public/experiments", [], None, 200, empty
    ) == ["GET /api/public/experiments: fromStartTime is missing"]
    problems, path = contract_at(specs / "braintrust.json").problems, "/v1/experiment/1/fetch"
    for body, says in (({"limit": "all"}, "is not of type"), ({"limits": 1}, "limits is not a field")):
        (problem,) = problems("POST", path, [], body, 200, {"events": []})
        assert says in problem


@pytest.mark.slow
@on("langsmith")
async def test_langsmiths_own_sdk_reads_the_same_figures(platform, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", f"{platform.url}/api/v1")
    import langsmith

    attempts = [*rows(5, failing=[1]), Row(0, {"correct": BROKEN, "tone": 0.25}), Row(7, error="fell over")]
    experiment, source = platform.add("nightly", attempts, model="tiny"), platform.source()
    (listed,) = await source.list_finished(5)
    await source.progress(experiment.id)
    run, items = await measured(source, experiment.id)
    searches = [(path, body) for method, path, _, body, *_ in platform.exchanges if method == "POST"]

    client = langsmith.Client(api_url=f"{platform.url}/api/v1", api_key=KEY, auto_batch_tracing=False)
    # The SDK asks for this in a blocking call, which the stand-in could not answer in the same thread.
    assert (await asyncio.to_thread(lambda: client.info)).version == "0.18.0"
    (session,) = await asyncio.to_thread(lambda: list(client.list_projects(reference_dataset_name="sums")))
    assert (str(session.id), session.name, session.metadata["model"]) == (
        listed.id,
        run.name,
        run.config["model"],
    )
    assert session.start_time.timestamp() == listed.finished_at

    # Our own searches are given to the SDK, which refuses an argument that the API does not have.
    of_examples = next(body for path, body in searches if path.endswith("experiment-runs"))
    of_steps = next(body for _, body in searches if body.get("is_root") is False)
    examples = client.datasets.experiment_runs.query(str(session.reference_dataset_id), **of_examples)
    roots = [(example, root) async for example in examples for root in example.runs]
    steps = [step async for step in client.runs.query(**of_steps)]
    for one in (*(example for example, _ in roots), *steps):
        type(one).model_validate(one.to_dict())
    fields = set(get_args(langsmith.types.RunSelectField))
    assert all(fields.issuperset(body["selects"]) for _, body in searches)

    def theirs(example, root):
        own = [step for step in steps if step.trace_id == root.id]
        return (
            (example.id, example.inputs, example.outputs, root.outputs, root.error),
            (root.end_time - root.start_time).total_seconds(),
            (sum(step.total_tokens for step in own), sum(step.total_cost or 0 for step in own), len(own)),
            {name: stats.avg for name, stats in root.feedback_stats.items()},
        )

    def ours(item):
        return (
            (item.id, item.input, item.expected, item.output, item.error),
            item.duration_s,
            (item.tokens or 0, item.cost or 0, len(item.steps)),
            {check.name: check.score for check in item.checks},
        )

    assert len(roots) == 7
    assert {root.id: theirs(example, root) for example, root in roots} == {
        item.link.rpartition("/")[2]: ours(item) for item in items
    }
