"""Decides what a summary compares, and how it is introduced."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from bot.analysis.comparison import MAX_RUNS, Comparison
from bot.analysis.kinds import analysis_kind
from bot.analysis.run_names import describe_run, describe_series, origin
from bot.comparisons import trends
from bot.comparisons.baseline import Sides, baseline_of
from bot.comparisons.compare import compare_runs
from bot.comparisons.stored import Stored
from bot.conclusions import gate, headline
from bot.context import Context
from bot.jobs import Asker, Summary
from bot.views import matrix
from bot.views.summary import Intro
from storage.database import runs
from storage.errors import NotFoundError, UnusableError
from storage.model.runs import Run
from storage.text import listing, shorten


class Plan(NamedTuple):
    """The comparison and introduction to post. A `changes` subscription skips it unless `is_news`."""

    stored: Stored
    intro: Intro
    is_news: bool = True


async def plan(context: Context, job: Summary, on_compared: Callable[[Comparison], None]) -> Plan | None:
    """Return the plan for a summary job, or None if there is nothing to post.

    An announcement calls `on_compared` before it analyses the main line's history, which is slow.
    """
    async with context.database.read() as connection:
        found = [await runs.get(connection, run_id) for run_id in job.run_ids]
        named = await runs.get(connection, job.baseline_id) if job.baseline_id else None
    subjects = [run for run in found if run]
    if job.asker:
        if len(subjects) < len(found):
            raise NotFoundError("run_deleted", "One of these runs has just been deleted. Choose another.")
        remaining = iter(subjects)
        sides = [[next(remaining) for _ in range(size)] for size in job.side_sizes or [1] * len(subjects)]
        return await _plan_reply(context, sides, job.asker)
    if not subjects:
        return None
    announcement = await _plan_announcement(context, subjects, named, on_compared)
    return None if job.changes_only and not announcement.is_news else announcement


async def _plan_reply(context: Context, chosen: Sides, asker: Asker) -> Plan:
    """Plan the reply to a person who asked for a comparison."""
    notes = [f"Asked by {shorten(asker.name, 40)}"] if asker.name else []
    if len(chosen) == 1:
        chosen, basis = await _against_baseline(context, chosen[0])
        notes.append(basis)
    else:
        notes += _off_main_line_notes(context, chosen[0][0])
    return Plan(await compare_runs(context, chosen), Intro(" · ".join(notes)))


async def _plan_announcement(
    context: Context, subjects: list[Run], named: Run | None, on_compared: Callable[[Comparison], None]
) -> Plan:
    """Plan the automatic post for new runs. `named` is the baseline that their upload specified."""
    first = subjects[0]
    standings, any_news = await _rank_runs(context, subjects) if len(subjects) > 1 else ([], False)
    new_sides = [
        [run] for run in _runs_to_compare(subjects, standings, room=MAX_RUNS - 1 if named else MAX_RUNS)
    ]
    chosen: Sides
    if named:
        chosen = [[named], *new_sides]
        notes = ["Against the baseline that its job named", *_off_main_line_notes(context, named)]
    elif len(subjects) > 1:
        chosen, notes = new_sides, ["Against each other"]
    else:
        chosen, basis = await _against_baseline(context, [first])
        notes = [basis]
    # If the comparison fails, retry with fewer runs, so that the new runs are still announced.
    for sides in (chosen, new_sides, new_sides[:1]) if named else (chosen, new_sides[:1]):
        try:
            stored = await compare_runs(context, sides[:MAX_RUNS])
            break
        except UnusableError as error:
            notes = [f"Shown without a baseline, because {error.message}"]
    on_compared(stored.comparison)
    shown = {run.id for run in stored.comparison.runs}
    rest = [describe_run(run) for run in subjects if run.id not in shown]
    if rest and len(subjects) <= MAX_RUNS:
        notes.append(f"Also stored, but not in this comparison: {listing(rest, 6)}")
    arrived = f"New run {first.short_id}" if len(subjects) == 1 else f"{len(subjects)} new runs"
    status, status_changed = (
        ("", False) if named or standings else await trends.problem_status(context, first)
    )
    intro = Intro(" · ".join([arrived, *origin(first), *notes]), first.link, status, tuple(standings))
    # A file's runs always differ from each other, so only a change from their own baselines is news.
    has_baselines = not named and any(one.previous for one in standings)
    return Plan(stored, intro, any_news if has_baselines else status_changed or _is_news(stored.comparison))


def _runs_to_compare(subjects: list[Run], standings: Sequence[matrix.Standing], room: int) -> list[Run]:
    """Return the runs to compare. If there are too many, the best variants or the last runs come first."""
    if len(subjects) <= MAX_RUNS:
        return subjects
    ranked = [one.run for one in standings]
    return ranked if analysis_kind(subjects[0]).RANKS_VARIANTS else ranked[-room:]


async def _rank_runs(context: Context, subjects: list[Run]) -> tuple[list[matrix.Standing], bool]:
    """Rank a file's runs and compare each with its baseline. Also return whether any result is news."""
    standings, any_news = [], False
    for run in matrix.ranked(subjects):
        standing, news = matrix.Standing(_without_details(run)), True
        if baseline := await baseline_of(context, [run]):
            with suppress(UnusableError):
                comparison = (await compare_runs(context, [[baseline.run], [run]])).comparison
                gist = ", ".join(headline.title_phrases(comparison, comparison.candidates[0]))
                previous = _without_details(baseline.run)
                standing = replace(
                    standing, previous=previous, gist=gist, worse=bool(gate.failures(comparison))
                )
                news = _is_news(comparison)
        standings.append(standing)
        any_news |= news
    return standings, any_news


def _without_details(run: Run) -> Run:
    """Return the run without its details, because the message stores the run and shows only its totals."""
    load = run.totals.load and replace(run.totals.load, by_request={})
    return replace(run, config={}, warnings=(), totals=replace(run.totals, load=load))


def _is_news(comparison: Comparison) -> bool:
    return comparison.is_news or bool(gate.missed(comparison))


def _off_main_line_notes(context: Context, baseline: Run) -> list[str]:
    if baseline.on_main_branch(context.main_branches):
        return []
    return [f"The baseline is not on the main line ({', '.join(origin(baseline))})"]


async def _against_baseline(context: Context, side: Sequence[Run]) -> tuple[Sides, str]:
    """Return the sides to compare, and a note on which baseline was used or why there is none."""
    run = side[0]
    if not run.totals.items:
        return [side], "It has no items to compare"
    if baseline := await baseline_of(context, side):
        basis = "the pinned baseline" if baseline.basis == "pinned" else "the main line's previous run"
        return [[baseline.run], side], f"Against {basis}"
    noun = analysis_kind(run).NOUN
    note = f"No baseline yet: {describe_series(run)} has no earlier main-line run of these {noun}s"
    if run.branch and run.branch not in context.main_branches:
        note += f" (the main line is {' or '.join(context.main_branches)})"
    return [side], note
