"""The run to keep: by quality first, then the cheaper, then the faster. docs/gate.md gives the rules."""

import math
from typing import NamedTuple

from bot.analysis.comparison import Candidate, Comparison
from bot.analysis.figures import describe_change
from bot.analysis.kinds import analysis_kind
from bot.analysis.metrics import Metric
from bot.conclusions import gate
from bot.conclusions.kinds import conclusions_kind
from bot.conclusions.moves import moves, zero_moves
from bot.conclusions.requirements import misses
from bot.conclusions.tallies import UNREVIEWED, Tallies, Tally
from storage.text import count, listing


class Keep(NamedTuple):
    run: int | None
    reason: str
    """Whole sentences, which start with the choice."""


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
            if not first or len(unfinished) == len(self._candidates):
                return Keep(None, f"None yet: {self._labels[first]} {unfinished[first]}.")
        dropped = {run: why for run in range(len(runs)) if (why := self._fault(run))}
        left = [run for run in range(len(runs)) if run not in dropped]
        if not left:
            return Keep(None, f"None. {' '.join(list(dropped.values())[:3])}")
        best = [run for run in left if not self._beaten(run, left)] or left
        winner, ground = self._preferred(best)
        if winner:
            return self._candidate(self._candidates[winner], dropped, ground)
        return self._baseline([run for run in best if run], dropped, ground)

    def _fault(self, run: int) -> str | None:
        """Why a run is out, whatever the others are like."""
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
        if (worse := self._quality(candidate, "worse")) and not self._all_accepted(candidate):
            return f"{label} {listing(worse, 2)}."
        if (losses := self._kind.ruling_losses(comparison, candidate)) and not self._quality(
            candidate, "better"
        ):
            return f"{label} {listing(losses, 2)}."
        if tally.real and not self._quality(candidate, "better"):
            return f"{label} has {count(tally.real, 'item')} marked as a real regression."
        return None

    def _quality(self, candidate: Candidate, direction: str) -> list[str]:
        return [
            describe_change(metric, value)
            for metric, value, change in moves(self._comparison, candidate, "changed")
            if metric.quality and change.direction == direction
        ]

    def _all_accepted(self, candidate: Candidate) -> bool:
        return 0 < candidate.got_worse <= self._tallies[candidate.run].acceptable

    def _beaten(self, run: int, left: list[int]) -> bool:
        if run:
            return not set(self._candidates[run].beaten_by).isdisjoint(left)
        return any(other and self._quality(self._candidates[other], "better") for other in left)

    def _preferred(self, runs: list[int]) -> tuple[int, Metric | None]:
        """Only an established difference counts. With it comes the metric that first set the winner apart."""
        ground = None
        for metric in (metric for metric in self._comparison.metrics if metric.votes and not metric.quality):
            costs = {run: self._cost(run, metric) for run in runs}
            least = min(costs.values())
            # Two candidates that both moved were not tested against each other, so they tie within the
            # margin.
            tied = [
                run
                for run, cost in costs.items()
                if cost == least or (cost and least and cost - least < metric.margin)
            ]
            ground = ground or (metric if len(tied) < len(runs) else None)
            runs = tied
        return max(runs, key=self._slightly_better), ground

    def _slightly_better(self, run: int) -> bool:
        """In quality, by less than the margin. That decides only where cost and speed do not."""
        found = moves(self._comparison, self._candidates[run], "small_shift") if run else []
        return {change.direction for metric, _, change in found if metric.quality} == {"better"}

    def _cost(self, run: int, metric: Metric) -> float:
        change = self._candidates[run].change(metric) if run else None
        if not change or not change.established or change.change is None:
            return 0.0
        return math.log1p(max(change.change, -1 + 1e-15)) * (-1 if metric.higher_is_better else 1)

    def _baseline(self, rivals: list[int], dropped: dict[int, str], ground: Metric | None) -> Keep:
        label = self._labels[0]
        reasons = list(dropped.values())[:2]
        if ground:
            worse = [run for run in rivals if self._cost(run, ground) > 0]
            reasons += [
                f"{self._labels[run]} "
                + describe_change(ground, self._candidates[run].change(ground).change or 0)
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
        reasons += [text for run in rivals[:1] for text in self._zeros(self._candidates[run])]
        return Keep(0, " ".join([f"{label}.", *reasons]))

    def _zeros(self, candidate: Candidate) -> list[str]:
        """A zero may be a figure that went unrecorded, so it decides nothing."""
        return [
            f"{metric.noun.capitalize()} is left out: it is zero in "
            f"{self._labels[0 if change.candidate else candidate.run]} only."
            for metric, change in zero_moves(self._comparison, candidate)
        ]

    def _candidate(self, candidate: Candidate, dropped: dict[int, str], ground: Metric | None) -> Keep:
        label, tally = self._labels[candidate.run], self._tallies[candidate.run]
        better = self._quality(candidate, "better")
        gains = better + [
            describe_change(metric, value)
            for metric, value, change in moves(self._comparison, candidate, "changed", "small_shift")
            if change.direction == "better" and not (metric.quality and change.state == "changed")
        ]
        merit = f"{label} {listing(gains, 3)}." if gains else dropped.get(0, "")
        # Fewer errors, or a score on the side, do not answer a doubt about the answers themselves.
        on_quality = any(change.is_("better", "changed") for change in candidate.quality.values())
        if doubt := self._doubt(candidate, on_quality=on_quality):
            return Keep(None, " ".join(filter(None, ["None yet.", merit, doubt])))

        if candidate.regressed:
            waiting, noun = candidate.regressed - tally.regressed_accepted, "regressed item"
        else:
            waiting, noun = (
                candidate.got_worse - tally.acceptable,
                f"worse {analysis_kind(self._comparison).NOUN}",
            )
        if tally.real:
            choice = f"{label}, despite {count(tally.real, 'real regression')}."
        elif waiting > 0:
            which = f"{noun} is" if waiting == 1 else f"{waiting:,} {noun}s are"
            choice = f"{label}, if the {'remaining ' if tally.acceptable else ''}{which} acceptable."
        else:
            choice = f"{label}."
        losses = [
            describe_change(metric, value)
            for metric, value, change in moves(self._comparison, candidate, "changed", "small_shift")
            if change.direction == "worse"
        ]
        said = [choice, f"It {listing(gains, 3)}." if gains else merit]
        said += [f"But it {listing(losses, 2)}."] if losses else []
        said += self._zeros(candidate)
        if not candidate.quality_settled:
            more = (
                f"; about {candidate.items_needed:,} items would settle it" if candidate.items_needed else ""
            )
            said.append(f"{self._kind.EQUAL_QUALITY} is unproven{more}.")
        return Keep(candidate.run, " ".join(filter(None, said)))

    def _doubt(self, candidate: Candidate, *, on_quality: bool) -> str | None:
        """What holds back a run that would otherwise be kept."""
        comparison, tally = self._comparison, self._tallies[candidate.run]
        unknown = [miss.text for miss in misses(comparison, candidate.run)]
        if gap := next(iter([*gate.gaps(comparison, candidate), *unknown]), None):
            return gap
        if on_quality or self._all_accepted(candidate):
            return None
        return self._kind.candidate_doubt(comparison, candidate, tally)
