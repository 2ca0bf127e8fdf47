"""The HTTP API, and the check on Slack's own requests."""

import asyncio
import gzip
import json
import re
import time
from urllib.parse import urlencode

import aiohttp
import pytest

from sandbox.faults import Fault
from sandbox.transport import signed_headers
from tests.support.promptfoo import row
from tests.support.runs import item, jsonl, run
from tests.support.world import (
    readiness,
    scrape,
)

pytestmark = pytest.mark.both_databases


TABLES = ("runs", "contents", "item_texts", "uploads", "chunks", "chunk_parts", "outbox", "pins")


def stored_rows(world):
    return {table: n for table in TABLES if (n := world.sql(f"select count(*) from {table}")[0][0])}


def failure(reply):
    assert reply.body["error"].keys() == {"code", "message"}
    return reply.status, reply.body["error"]["code"]


def form(**files):
    data = aiohttp.FormData()
    for name, content in files.items():
        data.add_field("file", content, filename=f"{name}.jsonl")
    return data


async def test_upload_get_and_delete(world):
    labels = {
        "project": "shop",
        "dataset": "faq",
        "branch": "main",
        "config.model": "m",
        "filename": "tuesday.jsonl",
    }
    status, body = await world.upload(jsonl(item(n, n > 0) for n in range(4)), **labels)
    (stored,) = body["runs"]
    assert status == 201
    assert stored | {"created_at": None, "finished_at": None} == {
        **{
            "id": "r1",
            "name": "tuesday",
            "project": "shop",
            "dataset": "faq",
            "variant": None,
            "kind": "eval",
        },
        **{"format": "runcompare", "status": "completed", "branch": "main", "commit": None, "link": None},
        **{
            "pull_request": None,
            "subset": False,
            "excluded": False,
            "superseded_by": None,
            "config": {"model": "m"},
            "warnings": [],
            "created_at": None,
            "finished_at": None,
        },
        "totals": {
            **{
                "items": 4,
                "errors": 0,
                "items_passed": 3,
                "checks_passed": 3,
                "checks_total": 4,
                "pass_rate": 0.75,
            },
            **{
                "total_cost": pytest.approx(0.043),
                "estimated_cost": None,
                "avg_duration_s": 1.15,
                "total_tokens": 400,
                "total_calls": 8,
            },
        },
    }
    assert await world.api("GET", "/runs/r1") == (200, stored | {"posts": []})
    assert (await world.api("DELETE", "/runs/r1")).status == 204
    assert failure(await world.api("GET", "/runs/r1")) == (404, "unknown_run")
    assert stored_rows(world) == {}
    assert await world.store(jsonl(item(n, n > 0) for n in range(4)), **labels) == ["r2"]


async def test_the_same_upload_is_stored_and_posted_once(world):
    content, channel = json.dumps(run("a")).encode(), world.channel.id
    replies = await asyncio.gather(
        world.upload(content, channel=channel),
        world.upload(gzip.compress(content), channel=channel),
        world.upload(gzip.compress(content), {"Content-Encoding": "gzip"}, channel=channel),
    )
    await world.settle()
    assert sorted((status, body["runs"][0]["id"]) for status, body in replies) == [
        (200, "r1"),
        (200, "r1"),
        (201, "r1"),
    ]
    assert (len(world.channel.posts), stored_rows(world)["item_texts"]) == (1, 30)
    assert await world.store(content, commit="another") == ["r2"]


async def test_an_idempotency_key_decides_by_itself(world):
    assert (await world.upload(run("a"), {"Idempotency-Key": "1"})).status == 201
    assert (await world.upload(run("a"), {"Idempotency-Key": "2"})).status == 201
    status, body = await world.upload(run("b"), {"Idempotency-Key": "1"})
    assert (status, body["runs"][0]["id"], body["warnings"][0]["code"]) == (200, "r1", "key_reused")


async def test_several_files_are_stored_together_or_not_at_all(world):
    good = jsonl([item(1)])
    reply = await world.api("POST", "/runs", data=form(a=good, b=b'{"id": '))
    assert (failure(reply), stored_rows(world)) == ((422, "unreadable"), {})
    assert reply.body["error"]["message"].startswith("b.jsonl: ")
    reply = await world.api("POST", "/runs", data=form(a=good, b=good))
    assert [one["name"] for one in reply.body["runs"]] == ["a", "b"]


