"""Sources: their configuration, a folder of real files, and MLflow on loopback."""

import asyncio
import base64
import json
import os
import socket
import sqlite3
import sys
import time
from pathlib import Path

import pytest
from aiohttp import web

from bot.views.api_json import report_json
from storage.errors import NotFoundError, TooLargeError, UnusableError, UserError
from storage.sources.registry import open_source
from storage.sources.source import NotFinishedError, SourceDownError
from tests.support.mlflow import expectation, feedback, open_mlflow, span, trace
from tests.support.mlflow_reading import compared, fetched, measured
from tests.support.paths import ROOT
from tests.support.runs import run

SECRET = "hunter2"
MLFLOW = {"type": "mlflow", "url": "http://127.0.0.1:9", "experiments": ["support-bot"]}


@pytest.fixture(autouse=True)
def _no_real_mlflow(monkeypatch):
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        monkeypatch.delenv(name)


# Configuration


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ({}, "type is missing. There are braintrust, folder, "),
        ({"type": "ftp"}, "type is not a known type"),
        ({"type": ["folder"]}, "type is not a known type"),
        ({"type": "folder"}, "path is missing"),
        ({"type": "folder", "pth": "x"}, "pth is not a key of this type of source. Its own are path,"),
        ({"type": "folder", "path": 3}, "path must be text"),
        ({"type": "folder", "path": " "}, "path must be text"),
        ({"type": "folder", "path": "x", "include": []}, "include must be a list"),
        *(
            ({"type": "folder", "path": "x", "quiet_seconds": bad}, "quiet_seconds must be a number from 0")
            for bad in ("5", -1, True, float("nan"), float("inf"))
        ),
        ({"type": "mlflow", "url": MLFLOW["url"]}, "experiments is missing"),
        ({**MLFLOW, "experiments": [1]}, "experiments must be a list"),
        ({"type": "mlflow", "experiments": "a"}, "url (or else MLFLOW_TRACKING_URI) must be"),
        *(
            ({**MLFLOW, "url": bad}, "url (or else MLFLOW_TRACKING_URI) must be")
            for bad in ("sqlite:///m.db", "localhost:5000", "http://[", f"http://127.0.0.1/?token={SECRET}")
        ),
        ({**MLFLOW, "url": f"http://me:{SECRET}@127.0.0.1"}, "url must hold no user or password"),
        ({**MLFLOW, "token": SECRET}, "token does not belong in a file"),
        ({**MLFLOW, "timeout_seconds": 0}, "timeout_seconds must be a number from 0.1"),
    ],
)
def test_a_wrong_key_is_named(table, says):
    with pytest.raises(UserError) as caught:
        open_source("mine", table, Path())
    assert caught.value.message.startswith(f"sources.mine.{says}")
    assert SECRET not in caught.value.message


@pytest.mark.parametrize(
    "name", ["MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_SERVER_CERT_PATH", "MLFLOW_TRACKING_CLIENT_CERT_PATH"]
)
def test_a_wrong_variable_is_named(monkeypatch, name):
    monkeypatch.setenv(name, f"{SECRET}\nmore")
    with pytest.raises(UserError, match=f"^{name} ") as caught:
        open_source("mine", {**MLFLOW, "url": "https://127.0.0.1:9"}, Path())
    assert SECRET not in caught.value.message


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The manual's own example, installed as a distribution."""
    manual = (ROOT / "docs" / "sources.md").read_text()
    (tmp_path / "runcompare_archive.py").write_text(manual.split("```python\n")[1].split("```")[0])
    info = tmp_path / "runcompare_archive-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: runcompare-archive\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[runcompare.sources]\narchive = runcompare_archive:Archive\nfolder = runcompare_archive:Archive\n"
        "gone = no_such_module:Source\nodd = builtins:repr\ncrashing = builtins:len\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("runcompare_archive", None)


async def test_another_package_adds_a_source(plugin, tmp_path):
    with sqlite3.connect(tmp_path / "runs.db") as database:
        database.execute("CREATE TABLE runs (id, name, ended, results)")
        database.execute("INSERT INTO runs VALUES ('7', 'tuesday', 5.0, ?)", [json.dumps(run(None))])
    database.close()
    source = open_source("mine", {"type": "archive", "database": "runs.db"}, tmp_path)
    (listed,) = await source.list_finished(5)
    run_id, (read, items) = await fetched(source, listed.id)
    assert (run_id, read.name, len(items)) == ("7", "tuesday", 30)
    with pytest.raises(NotFoundError):
        await fetched(source, "8")
    with pytest.raises(UserError, match=r"^sources\.mine\.path is not a key"):
        open_source("mine", {"type": "archive", "path": "x"}, tmp_path)
    assert type(open_source("mine", {"type": "folder", "path": "x"}, tmp_path)).__name__ == "FolderSource"


