"""What holds for Phoenix, Langfuse, LangSmith and Braintrust alike, against their stand-ins."""

import time
import traceback
from email.utils import formatdate
from pathlib import Path

import pytest
from aiohttp import web

from storage.errors import NotFoundError, TooLargeError, UserError
from storage.sources.registry import open_source
from storage.sources.source import NotFinishedError, SourceDownError
from tests.support.mlflow_reading import measured
from tests.support.platforms import STAND_INS, on
from tests.support.platforms.stand_in import BROKEN, KEY, Row, rows


def answer(status, **headers):
    async def fault(request):
        sent = {name.replace("_", "-"): value for name, value in headers.items()}
        return web.Response(status=status, headers=sent, text=str(dict(request.headers)))

    return fault


def by_number(items):
    return {int(item.input["question"][-2]): item for item in items}


@on()
async def test_an_experiment_is_read_right(platform):
    attempts = [
        Row(0, {"correct": True, "closeness": 0.75}),
        Row(1, {"correct": False, "closeness": 1.0}),
        Row(2, {"correct": BROKEN}),
        Row(3, {"correct": True}, error="the model fell over"),
        Row(4, error="None"),
    ]
    metadata = {"model": "tiny", "branch": "main", "commit": "abc123", "client": {"api_key": KEY, "tries": 2}}
    experiment = platform.add("<b> & co", attempts, **metadata)
    run, items = await measured(platform.source(higher_is_better="Closeness"), experiment.id)

    assert (run.name, run.project, run.dataset, run.status) == ("<b> & co", "sums", "sums", "completed")
    assert (run.branch, run.commit, run.warnings) == ("main", "abc123", ())
    assert run.config == {"model": "tiny", "client": {"tries": 2}}
    assert run.link.startswith(platform.url)
    assert experiment.id in run.link
    t = run.totals
    assert (t.items, t.errors, t.items_passed, t.checks_passed, t.checks_total) == (5, 2, 1, 1, 2)
    assert (t.checks_score_only, t.checks_unscored, t.total_tokens, t.total_calls) == (2, 1, 120, 6)
    assert t.total_cost == (None if platform.type == "phoenix" else 0.75)

    first, _, unscored, crashed, vague = (by_number(items)[n] for n in range(5))
    assert (first.output, first.expected, first.duration_s) == ({"answer": "0"}, {"sum": 0}, 2)
    assert (first.model, first.input_tokens, first.output_tokens) == ("tiny", 30, 10)
    assert first.tags == (() if platform.type == "phoenix" else ("topic:sums",))
    assert [(step.kind, step.name, step.input, step.duration_s) for step in first.steps] == [
        ("tool", "add", '{"n": 0}', 1),
        ("model", "chat", None, 1),
    ]
    assert first.steps[1].output == "Done"
    assert len({item.link for item in items if item.link.startswith(platform.url)}) == 5
    assert (unscored.outcome, BROKEN in unscored.checks[0].reason) == (None, True)
    assert (crashed.error, crashed.outcome, crashed.tokens) == ("the model fell over", False, None)
    assert vague.error == "The task failed."


@on()
async def test_an_unknown_cost_is_not_zero(platform):
    experiment = platform.add("a", [Row(0, {"correct": True}, cost=None)])
    assert (await measured(platform.source(), experiment.id))[0].totals.total_cost is None


@on()
async def test_with_only_an_address_every_experiment_is_read(platform):
    platform.add("a", rows(1), age_s=700)
    other = platform.add("b", rows(1), scope="private")
    source = platform.source(**{platform.scope_key: None})
    assert [(one.name, one.dataset) for one in await source.list_finished(5)] == [
        ("b", "private"),
        ("a", "sums"),
    ]
    assert (await measured(source, other.id))[0].totals.items_passed == 1


@on("phoenix", "langfuse", "langsmith")
async def test_a_label_is_a_verdict_only_if_it_says_so(platform):
    experiment = platform.add("a", [Row(0, {"safe": "FAIL", "tone": "formal"})])
    _, (item,) = await measured(platform.source(), experiment.id)
    assert [(one.name, one.passed, one.score, one.reason) for one in item.checks] == [
        ("safe", False, None, None),
        ("tone", None, None, "formal"),
    ]


@on()
async def test_a_row_on_two_pages_counts_once_and_a_second_attempt_twice(platform):
    experiment = platform.add("a", [*rows(4), Row(0, {"correct": False})])
    platform.repeats_rows = True
    t = (await measured(platform.source(), experiment.id))[0].totals
    assert (t.items, t.distinct_items, t.checks_passed, t.checks_total, t.total_tokens) == (5, 4, 4, 5, 200)


