"""Finds the columns that a comparison rests on although their meaning could only be guessed."""

import dataclasses
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bot.analysis.comparison import Candidate, Guess
from bot.analysis.evals.critical import Critical
from bot.analysis.evals.items import Items
from bot.analysis.evals.left_out import changed_results, unexplained_changes
from bot.analysis.evals.matching import Pairing
from bot.analysis.evals.quality import Quality
from bot.analysis.evals.totals import totals_of
from bot.analysis.metrics import DURATION, ROUNDING, SCORE
from bot.analysis.policy import matching
from storage.formats.tables.changes import has_own_verdict, read_differently
from storage.formats.tables.mapping import CHECK_FIELDS, VERDICT_FIELDS
from storage.model.columns import UNKNOWN, Columns
from storage.model.runs import ColumnRole, Run

_FIGURES = {
    **dict.fromkeys((*CHECK_FIELDS, *VERDICT_FIELDS, "unscored", "id"), ("quality",)),
    **dict.fromkeys(("duration", "duration_s", "duration_ms", "duration_min"), ("duration",)),
    **dict.fromkeys(("cost", "cost_cents"), ("cost",)),
    "tokens": ("tokens",),
    "error": ("errors", "quality"),
}
"""The figures that depend on a column of each field."""
_ONCE_TABLES = ("azure", "braintrust", "swe-bench", "tau-bench", "terminal-bench")
"""The formats whose files were read as plain tables by the releases that stored no reading."""
_CHECK_COLUMNS = ("check_row", "check_name", "check_passed", "check_score", "check_threshold")


class _Doubt(NamedTuple):
    guess: Guess
    checks: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()


def guesses_alone(run: Run, columns: Columns) -> tuple[Guess, ...]:
    """Return the guesses that one run's own figures rest on."""
    failing = {columns.check_names[code] for code in np.unique(columns.check_name[columns.check_passed == 0])}
    return tuple(
        Guess(0, one.heading, "direction" if one.check else "unit", one.role, correctable=bool(run.reading))
        for one in _assumed(run)
        if one.check in failing or one.field.startswith("duration")
    )


def with_guesses(candidate: Candidate, base: Run, run: Run, pairing: Pairing) -> Candidate:
    """Return the candidate with the guesses that its comparison with the baseline rests on."""
    if base.is_table and not base.reading and run.format in _ONCE_TABLES:
        figures = tuple(dict.fromkeys(figure for own in _FIGURES.values() for figure in own))
        guess = Guess(candidate.run, run.format, "format", correctable=False, moved=False, figures=figures)
        return replace(candidate, guesses=(guess,))
    reread = list(_reread(candidate.run, base, run, pairing))
    doubts = [*reread, *_assumptions(candidate, base, run, pairing)]
    doubts += map(_Doubt, changed_results(candidate, base, run))
    others = list(unexplained_changes(candidate, base, run, pairing))
    if others or any("quality" in one.guess.figures for one in doubts):
        fields = {field for one in doubts for field in one.fields}
        verdicts = has_own_verdict(base) and has_own_verdict(run)
        names = {name for one in doubts for name in one.checks}
        anew = not verdicts and not fields.isdisjoint(VERDICT_FIELDS)
        sides = (_without(side.columns, names, verdicts, anew) for side in (pairing.base, pairing.cand))
        rest = Pairing(Items(next(sides)), Items(next(sides)), pairing.policy)
        if fields.isdisjoint(("id", "error", "unscored")) and _fails(rest, reread=bool(reread)):
            # The columns that are sure fail the run, which the lesser doubts cannot change.
            doubts = [_beside_quality(one) for one in doubts if not _only_wobbles(one, candidate)]
        else:
            doubts += map(_Doubt, others)
        if reread:
            candidate = replace(candidate, newly_unscored=rest.newly_unscored)
    guesses = list({one.guess.heading: one.guess for one in reversed(doubts)}.values())[::-1]
    return replace(candidate, guesses=tuple(guesses))


def _beside_quality(doubt: _Doubt) -> _Doubt:
    figures = tuple(figure for figure in doubt.guess.figures if figure != "quality")
    return doubt._replace(guess=replace(doubt.guess, figures=figures))