@pytest.mark.parametrize(
    ("kind", "says"),
    [("gone", "No module named 'no_such_module'"), ("odd", "list_finished"), ("crashing", "TypeError")],
)
def test_a_broken_package_is_named(plugin, kind, says):
    with pytest.raises(UserError, match=rf"^sources\.mine\.type leads to .*{says}"):
        open_source("mine", {"type": kind}, Path())


# A folder


class Drop:
    def __init__(self, base):
        self.base, self.root = base, base / "drop"
        self.root.mkdir()
        self.source = self.open()

    def open(self, **keys):
        return open_source("drop", {"type": "folder", "path": "drop", **keys}, self.base)

    def write(self, name, age_s=1000, content=None, **fields):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run(None, **fields)) if content is None else content)
        os.utime(path, (time.time() - age_s,) * 2)
        return path

    async def paths(self, source=None):
        return [one.id.rpartition("@")[0] for one in await (source or self.source).list_finished(50)]


@pytest.fixture
def drop(tmp_path):
    return Drop(tmp_path)


async def test_files_and_run_folders_are_listed_newest_first(drop):
    drop.write("monday.json", 3000)
    drop.write("team/tuesday/results.json", 2000, size=7)
    drop.write("team/tuesday/js/stats.json")
    drop.write("team/wed #1 @ café.json", 1000)
    drop.write("picture.png")
    listed = await drop.source.list_finished(10)
    assert [one.name for one in listed] == ["wed #1 @ café", "tuesday", "monday"]
    assert listed[2].finished_at == (drop.root / "monday.json").stat().st_mtime
    assert await drop.source.list_finished(2) == listed[:2]
    for one in listed:
        assert (await fetched(drop.source, one.id))[1].run.name == one.name
    for typed in ("team/tuesday/results.json", "./team/tuesday", "team/tuesday/"):
        run_id, (_, items) = await fetched(drop.source, typed)
        assert (run_id, len(items)) == (listed[1].id, 7)


async def test_an_id_names_one_content(drop):
    drop.write("results.json")
    (first,) = await drop.source.list_finished(5)
    assert (await fetched(drop.source, first.id))[1].run.name == first.name == "drop"
    drop.write("results.json", 500)
    assert [one.id for one in await drop.open().list_finished(5)] == [first.id]

    drop.write("results.json", 400, size=9)
    (second,) = await drop.source.list_finished(5)
    assert (await fetched(drop.source, "results.json"))[0] == second.id != first.id
    with pytest.raises(NotFoundError, match="has been overwritten"):
        await fetched(drop.source, first.id)


async def test_what_was_fetched_outlasts_the_next_job(drop, tmp_path):
    drop.write("a.json", size=5)
    (tmp_path / "into").mkdir()
    (file,) = (await drop.source.fetch("a.json", tmp_path / "into")).files
    drop.write("a.json", content="{")
    assert len(json.loads(file.path.read_text())["items"]) == 5


async def test_a_file_being_written_is_not_finished(drop):
    drop.write("fresh.json", age_s=20)
    drop.write("redirected.json", content="")
    assert await drop.paths() == []
    for name in ("fresh.json", "redirected.json"):
        with pytest.raises(NotFinishedError, match="has not changed for 60 s"):
            await fetched(drop.source, name)
    assert await drop.paths(drop.open(quiet_seconds=10)) == ["fresh.json"]


async def test_a_file_from_a_clock_that_is_ahead_finishes_too(drop):
    drop.write("a.json", age_s=-3600)
    assert await drop.paths() == []
    assert await drop.paths(drop.open(quiet_seconds=0)) == ["a.json"]


@pytest.mark.parametrize(
    "name",
    [
        ".a.json",
        "~$a.json",
        "a.json.tmp",
        "a.TMP.json",
        "a.json.part",
        "tmpk3_x9f2a.json",
        "b.partial/a.json",
    ],
)
async def test_temporary_names_are_skipped(drop, name):
    drop.write(name)
    drop.write("template.partner.json")
    assert await drop.paths() == ["template.partner.json"]
    with pytest.raises(NotFoundError):
        await fetched(drop.source, name)