@on()
async def test_the_newest_experiments_are_listed_across_pages(platform):
    platform.page_size, platform.repeats_rows = 60, True
    for n in range(104):
        platform.add(f"run-{n}", age_s=1000 - n)
    platform.add("other", scope="private")
    source = platform.source()
    found = await source.list_finished(102)
    assert [one.name for one in found] == [f"run-{n}" for n in range(103, 1, -1)]
    assert (found[0].project, found[0].dataset) == ("sums", "sums")
    assert found[0].finished_at == pytest.approx(platform.experiments[103].start)
    assert await source.list_finished(1) == found[:1]


@on()
async def test_an_empty_or_half_written_experiment_is_not_complete(platform, tmp_path):
    source, experiment = platform.source(), platform.add("a")
    assert (await source.progress(experiment.id)).mark == ""
    with pytest.raises(NotFinishedError, match="a has no results yet"):
        await source.fetch(experiment.id, tmp_path)
    experiment.rows += [Row(0, ended=False), Row(1, {"correct": True})]
    run, _ = await measured(source, experiment.id)
    assert (run.status, run.totals.items, run.totals.errors) == ("stopped", 1, 0)


@on()
async def test_the_mark_moves_with_items_and_scores_only(platform):
    source, experiment = platform.source(), platform.add("a", [Row(0, ended=False), Row(1)])
    marks = [(await source.progress(experiment.id)).mark]
    for change in ({"ended": True}, {"scores": {"tone": 0.5}}, {"scores": {"tone": 0.25}}, {}):
        vars(experiment.rows[0]).update(change)
        marks.append((progress := await source.progress(experiment.id)).mark)
    assert (len(set(marks)), marks[-1]) == (4, marks[-2])
    assert 2 <= progress.moved_at - experiment.start < 4
    assert progress.requests <= 5


@pytest.mark.parametrize(
    ("platform", "status", "says"),
    [
        ("langfuse", "FATAL", "Its status is “FATAL”"),
        ("langfuse", "WARNING", None),
        ("langsmith", "EXPLODED", "Its status is “EXPLODED”"),
        ("langsmith", "CANCELLED", "The run was cancelled."),
    ],
    indirect=["platform"],
)
async def test_an_unknown_status_is_no_pass(platform, status, says):
    experiment = platform.add("a", [Row(0, {"correct": True}, status=status)])
    _, (item,) = await measured(platform.source(), experiment.id)
    assert item.outcome is (says is None)
    assert (item.error or "").startswith(says or "")
    # The OpenAPI file has no such level, which is the point.
    platform.exchanges = [one for one in platform.exchanges if "FATAL" not in str(one)]


@on("langfuse")
async def test_scores_beyond_the_fifty_that_come_with_an_item_are_fetched(platform):
    platform.page_size = 40
    experiment = platform.add("a", [Row(0, {f"check-{n}": n != 51 for n in range(52)})], scope=None)
    run, _ = await measured(platform.source(datasets=None), experiment.id)
    assert (run.dataset, run.totals.checks_passed, run.totals.checks_total) == (None, 51, 52)


@on()
async def test_only_the_configured_experiments_are_read(platform, tmp_path):
    source, private = platform.source(), platform.add("a", rows(1), scope="private")
    for run_id in (private.id, platform.id_of(0)):
        with pytest.raises(NotFoundError, match="The source lab has no experiment"):
            await source.fetch(run_id, tmp_path)
    with pytest.raises(
        NotFoundError, match=f"“nothing”. Create it, or correct sources.lab.{platform.scope_key}"
    ):
        await platform.source(**{platform.scope_key: "nothing"}).list_finished(1)
    platform.requests.clear()
    with pytest.raises(UserError, match="not such an id"):
        await source.fetch(f"../{private.id},x", tmp_path)
    assert platform.requests == []


