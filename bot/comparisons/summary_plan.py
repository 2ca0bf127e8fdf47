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
from bot.comparisons.store import Stored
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
    stored: Stored
    intro: Intro
    is_news: bool = True


async def plan(context: Context, job: Summary, on_compared: Callable[[Comparison], None]) -> Plan | None:
    """None if there is nothing to post.

    An announcement calls `on_compared` before it goes through the main line's history, which takes a while.
    """
    async with context.database.read() as connection:
        found = [await runs.get(connection, run_id) for run_id in job.run_ids]
        named = await runs.get(connection, job.baseline_id) if job.baseline_id else None
    subjects = [run for run in found if run]
    if job.asker:
        if len(subjects) < len(found):
            raise NotFoundError("run_deleted", "One of these runs has just been deleted. Choose another.")
        each = iter(subjects)
        sides = [[next(each) for _ in range(size)] for size in job.side_sizes or [1] * len(subjects)]
        return await _answer(context, sides, job.asker)
    if not subjects:
        return None
    announcement = await _announcement(context, subjects, named, on_compared)
    return None if job.changes_only and not announcement.is_news else announcement


async def _answer(context: Context, chosen: Sides, asker: Asker) -> Plan:
    notes = [f"Asked by {shorten(asker.name, 40)}"] if asker.name else []
    if len(chosen) == 1:
        chosen, basis = await _against_baseline(context, chosen[0])
        notes.append(basis)
    else:
        notes += _off_the_main_line(context, chosen[0][0])
    return Plan(await compare_runs(context, chosen), Intro(" · ".join(notes)))


async def _announcement(
    context: Context, subjects: list[Run], named: Run | None, on_compared: Callable[[Comparison], None]
) -> Plan:
    first = subjects[0]
    standings, any_news = await _matrix(context, subjects) if subjects[1:] else ([], False)
    each = [[run] for run in _to_compare(subjects, standings, room=MAX_RUNS - bool(named))]
    chosen: Sides
    if named:
        chosen = [[named], *each]
        notes = ["Against the baseline that its job named", *_off_the_main_line(context, named)]
    elif len(subjects) > 1:
        chosen, notes = each, ["Against each other"]
    else:
        chosen, basis = await _against_baseline(context, [first])
        notes = [basis]
    # Whatever cannot be compared, the new runs are still announced.
    for fewer in (chosen, each, each[:1]) if named else (chosen, each[:1]):
        try:
            stored = await compare_runs(context, fewer[:MAX_RUNS])
            break
        except UnusableError as error:
            notes = [f"Shown without a baseline, because {error.message}"]
    on_compared(stored.comparison)
    shown = {run.id for run in stored.comparison.runs}
    if rest := [describe_run(run) for run in subjects if run.id not in shown and not subjects[MAX_RUNS:]]:
        notes.append(f"Also stored, but not in this comparison: {listing(rest, 6)}")
    arrived = f"New run {first.short_id}" if len(subjects) == 1 else f"{len(subjects)} new runs"
    past, turned = ("", False) if named or standings else await trends.standing(context, first)
    intro = Intro(" · ".join([arrived, *origin(first), *notes]), first.link, past, tuple(standings))
    # A matrix's runs differ from each other every time; its news is what differs from before.
    known = not named and any(one.previous for one in standings)
    return Plan(stored, intro, any_news if known else turned or _is_news(stored.comparison))


def _to_compare(subjects: list[Run], standings: Sequence[matrix.Standing], room: int) -> list[Run]:
    """Where a file has more runs than can be compared, puts the best variants or the last runs first."""
    if len(subjects) <= MAX_RUNS:
        return subjects
    ranked = [one.run for one in standings]
    return ranked if analysis_kind(subjects[0]).RANKS_VARIANTS else ranked[-room:]


async def _matrix(context: Context, subjects: list[Run]) -> tuple[list[matrix.Standing], bool]:
    """Ranked, and whether any is news."""
    standings, any_news = [], False
    for run in matrix.ranked(subjects):
        standing, news = matrix.Standing(_bare(run)), True
        if baseline := await baseline_of(context, [run]):
            with suppress(UnusableError):
                comparison = (await compare_runs(context, [[baseline.run], [run]])).comparison
                gist = ", ".join(headline.gist_of(comparison, comparison.candidates[0]))
                previous = _bare(baseline.run)
                standing = replace(
                    standing, previous=previous, gist=gist, worse=bool(gate.failures(comparison))
                )
                news = _is_news(comparison)
        standings.append(standing)
        any_news |= news
    return standings, any_news


def _bare(run: Run) -> Run:
    """Only the totals are shown, and the message stores what it shows."""
    load = run.totals.load and replace(run.totals.load, by_request={})
    return replace(run, config={}, warnings=(), totals=replace(run.totals, load=load))


def _is_news(comparison: Comparison) -> bool:
    return comparison.is_news or bool(gate.missed(comparison))


def _off_the_main_line(context: Context, baseline: Run) -> list[str]:
    if baseline.on_main_branch(context.main_branches):
        return []
    return [f"The baseline is not on the main line ({', '.join(origin(baseline))})"]


async def _against_baseline(context: Context, side: Sequence[Run]) -> tuple[Sides, str]:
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
