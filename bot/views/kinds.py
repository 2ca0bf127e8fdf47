"""How the views differ between evaluation runs and load tests."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from bot.actions import Drawing, Place
from bot.analysis.comparison import Comparison
from bot.views.blocks import Json
from bot.views.evals import kind as evals
from bot.views.load import kind as load
from storage.model.runs import Run


class Kind(Protocol):
    # Messages and lists.
    FILTER_LABELS: dict[str, str]
    MATRIX_FIGURES: tuple[str, ...]
    """The keys of the measures in the table that ranks a file's runs."""
    WHOLE_LIST: Callable[[Comparison, Place], Json] | None
    """Renders the list modal from the comparison alone. None where it needs the items' text."""

    def text_size(self, comparison: Comparison) -> int:
        """Estimate how many characters are processed to render a modal from the comparison alone."""

    def key_figures(self, run: Run) -> list[str]:
        """Return a few totals, for the run's line in a list."""

    def breakdown(self, run: Run) -> list[list[str]]:
        """Return the headings and rows of a table of the run's parts, or nothing."""

    # The chart form.
    def chart_fields(self, comparison: Comparison, place: Place, runs: Json) -> list[Json]:
        """Return the form's fields. `runs` is the one that all kinds share."""

    def chosen_chart(
        self, comparison_id: str, comparison: Comparison, entered: Mapping[str, Sequence[str]]
    ) -> Drawing:
        """Read the submitted form. Raises FieldError for a choice that cannot be drawn."""

    def chart_subject(self, comparison: Comparison, drawing: Drawing) -> tuple[str, list[str]]:
        """Return a description of the chart, and explanations of its placeholder names."""

    # JSON and exports.
    CANDIDATE_KEYS: tuple[str, ...]
    """The fields of `Candidate` that only this kind's JSON has."""
    WHOLE_CSV: Callable[[Comparison], bytes] | None
    """Writes the CSV from the comparison alone. None where it needs the items' text."""
    TEMPLATE: str

    def totals_json(self, run: Run) -> Json: ...

    def run_json(self, comparison: Comparison, run: int) -> Json:
        """Return the extra JSON keys that a run has within a comparison."""

    def template_values(self, comparison: Comparison) -> dict[str, Any]: ...


_KINDS: dict[str, Kind] = {"eval": evals, "load": load}


def views_kind(subject: Run | Comparison) -> Kind:
    return _KINDS[subject.kind]
