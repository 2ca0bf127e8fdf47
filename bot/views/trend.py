"""Builds the trend message."""

from collections.abc import Sequence

from bot.actions import Action
from bot.analysis.run_names import describe_run, describe_series, name_to_type
from bot.conclusions.trend import POOLED, Trend
from bot.views import blocks
from bot.views.blocks import Message, paragraph, span
from storage.model.runs import Run
from storage.text import count, listing, shorten


def title(trend: Trend) -> str:
    return f"Trend of {describe_series(trend.runs[-1])}" + (f": {trend.label}" if trend.label else "")


def message(trend: Trend, others: Sequence[Run], chart_file_id: str | None) -> Message:
    """Build the message. `others` holds the newest run of each of the project's other series."""
    runs = trend.runs
    scope = [
        f"The main line's last {count(len(runs), 'run')}, {describe_run(runs[0])} to {describe_run(runs[-1])}"
    ]
    scope += [f"The newest {POOLED} are set against the oldest {POOLED}"] if trend.label else []
    scope += [f"Pinned: {describe_run(trend.pinned)}"] if trend.pinned else []
    steps = sorted({onset.at for onset in trend.onsets})[:3]
    buttons = [
        blocks.button(
            f"Compare {runs[at - 1].short_id} and {runs[at].short_id}",
            Action.COMMAND.id(at),
            f"id:{runs[at - 1].id} id:{runs[at].id}",
        )
        for at in steps
    ]
    fallback_text = f"{title(trend)}. {' '.join(trend.lines)}"
    other_series = listing(
        [f"{shorten(describe_series(run), 60)} (trend {name_to_type(run)})" for run in others]
    )
    return blocks.message(
        fallback_text,
        [
            blocks.header(title(trend)),
            blocks.context(" · ".join(scope)),
            blocks.rich(paragraph(span("\n".join(trend.lines)))),
            blocks.image(chart_file_id, f"Chart. {fallback_text}") if chart_file_id else None,
            blocks.context(f"Other series: {other_series}" if other_series else ""),
            blocks.actions(buttons),
        ],
    )
