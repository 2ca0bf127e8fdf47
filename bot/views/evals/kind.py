"""Implements `views.kinds.Kind` for evaluation runs."""

from collections.abc import Callable
from typing import Any

from bot.actions import Place
from bot.analysis.comparison import Comparison
from bot.analysis.evals.item_index import FILTERS
from bot.analysis.figures import format_value
from bot.analysis.metrics import MEASURES
from bot.views.blocks import Json
from bot.views.evals import explore
from storage.model.runs import Run
from storage.text import count

FILTER_LABELS = {key: one.label for key, one in FILTERS.items()}
MATRIX_FIGURES: tuple[str, ...] = ("pass_rate", "error_rate", "cost", "duration")
CANDIDATE_KEYS: tuple[str, ...] = ()
TEMPLATE = "page.html.jinja"
WHOLE_LIST: Callable[[Comparison, Place], Json] | None = None
WHOLE_CSV: Callable[[Comparison], bytes] | None = None
_TOTAL_KEYS = (
    *("items", "errors", "items_passed", "checks_passed", "checks_total", "pass_rate"),
    *(measure.total for measure in MEASURES if measure.per_item),
)

chart_fields = explore.fields
chosen_chart = explore.drawing_of
chart_subject = explore.subject


def text_size(comparison: Comparison) -> int:
    return 0


def key_figures(run: Run) -> list[str]:
    totals = run.totals
    passed = [] if totals.pass_rate is None else [f"{format_value(totals.pass_rate, 'rate')} passed"]
    return [count(totals.distinct_items or totals.items, "item"), *passed]


def breakdown(run: Run) -> list[list[str]]:
    return []


def totals_json(run: Run) -> Json:
    return {"totals": {key: getattr(run.totals, key) for key in _TOTAL_KEYS}}


def run_json(comparison: Comparison, run: int) -> Json:
    return {}


def template_values(comparison: Comparison) -> dict[str, Any]:
    return {}
