"""One reading for the tables of an upload and of a series."""

import aiohttp
import pytest

from tests.storage.formats.evals.test_braintrust import trace
from tests.storage.formats.tables.test_evidence import as_csv, rows
from tests.support.world import text_of


def csv(**columns):
    return as_csv(rows(40, id="q{}".format, output="Some text", **columns)).encode()


def half(n):
    return n % 2 == 0


async def upload(world, content, **query):
    status, body = await world.upload(content, **query)
    assert status == 201, body
    return body["runs"][0]


async def report(world, **query):
    return (await world.api("GET", "/compare", params=[("run", "r1"), ("run", "r2"), *query.items()])).body


def forget_readings(world):
    """Leaves the runs as a release that did not store readings did."""
    world.sql("update runs set reading = '[]'")


async def test_the_files_of_one_upload_share_a_scale(world):
    form = aiohttp.FormData()
    for name, grade in (("low.csv", 1), ("high.csv", lambda n: 4 + n % 2)):
        form.add_field("file", csv(clarity=grade), filename=name)
    _, body = await world.api("POST", "/runs", data=form)
    assert [run["totals"]["pass_rate"] for run in body["runs"]] == [None, None]


@pytest.mark.parametrize("forgotten", [False, True])
@pytest.mark.parametrize("later", [200.5, 400.5])
async def test_a_series_keeps_its_unit(world, forgotten, later):
    await upload(world, csv(ok=True, duration=100.5))
    if forgotten:
        forget_readings(world)
    assert (await upload(world, csv(ok=True, duration=later)))["totals"]["avg_duration_s"] == later
    other = await upload(world, csv(ok=True, duration=400.5), dataset="other")
    assert other["totals"]["avg_duration_s"] == pytest.approx(0.4005)


async def test_a_series_keeps_a_mapping_but_not_that_of_a_pull_request(world):
    await upload(world, csv(spooked=False), map="flaw=spooked")
    await upload(world, csv(spooked=True), map="check=spooked", pull_request="7", branch="try")
    assert (await upload(world, csv(spooked=lambda n: n < 10)))["totals"]["pass_rate"] == 0.75


async def test_a_stored_run_lends_its_reading_to_a_local_file(world):
    await upload(world, csv(slips=0.1), map="lower_score=slips")
    (world.folder / "new.csv").write_bytes(csv(slips=lambda n: 0.6 + n / 500))
    assert (await world.cli("compare", "r1", "new.csv", "--gate")).code == 1


@pytest.mark.slow
@pytest.mark.parametrize("forgotten", [False, True])
@pytest.mark.parametrize(
    ("columns", "then", "now"),
    [
        ({"tool_ok": True, "use_right_tool": half}, "check=tool_ok", "check=use_right_tool"),
        ({"spooked": True}, "check=spooked", "flaw=spooked"),
        ({"correct": half, "use_tool": True}, "check=use_tool", "ignore=use_tool"),
        ({"ok": True, "latency": lambda n: 900 + n}, "check=ok", "duration_s=latency"),
    ],
)
async def test_a_change_of_reading_alone_fails_no_gate(world, forgotten, columns, then, now):
    await world.command("subscribe default")
    await upload(world, csv(**columns), map=then)
    await world.settle()
    if forgotten:
        forget_readings(world)
    post = await world.answer_to(world.store(csv(**columns), map=now))
    assert f"The reading of “{now.partition('=')[2]}” differs" in text_of(post)
    assert (await report(world, max_regressed="0", min_pass_rate="0.9"))["gate"]["result"] == "inconclusive"


async def test_a_flag_that_is_no_longer_a_check_neither_holds_the_gate_nor_is_a_gain(world):
    content = csv(correct=True, xfail=False)
    await upload(world, content, map="check=xfail")
    forget_readings(world)
    await upload(world, content)
    found = await report(world)
    assert (found["gate"]["result"], found["keep"]["run"], found["guessed_columns"]) == (
        "pass",
        None,
        ["xfail"],
    )


async def test_a_real_regression_fails_despite_a_change_of_reading(world):
    await upload(world, csv(tool_ok=True, use_right_tool=half))
    forget_readings(world)
    await upload(world, csv(tool_ok=lambda n: n > 20, use_right_tool=half), map="check=use_right_tool")
    found = await report(world)
    assert (found["gate"]["result"], found["guessed_columns"]) == ("fail", ["use_right_tool"])


@pytest.mark.parametrize(("stored_as", "result"), [("table", "inconclusive"), ("braintrust", "fail")])
async def test_a_baseline_from_before_its_format_was_known_fails_no_gate(world, stored_as, result):
    for score in (1, 0):
        await upload(world, {"events": [span for n in range(30) for span in trace(f"q{n}", score, score)]})
    world.sql(f"update runs set format = '{stored_as}' where id = 1")
    assert (await report(world, gate="true"))["gate"]["result"] == result