async def test_include_narrows_the_files(drop):
    for name in ("a/results.json", "a/settings.json", "b/c.json"):
        drop.write(name)
    source = drop.open(include=["results.*", "b/*"])
    assert sorted(await drop.paths(source)) == ["a/results.json", "b/c.json"]
    with pytest.raises(NotFoundError):
        await fetched(source, "a/settings.json")


async def test_an_id_stays_inside_the_folder(drop):
    outside = drop.write("../drop-not/a.json")
    inside = drop.write("b.json")
    (drop.root / "file.json").symlink_to(outside)
    (drop.root / "folder").symlink_to(outside.parent)
    (drop.root / "latest.json").symlink_to(inside)
    (drop.root / "again").symlink_to(drop.root)
    (listed,) = await drop.source.list_finished(10)
    assert (await fetched(drop.source, "latest.json"))[0] == listed.id
    for typed in (
        *("../drop-not/a.json", "..\\drop-not\\a.json", "..", "x/../b.json", str(outside), str(inside)),
        *(outside.as_uri(), f"http://me:{SECRET}@127.0.0.1:9/a.json", "C:\\a.json", "", "a\0.json", "\ud800"),
        *("file.json", "folder", "folder/a.json", f"../drop-not/a.json@{'0' * 16}"),
    ):
        with pytest.raises(UserError) as caught:
            await fetched(drop.source, typed)
        assert caught.value.code == "bad_run_id", typed
        assert SECRET not in caught.value.message


async def test_unknown_and_unclear_ids(drop):
    drop.write("two/a.json")
    drop.write("two/b.json")
    (drop.root / "loop.json").symlink_to(drop.root / "loop.json")
    for typed in ("c.json", "no/c.json", "two/a.json/x", "two/a.json#1/x", "x" * 5000, "loop.json", "."):
        with pytest.raises(NotFoundError, match="has no result file"):
            await fetched(drop.source, typed)
    with pytest.raises(UserError, match=r"could be two/a\.json and two/b\.json"):
        await fetched(drop.source, "two")


async def test_a_missing_folder_is_down_and_an_empty_one_is_not(drop):
    assert await drop.paths() == []
    drop.root.rmdir()
    for call in (drop.open().list_finished(1), fetched(drop.source, "a.json")):
        with pytest.raises(SourceDownError, match=r"sources\.drop\.path"):
            await call


# MLflow


@pytest.fixture
async def mlflow():
    async with open_mlflow() as fake:
        yield fake


def source_of(fake, **keys):
    return open_source("mine", {**MLFLOW, "url": fake.url, "retry_seconds": 0, **keys}, Path())


def answer(status=200, **fields):
    async def handler(_request):
        return web.Response(status=status, **fields)

    return handler


def question(number, right=True, **more):
    return trace({"q": f"{'long ' * 300}{number}"}, assessments=[feedback("correct", right)], **more)


async def items_of(fake, *traces):
    return (await fetched(source_of(fake), fake.add_run("a", traces)))[1].items


async def test_ended_evaluations_are_listed_across_pages(mlflow):
    source = source_of(mlflow)
    assert mlflow.requests == []
    assert await source.list_finished(5) == []
    ids = [
        mlflow.add_run(f"n{n}", [], ("FINISHED", "FAILED", "KILLED")[n % 3], dataset="faq") for n in range(8)
    ]
    mlflow.add_run("busy", [], "RUNNING")
    mlflow.add_run("waiting", [], "SCHEDULED")
    mlflow.add_run("training", tags={"mlflow.runType": "other"})
    mlflow.add_run("theirs", experiment="private")
    listed = await source.list_finished(100)
    assert [one.id for one in listed] == ids[::-1]
    assert (listed[0].name, listed[0].project, listed[0].dataset) == ("n7", "support-bot", "faq")
    assert listed[0].finished_at == mlflow.runs[ids[7]]["info"]["end_time"] / 1000
    assert await source.list_finished(4) == listed[:4]
    with pytest.raises(NotFoundError, match=r"no experiment “typo”.*sources\.mine\.experiments"):
        await source_of(mlflow, experiments="typo").list_finished(1)


