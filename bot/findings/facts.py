"""Every sentence of a report that holds a figure or a direction. The model can only pick among them."""

from bot.analysis.comparison import Candidate, Comparison
from bot.conclusions import headline
from bot.conclusions.moves import moves
from bot.findings.kinds import findings_kind
from bot.findings.report import Fact
from storage.text import listing, preview


def focus_of(comparison: Comparison) -> Candidate:
    """The report is about the candidate that most needs attention."""

    def weight(candidate: Candidate) -> tuple[bool, bool, bool, int, int]:
        found = moves(comparison, candidate, "changed", "small_shift", "suspected")
        worse = [change for *_, change in found if change.direction == "worse"]
        fails = any(signal.fails for signal in candidate.signals)
        return (
            fails,
            any(change.established for change in worse),
            bool(worse),
            candidate.got_worse,
            len(found),
        )

    return max(comparison.candidates, key=weight)


def facts_of(comparison: Comparison, focus: Candidate) -> list[Fact]:
    """The weightiest first."""
    return [*findings_kind(comparison).facts(comparison, focus), *_surroundings(comparison, focus)]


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
            text = f"{headline.lead(comparison, other)} {headline.flips(comparison, other)}".strip()
            facts.append(Fact(text, True, "" if other.signals or other.error_kinds else None))
    return facts


def _setting(value: object) -> str:
    return "unset" if value is None else f"“{preview(value, 40)}”"
