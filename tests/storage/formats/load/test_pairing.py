"""Which companion goes to which run, in uploads, in folders and on the command line."""

import json
import random

import aiohttp
import pytest

from storage.formats.common.result_file import ResultFile
from storage.formats.find import find_files, group_companions, require_files
from storage.formats.load.files import read_load
from tests.support.command import run_command
from tests.support.load import EPOCH_MS, LIMIT, codes, jmeter_csv, totals, written

START = EPOCH_MS // 1000
EXCEPTIONS = "Count,Message,Traceback,Nodes\n1,boom,File locustfile.py,local\n"


def cpu(percent, start, seconds=20):
    return "time,cpu_percent\n" + "".join(f"{start + n},{percent}\n" for n in range(seconds))


def locust(start, requests, fastest, failed, message, *, dated=False):
    """A run of 20 s whose history stops 20 requests short, as its files are named and listed in a folder."""
    times = "Average Response Time,{0}Min Response Time,{0}Max Response Time"
    seen = (",First Seen", f",{start + 5}") if dated else ("", "")
    row = f"{requests},{failed},20,{fastest},{90 + fastest},{requests / 20}"
    return [
        ("run_exceptions.csv", EXCEPTIONS),
        ("run_failures.csv", f"Method,Name,Error,Occurrences{seen[0]}\nGET,/a,{message},{failed}{seen[1]}\n"),
        (
            "run_stats.csv",
            f"Type,Name,Request Count,Failure Count,{times.format('')},Requests/s\n"
            f"GET,/a,{row}\n,Aggregated,{row}\n",
        ),
        (
            "run_stats_history.csv",
            "Timestamp,User Count,Type,Name,Total Request Count,Total Failure Count,"
            f"Total {times.format('Total ')}\n{start},0,,Aggregated,0,0,0,0,0\n"
            f"{start + 19},4,,Aggregated,{requests - 20},{failed},20,{fastest},80\n",
        ),
        ("server_cpu.csv", cpu(requests // 10, start)),
    ]


# The second history's count is exactly the first run's, so counts alone would swap them.
BEFORE, AFTER = locust(START, 400, 3.25, 2, "old"), locust(START + 600, 420, 4.5, 9, "never-seen")
PAIRED = {400: (START, ["old"], 40, []), 420: (START + 600, ["never-seen"], 42, [])}


def summary(requests, seconds=20, longest=5):
    metrics = {
        "http_reqs": {"count": requests, "rate": requests / seconds},
        "http_req_duration": {"max": longest, "thresholds": {f"max<{requests}": False}},
    }
    return json.dumps({"metrics": metrics})


def points(requests, start):
    rows = (f"http_req_duration,{start + n},5,true\n" for n in range(requests))
    return "metric_name,timestamp,metric_value,expected_response\n" + "".join(rows)


def uploaded(folder, files):
    sent = [ResultFile(written(folder, content, str(n)), name) for n, (name, content) in enumerate(files)]
    return group_companions(sent)


def runs_of(files):
    runs = [found for file in files for found in read_load(file, file.companions, LIMIT).runs]
    return {totals(found).requests: found for found in runs}


def facts(files):
    return {
        requests: (
            found.traffic.started_at,
            [group.message for group in found.traffic.errors],
            totals(found).cpu_percent,
            codes(found),
        )
        for requests, found in runs_of(files).items()
    }


@pytest.mark.parametrize("seed", [None, *range(8)])
def test_two_locust_runs_of_the_same_names_are_paired_in_any_order(tmp_path, seed):
    files = BEFORE + AFTER
    if seed is not None:
        random.Random(seed).shuffle(files)
    assert facts(uploaded(tmp_path, files)) == PAIRED


def test_content_outweighs_the_numbers_that_a_browser_adds(tmp_path):
    first, second = [*BEFORE[::2], *AFTER[1::2]], [*AFTER[::2], *BEFORE[1::2]]
    files = first + [(name.replace(".csv", " (1).csv"), content) for name, content in second]
    assert facts(uploaded(tmp_path, files)) == PAIRED


def test_renamed_files_in_a_folder_are_paired_by_content(tmp_path):
    for number, (_, content) in enumerate(BEFORE + AFTER):
        written(tmp_path, content, f"{'qwertyuiop'[number]}.csv")
    assert facts(find_files(str(tmp_path))) == PAIRED
    assert facts(find_files(str(tmp_path / "e.csv"))) == {400: PAIRED[400]}


def test_a_neighbour_from_a_like_run_is_not_taken(tmp_path):
    written(tmp_path, BEFORE[2][1], "a_stats.csv")
    for name, content in (*AFTER[:2], AFTER[3]):
        written(tmp_path, content, name)
    assert facts(find_files(str(tmp_path))) == {400: (None, [], None, [])}


def test_paths_may_name_every_file_and_companions_in_other_folders(tmp_path):
    paths = []
    for folder, files in (("a", BEFORE[:4]), ("b", AFTER[:4]), ("x", AFTER[4:]), ("y", BEFORE[4:])):
        (tmp_path / folder).mkdir()
        paths += [str(written(tmp_path / folder, content, name)) for name, content in files]
    assert facts(require_files(paths)) == PAIRED


def test_equal_failures_are_told_apart_by_time_or_else_by_order_with_a_warning(tmp_path):
    def sent(order, **options):
        one = locust(START, 400, 3.25, 2, "old", **options)
        two = locust(START + 600, 420, 4.5, 2, "never-seen", **options)
        return facts(uploaded(tmp_path, [*one[2:], *two[2:], *[one[1], two[1]][::order]]))

    assert sent(-1, dated=True) == PAIRED
    assert sent(1) == {key: (*run[:3], ["companion_unused"]) for key, run in PAIRED.items()}


def test_a_companion_that_fits_no_run_stays_a_file_to_be_refused(tmp_path):
    files = uploaded(tmp_path, [*BEFORE, AFTER[3]])
    assert [file.name for file in files] == ["run_stats.csv", "run_stats_history.csv"]


@pytest.mark.parametrize("seed", range(4))
def test_k6_points_find_their_cpu_and_summary(tmp_path, seed):
    files = [
        file
        for requests, start in ((20, START), (21, START + 22))
        for file in (
            ("cpu.csv", cpu(2 * requests, start - 1, 22)),
            ("points.csv", points(requests, start)),
            ("summary.json", summary(requests)),
        )
    ]
    random.Random(seed).shuffle(files)
    found = runs_of(uploaded(tmp_path, files))
    assert {
        n: (totals(f).cpu_percent, f.traffic.thresholds[0].condition, codes(f)) for n, f in found.items()
    } == {
        20: (40, "max<20", []),
        21: (42, "max<21", []),
    }


def test_summaries_take_cpu_by_length_or_else_by_order_with_a_warning(tmp_path):
    def sent(*files):
        return {requests: run[2:] for requests, run in facts(uploaded(tmp_path, files)).items()}

    short, long = ("cpu.csv", cpu(10, START)), ("cpu.csv", cpu(60, START + 600, 60))
    first = ("summary.json", summary(100))
    assert sent(long, first, short, ("summary.json", summary(300, 60))) == {
        100: (10, ["cpu_unaligned"]),
        300: (60, ["cpu_unaligned"]),
    }
    doubts = ["cpu_unaligned", "companion_unused"]
    assert sent(short, first, ("cpu.csv", cpu(60, START + 600)), ("summary.json", summary(300))) == {
        100: (10, doubts),
        300: (60, doubts),
    }


def test_cpu_goes_by_its_time_where_its_name_is_wrong(tmp_path):
    written(tmp_path, jmeter_csv(20), "v1.jtl")
    written(tmp_path, jmeter_csv(21, from_ms=600_000), "v2.jtl")
    written(tmp_path, cpu(80, START + 600), "v1-cpu.csv")
    written(tmp_path, cpu(40, START), "v2-cpu.csv")
    assert {n: run[2:] for n, run in facts(find_files(str(tmp_path))).items()} == {20: (40, []), 21: (80, [])}


def content_for(name):
    """All runs and readings are of the same time, so that only names can tell them apart."""
    for part, content in BEFORE[:4]:
        if name.endswith(part.removeprefix("run")):
            return content
    if "cpu" in name.replace("cpu-heavy", "") or "perfmon" in name:
        return cpu(40, START)
    if name.startswith("points"):
        return points(20, START)
    return summary(20) if name.endswith(".json") else jmeter_csv(20) if name.endswith(".jtl") else "notes"


@pytest.mark.parametrize(
    ("name", "siblings", "expected"),
    [
        (
            "a_stats.csv",
            "a_stats_history.csv a_failures.csv a_exceptions.csv b_stats.csv b_failures.csv",
            "a_exceptions.csv a_failures.csv a_stats_history.csv",
        ),
        ("a_stats.csv", "cpu-bound_stats.csv cpu-bound_stats_history.csv cpu-bound_failures.csv", ""),
        ("points.json.gz", "summary.json server_cpu.csv notes.txt", "server_cpu.csv summary.json"),
        ("summary_export.json", "handle_summary.json points.json cpu.csv", "cpu.csv"),
        ("results.json", "summary.json", ""),
        ("v1.jtl", "v10.jtl v1_cpu.csv v10_cpu.csv cpu.csv", "v1_cpu.csv"),
        ("v2.jtl", "v2-big.jtl cpu-v2-big.csv", ""),
        ("v2.jtl", "cpu-heavy.jtl", ""),
        ("run1.jtl", "run2.jtl perfmon.jtl jmeter.log", "perfmon.jtl"),
        ("before.json", "after.json cpu.csv", ""),
        ("before.json", "after.json before-cpu.csv after-cpu.csv", "before-cpu.csv"),
        ("cpu.csv", ".cpu.csv", ""),
    ],
)
def test_names_decide_where_content_cannot(tmp_path, name, siblings, expected):
    for one in (name, *siblings.split()):
        written(tmp_path, content_for(one), one)
    (file,) = find_files(str(tmp_path / name))
    assert sorted(one.path.name for one in file.companions) == expected.split()


SHUFFLED = [AFTER[4], *BEFORE[:4], *AFTER[:4], BEFORE[4]]


def cpu_by_size(runs):
    return {run["totals"]["requests"]: run["totals"]["cpu_percent"] for run in runs}


async def test_slack_pairs_attached_files(world):
    direct = world.you.direct
    await world.you.send_files(*((name, content.encode()) for name, content in SHUFFLED))
    await world.workspace.until(lambda: direct.messages[1:])
    await world.settle()
    await world.command("r1 r2")
    assert cpu_by_size((await world.api("GET", "/runs")).body["runs"]) == {400: 40, 420: 42}
    assert "never-seen" in json.dumps(direct.messages[1:])


async def test_the_api_pairs_uploaded_files(world):
    form = aiohttp.FormData()
    for name, content in SHUFFLED:
        form.add_field("file", content.encode(), filename=name)
    assert cpu_by_size((await world.api("POST", "/runs", data=form)).body["runs"]) == {400: 40, 420: 42}


@pytest.mark.parametrize("command", ["show", "compare"])
async def test_the_terminal_pairs_files_from_several_folders(tmp_path, command):
    paths = []
    for number, (name, content) in enumerate(SHUFFLED):
        (tmp_path / str(number)).mkdir()
        paths.append(written(tmp_path / str(number), content, name))
    done = await run_command(command, *paths, "--json", cwd=tmp_path)
    assert cpu_by_size(json.loads(done.out)["runs"]) == {400: 40, 420: 42}
