"""Files that are sent in private, guests, and limits that outlast their file."""

import pytest

from sandbox.faults import Fault
from tests.support import ci
from tests.support.runs import flagged, run
from tests.support.world import listed_ids, text_of, versus

PAIR = (run("secret-a", project="secret-p"), run("secret-b", failing=[3], project="secret-p"))


async def all_that_is_shown(world, person, channel):
    """What a person can find in a channel and on Home without typing a private name."""
    texts = (
        "list",
        "help",
        "r1 r2",
        "latest",
        "branch:slack",
        "secre",
        "trend",
        "log",
        "subscribe x",
        "settings",
    )
    shown = [text_of(await world.command(text, channel, person)) for text in texts]
    await world.command("unsubscribe x", channel, person)
    form = await world.changed(person.say(channel, "/compare"), person)
    offered = await person.search(form, "Baseline")
    person.close_modal()
    return " ".join([*shown, str(offered), text_of(await person.open_home())])


@pytest.mark.both_databases
async def test_files_in_a_direct_message_are_the_senders_until_they_share_them(world):
    other, elsewhere = world.sandbox.add_person("other"), world.workspace.add_channel("elsewhere")
    summary = await world.send(world.you.direct, *PAIR)
    assert "Only you can see these runs. To share them, type /compare r1 r2" in text_of(summary)
    await world.store(run("open", project="shop"))
    for channel in (world.channel, other.direct):
        assert "secret-" not in await all_that_is_shown(world, other, channel)
    assert [one["name"] for one in (await world.api("GET", "/runs")).body["runs"]] == ["open"]
    for path in ("/runs/r1", "/runs/r1/items", "/compare?run=r1&run=r2", "/compare/items?run=r1&run=r2"):
        assert (await world.api("GET", path)).status == 404
    forwarded = world.workspace.add_message(world.channel, blocks=summary["blocks"])
    for person in (other, world.you):
        assert "sent in private" in text_of(await world.answer_to(person.press(forwarded, "Export")))

    assert listed_ids(await world.press(await world.you.open_home(), "Open")) == ["q003"]
    assert "secret-b (private)" in " ".join(text_of(await world.command("list")).split())
    assert "secret" not in text_of(await world.command("subscribe unknown"))
    shared = await world.command("secret-a secret-b")
    assert "Shared here from a direct message: r1 and r2" in text_of(shared)
    assert listed_ids(await world.press(shared, "Regressed", person=other)) == ["q003"]
    assert versus(await world.command("r2 r1", person=other)) == "secret-a vs secret-b"
    assert "secret-" not in await all_that_is_shown(world, other, elsewhere)
    assert (await world.api("GET", "/runs/r1")).status == 200


async def test_no_word_shares_a_private_run_by_accident(world):
    await world.send(world.you.direct, *PAIR)
    assert "secret" not in await world.refusal("latest")
    assert versus(await world.command("r1 latest", world.you.direct)) == "secret-b vs secret-a"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["limited", "private"])
async def test_files_in_a_limited_or_private_channel_stay_there(world, kind):
    inside = world.workspace.add_channel("inside", "private" if kind == "private" else "public")
    await world.configure(f'[projects.legal]\nchannels = ["{inside.id}"]' if kind == "limited" else "")
    summary = await world.send(inside, *PAIR)
    await world.store(run("open"))
    assert "only in this channel" in text_of(summary)
    assert "secret-" not in await all_that_is_shown(world, world.you, world.channel)
    colleague = world.sandbox.add_person("colleague")
    assert versus(await world.command("secret-b secret-a", inside, colleague)) == "secret-a vs secret-b"


async def test_files_in_an_open_channel_are_everyones(world):
    await world.send(world.channel, *PAIR)
    assert "secret-b" in text_of(await world.sandbox.add_person("other").open_home())


