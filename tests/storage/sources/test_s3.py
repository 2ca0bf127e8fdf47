"""The S3 source's rules, against a stand-in. Every test gives keys and a loopback endpoint."""

import json
import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from storage.errors import NotFoundError, TooLargeError, UnusableError, UserError
from storage.sources.registry import open_source
from storage.sources.source import NotFinishedError, SourceDownError
from storage.sources.tree import paths_of
from tests.support.runs import run
from tests.support.s3 import BUCKET, KEYS, open_store
from tests.support.world import block_of, until_true, versus

JTL = b"timeStamp,elapsed,label,responseCode,success\n1700000000000,20,home,200,true\n"
CPU = b"time,cpu_percent\n1700000000,20\n1700000001,30\n"


def results(name, **more):
    return json.dumps(run(name, **more)).encode()


@pytest.fixture(autouse=True)
def _keys(_own_environment, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
async def store():
    async with open_store() as server:
        yield server
    assert set(server.requests) <= {"GET"}


def opened(store, **more):
    return open_source(
        "s", {"type": "s3", "url": store.url, "bucket": BUCKET, "retry_seconds": 0} | more, Path()
    )


async def paths(source):
    return [run.id.rpartition("@")[0] for run in await source.list_finished(500)]


async def fetched(source, run_id):
    """The run's id, and the name and content of each of its files."""
    with TemporaryDirectory() as folder:
        got = await source.fetch(run_id, Path(folder))
        (file,) = got.files
        return got.id, file.run_name, {path.name: path.read_bytes() for path in paths_of(file)}


async def test_it_lists_what_a_folder_lists_and_downloads_nothing(store, tmp_path):
    stamp = "2026-01-01T00-00-00.000000"
    files = {
        **dict.fromkeys(["a.json", "results.json", "é +1.json", "tue/results.json", "1/2/3/4/e.json"], b"{}"),
        **dict.fromkeys(
            ["tue/report/x.json", "1/2/3/4/5/f.json", "notes.txt", "cpu/cpu.csv", "cpu/gpu.csv"], b"{}"
        ),
        **dict.fromkeys(
            [".a.json", "b.json.part", "b.tmp.json", "_temporary/c.json", "tmpk3_x9f2a.json"], b"{}"
        ),
        **dict.fromkeys([f"lm/results_{stamp}.json", f"lm/samples_sums_{stamp}.jsonl"], b"{}"),
        **{"empty.json": b"", "load/v2.jtl": JTL, "load/v2-cpu.csv": CPU},
    }
    for path, content in files.items():
        store.put(f"team/ci/{path}", content)
        (tmp_path / "ci" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "ci" / path).write_bytes(content)
    store.put("team/ci-other/z.json", b"{}")
    for more, number in (({}, 9), ({"include": ["results.json", "load/*"]}, 3)):
        folder = open_source("f", {"type": "folder", "path": "ci", "quiet_seconds": 0, **more}, tmp_path)
        theirs, ours = [
            {(run.id.rpartition("@")[0], run.name) for run in await source.list_finished(500)}
            for source in (folder, opened(store, prefix="team/ci", **more))
        ]
        assert (ours, len(ours)) == (theirs, number)
    assert store.downloads == []


async def test_a_run_has_one_id_however_it_is_named(store):
    store.put("tue/results.jtl", JTL)
    store.put("tue/cpu.csv", CPU)
    store.put("tue/results.csv", b"user,password\nann,x\n")
    store.put("tue/jmeter.log", b"Started\n")
    source = opened(store)
    listed = {run.id.rpartition("@")[0]: run.id for run in await source.list_finished(9)}
    wanted = listed["tue/results.jtl"], "tue", {"results.jtl": JTL, "cpu.csv": CPU}
    for name in (wanted[0], "tue", "tue/", "./tue/results.jtl", "tue/cpu.csv", listed["tue/results.csv"]):
        assert await fetched(source, name) == wanted
    for name in (listed["tue/jmeter.log"], "wed", "tue/other.json"):
        with pytest.raises(NotFoundError, match="no result file"):
            await fetched(source, name)


async def test_an_overwritten_object_is_a_new_run_and_a_moved_one_keeps_its_time(store):
    source = opened(store)
    store.put("a.json", results("a"), age_s=300)
    (first,) = await source.list_finished(9)
    store.put("a.json", results("a"), age_s=200)
    assert [run.id for run in await source.list_finished(9)] == [first.id]
    store.put("a.json", results("a", failing=[1]), age_s=150)
    (second,) = await source.list_finished(9)
    assert (await fetched(source, "a.json"))[0] == second.id != first.id
    with pytest.raises(NotFoundError, match="has been overwritten"):
        await fetched(source, first.id)
    store.put("old/a.json", store.objects.pop("a.json")[0], age_s=0)
    assert [(run.name, run.finished_at) for run in await source.list_finished(9)] == [
        ("a", second.finished_at)
    ]


async def test_namesakes_of_one_second_do_not_look_like_a_moved_run(store):
    source = opened(store)
    store.put("b/eval.json", b"{}")
    (first,) = await source.list_finished(9)
    store.objects["a/eval.json"] = b"[]", store.objects["b/eval.json"][1]
    second, again = await source.list_finished(9)
    assert (again, second.name) == (first, first.name)
    assert 0 < second.finished_at - first.finished_at < 0.001


async def test_half_written_runs_are_waited_for(store):
    store.put("v2.jtl", JTL)
    store.put("v2-cpu.csv", CPU, age_s=1)
    store.put("x/fresh.json", b"{}", age_s=1)
    store.put("y/empty.json", b"")
    store.put("z/empty.jtl", b"")
    assert await paths(opened(store)) == []
    for name in ("v2.jtl", "x/fresh.json", "y/empty.json", "z/empty.jtl"):
        with pytest.raises(NotFinishedError, match="still being written"):
            await fetched(opened(store), name)
    store.put("x/fresh.json", b"{}", age_s=-3600)
    assert await paths(opened(store, quiet_seconds=0)) == ["x/fresh.json", "v2.jtl"]


async def test_a_folder_that_changes_during_a_fetch_is_fetched_again(store):
    for change in (lambda key: store.put("a.json", b"[]"), lambda key: store.objects.pop("b.json", None)):
        store.put("a.json", b"{}")
        store.put("b.json", b"{}")
        store.before_download = change
        with pytest.raises(NotFinishedError, match="changed while"):
            await fetched(opened(store), "a.json")


async def test_a_fetch_reads_little_of_its_neighbours_and_needs_none(store):
    content = b'{"items": []}' + b" " * 300_000
    for number in range(40):
        store.put(f"{number}.json", content, age_s=100 + number)
    store.refused_keys = {"1.json": (403, "InvalidObjectState"), "2.json": (403, "AccessDenied")}
    assert (await fetched(opened(store), "0.json"))[2] == {"0.json": content}
    assert [key for key, size in store.downloads if size == len(content)] == ["0.json"]
    assert len(store.downloads) == 30
    with pytest.raises(UnusableError, match="archive class"):
        await fetched(opened(store), "1.json")
    with pytest.raises(SourceDownError, match="s3:GetObject"):
        await fetched(opened(store), "2.json")
    with pytest.raises(TooLargeError, match=r"sources\.s\.max_mb"):
        await fetched(opened(store, max_mb=0.1), "0.json")


async def test_odd_keys_are_passed_over_and_never_leave_the_folder(store, tmp_path):
    odd = ["../up.json", "a/../../up.json", "/root.json", "a//b.json", "./c.json", "..\\up.json", "C:/d.json"]
    odd += ["line\nbreak.json", "nul\0.json", f"{'x' * 300}.json", "dir.json/"]
    for key in (*odd, "good.json", "good.json/inner.json"):
        store.put(f"ci/{key}", b"{}")
    source, folder = opened(store, prefix="ci"), tmp_path / "deep" / "download"
    assert sorted(await paths(source)) == ["good.json", "good.json/inner.json"]
    for key in odd:
        with pytest.raises(UserError, match=r"stays inside its folder|no result file"):
            await source.fetch(key, folder)
    await source.fetch("good.json", folder)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [folder / "ci" / "good.json"]


async def test_pages_are_followed_and_a_repeated_row_counts_once(store):
    for number in range(7):
        store.put(f"{number}.json", b"{}", age_s=200 - number)
    store.page_size, store.page_overlap = 3, 1
    assert await paths(opened(store)) == [f"{number}.json" for number in reversed(range(7))]
    assert [run.name for run in await opened(store).list_finished(1)] == ["6"]
    store.page_overlap = 3
    with pytest.raises(SourceDownError, match="pages without end"):
        await paths(opened(store))


async def test_slow_down_is_waited_out(store):
    store.put("a.json", b"{}")
    store.refusals, started = [(503, "SlowDown"), (503, "SlowDown", {"Retry-After": "1"})], time.monotonic()
    assert await paths(opened(store)) == ["a.json"]
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize(
    ("status", "code", "problem"),
    [
        (503, "SlowDown", r"is busy \(HTTP 503\)"),
        (400, "ExpiredToken", r"\(ExpiredToken\). Check AWS_ACCESS_KEY_ID"),
        (403, "SignatureDoesNotMatch", "Check AWS_ACCESS_KEY_ID"),
        (404, "NoSuchBucket", r"sources\.s\.bucket"),
        (301, "PermanentRedirect", r"sources\.s\.region"),
        (307, "TemporaryRedirect", "redirects"),
        (418, "Unheard", "answered HTTP 418"),
        (200, "NotAListing", "not as S3 does"),
    ],
)
async def test_a_refusal_names_its_cause_and_no_key_gets_out(store, caplog, status, code, problem):
    caplog.set_level(logging.DEBUG)
    async with open_store() as other:
        store.refusals = [(status, code, {"Location": f"{other.url}/{BUCKET}"})] * 4
        with pytest.raises(SourceDownError, match=problem) as refused:
            await paths(opened(store))
    assert other.requests == []
    assert [key for key in KEYS.values() if key in f"{refused.value} {caplog.text}"] == []


async def test_a_store_that_is_gone_is_down():
    async with open_store() as gone:
        source = opened(gone)
    with pytest.raises(SourceDownError, match="cannot be reached"):
        await paths(source)


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ({"bucket": "s3://results/ci"}, "sources.s.bucket must be"),
        ({"url": "http://127.0.0.1:9/results"}, "sources.s.url"),
        ({"url": "http://me:hunter2@127.0.0.1:9"}, "sources.s.url"),
        ({"region": "eu/west"}, "sources.s.region"),
        ({"prefix": "a/../b"}, "sources.s.prefix"),
        ({"secret_access_key": "hunter2"}, "does not belong in a file"),
    ],
)
def test_bad_settings_are_named(table, problem):
    with pytest.raises(UserError, match=problem) as refused:
        open_source("s", {"type": "s3", "url": "http://127.0.0.1:9", "bucket": BUCKET} | table, Path())
    assert "hunter2" not in str(refused.value)


@pytest.mark.slow
async def test_a_new_object_is_posted_once_and_history_is_not(store, world):
    for number in range(2):
        store.put(f"ci/old-{number}.json", results(f"old-{number}", failing=[number]), age_s=500 - number)
    await world.command("subscribe shop")
    toml = f'[sources.s]\ntype = "s3"\nurl = "{store.url}"\nbucket = "{BUCKET}"\nprefix = "ci"\n'
    await world.configure(toml + 'project = "shop"\npoll_seconds = 0.1')
    await until_true(lambda: len(world.sql("select 1 from runs")) == 2)

    async def finish():
        store.put("ci/archive/old-0.json", store.objects.pop("ci/old-0.json")[0])
        store.put("ci/new/results.json", results("new"))
        store.put("ci/new/output.log", b"Done\n")
        await world.api("POST", "/notifications", json={"source": "s", "run": "new"})
        await until_true(lambda: len(world.sql("select 1 from source_runs")) == 5)

    await world.answer_to(finish())
    assert [versus(post) for post in world.channel.posts if block_of(post, "table")] == ["new vs old-1"]
    assert world.sql("select 1 from outbox where state = 'failed'") == []
