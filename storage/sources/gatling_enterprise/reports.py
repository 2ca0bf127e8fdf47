"""Fetches a run's figures, whole and for successive windows, since the API has no time series."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import astuple

from storage.errors import NotFoundError
from storage.formats.load.gatling.enterprise import Report, Row
from storage.sources.gatling_enterprise import wire
from storage.sources.http import Client

_MOST_WINDOWS = 40


async def whole_report(client: Client, run_id: str) -> tuple[Report, int]:
    """Return the run's figures, and the number of requests that were sent. A run with none is not found."""
    answer = await client.get(_route(run_id), (), wire.Report)
    # With no window given, the answer's ends at the run's duration.
    return _report(answer.data, 0, answer.metadata.query.to), answer.data.count.sent


async def window_reports(client: Client, run_id: str, whole: Report, cuts: tuple[int, int]) -> list[Report]:
    """Return the figures of windows that cover the run. Windows also meet at the two `cuts`."""
    duration_s = whole.end_s

    async def window(start_s: int, end_s: int, overlap_s: int = 0) -> Report:
        to = end_s if end_s == duration_s else end_s - overlap_s
        try:
            answer = await client.get(_route(run_id), [("from", str(start_s)), ("to", str(to))], wire.Report)
        except NotFoundError:
            return Report(start_s, end_s, Row([], 0, 0, None, None), [])
        return _report(answer.data, start_s, end_s)

    edges = sorted({*range(0, duration_s, _step_s(duration_s)), *cuts, duration_s})
    if len(edges) < 3:
        return [whole]
    # The API does not say whether a window includes its last second. If so, two halves share requests.
    middle = edges[len(edges) // 2]
    halves = await window(0, middle), await window(middle, duration_s)
    overlap_s = int(sum(half.total.requests for half in halves) > whole.total.requests)
    return [await window(start, end, overlap_s) for start, end in pairwise(edges)]


def _step_s(duration_s: int) -> int:
    """Each possible step is a multiple of the shorter ones, so that runs of any lengths can be cut alike."""
    step_s = 1
    while duration_s > step_s * _MOST_WINDOWS:
        step_s = max(5, 2 * step_s)
    return step_s


def _route(run_id: str) -> str:
    return f"/v2/runs/{run_id}/views/report/requests"


def _report(root: wire.Node, start_s: int, end_s: int) -> Report:
    # A request that is listed twice counts once.
    rows = {tuple(row.path): row for row in _requests(root, [])}
    return Report(start_s, end_s, _row(root, []), list(rows.values()))


def _requests(group: wire.Node, path: list[str]) -> Iterator[Row]:
    for node in group.children:
        if node.type == "request":
            yield _row(node, [*path, node.name])
        else:
            yield from _requests(node, [*path, node.name])


def _row(node: wire.Node, path: list[str]) -> Row:
    ok, failed = node.count.result.ok, node.count.result.ko
    if node.times is None or not ok + failed:
        return Row(path, ok, failed, None, None)
    mean, *percentiles = astuple(node.times)
    return Row(path, ok, failed, mean, percentiles)
