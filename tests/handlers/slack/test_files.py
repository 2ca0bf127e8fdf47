"""Result files that are sent in Slack, and corrections of their columns."""

import json

import pytest

from tests.support.runs import attached, run
from tests.support.world import listed_ids, table_of, text_of, versus

TABLE = "Case;Antwort;OK;Dauer\r\n" + "".join(
    f"c{n};A{n};{{}};1,5\r\n".format("yes" if n else "{}") for n in range(5)
)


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
    assert (versus(summary), listed_ids(await world.press(summary, "Regressed"))) == (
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
    assert world.sql("select distinct project from runs") == [("acme.ai",)]


async def test_enterprise_grid_redirects_a_download(world):
    world.workspace.enterprise_id = "E0OURS"
    assert versus(await answer_to_files(world, attached(run("a")), attached(run("b")))) == "b vs a"


async def test_a_dropped_file_never_becomes_a_baseline(world):
    await world.store(run("nightly", project="shop"))
    assert versus(await answer_to_files(world, attached(run("mine", project="shop")))) == "mine vs nightly"
    post = await world.answer_to(world.upload(run("next", project="shop"), channel=world.channel.id))
    assert versus(post) == "next vs nightly"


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


async def test_a_file_in_a_shared_channel_is_asked_for_by_its_id(world):
    await answer_to_files(world, attached(run("a")))
    sent = json.loads(json.dumps(next(e for e in world.sandbox.events.sent if e["event"].get("files"))))
    sent["event"] |= {
        "ts": "1.000001",
        "files": [{"id": sent["event"]["files"][0]["id"], "file_access": "check_file_info"}],
    }
    assert versus(await world.answer_to(world.sandbox.events.redeliver(sent), world.you.direct)) == "a"


PICTURE = ("Screenshot.png", b"\x89PNG\r\n\x1a\n")


async def answer_in_thread(world, text, *files):
    parent = await world.you.say(world.channel, "How did it go?")
    await world.you.say(world.channel, f"@runcompare {text}", parent["ts"], files)
    await world.workspace.until(lambda: world.channel.messages[-1].get("user") != world.you.id)
    await world.settle()
    return world.thread(parent)[1]


async def test_a_refusal_lands_in_the_thread_that_asked(world):
    await world.store(run("a"), {"name": "other", "items": [{"id": "x"}]})
    for text, files, cause in (
        ("", [("notes.txt", b"hello")], "notes.txt: This is in no format"),
        ("", [PICTURE], "cannot read results from Screenshot.png"),
        ("a zzz", [PICTURE], "no run called “zzz”"),
        ("a other", [], "no item in common"),
    ):
        refusal = await answer_in_thread(world, text, *files)
        assert (refusal["visible_to"], cause in text_of(refusal)) == (world.you.id, True), cause
    # A thread that has no replies yet cannot show a private one.
    await world.you.say(world.channel, "@runcompare", files=[("notes.txt", b"hello")])
    await world.workspace.until(lambda: "visible_to" in world.channel.messages[-1])
    assert "thread_ts" not in world.channel.messages[-1]


async def test_pictures_and_documents_are_passed_over(world):
    await world.store(run("a"), run("b"))
    assert versus(await answer_in_thread(world, "a b", PICTURE, ("plan.pdf", b"%PDF"))) == "b vs a"
    summary = await answer_in_thread(world, "look", attached(run("c")), PICTURE, attached(run("d")))
    assert (versus(summary), "Passed over Screenshot.png" in text_of(summary)) == ("d vs c", True)


async def test_a_sender_of_files_hears_of_no_branch(world):
    old, new = attached(run("old")), attached(run("new", failing=[3]))
    alone = text_of(await answer_to_files(world, old))
    assert "To compare two files, attach both" in alone
    for text in (
        alone,
        text_of(await answer_to_files(world, old, new)),
        text_of(await world.command("old new")),
    ):
        assert ("main line" in text, "branch" in text) == (False, False)
    assert "sent in Slack" in await world.refusal("list")
    assert "was sent as a file in Slack" in await world.refusal("pin old")


async def test_copies_of_a_file_are_pointed_out(world):
    one = attached(run("a"))
    assert "The same file, a.json, was attached twice" in text_of(await answer_to_files(world, one, one))
    copied = await answer_to_files(world, one, ("copy.json", one[1]))
    assert "a.json and copy.json are identical files" in text_of(copied)
