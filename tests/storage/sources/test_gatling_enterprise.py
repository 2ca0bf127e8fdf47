"""The Gatling Enterprise source, against a stand-in whose every exchange is held against the vendor's API."""

import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from bot.analysis.load.compare import Analysis
from bot.analysis.load.trend_points import steps_between
from bot.analysis.load.window import WindowedRun
from bot.analysis.policy import Policy
from bot.runs import read_files
from storage.errors import NotFoundError, UnusableError, UserError
from storage.formats.common.limits import Limits
from storage.model.load import Traffic
from storage.sources.registry import open_source
from storage.sources.source import NotFinishedError, SourceDownError
from tests.conftest import SPECS
from tests.support.gatling_enterprise import SECRETS, TOKEN, open_gatling, requests
from tests.support.openapi import contract_at
from tests.support.world import block_of, table_of, text_of, until_true, versus

P95_LIMIT = "Global: 95th percentile of response time is less than 300.0"
BRIEF = requests(0, 4)


@pytest.fixture
async def gatling(monkeypatch, request):
    monkeypatch.setenv("GATLING_ENTERPRISE_API_TOKEN", TOKEN)
    specs = SPECS and request.getfixturevalue("specs")
    async with open_gatling() as server:
        yield server
    assert {method for method, *_ in server.exchanges} <= {"GET"}
    if specs:
        contract = contract_at(specs / "gatling-enterprise.json")
        assert [problem for one in server.exchanges for problem in contract.problems(*one)] == []


def opened(gatling, **more):
    table = {"type": "gatling-enterprise", "url": gatling.url, "tests": ["checkout"], "retry_seconds": 0}
    return open_source("perf", table | more, Path())


async def read(gatling, run_id):
    with TemporaryDirectory() as folder:
        got = await opened(gatling).fetch(run_id, Path(folder))
        ((run, traffic, _),), _ = read_files.read(*got.files, got.labels, Limits(), with_text=False)
    return run, Traffic.from_bytes(traffic.to_bytes())


async def compared(gatling, *run_ids):
    return Analysis([[await read(gatling, run_id)] for run_id in run_ids], Policy()).comparison()


def codes(holder):
    return {notice.code for notice in holder.warnings}


async def names(gatling, limit=500):
    return [run.name for run in await opened(gatling).list_finished(limit)]


async def test_the_contract_notices_what_the_api_does_not_allow(gatling, specs):
    await read(gatling, gatling.add(1, BRIEF))
    contract, (method, path, query, body, status, reply) = (
        contract_at(specs / "gatling-enterprise.json"),
        gatling.exchanges[-1],
    )
    assert contract.problems(method, path, [*query, ("cursor", "1")], body, status, reply)
    nameless = {**reply, "data": {**reply["data"], "children": [{"type": "request"}]}}
    assert contract.problems(method, path, query, body, status, nameless)


async def test_a_run_has_the_apis_own_figures_and_no_others(gatling):
    made = requests(1, 10, failing=lambda at_s, path: 0.1 * (path == 2))
    run, traffic = await read(
        gatling, gatling.add(7, made, "assertions_failed", assertions=[(P95_LIMIT, False)])
    )
    assert (run.name, run.project, run.dataset, run.status) == (
        "checkout-7",
        "checkout",
        "checkout",
        "completed",
    )
    assert run.config == {"simulation": "shop.Checkout", "load_generators": 2}
    load = run.totals.load
    assert (load.requests, load.errors, load.duration_s, load.throughput_rps) == (600, sum(~made.ok), 10, 60)
    assert (load.p95_ms, load.max_ms) == (np.sort(made.ms)[569], made.ms.max())
    assert (load.cpu_percent, load.users, load.exact) == (None, None, False)
    assert list(load.by_request) == ["home", "shop / pay / card", "shop / search"]
    card = load.by_request["shop / pay / card"]
    assert (card.requests, card.errors) == (sum(made.path == 2), load.errors)
    assert [(one.metric, one.breached) for one in traffic.thresholds] == [(P95_LIMIT, True)]


