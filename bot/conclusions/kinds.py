"""How the conclusions differ between evaluation runs and load tests."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.metrics import Measure, Metric
from bot.analysis.policy import Policy
from bot.conclusions import evals, load
from bot.conclusions.cells import Cell, Row
from bot.conclusions.tallies import Tally
from storage.model.runs import Run, Totals


class Kind(Protocol):
    # The headline.
    PER_ITEM: str
    """The suffix for a metric's noun when the figure is a mean per item."""

    def single_run_title(self, comparison: Comparison) -> str:
        """Return the title of a run that has no baseline."""

    def single_run_text(self, comparison: Comparison) -> str:
        """Describe a run that has no baseline."""

    def first_in_title(self, candidates: Sequence[Candidate]) -> set[str]:
        """Return the phrases that go ahead of all other bad news in a title of several candidates."""

    def leading_changes(self, comparison: Comparison, candidate: Candidate) -> list[Change]:
        """Return the changes that keep a signal in the same direction out of the title."""

    def join_sentences(self, label: str, sentences: Sequence[str]) -> str:
        """Join the sentences about the run with this label into a paragraph."""

    def flips(self, candidate: Candidate) -> str:
        """Say which items regressed or improved, or which errors are new."""

    def uncertainty(self, comparison: Comparison, candidates: Sequence[Candidate]) -> str:
        """Say what the comparison could still hide, for candidates whose quality is in the same state."""

    def shared_uncertainty(self, comparison: Comparison) -> str | None:
        """Return one `uncertainty` text for all candidates, or None if each needs its own."""

    # The table and the chart.
    def total_text(self, measure: Measure, totals: Totals) -> str: ...

    def tested_rows(
        self, measure: Measure, metric: Metric, cells: Sequence[Cell], comparison: Comparison
    ) -> list[Row]:
        """Add the test's result to the whole-run `cells`, in a second row if the two disagree."""

    def charted_keys(self, comparison: Comparison) -> set[str]:
        """Return the keys of the figures that the summary's chart shows."""

    # The gate.
    REQUIREMENTS: tuple[str, ...]
    """The fields of `Policy` that apply, in the order in which misses are reported."""

    def gaps(self, comparison: Comparison, candidate: Candidate) -> Iterator[str]:
        """Say what was not measured, besides `Candidate.unverified`."""

    def policy_notes(self, policy: Policy) -> list[str]:
        """Warn of settings that do not apply."""

    # The run to keep.
    EQUAL_QUALITY: str
    """The subject of "… is unproven"."""

    def disqualifying_changes(self, comparison: Comparison, candidate: Candidate) -> list[str]:
        """Describe the changes that rule a candidate out, unless its quality is better."""

    def baseline_doubt(self, comparison: Comparison, rivals: Sequence[Candidate]) -> str | None:
        """Return the reason not to keep the baseline by default, or None."""

    def candidate_doubt(self, comparison: Comparison, candidate: Candidate, tally: Tally) -> str | None:
        """Return the reason to hold back a candidate that would otherwise be kept, or None."""


_KINDS: dict[str, Kind] = {"eval": evals, "load": load}


def conclusions_kind(subject: Run | Comparison) -> Kind:
    return _KINDS[subject.kind]