def _assumed(run: Run) -> list[ColumnRole]:
    """Return a table's assumed columns, or the like from the notices of a tool's reader."""
    found = [column for column in run.reading if column.assumed and column.role]
    for notice in run.warnings:
        if notice.code == "direction_assumed":
            found += [ColumnRole(name, "score", check=name) for name in notice.names]
        elif notice.code == "unit_assumed":
            found += [ColumnRole(name, "duration_s") for name in notice.names]
    return found


def _assumptions(candidate: Candidate, base: Run, run: Run, pairing: Pairing) -> Iterator[_Doubt]:
    """Yield the columns that neither run is sure of, if another reading would give another result."""
    policy, checks, scores = pairing.policy, pairing.checks, pairing.scores
    sure = {one.heading for side in (base, run) for one in side.reading if one.role and not one.assumed}
    moved = {
        pairing.check_names[code]
        for cells in (checks, scores)
        for code in np.unique(cells.name[np.abs(cells.cand - cells.base) > ROUNDING])
    }
    failing = {
        side.columns.check_names[code]
        for side in (pairing.base, pairing.cand)
        for code in np.unique(side.columns.check_name[side.columns.check_passed == 0])
    }
    for one in (one for one in (*_assumed(run), *_assumed(base)) if one.heading not in sure):
        guess = Guess(candidate.run, one.heading, "id", one.role, correctable=run.is_table, moved=False)
        if one.role == "id":
            yield _Doubt(guess)
        elif not one.check:
            if candidate.change(DURATION).moved or policy.max_duration_s is not None:
                yield _Doubt(replace(guess, cause="unit", figures=("duration",)))
        # `lower_is_better` settles what a score means, but does not turn a verdict around.
        elif one.check in failing or (
            one.check in moved and not matching(policy.lower_is_better, [one.check])
        ):
            guess = replace(guess, cause="direction", moved=one.check in moved, figures=("quality",))
            yield _Doubt(guess, (one.check,))


def _only_wobbles(doubt: _Doubt, candidate: Candidate) -> bool:
    """Tell whether the doubt is about a score that changed by no more than noise."""
    changes = [candidate.metrics.get(f"{SCORE}{name}") for name in doubt.checks]
    return doubt.guess.cause == "direction" and all(change and not change.moved for change in changes)


def _reread(position: int, base: Run, run: Run, pairing: Pairing) -> Iterator[_Doubt]:
    older, newer = (base, run) if run.reading else (run, base)
    columns = (pairing.base if run.reading else pairing.cand).columns
    pairs = read_differently(newer, older, columns.check_names)
    if older.is_table and not older.reading and columns.shared_ids:
        pairs += [(one, one) for one in newer.reading if one.role == "id"]
    for pair in pairs:
        fields = tuple(one.field for one in pair)
        if figures := tuple(dict.fromkeys(figure for field in fields for figure in _FIGURES.get(field, ()))):
            guess = Guess(position, pair[0].heading, "reading", pair[0].role, figures=figures)
            yield _Doubt(guess, tuple(one.check for one in pair if one.check), fields)


def _without(columns: Columns, names: Collection[str], own_verdicts: bool, anew: bool) -> Columns:
    """Return a run without these checks. Unless it has verdicts of its own, the others decide its items."""
    kept = ~np.isin(columns.check_name, matching(names, columns.check_names))
    parts = {name: part[kept] for name, part in vars(columns).items() if name in _CHECK_COLUMNS}
    if anew or (not own_verdicts and np.any(columns.check_passed[~kept] != UNKNOWN)):
        outcome = parts["outcome"] = np.full_like(columns.outcome, UNKNOWN)
        for verdict in (1, 0):
            outcome[parts["check_row"][parts["check_passed"] == verdict]] = verdict
        outcome[columns.error] = 0
    return dataclasses.replace(columns, **parts)


def _fails(pairing: Pairing, *, reread: bool) -> bool:
    """Tell whether quality fails the gate on these results alone."""
    policy = pairing.policy
    before, rate = (totals_of(side.columns).pass_rate for side in (pairing.base, pairing.cand))
    # A minimum was set for the earlier reading, so under a new one only a fall can miss it.
    least = min(policy.min_pass_rate or 0, before or 0) if reread else policy.min_pass_rate or 0
    return bool(
        any(change.is_("worse", "changed") for change in Quality(pairing).changes().values())
        or Critical(pairing).failing.any()
        or (policy.max_regressed is not None and pairing.broke.sum() > policy.max_regressed)
        or (rate is not None and rate < least - ROUNDING)
    )
