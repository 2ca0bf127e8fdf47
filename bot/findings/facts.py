"""Computes a report's facts: the sentences that state a figure or a direction.

The model can choose among them, but cannot write its own.
"""

from bot.analysis.comparison import Candidate, Comparison
from bot.conclusions import headline
from bot.conclusions.moves import changes_in_states
from bot.findings.kinds import findings_kind
from bot.findings.report import Fact
from storage.text import listing, preview


def focus_of(comparison: Comparison) -> Candidate:
    """Return the candidate that most needs attention, which the report is about."""

    def priority(candidate: Candidate) -> tuple[bool, bool, bool, int, int]:
        found = changes_in_states(comparison, candidate, "changed", "small_shift", "suspected")
        worse = [change for *_, change in found if change.direction == "worse"]
        fails = any(signal.fails for signal in candidate.signals)
        return (
            fails,
            any(change.established for change in worse),
            bool(worse),
            candidate.got_worse,
            len(found),
        )

    return max(comparison.candidates, key=priority)


def facts_of(comparison: Comparison, focus: Candidate) -> list[Fact]:
    """Return the report's facts, the most important first."""
    return [*findings_kind(comparison).facts(comparison, focus), *_context_facts(comparison, focus)]


def _context_facts(comparison: Comparison, focus: Candidate) -> list[Fact]:
    """Return the facts about configuration changes and about the other candidates."""
    facts = []
    if focus.config_changes:
        keys = [preview(change.key, 30) for change in focus.config_changes]
        settings = [
            f"{key} from {_setting_text(change.baseline)} to {_setting_text(change.candidate)}"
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


def _setting_text(value: object) -> str:
    return "unset" if value is None else f"“{preview(value, 40)}”"
