"""The report, as the one reply in a summary's thread."""

from bot.analysis import headline
from bot.analysis.comparison import Comparison
from bot.findings.report import Part, Report
from bot.views import blocks
from bot.views.blocks import Json, Message, paragraph, span

_AUTHORS = {"rules": "Written by rules from the figures, with no AI", "ai": "Written with AI"}


def message(comparison: Comparison, report: Report) -> Message:
    return blocks.message(
        f"Findings: {headline.rating(comparison)}. {report.findings.summary}",
        [
            blocks.context(f"{headline.rating(comparison)} · {_AUTHORS[report.author]}"),
            _part("Findings", report.findings),
            _part("Recommendations", report.recommendations, numbered=True),
            _part("Explore in the chart", report.explore),
        ],
    )


def _part(title: str, part: Part, *, numbered: bool = False) -> Json:
    return blocks.rich(
        paragraph(span(f"{title}\n", bold=True), span(part.summary)),
        blocks.bullets(
            [paragraph(span(point)) if numbered else _point(point) for point in part.points],
            numbered=numbered,
        ),
    )


def _point(text: str) -> Json:
    """A short label before a colon is set in bold, so that the list can be skimmed."""
    label, colon, rest = text.partition(": ")
    if colon and len(label) <= 40 and "." not in label:
        return paragraph(span(f"{label}:", bold=True), span(f" {rest}"))
    return paragraph(span(text))
