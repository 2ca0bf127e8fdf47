"""The summary's chart: each run's figures, and each change with its interval against the margin.

Slack shows it about 400 pixels wide, which is 80 to the inch here: 10 points of text come to 11 pixels.
"""

from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bot.analysis.comparison import Comparison
from bot.analysis.figures import figure, judgement, moved
from bot.analysis.measures import Metric
from bot.charts.legend import COLOURS, Panel, names, panels

_INK, _MUTED, _BAND = "#1d1c1d", "#5c5b5e", "#e4e4e8"

# In inches.
_WIDTH, _EDGE = 5.0, 0.15
_BARS_WIDTH, _CHANGES_LEFT = 2.05, 2.4
_LINE, _TITLE, _GAP, _FOOT = 0.24, 0.28, 0.14, 0.28


def draw(comparison: Comparison) -> bytes:
    labels, shown = names(comparison), panels(comparison)
    columns = len(labels) if sum(len(label) + 5 for label in labels) <= 48 else 2
    head = 0.2 + _LINE * -(-len(labels) // columns)
    body = _LINE * len(labels)
    height = head + len(shown) * (_TITLE + body + _GAP) + _FOOT
    chart = Figure(figsize=(_WIDTH, height), dpi=200, facecolor="white")

    def write(x: float, y: float, text: str, size: float, colour: str, weight: str = "normal") -> None:
        chart.text(
            x / _WIDTH,
            y / height,
            text,
            size=size,
            color=colour,
            weight=weight,
            va="center",
            parse_math=False,
        )

    def axes(left: float, bottom: float, width: float) -> Axes:
        added = chart.add_axes((left / _WIDTH, bottom / height, width / _WIDTH, body / height))
        added.set_axis_off()
        added.set_ylim(len(labels) - 0.5, -0.5)
        return added

    legend = chart.legend(
        [Patch(color=colour) for colour in COLOURS[: len(labels)]],
        labels,
        loc="upper left",
        bbox_to_anchor=(_EDGE / _WIDTH, 1 - 0.1 / height),
        ncols=columns,
        fontsize=11,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        handlelength=0.9,
        handletextpad=0.5,
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)

    for number, panel in enumerate(shown):
        metric = panel.metric
        top = height - head - number * (_TITLE + body + _GAP)
        write(_EDGE, top - _TITLE / 2, panel.title, 11, _INK, "bold")
        basis = "Change per matched item" if metric.relative else "Change on matched items"
        write(_CHANGES_LEFT, top - _TITLE / 2, basis, 10, _MUTED)
        _bars(axes(_EDGE, top - _TITLE - body, _BARS_WIDTH), comparison, panel)
        _changes(axes(_CHANGES_LEFT, top - _TITLE - body, _WIDTH - _EDGE - _CHANGES_LEFT), comparison, metric)
    write(
        _EDGE, _FOOT / 2 + 0.04, "Line: 95% interval.  Grey band: the margin around no change.", 9.5, _MUTED
    )

    png = BytesIO()
    chart.savefig(png, format="png")
    return png.getvalue()


def _bars(axes: Axes, comparison: Comparison, panel: Panel) -> None:
    longest = max(abs(value or 0) for value in panel.values) or 1.0
    longest = max(longest, 1.0) if panel.unit in ("rate", "score") else longest
    letters = names(comparison) if names(comparison) != comparison.labels else ()
    axes.set_xlim(-0.18 if letters else 0, 1.8)
    for row, letter in enumerate(letters):
        axes.text(-0.18, row, letter, size=10.5, color=_INK, va="center_baseline")
    for row, (value, partial) in enumerate(zip(panel.values, panel.partial, strict=True)):
        length = max(value or 0, 0) / longest
        if value is not None:
            axes.barh(row, max(length, 0.01), height=0.72, color=COLOURS[row])
        text = "≥" * partial + figure(value, panel.unit)
        colour = _MUTED if value is None else _INK
        axes.text(length + 0.05, row, text, size=10.5, color=colour, va="center_baseline", parse_math=False)


def _changes(axes: Axes, comparison: Comparison, metric: Metric) -> None:
    """The intervals take the left of the panel, and the words the right."""
    changes = [candidate.change(metric) for candidate in comparison.candidates]
    ends = [end for change in changes for end in (change.low, change.high) if end is not None]
    # The same reach on both sides puts "no change" on one vertical through all the panels.
    reach = max([*map(abs, ends), 1.5 * metric.margins[1]])
    left, words_at = -1.1 * reach, 1.2 * reach
    axes.set_xlim(left, 3 * reach)
    if any(change.state for change in changes):
        axes.axvspan(*metric.margins, color=_BAND, linewidth=0)
    if ends:
        axes.axvline(0, color=_MUTED, linewidth=0.8)
    for row, change in enumerate(changes, 1):
        if change.change is None or change.low is None or change.high is None:
            axes.text(
                words_at if ends else left, row, "not compared", size=10, color=_MUTED, va="center_baseline"
            )
            continue
        axes.plot(
            [change.low, change.high], [row, row], color=COLOURS[row], linewidth=2.6, solid_capstyle="round"
        )
        axes.plot(
            change.change,
            row,
            "o",
            color=COLOURS[row],
            markersize=7,
            markeredgecolor=_INK,
            markeredgewidth=0.7,
        )
        weight = "bold" if change.established else "normal"
        step = moved(metric, change.change)
        # With one candidate the baseline's line is free, so the figure and the word each get one.
        texts = (
            [(0, step), (1, judgement(change))] if len(changes) == 1 else [(row, judgement(change) or step)]
        )
        for line, text in texts:
            axes.text(words_at, line, text or "", size=10, color=_INK, weight=weight, va="center_baseline")
