"""Chooses the run to keep: by quality first, then cost, then speed. See docs/gate.md."""

import math
from typing import NamedTuple

from bot.analysis.comparison import Candidate, Comparison
from bot.analysis.figures import describe_change
from bot.analysis.kinds import analysis_kind
from bot.analysis.metrics import Metric
from bot.conclusions import gate
from bot.conclusions.kinds import conclusions_kind
from bot.conclusions.moves import changes_in_states, zero_changes
from bot.conclusions.requirements import misses
from bot.conclusions.tallies import UNREVIEWED, Tallies, Tally
from storage.text import count, listing


class Keep(NamedTuple):
    run: int | None
    """The chosen run's position, or None if no run can be recommended."""
    reason: str
    """Full sentences that state the choice and then explain it."""


def choose(comparison: Comparison, tallies: Tallies = UNREVIEWED) -> Keep:
    return _Choice(comparison, tallies).keep()


class _Choice:
    def __init__(self, comparison: Comparison, tallies: Tallies) -> None:
        self._comparison, self._labels = comparison, comparison.labels
        self._candidates = {candidate.run: candidate for candidate in comparison.candidates}
        self._kind = conclusions_kind(comparison)
        self._tallies = {run: tallies.get(run, Tally()) for run in self._candidates}

    def keep(self) -> Keep:
        runs = self._comparison.runs
        if unfinished := self._comparison.endings:
            first = min(unfinished)
            if first == 0 or len(unfinished) == len(self._candidates):
                return Keep(None, f"None yet: {self._labels[first]} {unfinished[first]}.")
        disqualified = {run: why for run in range(len(runs)) if (why := self._disqualification(run))}
        eligible = [run for run in range(len(runs)) if run not in disqualified]
        if not eligible:
            return Keep(None, f"None. {' '.join(list(disqualified.values())[:3])}")
        best = [run for run in eligible if not self._beaten(run, eligible)] or eligible
        winner, deciding_metric = self._preferred(best)
        if winner:
            return self._explain_candidate(self._candidates[winner], disqualified, deciding_metric)
        return self._explain_baseline([run for run in best if run], disqualified, deciding_metric)

    def _disqualification(self, run: int) -> str | None:
        """Return why a run is ruled out regardless of the other runs, or None."""
        comparison, label = self._comparison, self._labels[run]
        if ending := comparison.endings.get(run):
            return f"{label} {ending}."
        if missed := [miss.text for miss in misses(comparison, run) if miss.certain]:
            return missed[0]
        if not run:
            return None
        candidate, tally = self._candidates[run], self._tallies[run]
        if critical := [signal.text for signal in candidate.signals if signal.fails]:
            return critical[0]
        if (worse := self._quality_changes(candidate, "worse")) and not self._all_accepted(candidate):
            return f"{label} {listing(worse, 2)}."
        losses = self._kind.disqualifying_changes(comparison, candidate)
        if losses and not self._quality_changes(candidate, "better"):
            return f"{label} {listing(losses, 2)}."
        if tally.real and not self._quality_changes(candidate, "better"):
            return f"{label} has {count(tally.real, 'item')} marked as a real regression."
        return None

    def _quality_changes(self, candidate: Candidate, direction: str) -> list[str]:
        return [
            describe_change(metric, value)
            for metric, value, change in changes_in_states(self._comparison, candidate, "changed")
            if metric.quality and change.direction == direction
        ]

    def _all_accepted(self, candidate: Candidate) -> bool:
        return 0 < candidate.got_worse <= self._tallies[candidate.run].acceptable

    def _beaten(self, run: int, eligible: list[int]) -> bool:
        """Tell whether another eligible run has measurably better quality."""
        if run:
            return not set(self._candidates[run].beaten_by).isdisjoint(eligible)
        return any(other and self._quality_changes(self._candidates[other], "better") for other in eligible)

    def _preferred(self, runs: list[int]) -> tuple[int, Metric | None]:
        """Return the best run by cost and speed, and the metric that first narrowed the choice.

        Only established differences count.
        """
        deciding_metric = None
        for metric in (metric for metric in self._comparison.metrics if metric.votes and not metric.quality):
            penalties = {run: self._penalty(run, metric) for run in runs}
            least = min(penalties.values())
            # Two candidates that both changed were not tested against each other, so they tie if they are
            # within the margin.
            tied = [
                run
                for run, penalty in penalties.items()
                if penalty == least or (penalty and least and penalty - least < metric.margin)
            ]
            deciding_metric = deciding_metric or (metric if len(tied) < len(runs) else None)
            runs = tied
        return max(runs, key=self._slightly_better), deciding_metric

    def _slightly_better(self, run: int) -> bool:
        """Tell whether quality is better by less than the margin.

        This only breaks ties in cost and speed.
        """
        found = changes_in_states(self._comparison, self._candidates[run], "small_shift") if run else []
        return {change.direction for metric, _, change in found if metric.quality} == {"better"}

    def _penalty(self, run: int, metric: Metric) -> float:
        """Return a run's established change as a log ratio, signed so that higher is worse. Otherwise 0."""
        change = self._candidates[run].change(metric) if run else None
        if not change or not change.established or change.change is None:
            return 0.0
        return math.log1p(max(change.change, -1 + 1e-15)) * (-1 if metric.higher_is_better else 1)

    def _explain_baseline(
        self, rivals: list[int], disqualified: dict[int, str], deciding_metric: Metric | None
    ) -> Keep:
        label = self._labels[0]
        reasons = list(disqualified.values())[:2]
        if deciding_metric:
            worse = [run for run in rivals if self._penalty(run, deciding_metric) > 0]
            reasons += [
                f"{self._labels[run]} "
                + describe_change(deciding_metric, self._candidates[run].change(deciding_metric).change or 0)
                + "."
                for run in worse[:2]
            ]
            rivals = [run for run in rivals if run not in worse]
        if doubt := self._kind.baseline_doubt(self._comparison, [self._candidates[run] for run in rivals]):
            return Keep(None, f"None yet. {doubt}")
        if unsettled := [c for run in rivals if not (c := self._candidates[run]).quality_settled]:
            needed = max(candidate.items_needed or 0 for candidate in unsettled)
            more = f"about {needed:,} items would settle quality" if needed else "quality is unknown"
            return Keep(None, f"None yet: nothing established favours one run, and {more}.")
        if rivals:
            reasons.append(f"Nothing established favours {listing([self._labels[run] for run in rivals])}.")
        reasons += [text for run in rivals[:1] for text in self._zero_notes(self._candidates[run])]
        return Keep(0, " ".join([f"{label}.", *reasons]))

    def _zero_notes(self, candidate: Candidate) -> list[str]:
        """Return notes on figures that are zero in one run.

        These may be unrecorded, so they decide nothing.
        """
        return [
            f"{metric.noun.capitalize()} is left out: it is zero in "
            f"{self._labels[0 if change.candidate else candidate.run]} only."
            for metric, change in zero_changes(self._comparison, candidate)
        ]

    def _explain_candidate(
        self, candidate: Candidate, disqualified: dict[int, str], deciding_metric: Metric | None
    ) -> Keep:
        label, tally = self._labels[candidate.run], self._tallies[candidate.run]
        better = self._quality_changes(candidate, "better")
        gains = better + [
            describe_change(metric, value)
            for metric, value, change in changes_in_states(
                self._comparison, candidate, "changed", "small_shift"
            )
            if change.direction == "better" and not (metric.quality and change.state == "changed")
        ]
        merit = f"{label} {listing(gains, 3)}." if gains else disqualified.get(0, "")
        # Fewer errors or a better secondary score do not remove a doubt about the answers themselves.
        on_quality = any(change.is_("better", "changed") for change in candidate.quality.values())
        if doubt := self._doubt(candidate, on_quality=on_quality):
            return Keep(None, " ".join(filter(None, ["None yet.", merit, doubt])))

        if candidate.regressed:
            unaccepted, noun = candidate.regressed - tally.regressed_accepted, "regressed item"
        else:
            unaccepted, noun = (
                candidate.got_worse - tally.acceptable,
                f"worse {analysis_kind(self._comparison).NOUN}",
            )
        if tally.real:
            choice = f"{label}, despite {count(tally.real, 'real regression')}."
        elif unaccepted > 0:
            which = f"{noun} is" if unaccepted == 1 else f"{unaccepted:,} {noun}s are"
            choice = f"{label}, if the {'remaining ' if tally.acceptable else ''}{which} acceptable."
        else:
            choice = f"{label}."
        losses = [
            describe_change(metric, value)
            for metric, value, change in changes_in_states(
                self._comparison, candidate, "changed", "small_shift"
            )
            if change.direction == "worse"
        ]
        sentences = [choice, f"It {listing(gains, 3)}." if gains else merit]
        if losses:
            sentences.append(f"But it {listing(losses, 2)}.")
        sentences += self._zero_notes(candidate)
        if not candidate.quality_settled:
            more = (
                f"; about {candidate.items_needed:,} items would settle it" if candidate.items_needed else ""
            )
            sentences.append(f"{self._kind.EQUAL_QUALITY} is unproven{more}.")
        return Keep(candidate.run, " ".join(filter(None, sentences)))

    def _doubt(self, candidate: Candidate, *, on_quality: bool) -> str | None:
        """Return the reason to hold back a run that would otherwise be kept, or None."""
        comparison, tally = self._comparison, self._tallies[candidate.run]
        unknown = [miss.text for miss in misses(comparison, candidate.run)]
        if gap := next(iter([*gate.gaps(comparison, candidate), *unknown]), None):
            return gap
        if on_quality or self._all_accepted(candidate):
            return None
        return self._kind.candidate_doubt(comparison, candidate, tally)