async def test_runs_of_older_and_newer_clients_are_listed_together_once_each(mlflow):
    old, new = {"mlflow.run.isEval": "true"}, {"mlflow.runType": "genai_evaluate"}
    clients = [new, old, new, new, old | new, new, old, old, old, old]
    ids = [mlflow.add_run(f"n{n}", [question(n)], marks=marks) for n, marks in enumerate(clients)]
    mlflow.add_run("busy", [], "RUNNING", marks=old)
    mlflow.add_run("training", marks={})
    source = source_of(mlflow)
    for limit in (1, 4, 7, 100):
        assert [one.id for one in await source.list_finished(limit)] == ids[::-1][:limit]
    assert len((await fetched(source, ids[-1]))[1].items) == 1


@pytest.mark.parametrize("location", ["TRACKING_STORE", "ARTIFACT_REPO"])
async def test_a_trace_is_an_item(mlflow, location):
    given = {"q": "Café?", "history": [{"n": 1, "f": 0.5, "ok": False, "none": None}, [], {}], "": ""}
    steps = [span("a", "root", "CHAT_MODEL"), span("b", "a", "LLM"), span("c", "root", "TOOL")]
    assessments = [
        feedback("judge", "no", "No source"),
        feedback("code", True),
        feedback("score", 0.0),
        feedback("tone", "formal", "Says sir"),
        feedback("broken", None, error="division by zero"),
        expectation("expected_facts", ["a", "b"]),
    ]
    tags = {"topic": "returns", "api_key": SECRET, "mlflow.trace.spansLocation": location}
    (item,) = await items_of(
        mlflow, trace(given, {"text": "Yes"}, assessments, cost=0.02, tokens=40, children=steps, tags=tags)
    )
    assert (item.input, item.output, item.expected) == (
        given,
        {"text": "Yes"},
        {"expected_facts": ["a", "b"]},
    )
    assert (item.duration_s, item.cost, item.tokens, item.calls) == (0.25, 0.02, 40, 2)
    assert item.tags == ("topic:returns",)
    assert [(c.name, c.passed, c.score, c.reason) for c in item.checks] == [
        ("broken", None, None, "The scorer failed: division by zero"),
        ("code", True, None, None),
        ("judge", False, None, "No source"),
        ("score", None, 0.0, None),
        ("tone", None, None, "formal: Says sir"),
    ]


@pytest.mark.parametrize(
    ("theirs", "ours"), [("FINISHED", "completed"), ("FAILED", "failed"), ("KILLED", "stopped")]
)
async def test_a_runs_labels(mlflow, theirs, ours):
    kept = {"model": "small", "max_tokens": "9", "tokenizer": "bpe", "monkey": "1"}
    secrets = {"OPENAI_API_KEY": SECRET, "hf_token": SECRET, "db": f"postgres://me:{SECRET}@db/x"}
    params = {**kept, **secrets, "client": f"{{'api_key': '{SECRET}'}}"}
    tags = {"mlflow.source.git.branch": "main", "mlflow.source.git.commit": "abc123"}
    run_id = mlflow.add_run("n" * 400, [question(1)], theirs, params=params, tags=tags)
    read, _ = await measured(source_of(mlflow), run_id)
    assert (read.status, read.branch, read.commit, read.config) == (ours, "main", "abc123", kept)
    assert (read.project, read.dataset, len(read.name)) == ("support-bot", "support-bot", 300)
    assert read.link == f"{mlflow.url}/#/experiments/1/evaluation-runs?selectedRunUuid={run_id}"
    assert (read.totals.total_cost, read.totals.total_tokens, read.warnings) == (None, None, ())


async def test_items_match_across_runs_and_a_crash_is_an_error(mlflow):
    mlflow.page_size = 20
    source = source_of(mlflow)
    before = mlflow.add_run("a", [question(n) for n in range(45)])
    after = [question(n, n != 1, error="RuntimeError: down" if n == 2 else None) for n in range(45)]
    result = report_json(await compared(source, before, mlflow.add_run("b", after[::-1])))
    totals, (candidate,) = result["runs"][1]["totals"], result["candidates"]
    assert (totals["errors"], totals["checks_passed"], totals["checks_total"]) == (1, 43, 44)
    assert (candidate["matched"], candidate["regressed"], candidate["improved"]) == (45, 2, 0)


