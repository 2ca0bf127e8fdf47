"""The ways in that need no job: files sent in Slack, and runs found in a source."""

import asyncio
import json
import os
import time

import pytest

from tests.support.runs import run
from tests.support.world import listed_ids, table_of, text_of, title_of

TABLE = "Case;Antwort;OK;Dauer\r\n" + "".join(
    f"c{n};A{n};{{}};1,5\r\n".format("yes" if n else "{}") for n in range(5)
)


def attached(content):
    return f"{content['name']}.json", json.dumps(content).encode()


async def answer_to_files(world, *files, text=""):
    direct, before = world.you.direct, len(world.you.direct.messages)
    await world.you.send_files(*files, text=text)
    await world.workspace.until(lambda: direct.messages[before + 1 :])
    await world.settle()
    (answer,) = [message for message in direct.messages[before + 1 :] if "thread_ts" not in message]
    return answer


async def test_files_in_a_direct_message_are_compared_once(either_world):
    world = either_world
    summary = await answer_to_files(world, attached(run("old")), attached(run("new", failing=[3])))
    await world.sandbox.events.redeliver(
        next(e for e in world.sandbox.events.sent if e["event"].get("files"))
    )
    assert (title_of(summary)[:10], listed_ids(await world.press(summary, "Regressed"))) == (
        "new vs old",
        ["q003"],
    )
    await world.settle()
    assert len(world.you.direct.messages) == 3


async def test_a_mention_with_tables_and_corrections(world):
    files = [
        (f"{name}.csv", TABLE.format(first).encode("cp1252")) for name, first in (("a", "yes"), ("b", "no"))
    ]
    text = '@runcompare id=Case passed=OK duration_s=Dauer project:"my shop"'
    mention = await world.you.say(world.channel, text, files=files)
    await world.workspace.until(lambda: world.thread(mention))
    rows = {row[0]: row[1:3] for row in table_of(world.thread(mention)[0])}
    assert (rows["Percentage passed"], rows["Avg request duration"]) == (
        ["100.00% (5/5)", "80.00% (4/5)"],
        ["1.500 s"] * 2,
    )
    assert (await world.api("GET", "/runs/r1")).body["project"] == "my shop"


@pytest.mark.parametrize("text", ["id=row.id project:acme.ai", "`id=row.id` project:“acme.ai”"])
async def test_options_that_slack_turns_into_links(world, text):
    files = [
        (f"{name}.csv", f"n,row.id,passed\n1,x,yes\n2,y,{last}\n".encode())
        for name, last in (("a", "yes"), ("b", "no"))
    ]
    summary = await answer_to_files(world, *files, text=text)
    assert "<http://row.id|row.id>" in world.you.direct.messages[0]["text"]
    assert listed_ids(await world.press(summary, "Regressed")) == ["y"]
    assert (await world.api("GET", "/runs/r1")).body["project"] == "acme.ai"


async def test_enterprise_grid_redirects_a_download(world):
    world.workspace.enterprise_id = "E0OURS"
    assert title_of(await answer_to_files(world, attached(run("a")), attached(run("b"))))[:6] == "b vs a"


async def test_a_dropped_file_never_becomes_a_baseline(world):
    await world.store(run("nightly", project="shop"))
    assert title_of(await answer_to_files(world, attached(run("mine", project="shop")))).startswith(
        "mine vs nightly"
    )
    post = await world.answer_to(world.upload(run("next", project="shop"), channel=world.channel.id))
    assert title_of(post).startswith("next vs nightly")


async def test_files_that_cannot_be_taken(world):
    assert "notes.txt: This is in no format" in text_of(await answer_to_files(world, ("notes.txt", b"hello")))
    assert "At most 5 can be compared" in text_of(
        await answer_to_files(world, *(attached(run(f"n{n}")) for n in range(6)))
    )
    world.workspace.manifest["oauth_config"]["scopes"]["bot"].remove("files:read")
    assert "needs the files:read scope" in text_of(await answer_to_files(world, attached(run("a"))))


async def test_the_token_goes_to_no_other_host(world, model):
    """The model's server stands for one: it is on another port."""
    await answer_to_files(world, attached(run("a")))
    sent = json.loads(json.dumps(next(e for e in world.sandbox.events.sent if e["event"].get("files"))))
    sent["event"]["ts"] = "1.000001"
    sent["event"]["files"][0]["url_private_download"] = f"{model.url}/chat/completions"
    refusal = await world.answer_to(world.sandbox.events.redeliver(sent), world.you.direct)
    assert "is not stored in Slack" in text_of(refusal)


def put(folder, content, age_s=0):
    path = folder / f"{content['name']}.json"
    path.write_text(json.dumps(content))
    os.utime(path, (time.time() - age_s,) * 2)


@pytest.fixture
async def folder(idle_world):
    world = idle_world
    results = world.folder / "results"
    results.mkdir()
    for n in range(13):
        put(results, run(f"old-{n}", failing=[n]), age_s=1000 - n)
    toml = '[sources.nightly]\ntype = "folder"\npath = "results"\nproject = "shop"\n'
    toml += "quiet_seconds = 0\npoll_seconds = 0.1"
    await world.start()
    await world.command("subscribe shop")
    await world.configure(toml)
    async with asyncio.timeout(30):
        while not world.sql("select 1 from sources"):
            await asyncio.sleep(0.02)
    await world.settle()
    return results