@pytest.mark.parametrize("includes_last_second", [False, True])
async def test_a_window_is_read_from_the_distributions_of_its_parts(gatling, includes_last_second):
    gatling.includes_last_second = includes_last_second
    # The mean of the parts' p95 would be about four times the true one.
    made = requests(2, 150, slower=lambda at_s, path: np.where((at_s >= 50) & (at_s < 52), 100, 1))
    run, traffic = await read(gatling, gatling.add(1, made, ramps=(13, 8)))
    reading = WindowedRun(traffic, run.totals.load, (13, 142)).reading()
    inside = (made.at_s >= 13) & (made.at_s < 142)
    assert (reading.requests, reading.errors) == (sum(inside), sum(~made.ok[inside]))
    for percent in (50, 95):
        true = np.percentile(made.ms[inside], percent)
        assert reading.levels[f"p{percent}"].value == pytest.approx(true, rel=0.03)


@pytest.mark.parametrize(
    ("seconds", "status", "ramps", "window"),
    [
        (100, "successful", (0, 0), (25, 90)),
        (100, "successful", (22, 10), (22, 90)),
        (43, "manually_stopped", (22, 10), (22, 40)),
        (16, "stop_criteria_triggered", (22, 10), (0, 15)),
        (205, "successful", (0, 0), (30, 90)),
    ],
)
async def test_other_windows_and_lengths_are_no_change(gatling, seconds, status, ramps, window):
    first = gatling.add(1, requests(1, 100, cold_s=22), ramps=(22, 10))
    second = gatling.add(2, requests(2, seconds, cold_s=22), status, ramps=ramps)
    comparison = await compared(gatling, first, second)
    (candidate,) = comparison.candidates
    assert (comparison.verdict, candidate.window_s, candidate.signals) == ("Similar", window, ())
    assert abs(candidate.metrics["p95"].change) < 0.1
    assert ("incomplete" in codes(comparison)) == (seconds != 100)


async def test_a_trend_leaves_out_the_ramp_of_either_run(gatling):
    _, before = await read(gatling, gatling.add(1, requests(1, 50, cold_s=10), ramps=(10, 0)))
    _, after = await read(gatling, gatling.add(2, requests(2, 50, cold_s=10)))
    assert abs(steps_between(before, after, Policy())["p95"].change) < 0.1


async def test_a_slowdown_is_found_behind_a_cold_start(gatling):
    first = gatling.add(1, requests(1, 60, cold_s=20), ramps=(20, 0))
    slow = requests(2, 60, cold_s=20, slower=lambda at_s, path: np.where(at_s < 20, 1, 3))
    comparison = await compared(gatling, first, gatling.add(2, slow, ramps=(20, 0)))
    assert comparison.verdict == "Divergent"
    assert comparison.candidates[0].metrics["p95"].change == pytest.approx(2, abs=0.2)


async def test_windows_that_do_not_add_up_are_not_used(gatling):
    gatling.change_report = lambda report, start: start == 1 and report["count"]["result"].update(ok=0)
    run, traffic = await read(gatling, gatling.add(1, BRIEF))
    assert (codes(run), traffic.intervals, run.totals.items) == ({"no_intervals"}, None, 240)


async def test_a_pause_and_a_repeated_request_change_no_count(gatling):
    gatling.change_report = lambda report, start: report["children"].append(report["children"][0])
    made = BRIEF._replace(at_s=np.where(BRIEF.at_s < 2, BRIEF.at_s / 2, BRIEF.at_s))
    run, traffic = await read(gatling, gatling.add(1, made))
    assert (codes(run), run.totals.load.by_request["home"].requests) == (set(), sum(made.path == 0))
    assert WindowedRun(traffic, run.totals.load, (1, 2)).reading().requests == 0


async def test_the_newest_ended_runs_are_listed_once(gatling):
    for number, status in enumerate(["successful", "build_failed", "broken", "timeout", "injecting"], 1):
        gatling.add(number, BRIEF, status, age_s=200_000 - 40_000 * number)
    gatling.runs["again"] = gatling.runs["run_checkout4"]
    gatling.add(9, BRIEF, test="other")
    assert await names(gatling) == ["checkout-4", "checkout-3", "checkout-1"]
    # The stand-in lists the oldest first.
    assert await names(gatling, 1) == ["checkout-4"]


