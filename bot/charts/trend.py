"""Draws the trend chart: a series' last runs, with the pinned baseline and where a change began."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bot.analysis.metrics import ERROR_RATE, Metric
from bot.charts.canvas import BAND, EDGE, INK, MUTED, WIDTH, Canvas, tick_formatter
from bot.charts.legend import COLOURS, drawable
from bot.conclusions.trend import Trend

_PLOT_HEIGHT, _TICKS_HEIGHT, _LEFT_MARGIN = 0.85, 0.22, 0.9
_MOST_PANELS = 4
_ONSET_COLOUR = "#D55E00"


def draw(trend: Trend) -> bytes:
    moved = {onset.metric for onset in trend.onsets}
    metrics = [
        metric
        for metric in trend.metrics
        if metric.key != ERROR_RATE.key
        or any(one[metric.key].value for one in trend.points if metric.key in one)
    ] or list(trend.metrics)
    kept = sorted(metrics, key=lambda metric: metric.key not in moved)[:_MOST_PANELS]
    metrics = [metric for metric in metrics if metric in kept]
    pinned = f"  Dashed: the pinned baseline, {trend.pinned.short_id}." if trend.pinned else ""
    canvas = Canvas([], [_PLOT_HEIGHT + _TICKS_HEIGHT] * len(metrics), f"Bars: 95% intervals.{pinned}")
    for number, metric in enumerate(metrics, 1):
        per_item = " per item" if metric.unit in ("dollars", "seconds") else ""
        noun = metric.noun if metric.unit == "ms" else f"{metric.noun[0].upper()}{metric.noun[1:]}"
        title = drawable(noun + per_item, 40) or f"Score {number}"
        bottom = canvas.panel(title, _PLOT_HEIGHT + _TICKS_HEIGHT) + _TICKS_HEIGHT
        _draw_panel(
            canvas.axes(_LEFT_MARGIN, bottom, WIDTH - EDGE - _LEFT_MARGIN, _PLOT_HEIGHT), trend, metric
        )
    return canvas.png()


def _draw_panel(axes: Axes, trend: Trend, metric: Metric) -> None:
    points = {n: one[metric.key] for n, one in enumerate(trend.points) if metric.key in one}
    ids = [str(run.short_id) for run in trend.runs]
    every = 2 if sum(map(len, ids)) > 36 else 1
    axes.set_xticks(
        range(len(ids)), [name if (len(ids) - 1 - n) % every == 0 else "" for n, name in enumerate(ids)]
    )
    axes.set_xlim(-0.5, len(ids) - 0.5)
    axes.grid(axis="y", color=BAND)
    axes.yaxis.set_major_locator(MaxNLocator(3))
    axes.yaxis.set_major_formatter(tick_formatter(metric.unit))
    axes.plot(list(points), [point.value for point in points.values()], "o-", color=COLOURS[0], markersize=5)
    for n, point in points.items():
        if point.low is not None and point.high is not None:
            axes.plot(
                [n, n],
                [point.low, point.high],
                color=COLOURS[0],
                linewidth=4,
                alpha=0.35,
                solid_capstyle="butt",
            )
    if pinned := trend.pinned_points.get(metric.key):
        axes.axhline(pinned.value, color=MUTED, linestyle="--", linewidth=1.1)
    for onset in [onset for onset in trend.onsets if onset.metric == metric.key][:1]:
        axes.axvline(onset.at - 0.5, color=_ONSET_COLOUR, linewidth=1.3)
        late = onset.at > len(ids) * 0.7
        axes.text(
            onset.at - 0.5,
            1.04,
            f"changed at {ids[onset.at]}",
            size=9.5,
            color=INK,
            ha="right" if late else "left",
            transform=axes.get_xaxis_transform(),
        )