async def test_history_is_quiet_and_a_new_run_is_posted_once(idle_world, folder):
    world = idle_world
    assert len(world.channel.posts) == 1
    # Fetched late, it must not pass for the newest.
    assert title_of(await world.command("old-0 nightly/old-1")).startswith("old-1 vs old-0")

    async def finish():
        put(folder, run("new"))
        for _ in range(2):
            assert (
                await world.api("POST", "/notifications", json={"source": "nightly", "run": "new.json"})
            ).status == 202

    assert title_of(await world.answer_to(finish())).startswith("new vs old-12")
    await world.api("DELETE", "/runs/r13")
    await world.restart(runcompare_config=world.folder / "runcompare.toml")
    put(folder, run("polled"))
    await world.workspace.until(lambda: "polled vs old-12" in str(world.channel.posts))
    assert sum(post["text"].startswith("new vs") for post in world.channel.posts) == 1


async def test_the_picker_offers_what_is_not_stored_yet(idle_world, folder):
    world = idle_world
    form = await world.changed(world.you.say(world.channel, "/compare"))
    assert [one["text"]["text"] for one in await world.you.search(form, "Baseline", "old-2")] == [
        "old-2 (in nightly)"
    ]
    await world.you.choose(form, "Baseline", "old-2")
    await world.you.choose(form, "Compare it with", "old-12")
    assert title_of(await world.answer_to(world.you.submit())).startswith("old-12 vs old-2")


async def test_notifications_name_only_runs_of_a_source(idle_world, folder):
    async def status(source, name):
        return (await idle_world.api("POST", "/notifications", json={"source": source, "run": name})).status

    assert [await status("nightly", name) for name in ("../test.db", "/etc/hostname", "file://x", 7, "")] == [
        400
    ] * 5
    assert await status("other", "new.json") == 404


async def test_a_source_that_is_down_is_retried_and_stops_nothing(idle_world, folder):
    world, away = idle_world, folder.with_name("away")
    put(folder.rename(away), run("late"))
    await world.api("POST", "/notifications", json={"source": "nightly", "run": "late.json"})
    await world.you.say(world.channel, "/compare old-11 old-12")
    await world.workspace.until(lambda: "old-12 vs old-11" in str(world.channel.posts))
    away.rename(folder)
    await world.workspace.until(lambda: "late vs old-12" in str(world.channel.posts))
    await world.settle()
    assert sum(post["text"].startswith("late vs") for post in world.channel.posts) == 1


async def test_columns_are_corrected_by_flag_query_or_file(world):
    (world.folder / "t.csv").write_text(TABLE.format("no"))
    await world.configure('[projects.shop.map]\nid = "Case"\npassed = "OK"\nduration_ms = "Dauer"')
    by_file = await world.upload(TABLE.format("no").encode(), project="shop")
    by_query = await world.api(
        "POST", "/runs?map=id=Case&map=duration_s=Dauer", data=TABLE.format("no").encode()
    )
    by_flag = json.loads(
        (await world.cli("push", "t.csv", "--map", "id=Case", "--map", "duration_min=Dauer", "--json")).out
    )
    durations = [
        body["runs"][0]["totals"]["avg_duration_s"] for body in (by_file.body, by_query.body, by_flag)
    ]
    assert durations == pytest.approx([0.0015, 1.5, 90])


async def test_push_sends_a_runs_companions(world, corpus):
    runs = [
        next(next((corpus / "lm-eval").rglob("samples_*.jsonl")).parent.glob("results*.json")),
        next((corpus.parent / "load" / "locust").rglob("regression/*_stats.csv")),
    ]
    for path in runs:
        shown, pushed = [
            json.loads((await world.cli(verb, path, "--json")).out)["runs"] for verb in ("show", "push")
        ]
        assert [one["totals"] for one in pushed] == [one["totals"] for one in shown]


async def test_old_runs_are_not_announced_when_moved_or_named_after_deletion(idle_world, folder):
    world = idle_world
    put(folder, run("mon", failing=range(20)), age_s=5)
    await world.workspace.until(lambda: "mon vs old-12" in str(world.channel.posts))
    await world.settle()
    (mon,) = world.sql("select id from runs where name = 'mon'")
    await world.api("DELETE", f"/runs/r{mon[0]}")
    assert title_of(await world.command("mon old-12")).startswith("old-12 vs mon")
    (folder / "archive").mkdir()
    for name in ("mon.json", "old-3.json"):
        (folder / name).rename(folder / "archive" / name)
    put(folder, run("tue"))
    await world.workspace.until(lambda: "tue vs" in str(world.channel.posts))
    await world.settle()
    assert [title_of(post).partition(":")[0] for post in world.channel.posts[1:]] == [
        "mon vs old-12",
        "old-12 vs mon",
        "tue vs mon",
    ]


async def test_a_file_in_a_shared_channel_is_asked_for_by_its_id(world):
    await answer_to_files(world, attached(run("a")))
    sent = json.loads(json.dumps(next(e for e in world.sandbox.events.sent if e["event"].get("files"))))
    sent["event"] |= {
        "ts": "1.000001",
        "files": [{"id": sent["event"]["files"][0]["id"], "file_access": "check_file_info"}],
    }
    assert title_of(await world.answer_to(world.sandbox.events.redeliver(sent), world.you.direct)) == "a"