async def test_runs_that_a_correction_splits_stay_private_and_leave_the_jobs_runs_alone(world):
    await world.store(flagged(2), name="job")
    direct, other = world.you.direct, world.sandbox.add_person("other")
    rows = [f"q{n},{'secret-' + 'xy'[k]},{str(n < 3 + k).lower()}" for k in range(2) for n in range(9)]
    await world.you.send_files(("t.csv", "\n".join(["id,zq,handoff", *rows]).encode()))
    summary = (await world.workspace.until(lambda: direct.posts[1:]))[0]
    await world.settle()
    form = await world.press(summary, "Check columns")
    await world.you.choose(form, "zq", "The run that")
    await world.you.choose(form, "handoff", "A flaw")
    await world.you.submit()
    await world.settle()
    assert world.sql("select variant from runs where private order by id") == [("secret-x",), ("secret-y",)]
    assert "secret-y" in text_of(await world.you.open_home())
    assert "secret-" not in text_of(await other.open_home())
    assert (await world.api("GET", "/runs/r1")).body["totals"]["items_passed"] == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "typed"),
    [
        *((name, name) for name in ("good", "GOOD", "latest", "main", "r1", "c0ffee", "pay/good", "bad~1")),
        ("good", "pay/good"),
    ],
)
async def test_a_file_never_stands_in_for_a_jobs_run(world, name, typed):
    labels = {"project": "pay", "dataset": "d"}
    await world.store(run("good", commit="c0ffee11", **labels))
    await world.store(run("bad", failing=range(15), commit="beef", **labels))
    await world.send(world.channel, run(name, failing=range(15), commit="c0ffee22", **labels))
    meant = "r2" if name in ("latest", "main") else "r1"
    other = "r1" if meant == "r2" else "r2"
    report = (await world.api("GET", "/compare", params=[("run", typed), ("run", other)])).body
    assert report["runs"][0]["id"] == meant


async def test_only_its_id_makes_a_file_a_gates_baseline(world):
    await world.store(run("pr", failing=range(15), pull_request="7"))
    await world.send(world.channel, run("good", failing=range(15), pull_request="7"))
    assert (await world.api("GET", "/compare?run=good&run=pr&gate=true")).status == 404
    assert (await world.upload(run("next"), baseline="good")).status == 404
    for query in ("run=r2&run=pr:7&gate=true", "run=good&run=pr"):
        assert [one["id"] for one in (await world.api("GET", f"/compare?{query}")).body["runs"]] == [
            "r2",
            "r1",
        ]


@pytest.fixture
async def guest(world):
    await world.store(run("secret-a"), run("secret-b", failing=[3]))
    person = world.sandbox.add_person("guest")
    world.workspace.guests.add(person.id)
    return person


async def test_a_setting_admits_guests(world, guest):
    assert "Guests can read what" in text_of(await guest.open_home())
    for setting, admitted in (("U0OTHER", False), (f"U0OTHER, {guest.id}", True), ("all", True)):
        await world.restart(runcompare_guests=setting)
        assert ("secret-b" in text_of(await guest.open_home())) == admitted


async def test_without_the_scope_all_goes_on_and_doctor_says_what_is_open(world, guest, caplog):
    assert "Guests see only what is posted" in (await world.cli("doctor", env=world.environment)).out
    world.workspace.scopes.remove("users:read")
    await world.restart()
    world.workspace.scopes.remove("users:read")
    world.faults.add(Fault("users.info", status=500))
    assert versus(await world.command("r1 r2", person=guest)) == "secret-b vs secret-a"
    examined = await world.cli("doctor", env=world.environment)
    assert (examined.code, "can list, open and export every project" in examined.out) == (0, True)
    assert "lacks the users:read scope" in caplog.text
    world.workspace.scopes.append("users:read")
    assert "Guests can read what" in text_of(await world.command("r1 r2", person=guest))


async def test_a_failed_lookup_lets_no_guest_in_and_keeps_no_known_member_out(world, guest):
    await world.command("list")
    world.faults.add(Fault("users.info", status=500, times=9))
    assert "Try again" in text_of(await world.command("list", person=guest))
    assert "secret-b" in text_of(await world.command("list"))


@pytest.mark.both_databases
@pytest.mark.parametrize("table", ["projects.legal", "defaults"])
async def test_a_missing_file_opens_no_project(world, table, caplog, monkeypatch):
    inside = world.workspace.add_channel("legal")
    await world.configure(f'[{table}]\nchannels = ["{inside.id}"]')
    await world.store(run("secret", project="Legal"))
    (world.folder / "runcompare.toml").unlink()
    monkeypatch.chdir(world.folder)
    for _ in range(2):
        await world.restart()
        assert "secret" not in await world.refusal("list")
    assert "secret" in await world.refusal("list", inside)
    assert "There is no runcompare.toml here" in caplog.text
    examined = await world.cli("doctor", env=world.environment)
    assert (examined.code, "Those limits hold" in examined.out) == (1, True)
    await world.configure("")
    await world.restart()
    assert "secret" in await world.refusal("list")


async def test_a_pin_in_a_direct_message_is_told_and_logged(world):
    await ci.main_line(world)
    await world.answer_to(world.command("pin r1", world.you.direct))
    assert "you pinned nightly (r1)" in text_of(world.channel.posts[-1])
    assert await ci.logged(world) == [("pin", "you")]
