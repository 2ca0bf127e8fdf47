"""The note in a summary's thread that says why its figures have changed."""

from collections.abc import Sequence

from bot.analysis.run_names import describe_run
from bot.conclusions.decision import Answer
from bot.views.summary import Summary
from storage.model.runs import Run
from storage.text import count, listing


def note(revised: Sequence[tuple[Run, Run]], then: Summary, now: Summary) -> str:
    """Write the note. `revised` has each run as it was, and as it is."""
    runs = listing([f"{describe_run(new)} {_change(old, new)}" for old, new in revised])
    was, answer = _answer(then), _answer(now)
    same = (was.status, was.gate) == (answer.status, answer.gate)
    decision = (
        "The decision stands" if same else f"The decision has changed. It was “{was.advice}”, and is now"
    )
    return (
        f"Results came after this was posted: {runs}. The summary is up to date. "
        f"{decision}: {answer.advice}. {answer.sentence}"
    )


def _answer(summary: Summary) -> Answer:
    return summary.intro.own_baselines or summary.decision.answer


def _change(old: Run, new: Run) -> str:
    for noun, before, after in (
        ("item", old.totals.items, new.totals.items),
        ("score", _scores(old), _scores(new)),
    ):
        if before != after:
            return f"now has {count(after, noun)}, not {before:,}"
    return "has other results for the same items"


def _scores(run: Run) -> int:
    return (run.totals.checks_total or 0) + run.totals.checks_score_only
