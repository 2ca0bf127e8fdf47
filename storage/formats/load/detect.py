"""Detects a file's load-test format from its first bytes."""

import re
from pathlib import Path
from typing import NamedTuple

from storage.errors import UserError
from storage.formats.common.byte_stream import check_size, read_bytes, read_head
from storage.formats.common.limits import MEGABYTE, Limits
from storage.formats.load import artillery, cpu
from storage.formats.load.csv.header import Header, possible_headers
from storage.formats.load.gatling import binary_log, enterprise, text_log
from storage.formats.load.jmeter import csv_log, xml_log
from storage.formats.load.k6 import points, summary
from storage.formats.load.locust import history, json_stats, stats
from storage.formats.load.requests import records
from storage.formats.load.requests.layout import layout_of, with_vegeta_titles
from storage.formats.load.serving import guidellm, vllm

NOT_RUNS = {
    "locust-history": "This is Locust's history. Send it together with the run's _stats.csv.",
    "locust-failures": "These are Locust's failures. Send them together with the run's _stats.csv.",
    "locust-exceptions": "These are errors of a Locust script. Send the run's _stats.csv.",
    "locust-old": "This is from an old version of Locust. Before 1.0, only the _stats.csv of 0.14 is read, "
    "since earlier ones may leave failures out of their counts. Send that alone, or upgrade Locust.",
    "cpu": "These are CPU readings. Send them together with the run's results.",
    "perfmon": "These are PerfMon's readings, not requests. Send them together with the run's results.",
    "jmeter-report": "This is a part of JMeter's HTML report. Send the run's results file (.jtl).",
    "gatling-report": "This is a part of Gatling's HTML report. Send the run's simulation.log.",
    "wrapped": "This is a load test's JSON below a comment or a code fence. Send it as the tool wrote it.",
    "wrk": "This is the output of wrk, whose socket errors cannot be matched to requests. Run the test with "
    "hey -o csv, Vegeta or k6, which record each request.",
    "hey-summary": "This is hey's summary. Run it with -o csv, and send that.",
    "vegeta-report": "This is Vegeta's report or its binary results. Send the output of vegeta encode.",
    "llmperf-summary": "This is LLMPerf's summary. Send only the run's _individual_responses.json.",
}
"""The error message for each kind of file that belongs to a load test but is not a run by itself."""

_JMETER_REPORT = re.compile(r'\s*\{\s*"[^\n]{0,500}?"\s*:\s*\{\s*"transaction"\s*:[^\0]{0,500}?"sampleCount"')
_GATLING_REPORT = re.compile(r'\s*\{\s*"(type|name)"[^\0]{0,500}?"numberOfRequests"\s*:\s*\{')
_WRK = re.compile(r"^Running .{1,20} test @ .*\n *\d+ threads and \d+ connections", re.MULTILINE)
_HEY = re.compile(r"\s*Summary:\n\s+Total:\s+[\d.]+ secs\n\s+Slowest:")
_VEGETA = re.compile(r'\s*(\{\s*"latencies"\s*:\s*\{\s*"total"|Requests +\[total, rate)')
_VEGETA_BINARY = re.compile(rb"\x06Result\x01.{0,40}\x04Code\x01.{0,40}\x07Latency\x01", re.DOTALL)
_LLMPERF = re.compile(r'\s*\{[^{]*"results_end_to_end_latency_s_mean"\s*:')
_WRAPPING = re.compile(r"(\s*+(```|//|#).*\n)++\s*+(?=[\[{])")
_WORKBOOK_PART = re.compile(rb"\[Content_Types]\.xml|xl/|docProps/")
# Detection also runs outside the worker processes.
_WORKBOOK = Limits(bytes=256 * MEGABYTE)
_BY_TEXT = (
    ("gatling-text", text_log.recognises),
    (enterprise.FORMAT, enterprise.recognises),
    ("k6-json", points.recognises_json),
    ("k6-summary", summary.recognises),
    ("locust-json", json_stats.recognises),
    ("jmeter-report", _JMETER_REPORT.match),
    ("gatling-report", _GATLING_REPORT.match),
    ("artillery", artillery.recognises),
    ("vllm", vllm.recognises),
    ("guidellm", guidellm.recognises),
    ("wrk", _WRK.search),
    ("hey-summary", _HEY.match),
    ("vegeta-report", _VEGETA.match),
    ("llmperf-summary", _LLMPERF.match),
)
_BY_HEADER = (
    ("k6-csv", points.recognises_csv),
    ("locust-csv", stats.recognises_stats),
    ("locust-old", stats.is_old),
    ("locust-history", history.recognises),
    ("locust-failures", stats.recognises_failures),
    ("locust-exceptions", lambda header: header.has("count", "message", "traceback", "nodes")),
    ("cpu", cpu.recognises),
    ("request-table", layout_of),
)


class DetectedFormat(NamedTuple):
    name: str
    header: Header | None = None

    @property
    def table(self) -> Header:
        """The header, for a format that is known to be a table."""
        assert self.header is not None
        return self.header


def detect_format(path: Path, *, maybe_cpu: bool = False) -> DetectedFormat | None:
    """Return the file's format, if known.

    With `maybe_cpu`, any table of times and one value counts as CPU.
    """
    start, head = read_head(path)
    if binary_log.recognises(start):
        return DetectedFormat("gatling-binary")
    if start.startswith(b"PK\x03\x04"):
        return _as_requests(_main_sheet(path)) if _WORKBOOK_PART.search(start) else None
    if _VEGETA_BINARY.search(start[:200]):
        return DetectedFormat("vegeta-report")
    if xml_log.recognises(head):
        return DetectedFormat("perfmon" if xml_log.is_perfmon(head) else "jmeter-xml")
    for name, recognises in _BY_TEXT:
        if recognises(head):
            return DetectedFormat(name)
    if wrapping := _WRAPPING.match(head):
        inner = head[wrapping.end() :]
        if any(fits(inner) for _, fits in _BY_TEXT) or _as_requests(records.json_header(inner)):
            return DetectedFormat("wrapped")
    if head.lstrip().startswith(("{", "[")):
        return _as_requests(records.json_header(head))
    for header in possible_headers(head):
        header = with_vegeta_titles(stats.with_new_titles(header))
        if own := csv_log.recognised(header):
            return DetectedFormat("perfmon" if csv_log.is_perfmon(own) else "jmeter-csv", own)
        for name, fits in _BY_HEADER:
            if fits(header):
                return DetectedFormat(name, header)
        if maybe_cpu and cpu.fits(header):
            return DetectedFormat("cpu", header)
    return None


def _as_requests(header: Header | None) -> DetectedFormat | None:
    return DetectedFormat("request-table", header) if header and layout_of(header) else None


def _main_sheet(path: Path) -> Header | None:
    """Return the header of a workbook's longest sheet. What cannot be read is left to the other readers."""
    try:
        check_size([path], _WORKBOOK)
        sheets = records.sheets(read_bytes(path, _WORKBOOK), _WORKBOOK, 2 * records.SAMPLE_ROWS)
    except UserError:
        return None
    return records.sheet_header(max(sheets, key=lambda sheet: len(sheet.rows))) if sheets else None