@on()
async def test_a_key_reaches_no_message_and_no_other_address(platform, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    async with STAND_INS[platform.type]().serving() as elsewhere:
        cases = [
            (answer(307, Location=elsewhere.url), "redirects, and credentials are sent to no other address"),
            (answer(403), f"denied access (HTTP 403). Check {platform.environment[0][0]}"),
            (answer(404), "answered HTTP 404. Check that sources.lab.url is"),
            (answer(200), "answered, but not as"),
            (None, f"denied access (HTTP 401). Check {platform.environment[0][0]}"),
        ]
        monkeypatch.setenv(platform.environment[-1][0], f"expired-{KEY}")
        for fault, says in cases:
            platform.faults, platform.requests = [fault], []
            with pytest.raises(SourceDownError) as caught:
                await platform.source().list_finished(1)
            assert (says in caught.value.message, len(platform.requests)) == (True, 1)
            told = "".join(traceback.format_exception(caught.value)) + caplog.text
            assert KEY not in told
            assert platform.requests[0].headers[platform.header[0]].split()[-1] not in told
        assert elsewhere.requests == []


@on("braintrust")
async def test_an_address_in_a_reply_is_a_link_and_is_not_called(platform):
    experiment, source = platform.add("a", rows(1)), platform.source()
    async with STAND_INS["braintrust"]().serving() as elsewhere:
        platform.url = elsewhere.url
        run, _ = await measured(source, experiment.id)
    assert (run.link.startswith(elsewhere.url), elsewhere.requests) == (True, [])


@pytest.mark.parametrize(
    ("platform", "headers"),
    [
        ("braintrust", lambda: {"Retry_After": "0.2"}),
        ("langsmith", lambda: {"Retry_After_Ms": "200", "Retry_After": "3600"}),
        ("langfuse", lambda: {"X_RateLimit_Reset": "1000.2", "Date": formatdate(1000, usegmt=True)}),
        ("langsmith", dict),
    ],
    indirect=["platform"],
)
async def test_a_short_rate_limit_is_sat_out(platform, headers):
    platform.add("a")
    platform.faults, began = [answer(429, **headers())], time.monotonic()
    assert len(await platform.source(retry_seconds=0.02).list_finished(1)) == 1
    assert time.monotonic() - began >= 0.2


@on()
@pytest.mark.parametrize("after", ["3600", formatdate(4600, usegmt=True)])
async def test_a_long_rate_limit_is_kept_to_by_later_calls(platform, after):
    source = platform.source()
    platform.faults = [answer(429, Retry_After=after, Date=formatdate(1000, usegmt=True))]
    for says in ("HTTP 429. Its rate limit is used up", "not to be called for another 3,[56]"):
        with pytest.raises(SourceDownError, match=says):
            await source.list_finished(1)
    assert len(platform.requests) == 1


@on("phoenix")
async def test_a_wait_that_cannot_be_read_is_the_usual_backoff(platform):
    platform.faults = [answer(503, Retry_After=text) for text in ("soon", "inf", "-5")]
    assert await platform.source().list_finished(1) == []
    assert len(platform.requests) == 5


@on()
async def test_too_much_is_refused(platform, tmp_path):
    platform.page_size = 100
    experiment = platform.add("a", rows(20))
    with pytest.raises(TooLargeError, match=r"Raise sources\.lab\.max_mb"):
        await platform.source(max_mb=0.01).fetch(experiment.id, tmp_path)


@pytest.mark.parametrize(
    ("platform", "variable", "path"),
    [
        ("phoenix", "PHOENIX_COLLECTOR_ENDPOINT", "/v1/traces"),
        ("langfuse", "LANGFUSE_HOST", "/"),
        ("langsmith", "LANGSMITH_ENDPOINT", "/api/v1"),
        ("braintrust", "BRAINTRUST_API_URL", "/v1"),
    ],
    indirect=["platform"],
)
async def test_the_vendors_variable_gives_the_address_and_no_cloud_is_assumed(
    platform, monkeypatch, variable, path
):
    with pytest.raises(UserError, match=r"sources\.lab\.url \(or else"):
        platform.source(url=None)
    monkeypatch.setenv(variable, platform.url + path)
    assert await platform.source(url=None).list_finished(1) == []


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ({"api_key": KEY}, "api_key does not belong in a file. Remove it, and set BRAINTRUST_API_KEY"),
        ({"url": f"http://me:{KEY}@127.0.0.1"}, "url must hold no user or password"),
        ({"datasets": ["a"]}, "datasets is not a key"),
        ({"pass_at": {"correct": "1"}}, "pass_at must give a number"),
        ({"pass_at": 1}, "pass_at must give a number"),
        ({"fail_at": {"Rude": 1}, "pass_at": {"rude": 1}}, "fail_at says that less of “rude” is better"),
        ({"watch_hours": -1}, "watch_hours must be a number"),
    ],
)
def test_a_wrong_key_is_named(more, says):
    with pytest.raises(UserError) as caught:
        open_source(
            "lab", {"type": "braintrust", "url": "http://127.0.0.1:9", "projects": "a"} | more, Path()
        )
    assert caught.value.message.startswith(f"sources.lab.{says}")
    assert KEY not in caught.value.message
