"""Reads k6's summaries: --summary-export, the data of handleSummary, and the newer format of 1.5.

Only known fields are read, so `setup_data`, which can hold live tokens, is never stored.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from storage.errors import UnusableError
from storage.formats.common.byte_stream import ByteStream
from storage.formats.common.values import BadValueError, flag, mapping, sequence, whole
from storage.formats.load.found import FoundLoad, no_requests_error
from storage.formats.load.names import UNNAMED, script_names
from storage.formats.load.summaries import by_request, figure, summary_names, summary_run, whole_json
from storage.model.load import CheckCount, LoadTotals, Threshold

ONLY_HTTP = "Of k6's metrics, runcompare reads those of HTTP requests."
_FIRST_KEY = re.compile(
    r'\s*\{\s*"(metrics|root_group|options|state|setup_data|version|metadata|config|results)"'
)
_MARK = re.compile(
    r'\A\s*\{\s*"(root_group|setup_data)"|"(root_group|http_reqs|http_req_duration)"\s*:\s*\{'
    r'|"(summaryTrendStats|testRunDurationMs|k6Version)"\s*:'
)
_ONE_REQUEST = re.compile(r"http_req_duration\{\s*(?:name|url)\s*:\s*([^,]+?)\s*\}")

_Json = dict[str, Any]


class Summary(NamedTuple):
    format: str
    found: FoundLoad


def recognises(head: str) -> bool:
    return bool(_FIRST_KEY.match(head) and _MARK.search(head))


def read(stream: ByteStream) -> Summary:
    document = mapping(whole_json(stream), "the summary")
    if "metrics" in document:
        metrics = {
            key: mapping(one, "a metric") for key, one in mapping(document["metrics"], "metrics").items()
        }
        nested = any("values" in metric for metric in metrics.values())
        form = "k6-handle-summary" if nested else "k6-summary-export"
        length_ms = figure(mapping(document.get("state"), "state"), "testRunDurationMs")
        duration = length_ms / 1000 if length_ms else None
        checks = list(_checks_of(mapping(document.get("root_group"), "root_group")))
    else:
        results = mapping(document.get("results"), "results")
        metrics = {str(metric.get("name")): metric for metric in _members(results.get("metrics"), "metrics")}
        form, duration = "k6-summary", figure(mapping(document.get("config"), "config"), "duration")
        checks = _members(mapping(results.get("checks"), "checks").get("results"), "checks")
    values = {key: mapping(metric.get("values", metric), "values") for key, metric in metrics.items()}
    found = _figures(values, duration)
    dropped = whole(values.get("dropped_iterations", {}).get("count"), "count")
    counted = [
        (
            str(one.get("name") or UNNAMED),
            whole(one.get("passes"), "passes") or 0,
            whole(one.get("fails"), "fails") or 0,
        )
        for one in checks
    ]
    # k6 leaves the metric out when no iteration was dropped.
    return Summary(form, with_script_results(found, _thresholds(metrics), counted, dropped or 0))


def with_script_results(
    found: FoundLoad, thresholds: Iterable[Threshold], checks: Iterable[tuple[str, int, int]], dropped: int
) -> FoundLoad:
    """Add the script's thresholds, checks and dropped iterations.

    Checks with the same name are merged, even across groups.
    """
    limit_names, check_names = script_names("threshold"), script_names("check")
    limits: dict[tuple[str, str], bool | None] = {}
    for one in thresholds:
        key = (limit_names.text(one.metric), limit_names.text(one.condition))
        limits[key] = limits.get(key) or one.breached
    counts: dict[str, tuple[int, int]] = {}
    for raw, passes, fails in checks:
        before = counts.get(name := check_names.text(raw), (0, 0))
        counts[name] = (before[0] + passes, before[1] + fails)
    return found.with_traffic(
        thresholds=tuple(Threshold(*key, limits[key]) for key in sorted(limits)),
        checks=tuple(CheckCount(name, *counts[name]) for name in sorted(counts)),
        dropped_iterations=dropped,
    ).with_notices(*limit_names.notices(), *check_names.notices())


def with_summary(found: FoundLoad, stream: ByteStream) -> FoundLoad:
    """Add the thresholds from the same run's summary.

    The points lack thresholds on single requests, and all outcomes.
    """
    summary = read(stream).found.traffic
    assert summary.reported is not None
    assert found.traffic.samples is not None
    durations = found.traffic.samples.duration_ms
    longest = summary.reported.max_ms
    if summary.reported.requests != len(durations) or (
        longest is not None and abs(longest - float(durations.max())) > 1e-4 * longest + 1e-5
    ):
        raise UnusableError("bad_value", "Its figures do not match the points, so it is from another run.")
    return found.with_traffic(thresholds=summary.thresholds)


def _figures(values: dict[str, _Json], duration: float | None) -> FoundLoad:
    if "http_reqs" not in values:
        raise no_requests_error(ONLY_HTTP)
    count, rate = whole(values["http_reqs"].get("count"), "count"), figure(values["http_reqs"], "rate")
    if count is None:
        raise BadValueError("http_reqs.count", None, "a whole number")
    duration = duration or (count / rate if rate else None)
    rows = [
        (found[1], _totals(values, key.removeprefix("http_req_duration"), duration))
        for key in values
        if (found := _ONE_REQUEST.fullmatch(key))
    ]
    # A threshold on a request that was never made still has its row, with zeros.
    rows = [(name, totals) for name, totals in rows if totals.requests or totals.max_ms]
    names = summary_names(name for name, _ in rows)
    users = whole(values.get("vus", {}).get("max"), "max") or None
    return summary_run(
        replace(_totals(values, "", duration), users=users, by_request=by_request(rows, names)), names
    )


def _totals(values: dict[str, _Json], tags: str, duration: float | None) -> LoadTotals:
    times, failed = values.get(f"http_req_duration{tags}", {}), values.get(f"http_req_failed{tags}", {})
    # The metric counts how often it is true that a request failed, so its passes are the failures.
    errors = whole(failed.get("passes", failed.get("matches")), "passes")
    count = whole(values.get(f"http_reqs{tags}", times).get("count", failed.get("total")), "count")
    if count is None and errors is not None and (good := whole(failed.get("fails"), "fails")) is not None:
        count = errors + good
    p50, p90, p95, p99 = (
        figure(times, next((key for key in keys if key in times), ""))
        for keys in (("med", "p(50)"), ("p(90)", "p90"), ("p(95)", "p95"), ("p(99)", "p99"))
    )
    rate = count / duration if count is not None and duration else None
    return LoadTotals(
        count, errors, figure(times, "avg"), p50, p90, p95, p99, figure(times, "max"), duration, rate
    )


def _thresholds(metrics: dict[str, _Json]) -> Iterator[Threshold]:
    for name, metric in metrics.items():
        for condition, outcome in mapping(metric.get("thresholds"), "thresholds").items():
            # An object says whether the threshold was met. A bare value says whether it was breached.
            if isinstance(outcome, dict):
                met = flag(outcome.get("ok"), "ok")
                yield Threshold(name, condition, None if met is None else not met)
            else:
                yield Threshold(name, condition, flag(outcome, "a threshold"))


def _checks_of(root: _Json) -> Iterator[_Json]:
    groups = [root]
    while groups:
        group = groups.pop()
        yield from _members(group.get("checks"), "checks")
        groups += _members(group.get("groups"), "groups")


def _members(value: Any, field: str) -> list[_Json]:
    """Return the members of a list, or of an object keyed by name.

    Summary formats differ in which they use.
    """
    members = value.values() if isinstance(value, dict) else sequence(value, field)
    return [mapping(member, field) for member in members]