async def test_refused_uploads_store_nothing(idle_world):
    world = idle_world
    await world.start(runcompare_max_file_mb=1)
    good = run("a")
    for content, query, expected in [
        (b"", {}, (422, "empty")),
        (b"\x89PNG", {}, (422, "unknown_format")),
        (jsonl([*good["items"], {"id": 1, "cost": "free"}]), {}, (422, "bad_value")),
        (b" " * 1_100_000, {}, (413, "too_large")),
        (gzip.compress(b" " * 50_000_000), {}, (413, "too_large")),
        (good, {"projct": "shop"}, (400, "unknown_option")),
        (good, {"channel": "#evals"}, (400, "bad_channel")),
        (good, {"status": "done"}, (400, "bad_label")),
        (good, {"baseline": "nothing"}, (404, "unknown_run")),
    ]:
        assert failure(await world.upload(content, **query)) == expected
    for headers in ({"Content-Encoding": "gzip"}, {"Content-Type": "multipart/form-data; boundary=x"}):
        assert failure(await world.upload(b"neither gzip nor multipart", headers)) == (400, "bad_body")
    assert stored_rows(world) == {}


async def test_a_failure_while_storing_leaves_nothing(world):
    world.sql('create unique index too_many on item_texts (("row" % 1500))')
    assert failure(await world.upload(run("a", 2000))) == (500, "fault")
    assert stored_rows(world) == {}


async def test_a_running_batch(world):
    start = {"name": "a", "status": "running", "channel": world.channel.id}
    first, again, other = [
        await world.upload(b"", headers, **start) for headers in [{"Idempotency-Key": "k"}] * 2 + [{}]
    ]
    assert [(status, body["runs"][0]["id"]) for status, body in (first, again, other)] == [
        (201, "r1"),
        (200, "r1"),
        (201, "r2"),
    ]

    def put(key, *numbers):
        return world.api("PUT", f"/runs/r1/items/{key}", data=jsonl(item(n, n != 3) for n in numbers))

    assert failure(await world.api("POST", "/runs/r1/complete")) == (422, "empty")
    assert [
        (await put(*chunk)).body["totals"]["items"] for chunk in [("x", 1, 2), ("y", 3), ("x", 1, 2)]
    ] == [2, 3, 3]
    assert failure(await put("x", 4)) == (409, "chunk_differs")
    assert failure(await world.api("PUT", "/runs/r1/items/z", data=b'{"id": 5}\n{"id"')) == (
        422,
        "unreadable",
    )
    assert failure(await world.api("GET", "/compare?run=r1&run=r2")) == (409, "run_not_finished")
    assert failure(await world.api("POST", "/runs/r1/complete", json={"state": "failed"})) == (
        400,
        "bad_body",
    )
    assert world.sql("select * from outbox") == []

    ends = await asyncio.gather(*(world.api("POST", "/runs/r1/complete") for _ in range(3)))
    assert {(status, body["status"], body["totals"]["checks_passed"]) for status, body in ends} == {
        (200, "completed", 2)
    }
    assert ((await put("y", 3)).status, failure(await put("late", 9))) == (200, (409, "run_finished"))
    assert failure(await world.api("POST", "/runs/r1/complete", json={"status": "failed"})) == (
        409,
        "run_finished",
    )
    await world.settle()
    assert (len(world.channel.posts), stored_rows(world)["item_texts"]) == (1, 3)
    assert (await world.api("POST", "/runs/r2/complete", json={"status": "failed"})).body[
        "status"
    ] == "failed"


async def test_a_chunk_in_another_format_is_refused_and_not_misread(world):
    await world.store(run("a", 0, status="running"))
    for records, cause in [
        ([{**row("a"), "id": "x"}], "promptfoo results"),
        ([{"name": "a"}, item(1)], "a header"),
    ]:
        status, body = await world.api("PUT", "/runs/r1/items/1", data=jsonl(records))
        assert (status, cause in body["error"]["message"]) == (422, True)


async def test_a_chunk_that_races_the_end_is_counted_or_refused(world):
    await world.store(run("a", 1, status="running"))
    puts = [world.api("PUT", f"/runs/r1/items/{n}", data=jsonl([item(n)])) for n in range(1, 9)]
    replies = await asyncio.gather(*puts[:4], world.api("POST", "/runs/r1/complete"), *puts[4:])
    assert {status for status, _ in replies} <= {200, 409}
    assert (await world.api("GET", "/runs/r1")).body["totals"]["items"] == sum(
        status == 200 for status, _ in replies
    )


async def test_the_list_pages_newest_first(world):
    await world.store(*(run(f"n{n}", 1, project="odd" if n % 2 else "even") for n in range(1, 6)))
    pages, query = [], {"limit": 2}
    while query.get("cursor", True):
        body = (await world.api("GET", "/runs", params=query)).body
        pages.append([one["id"] for one in body["runs"]])
        query["cursor"] = body["next"]
    assert pages == [["r5", "r4"], ["r3", "r2"], ["r1"]]
    assert [one["id"] for one in (await world.api("GET", "/runs?project=even")).body["runs"]] == ["r4", "r2"]
    assert failure(await world.api("GET", "/runs?limit=many")) == (400, "usage")