async def test_a_traces_spans_are_its_steps(mlflow):
    failing = span("c", "root", "TOOL", "find", spanInputs={"k": 1})
    failing["status"] = {"code": "STATUS_CODE_ERROR", "message": "Down"}
    children = [
        span("r", "root", "RETRIEVER", "search", spanOutputs=[{"page_content": "Rules."}]),
        failing,
        span(
            "m", "root", "LLM", "chat", spanOutputs={"id": "7", "choices": [{"message": {"content": "Hi"}}]}
        ),
    ]
    (item,) = await items_of(mlflow, given := trace({"q": "?"}, children=children))
    assert [(step.kind, step.name, step.error) for step in item.steps] == [
        ("retrieval", "search", None),
        ("tool", "find", "Down"),
        ("model", "chat", None),
    ]
    assert (item.steps[2].output, item.context, item.calls) == ("Hi", ("Rules.",), 2)
    assert item.link.endswith(f"/#/experiments/1/traces?selectedEvaluationId={given['trace_id']}")


async def test_only_evaluated_traces_are_items(mlflow):
    items = await items_of(
        mlflow,
        trace({"q": "retried"}, error="429", row="same"),
        trace({"q": "retried"}, assessments=[feedback("c", True)], row="same"),
        *(trace({"q": "twice"}, assessments=[feedback("c", True)], row="hash") for _ in range(2)),
        trace({"q": "never scored"}),
        trace({"q": "under way"}, state="IN_PROGRESS"),
        trace({"q": "warm-up"}, row=None),
        trace({"q": "judge"}, tags={"mlflow.trace.sourceScorer": "c"}),
    )
    assert [item.input["q"] for item in items] == ["retried", "twice", "twice", "never scored"]
    assert not any(item.error for item in items)


async def test_feedback_logged_by_hand_counts_and_so_do_its_crashes(mlflow):
    scored = trace({"q": 1}, assessments=[feedback("c", "pass", run=None)], row=None)
    items = await items_of(mlflow, scored, trace({"q": 2}, error="down", row=None))
    assert [(item.outcome, item.error) for item in items] == [(True, None), (False, "down")]


async def test_only_the_runs_own_assessments_are_checks(mlflow):
    assessments = [
        feedback("overridden", False, valid=False, assessment_id="a"),
        feedback("overridden", False, run=None, valid=False, assessment_id="b", overrides="a"),
        feedback("overridden", True, run=None, overrides="b"),
        feedback("another run's", False, run="f" * 32),
        feedback("thumbs", False, run=None),
        *(feedback("each document", value) for value in ("yes", "no", "yes")),
        *(feedback("partly broken", True), feedback("partly broken", None, error="timeout")),
        expectation("expected_response", "4", run="f" * 32),
    ]
    (item,) = await items_of(mlflow, trace({"q": 1}, assessments=assessments))
    assert {c.name: c.passed for c in item.checks} == {
        "each document": False,
        "overridden": True,
        "partly broken": None,
    }
    assert item.expected == "4"


async def test_given_outputs_have_no_duration_and_empty_inputs_do_not_merge(mlflow):
    first, second = await items_of(mlflow, *(trace({}, name="root_span", kind="CHAIN") for _ in range(2)))
    assert first.duration_s is None
    assert first.id != second.id


async def test_runs_that_cannot_be_fetched(mlflow):
    source = source_of(mlflow)
    for typed in ("", "nightly", f"{mlflow.url}/x", f"{'a' * 32}' OR 1=1"):
        with pytest.raises(UserError, match="32 hexadecimal digits"):
            await fetched(source, typed)
    assert mlflow.requests == []
    partial = question(1)
    cases = {
        "f" * 32: NotFoundError,
        mlflow.add_run("theirs", [question(1)], experiment="private"): NotFoundError,
        mlflow.add_run("deleted", [question(1)], lifecycle_stage="deleted"): NotFoundError,
        mlflow.add_run("busy", [question(1)], "RUNNING"): NotFinishedError,
        mlflow.add_run("exporting", [question(2), partial]): NotFinishedError,
        mlflow.add_run("averages"): UnusableError,
    }
    del mlflow.spans[partial["trace_id"]]
    for run_id, kind in cases.items():
        with pytest.raises(kind):
            await fetched(source, run_id)
    _, (crashed, items) = await fetched(source, mlflow.add_run("crashed", [], "FAILED"))
    assert (crashed.status, items) == ("failed", [])


