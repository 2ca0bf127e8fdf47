"""The chart is in a message when it is first posted, or else in its thread: once, and never by an edit."""

import json

import pytest

from sandbox.faults import Fault
from tests.support.runs import run
from tests.support.world import block_of, text_of

pytestmark = pytest.mark.both_databases


UPLOADS = ("files.getUploadURLExternal", "files.completeUploadExternal")


def in_thread(arguments):
    return arguments.get("thread_ts")


def with_image(arguments):
    return block_of(arguments, "image")


def charts_of(world, post):
    """Count the charts in the message, and those in its thread."""
    return int(bool(with_image(post))), sum("files" in reply for reply in world.channel.replies(post["ts"]))


async def announce(world):
    await world.store(run("a"))
    await world.store(run("b", failing=[1]), channel=world.channel.id)
    (post,) = world.channel.posts
    return post


async def trend(world):
    await world.store(*(run(name) for name in "abc"))
    return await world.command("trend")


either_post = pytest.mark.parametrize("make", [announce, trend])


@either_post
async def test_the_first_post_holds_the_chart(world, make):
    world.workspace.timings.image_delay = 0.5
    post = await make(world)
    assert with_image(world.calls("chat.postMessage")[0])
    assert (charts_of(world, post), world.calls("chat.update")) == ((1, 0), [])


async def test_edits_keep_the_file(world):
    post = await announce(world)
    file = with_image(post)["slack_file"]
    await world.accept_first_item(post)
    assert ("1 acceptable" in text_of(post), with_image(post)["slack_file"]) == (True, file)
    assert list(world.workspace.files) == [file["id"]]


async def test_the_tally_outlasts_the_charts_file(world):
    post = await announce(world)
    world.workspace.files.clear()
    await world.accept_first_item(post)
    assert ("1 acceptable" in text_of(post), with_image(post)) == (True, None)


async def test_a_chart_that_an_edit_loses_moves_to_the_thread_and_stays_there(world):
    post = await announce(world)
    refusal = Fault("chat.update", error="invalid_blocks", when=with_image, times=99)
    world.faults.add(refusal)
    await world.accept_first_item(post)
    assert charts_of(world, post) == (0, 1)
    world.faults.pending.remove(refusal)
    edits = len(world.calls("chat.update"))
    await world.press(await world.press(await world.press(post, "Regressed"), "Open"), "Real regression")
    await world.settle()
    assert (len(world.calls("chat.update")), charts_of(world, post)) == (edits + 1, (0, 1))


async def test_without_files_read_the_post_is_repeated_until_the_file_is_ready(world):
    world.workspace.scopes.remove("files:read")
    world.workspace.timings.image_delay = 1
    assert charts_of(world, await announce(world)) == (1, 0)
    assert len(list(filter(with_image, world.calls("chat.postMessage")))) > 1


async def test_the_chart_survives_disturbed_uploads(world):
    world.faults.add(*(Fault(method, drop=True, after_effect=True) for method in UPLOADS))
    world.faults.add(Fault("files.info", status=500))
    post = await announce(world)
    assert (charts_of(world, post), len(world.channel.replies(post["ts"]))) == ((1, 0), 1)
    assert world.faults.pending == []


@either_post
@pytest.mark.slow
async def test_an_image_that_never_becomes_ready_goes_to_the_thread_once(idle_world, make):
    world = idle_world
    await world.start({"chart_wait": 1})
    world.workspace.timings.image_delay = 3600
    world.faults.add(
        Fault("chat.postMessage", drop=True, after_effect=True, when=lambda one: not with_image(one)),
        Fault("files.completeUploadExternal", drop=True, after_effect=True, when=in_thread),
    )
    post = await make(world)
    assert (charts_of(world, post), world.calls("chat.update"), world.faults.pending) == ((0, 1), [], [])