async def test_an_edit_does_not_make_an_old_run_the_newest(gatling):
    gatling.add(1, BRIEF, age_s=0)
    gatling.add(2, BRIEF, age_s=500)
    second, first = await opened(gatling).list_finished(5)
    assert (first.name, first.finished_at < second.finished_at) == ("checkout-1", True)


async def test_the_newest_runs_are_found_when_the_server_cuts_a_long_list(gatling):
    gatling.runs["run_checkout0"] = old = gatling.runs.pop(gatling.add(0, BRIEF))
    gatling.runs |= {str(n): old for n in range(1000)}
    gatling.add(1, BRIEF, age_s=0)
    assert await names(gatling) == ["checkout-1", "checkout-0"]


@pytest.mark.parametrize(
    ("status", "ours", "notices"),
    [
        ("assertions_successful", "completed", set()),
        ("automatically_stopped", "stopped", set()),
        ("stop_criteria_triggered", "stopped", {"stop_criteria"}),
        ("broken", "failed", set()),
        ("hibernating", "stopped", {"unknown_status"}),
    ],
)
async def test_statuses(gatling, status, ours, notices):
    run, _ = await read(gatling, gatling.add(1, BRIEF, status))
    assert (run.status, codes(run), await names(gatling)) == (ours, notices, ["checkout-1"])


async def test_failed_assertions_are_a_breach_even_if_none_is_named(gatling):
    _, traffic = await read(gatling, gatling.add(1, BRIEF, "assertions_failed"))
    assert [one.breached for one in traffic.thresholds] == [True]


async def test_half_written_runs_are_waited_for(gatling):
    waiting = [gatling.add(1, BRIEF, "injecting"), gatling.add(2, None, age_s=5)]
    waiting += [gatling.add(3, BRIEF, "hibernating"), gatling.add(4, BRIEF)]
    del gatling.runs[waiting[2]]["_outcome"]
    gatling.runs[waiting[3]]["_runtime"]["timeline"]["inject"]["endedAt"] = None
    for run_id in waiting:
        with pytest.raises(NotFinishedError):
            await read(gatling, run_id)


async def test_empty_runs_and_impossible_figures_are_refused(gatling):
    with pytest.raises(UnusableError, match="checkout-1 holds no requests"):
        await read(gatling, gatling.add(1, None))
    with pytest.raises(UnusableError, match=r"never started \(build_failed\)"):
        await read(gatling, gatling.add(2, None, "build_failed"))
    gatling.change_report = lambda report, start: report["count"]["result"].update(ko=-1)
    with pytest.raises(UnusableError, match="negative count"):
        await read(gatling, gatling.add(3, BRIEF))


async def test_only_runs_of_the_configured_tests_are_read(gatling):
    for run_id in ("run_nothing", gatling.add(1, BRIEF, test="other")):
        with pytest.raises(NotFoundError, match=r"sources\.perf\.tests"):
            await read(gatling, run_id)
    gatling.exchanges.clear()
    for run_id in ("../api-tokens", "run_1/actions/stop", "run_1?x=1", ""):
        with pytest.raises(UserError, match="This id is not one"):
            await read(gatling, run_id)
    assert gatling.exchanges == []


async def test_a_missing_or_ambiguous_test_is_named(gatling):
    gatling.add(1, BRIEF)
    with pytest.raises(UserError, match="has no test “chekout”"):
        await opened(gatling, tests=["chekout"]).list_finished(1)
    gatling.tests["test_other"] = "checkout"
    with pytest.raises(UserError, match="several tests called “checkout”: test_checkout and test_other"):
        await names(gatling)
    assert len(await opened(gatling, tests=["test_checkout"]).list_finished(5)) == 1


