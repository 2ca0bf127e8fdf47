"""Every sentence of a report that holds a figure or a direction. The model can only pick among them."""

from collections.abc import Iterator

from bot.analysis.comparison import Candidate, Change, Comparison
from bot.analysis.figures import figure, moved, signed, size, span
from bot.analysis.metrics import ERROR_RATE, MEASURES, PASS_RATE, Metric
from bot.conclusions import headline
from bot.conclusions.table import leading_scores, whole_change
from bot.findings import load
from bot.findings.report import READINGS, Fact
from storage.text import count, listing, preview, shorten


def focus_of(comparison: Comparison) -> Candidate:
    """The report is about the candidate that most needs attention."""

    def weight(candidate: Candidate) -> tuple[bool, bool, bool, int, int]:
        moves = headline.moves(comparison, candidate, "changed", "small_shift", "suspected")
        worse = [change for *_, change in moves if change.direction == "worse"]
        fails = any(signal.fails for signal in candidate.signals)
        return (
            fails,
            any(change.established for change in worse),
            bool(worse),
            candidate.got_worse,
            len(moves),
        )

    return max(comparison.candidates, key=weight)


def facts_of(comparison: Comparison, focus: Candidate) -> list[Fact]:
    """The weightiest first."""
    own = load.facts(comparison, focus) if comparison.load else _of_items(comparison, focus)
    return [*own, *_surroundings(comparison, focus)]


def _of_items(comparison: Comparison, focus: Candidate) -> list[Fact]:
    facts = [*_metrics(comparison, focus), *_headline_rate(comparison, focus)]
    if flips := headline.flips(focus):
        worst = f" Worst first: {listing(list(focus.worst_items))}." if focus.worst_items else ""
        facts.append(Fact(flips + worst, bool(focus.got_worse), flips))
    if focus.flaky:
        are = "is" if focus.flaky == 1 else "are"
        facts.append(
            Fact(f"{count(focus.flaky, 'item')} {are} flaky, passing and failing with nothing changed.")
        )
    if focus.check_moves:
        checks = [f"{m.name} lost on {m.lost:,}, gained on {m.gained:,}" for m in focus.check_moves[:3]]
        facts.append(Fact(f"Items by check: {'; '.join(checks)}.", without_items=""))
    return [*facts, *_tags(comparison, focus)]


def _surroundings(comparison: Comparison, focus: Candidate) -> list[Fact]:
    facts = []
    if focus.config_changes:
        keys = [preview(change.key, 30) for change in focus.config_changes]
        settings = [
            f"{key} from {_setting(change.baseline)} to {_setting(change.candidate)}"
            for key, change in zip(keys, focus.config_changes, strict=True)
        ]
        facts.append(
            Fact(f"Configuration changed: {listing(settings, 3)}.", False, f"Changed: {listing(keys)}.")
        )
    for other in comparison.candidates:
        if other is not focus:
            text = f"{headline.lead(comparison, other)} {headline.flips(other)}".strip()
            facts.append(Fact(text, True, "" if other.signals or other.error_kinds else None))
    return facts


def _metrics(comparison: Comparison, focus: Candidate) -> Iterator[Fact]:
    order, minor = (
        list(READINGS),
        {m.key for m in comparison.scores} - {m.key for m in leading_scores(comparison)},
    )
    measured = [
        (metric, change)
        for metric in comparison.metrics
        if (change := focus.change(metric)).low is not None and metric.key not in minor
    ]
    for metric, change in sorted(measured, key=lambda pair: order.index(pair[1].state)):
        if metric.key != ERROR_RATE.key or change.baseline or change.candidate:
            bad = change.is_("worse", "changed", "small_shift", "suspected")
            yield Fact(_metric_text(metric, change, focus), bad)


def _metric_text(metric: Metric, change: Change, candidate: Candidate) -> str:
    assert change.change is not None
    if metric.relative:
        basis = "per item"
    elif metric.key == PASS_RATE.key and candidate.shared_checks:
        basis = f"on {count(change.out_of, 'shared check')}"
    else:
        basis = f"on {count(change.items, 'matched item')}"
    noun = f"Mean {metric.noun}" if metric.unit == "score" else metric.noun.capitalize()
    return (
        f"{noun} {basis}: {figure(change.baseline, metric.unit)} to {figure(change.candidate, metric.unit)} "
        f"({moved(metric, change.change)}; 95% interval {span(metric, change)}). {READINGS[change.state]}."
    )


def _headline_rate(comparison: Comparison, focus: Candidate) -> Iterator[Fact]:
    """Explains a whole-run percentage that tells another story than the shared checks."""
    base, cand = comparison.runs[0].totals, comparison.runs[focus.run].totals
    whole, fair = whole_change(MEASURES[0], base, cand), focus.change(PASS_RATE).change
    if whole and fair is not None and signed(whole, relative=False) != signed(fair, relative=False):
        yield Fact(
            f"Percentage passed, whole runs: {size(whole, relative=False)} "
            f"{'higher' if whole > 0 else 'lower'} ({figure(base.pass_rate, 'rate')} to "
            f"{figure(cand.pass_rate, 'rate')}), but the two do not count the same checks."
        )


def _tags(comparison: Comparison, focus: Candidate) -> Iterator[Fact]:
    parts = []
    for one in [one for one in focus.slices if one.family == "tag" and one.change.change][:3]:
        change = one.change
        test = (
            READINGS[change.state].lower()
            if change.state
            else f"{count(change.items, 'item')}, too few to test"
        )
        metric = comparison.metric(one.metric)
        parts.append(f"{shorten(one.name, 30)} {metric.noun} {moved(metric, change.change or 0)} ({test})")
    if parts:
        yield Fact(f"By tag: {'; '.join(parts)}.", without_items="")


def _setting(value: object) -> str:
    return "unset" if value is None else f"“{preview(value, 40)}”"