@pytest.mark.parametrize(
    "fault",
    [
        {"method": "files.getUploadURLExternal", "delay_s": 10},
        {"method": "files.getUploadURLExternal", "status": 429, "retry_after_s": 60},
        {"method": "files.getUploadURLExternal", "error": "file_uploads_disabled"},
        {"method": "chat.postMessage", "error": "invalid_blocks", "when": with_image, "times": 9},
        {
            "method": "chat.postMessage",
            "error": "slack_connect_file_link_sharing_blocked",
            "when": with_image,
            "times": 9,
        },
    ],
    ids=["slow", "rate limit", "refused", "image refused", "shared channel"],
)
@pytest.mark.slow
async def test_a_chart_that_misses_the_post_stays_in_the_thread_after_a_mark(idle_world, fault):
    world = idle_world
    await world.start({"chart_wait": 2, "send_timeout": 20})
    world.faults.add(Fault(**fault))
    post = await announce(world)
    await world.accept_first_item(post)
    assert (charts_of(world, post), bool(block_of(post, "table"))) == ((0, 1), True)
    assert "1 acceptable" in text_of(post)


async def test_the_summary_and_report_stand_where_uploads_are_forbidden(world):
    world.faults.add(Fault("files.getUploadURLExternal", error="file_uploads_disabled", times=9))
    post = await announce(world)
    assert (with_image(post), len(world.channel.replies(post["ts"]))) == (None, 1)
    parts = {one["part"]: one["error"] for one in (await world.api("GET", "/runs/r2")).body["posts"]}
    assert parts == {"summary": None, "chart": "file_uploads_disabled", "report": None}


@either_post
async def test_a_setting_sends_every_chart_to_the_thread(idle_world, make):
    await idle_world.start(runcompare_charts="Thread")
    post = await make(idle_world)
    assert (charts_of(idle_world, post), len(idle_world.workspace.files)) == ((0, 1), 1)


async def test_a_run_that_is_no_news_uploads_nothing(world):
    await world.store(run("a", 100))
    await world.command("subscribe default changes")
    await world.store(run("b", 100))
    assert (len(world.channel.posts), world.workspace.files) == (1, {})


async def test_the_limit_on_edits_holds_up_no_post(world):
    world.workspace.limits["chat.update"] = 0
    post = await announce(world)
    await world.press(await world.press(await world.press(post, "Regressed"), "Open"), "Acceptable")
    await world.workspace.until(lambda: world.calls("chat.update"))
    await world.upload(run("c"), channel=world.channel.id)
    await world.workspace.until(lambda: world.channel.posts[1:])
    assert charts_of(world, world.channel.posts[1]) == (1, 0)


@pytest.mark.parametrize(
    ("kind", "progress"),
    [
        ("edit", {}),
        ("edit", {"image": "F0123456789", "image_tries": 2}),
        ("edit", {"image": "F0123456789", "image_tries": 6, "files": ["F0987654321"], "sending_at": 1}),
        ("edit", {"chart_refused": "token_revoked"}),
        ("trend", {"image": "F0123456789", "image_tries": 1}),
    ],
)
@pytest.mark.slow
async def test_a_job_that_an_earlier_release_began_shares_the_chart(idle_world, kind, progress):
    """The earlier release posted the message first, and added the chart with an edit."""
    world = idle_world
    await world.start(runcompare_charts="thread")
    post = await (announce if kind == "edit" else trend)(world)
    await world.stop()
    world.channel.messages[:] = [one for one in world.channel.messages if "files" not in one]
    ((stored,),) = world.sql("select cast(progress as text) from outbox where kind = ?", kind)
    kept = {key: value for key, value in json.loads(stored).items() if key in ("trend", "ts")}
    world.sql(
        "update outbox set state = 'pending', progress = ? where kind = ?", json.dumps(kept | progress), kind
    )
    await world.start()
    await world.settle()
    assert (charts_of(world, post), world.channel.posts) == ((0, 1), [post])
    assert world.sql("select distinct state from outbox") == [("done",)]
