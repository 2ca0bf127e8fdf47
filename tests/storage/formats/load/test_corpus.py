"""Real files of Gatling, JMeter, k6 and Locust, against figures that were worked out independently."""

import csv
import json
import math

import msgspec
import numpy as np
import pytest

from storage.errors import UnusableError
from storage.formats.load.files import is_run, recognises, runs_among
from storage.model.load import ALL_REQUESTS, CheckCount, Threshold
from storage.text import one_line
from tests.support.load import KEYS, codes, read_one, read_path, totals


@pytest.fixture(scope="module")
def root(corpus):
    return corpus.parent / "load"


def differences(got, want, keys):
    for key in keys:
        a, b = getattr(got, key), want.get(key)
        if a is None or b is None or isinstance(b, int):
            same = a == b
        else:
            same = math.isclose(a, b, rel_tol=2e-3, abs_tol=1e-4)
        if not same:
            yield f"{key} is {a}, should be {b}"


def problems_of(root, entry):
    path = root / entry["path"]
    assert is_run(path)
    if not entry["requests"]:
        with pytest.raises(UnusableError, match="holds no requests"):
            read_path(path)
        return
    format_name, runs, _ = read_path(path)
    assert format_name == entry["format"]
    assert not any("status" in found.labels for found in runs)
    if entry.get("details", {}).get("largest_gap_s", 0) > 60:
        assert [found.variant for found in runs] == ["run1", "run2"]
        for key in ("requests", "errors"):
            assert sum(getattr(totals(found), key) for found in runs) == entry[key]
        return
    (found,) = runs
    assert set(codes(found)) <= {"cpu_unaligned"}, entry["path"]
    assert found.labels.get("dataset") == entry.get("details", {}).get("simulation")
    got = totals(found)
    yield from differences(got, entry, KEYS)
    wanted = {one_line(name): figures for name, figures in entry["per_request"].items()}
    assert got.by_request.keys() == wanted.keys()
    for name, want in wanted.items():
        yield from (f"{name}: {text}" for text in differences(got.by_request[name], want, want))


def test_every_case_has_the_expected_figures(root):
    entries = json.loads((root / "expected.json").read_text(encoding="utf-8"))
    assert entries
    assert [f"{entry['path']}: {text}" for entry in entries for text in problems_of(root, entry)] == []


def test_no_evaluation_file_is_taken_for_a_load_test(corpus):
    files = [path for path in corpus.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if recognises(path)] == []


def test_a_folder_stands_for_the_fullest_form_of_its_run(root):
    for folder, name in {
        "k6/generated-closed/baseline": "points.json.gz",
        "locust/generated-2.48.0/baseline": "run_stats.csv",
        "locust/bitcoin-api": "results_stats.csv",
        "jmeter-csv/parabank": "ReportLog.jtl.gz",
        "gatling-text/v2.1-thangtyt/mongo": "simulation.log.gz",
    }.items():
        assert runs_among(list((root / folder).iterdir())) == [root / folder / name]


def test_all_forms_of_a_k6_run_agree_on_what_the_script_judged(root):
    for name in ("points.json.gz", "points.csv.gz", "handle_summary.json", "summary_export.json"):
        (found,) = read_path(root / "k6/generated-closed/regression" / name).runs
        assert found.traffic.thresholds == (
            Threshold("http_req_duration{name:checkout}", "p(95)<400", False),
            Threshold("http_req_duration{name:search}", "p(95)<120", True),
            Threshold("http_req_failed", "rate<0.01", True),
        )
        assert found.traffic.checks == (CheckCount("status is 200", 788, 22),)
        assert (totals(found).users, found.traffic.cpu_of, found.traffic.dropped_iterations) == (
            6,
            "server",
            0,
        )
        assert totals(found).exact == name.startswith("points")


def test_k6_errors_are_grouped_with_the_time_at_which_they_began(root):
    (found,) = read_path(root / "k6/generated-closed/regression/points.json.gz").runs
    errors = found.traffic.errors
    assert {group.message for group in errors} == {"HTTP 500", "HTTP 503"}
    assert sum(group.by_request["checkout"] for group in errors) == 22
    assert 11.5 < min(group.began_s for group in errors) < 12.5


def test_cpu_is_the_mean_of_the_readings_during_the_run(root):
    folder = root / "k6/generated-closed/regression"
    (found,) = read_path(folder / "points.json.gz").runs
    start = found.traffic.started_at
    rows = list(csv.DictReader((folder / "server_cpu.csv").read_text().splitlines()))
    during = [
        float(row["server_cpu_percent"]) for row in rows if 0 <= float(row["timestamp"]) - start <= 24.2823
    ]
    assert len(during) < len(rows)
    assert totals(found).cpu_percent == pytest.approx(np.mean(during), abs=1e-3)


def test_locust_history_and_failures_agree_with_the_requests_that_were_made(root):
    folder = root / "locust/generated-2.48.0/regression"
    (found,), (raw,) = read_path(folder / "run_stats.csv").runs, read_path(folder / "raw_requests.csv").runs
    traffic, history = found.traffic, found.traffic.history
    assert (totals(raw).requests, totals(raw).errors, totals(raw).p95_ms) == (766, 18, 144.846)
    assert raw.traffic.names == traffic.names
    assert abs(traffic.started_at - raw.traffic.started_at) < 1
    overall = history.name == ALL_REQUESTS
    counted = history.requests[overall].sum()
    assert 700 < counted == history.requests[~overall].sum() <= 766
    assert np.nansum(history.mean_ms[overall] * history.requests[overall]) / counted == pytest.approx(
        58.19, rel=0.02
    )
    assert not traffic.cumulative_percentiles
    assert [(group.by_request, group.began_s) for group in traffic.errors] == [
        ({"POST checkout": 12}, 12),
        ({"POST checkout": 6}, 13),
    ]


def test_locust_json_gives_the_figures_of_the_csv(root):
    folder = root / "locust/generated-2.48.0/regression"
    (as_json,), (as_csv,) = read_path(folder / "run.json").runs, read_path(folder / "run_stats.csv").runs
    want = msgspec.structs.asdict(totals(as_csv))
    assert list(differences(totals(as_json), want, KEYS[:-2])) == []
    assert totals(as_json).throughput_rps == pytest.approx(want["throughput_rps"], rel=0.01)
    history = as_json.traffic.history
    assert history.errors[history.name == ALL_REQUESTS].sum() == 18


def test_a_default_locust_history_is_marked_as_cumulative(root):
    (found,) = read_path(root / "locust/bitcoin-api/results_stats.csv").runs
    assert found.traffic.cumulative_percentiles
    assert (found.traffic.history.requests.sum(), totals(found).users) == (2050, 50)
    assert sum(group.count for group in found.traffic.errors) == 1607


def test_points_whose_gzip_stream_was_never_finished_are_a_stopped_run(root, tmp_path):
    packed = (root / "k6/generated-closed/baseline/points.json.gz").read_bytes()
    found = read_one(tmp_path, packed[: len(packed) // 2], "points.json.gz")
    assert 350 < totals(found).requests < 530
    assert (found.labels, codes(found)) == ({"status": "stopped"}, ["cut_off"])