async def test_a_rate_limit_is_waited_out(gatling):
    gatling.add(1, BRIEF)
    gatling.refusals, started = [(429, {"Retry-After": "1"})], time.monotonic()
    assert await names(gatling) == ["checkout-1"]
    assert time.monotonic() - started >= 1
    gatling.refusals = [(429, {"Retry-After": "3600"})]
    with pytest.raises(SourceDownError, match="429"):
        await names(gatling)


async def test_the_token_reaches_no_message_log_or_other_host(gatling, caplog):
    caplog.set_level(logging.DEBUG)
    gatling.token = "renewed"
    with pytest.raises(SourceDownError, match=r"HTTP 401.*GATLING_ENTERPRISE_API_TOKEN") as expired:
        await names(gatling)
    async with open_gatling() as other:
        gatling.refusals = [(307, {"Location": f"{other.url}/v2/tests"})]
        with pytest.raises(SourceDownError, match="redirects") as moved:
            await names(gatling)
    # The redirect is a gateway's answer, which the API's file does not describe.
    assert (gatling.exchanges.pop()[4], other.exchanges) == (307, [])
    assert TOKEN not in f"{expired.value} {moved.value} {caplog.text}"


@pytest.mark.parametrize(
    ("table", "token", "problem"),
    [
        ({"token": TOKEN}, TOKEN, "sources.perf.token does not belong in a file"),
        ({"url": f"http://me:{TOKEN}@127.0.0.1:9"}, TOKEN, "sources.perf.url must hold no user"),
        ({}, "", "GATLING_ENTERPRISE_API_TOKEN is not set"),
        ({}, f"{TOKEN}\nX", "GATLING_ENTERPRISE_API_TOKEN holds a line break"),
    ],
)
def test_bad_settings_are_named(monkeypatch, table, token, problem):
    monkeypatch.setenv("GATLING_ENTERPRISE_API_TOKEN", token)
    usual = {"type": "gatling-enterprise", "url": "http://127.0.0.1:9", "tests": "a"}
    with pytest.raises(UserError, match=problem) as refused:
        open_source("perf", usual | table, Path())
    assert TOKEN not in str(refused.value)


@pytest.mark.slow
async def test_a_new_run_is_posted_once_and_its_secrets_are_not_stored(gatling, world):
    for number in (1, 2):
        gatling.add(number, requests(number, 12), ramps=(2, 0), assertions=[(P95_LIMIT, True)])
    await world.command("subscribe checkout")
    toml = f'[sources.perf]\ntype = "gatling-enterprise"\nurl = "{gatling.url}"\ntests = ["checkout"]\n'
    await world.configure(toml + 'organization = "acme"\npoll_seconds = 0.2')
    await until_true(lambda: len(world.sql("select 1 from runs")) == 2)
    await world.settle()
    assert not any(block_of(post, "table") for post in world.channel.posts)

    async def finish():
        slow = requests(3, 12, slower=lambda at_s, path: 3)
        run_id = gatling.add(3, slow, "assertions_failed", age_s=0, assertions=[(P95_LIMIT, False)])
        await world.api("POST", "/notifications", json={"source": "perf", "run": run_id})

    summary = await world.answer_to(finish())
    assert versus(summary) == "checkout-3 vs checkout-2"
    assert f"newly breaches “{P95_LIMIT}”" in text_of(summary)
    assert "https://cloud.gatling.io/o/acme/simulations/test_checkout/runs/run_checkout3" in str(summary)
    assert {cell for row in table_of(summary) if row[0] == "CPU" for cell in row[1:3]} <= {"unknown"}
    assert "Send every request" not in " ".join(map(text_of, world.thread(summary)))
    await world.stop()
    stored = [path.read_bytes() for path in world.folder.glob("test.db*")]
    for table in world.sql("select name from sqlite_master where type = 'table'"):
        stored.append(repr(world.sql(f"select * from {table[0]}")).encode())
    # The numbers are compressed, so they are searched as they are read.
    stored += [repr(Traffic.from_bytes(row[0])).encode() for row in world.sql("select columns from contents")]
    everything = b"".join(stored).decode("latin-1") + str(world.workspace.calls)
    assert "shop.Checkout" in everything
    assert [secret for secret in (*SECRETS, TOKEN) if secret in everything] == []