async def test_the_report(world):
    await world.store(run("a", 60, config={"model": "x"}), run("b", 60, range(12), config={"model": "y"}))
    status, report = await world.api("GET", "/compare?run=a&run=b")
    assert (status, report["kind"], report["verdict"], report["confidence"]) == (
        200,
        "eval",
        "Divergent",
        "High",
    )
    assert report["headline"].startswith("b broke 12 of 60 items.")
    assert report["decision"] == {
        **{"status": "worse", "text": "❌ b broke 12 of 60 items"},
        **{"advice": "Do not ship · Gate failed", "points": []},
    }
    (candidate,) = report["candidates"]
    assert {key: value for key, value in candidate.items() if key != "metrics"} == {
        **{"run": 1, "matched": 60, "only_in_baseline": 0, "only_in_candidate": 0},
        **{"regressed": 12, "improved": 0, "got_worse": 12},
        "config_changes": [{"key": "model", "baseline": "x", "candidate": "y"}],
        "causes": [],
        **{"got_better": 0, "new_errors": 0, "flaky": 0, "items_needed": None},
        **{"scores": {}, "slices": [], "signals": [], "new_failed": 0, "gate": report["gate"]},
    }
    assert list(candidate["metrics"]) == ["pass_rate", "error_rate", "cost", "duration"]
    assert candidate["metrics"]["pass_rate"] == {
        **{"baseline": 1, "candidate": 0.8, "change": pytest.approx(-0.2), "items": 60},
        **{"low": pytest.approx(-0.301575, abs=1e-6), "high": pytest.approx(-0.085522, abs=1e-6)},
        **{"state": "changed", "direction": "worse"},
    }
    assert list(report["findings"])[:4] == ["author", "findings", "recommendations", "explore"]
    alone = (await world.api("GET", "/compare?run=b")).body
    assert alone["decision"]["points"] == ["This problem is new with this run."]
    assert alone | {key: report[key] for key in ("decision", "headline")} == report
    assert failure(await world.api("GET", "/compare?run=a")) == (404, "no_baseline")
    assert failure(await world.api("GET", "/compare?run=a&run=a")) == (400, "repeated_run")
    assert failure(await world.api("GET", "/compare")) == (400, "usage")
    assert failure(await world.api("GET", "/nothing")) == (404, "unknown_route")


async def test_tokens(world):
    assert (await world.api("GET", "/runs", token="other")).status == 200
    for token in ("", "wrong", "tökén"):
        assert failure(await world.api("POST", "/runs", token=token, json=run("a"))) == (401, "unauthorized")
    await world.restart(runcompare_api_token="")
    assert failure(await world.api("GET", "/runs", token="")) == (401, "unauthorized")
    async with world.session.get(f"{world.url}/healthz") as response:
        assert response.status == 200


async def _slack_request(world, secret, age_s=0):
    body = urlencode(world.you.command_payload(world.channel, "/compare", "help"))
    headers = signed_headers(secret, body, int(time.time()) - age_s)
    async with world.session.post(f"{world.url}/slack/events", data=body, headers=headers) as response:
        return response.status


async def test_slacks_requests_must_be_signed_and_fresh(http_world):
    secret = http_world.workspace.signing_secret
    tries = [(secret, 0), ("wrong", 0), (secret, 600)]
    assert [await _slack_request(http_world, *one) for one in tries] == [200, 401, 401]


async def test_without_a_signing_secret_there_is_no_slack_route(world):
    assert await _slack_request(world, "") == 404


async def test_only_so_many_imports_at_once(idle_world):
    world, gate = idle_world, asyncio.Event()
    await world.start(runcompare_max_imports=1)

    async def slowly():
        yield b'{"id": 1}\n'
        await gate.wait()

    both = [asyncio.create_task(world.api("POST", "/runs", data=slowly())) for _ in range(2)]
    (refused,), (first,) = await asyncio.wait(both, timeout=30, return_when=asyncio.FIRST_COMPLETED)
    refusal = refused.result()
    gate.set()
    assert refusal.status == 429
    assert ((await first).status, "RUNCOMPARE_MAX_IMPORTS" in refusal.body["error"]["message"]) == (201, True)


async def test_readiness_and_metrics(world):
    await world.store(run("a"), channel=world.channel.id)
    await world.command("list")
    assert await readiness(world) == (200, {"status": "ok", "database": True, "slack": True})
    assert (await scrape(world, "wrong"))[0] == 401
    _, text = await scrape(world)
    assert 'runcompare_runs{status="completed"} 1.0' in text
    assert re.search(r"runcompare_acknowledgement_seconds_count [1-9]", text)
    world.faults.add(Fault("auth.test", status=500, times=99))
    await world.restart()
    assert await readiness(world) == (503, {"status": "unavailable", "database": True, "slack": False})
