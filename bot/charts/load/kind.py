"""Implements `charts.kinds.Kind` for load tests."""

from collections.abc import Sequence

from bot.actions import Drawing
from bot.analysis.comparison import Comparison
from bot.charts import overview
from bot.charts.load import requests, timeline
from storage.model.load import Traffic

_STYLE = overview.Style("Change, as compared", "Change, as compared", full_scale=False)
_CHARTS = {"time": timeline.over_time, "request": requests.by_request, "distribution": requests.distribution}


def summary(comparison: Comparison) -> bytes:
    timed = any(side.timed for side in comparison.load)
    return timeline.overlay(comparison) if timed else overview.draw(comparison, _STYLE)


def chosen(comparison: Comparison, drawing: Drawing, packed: Sequence[Sequence[bytes]]) -> bytes:
    if drawing.by == "run":
        return overview.draw(comparison, _STYLE, drawing.metrics, drawing.runs)
    return _CHARTS[drawing.by](comparison, drawing, [list(map(Traffic.from_bytes, side)) for side in packed])