async def test_passing_failures_are_retried(mlflow):
    async def hang_up(request):
        request.transport.close()
        return web.Response()

    run_id = mlflow.add_run("a", [question(n) for n in range(5)])
    mlflow.faults = [answer(503), answer(429, headers={"Retry-After": "0"}), None, None, None, hang_up]
    assert len((await fetched(source_of(mlflow), run_id))[1].items) == 5
    assert mlflow.faults == []


@pytest.mark.parametrize(
    ("fault", "tries", "says"),
    [
        (answer(500, text=SECRET), 4, "answered HTTP 500"),
        (answer(429, headers={"Retry-After": "3600"}), 1, "answered HTTP 429"),
        (answer(401, text=SECRET), 1, "denied access (HTTP 401). Check MLFLOW_TRACKING_TOKEN"),
        (answer(403, text=SECRET), 1, "denied access (HTTP 403). Check MLFLOW_TRACKING_TOKEN"),
        (answer(404, text="<html>"), 1, "sources.mine.url is a tracking server"),
        (answer(text=f"<html>{SECRET}"), 1, "not as MLflow does"),
        (answer(text='{"experiment": 3}'), 1, "not as MLflow does"),
    ],
)
async def test_a_server_in_trouble_is_down(mlflow, monkeypatch, fault, tries, says):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", SECRET)
    mlflow.faults = [fault] * 9
    with pytest.raises(SourceDownError) as caught:
        await source_of(mlflow).list_finished(1)
    assert says in caught.value.message
    assert SECRET not in caught.value.message
    assert len(mlflow.requests) == tries


async def test_a_refused_host_header_is_not_blamed_on_credentials(mlflow):
    mlflow.faults = [answer(403, text="Invalid Host header - possible DNS rebinding attack detected")]
    with pytest.raises(SourceDownError) as caught:
        await source_of(mlflow).list_finished(1)
    (request,) = mlflow.requests
    assert f"does not allow the host name {request.headers['Host']} (HTTP 403)" in caught.value.message
    assert "--allowed-hosts" in caught.value.message
    assert "MLFLOW_TRACKING_TOKEN" not in caught.value.message


async def test_a_silent_server_and_a_closed_port_are_down(mlflow, monkeypatch):
    done = asyncio.Event()

    async def silence(_request):
        await done.wait()
        return web.Response()

    mlflow.faults = [silence] * 4
    with pytest.raises(SourceDownError, match=r"did not answer within 0\.1 s"):
        await source_of(mlflow, timeout_seconds=0.1).list_finished(1)
    done.set()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:{SECRET}@127.0.0.1:{closed.getsockname()[1]}")
        source = open_source("mine", {"type": "mlflow", "experiments": "a", "retry_seconds": 0}, Path())
        with pytest.raises(SourceDownError, match="cannot be reached") as caught:
            await source.list_finished(1)
    assert SECRET not in caught.value.message


async def test_a_redirect_is_not_followed(mlflow, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", SECRET)
    async with open_mlflow() as elsewhere:
        mlflow.faults = [answer(307, headers={"Location": elsewhere.url})]
        with pytest.raises(SourceDownError, match="redirects"):
            await source_of(mlflow).list_finished(1)
        assert elsewhere.requests == []


async def test_credentials_come_from_the_environment(mlflow, monkeypatch):
    async def sent(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"MLFLOW_{name}", value)
        await source_of(mlflow, url=f"{mlflow.url}/#/experiments/1").list_finished(1)
        return [mlflow.requests[-1].headers.get(name) for name in ("Authorization", "X-MLflow-Workspace")]

    assert await sent() == [None, None]
    assert await sent(TRACKING_TOKEN="abc\n", WORKSPACE="team") == ["Bearer abc", "team"]
    basic = base64.b64encode("me:pä".encode()).decode()
    assert await sent(TRACKING_USERNAME="me", TRACKING_PASSWORD="pä") == [f"Basic {basic}", "team"]


async def test_size_and_paging_are_bounded(mlflow):
    source = source_of(mlflow, max_mb=0.1)
    for traces in ([trace({"q": 1}, "x" * 200_000)], [trace({"q": n}, "x" * 1500) for n in range(100)]):
        with pytest.raises(TooLargeError, match=r"sources\.mine\.max_mb"):
            await fetched(source, mlflow.add_run("big", traces))
    mlflow.faults = [None, *[answer(text='{"next_page_token": "again"}')] * 5]
    with pytest.raises(SourceDownError, match="pages without end"):
        await source.list_finished(1)
