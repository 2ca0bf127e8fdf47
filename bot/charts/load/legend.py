"""Chooses the names of requests in charts. Messages use this too, so it does not import matplotlib."""

from bot.actions import Drawing
from bot.analysis.comparison import Comparison
from bot.analysis.load.requests import Request, requests_of
from bot.charts.legend import MOST_BARS, drawable


def request_rows(comparison: Comparison, drawing: Drawing) -> list[tuple[str, Request]]:
    """Return the chosen request, or else the worst ones, each with a title that the font can draw."""
    runs = drawing.runs or range(len(comparison.runs))
    requests = [one for one in requests_of(comparison) if drawing.request in (None, one.name)]
    return [
        (drawable(request.name, 44) or f"Request {number}", request)
        for number, request in enumerate(requests[: MOST_BARS // max(len(runs), 2)], 1)
    ]


def request_note(name: str) -> str:
    """Return the note beside a panel's title that names its request."""
    return f"of {drawable(name, 32) or 'one request'}"
