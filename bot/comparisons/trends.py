"""The main line over time: its trend, and whether a new run's problem is new, ongoing or over."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from bot.analysis.comparison import Comparison
from bot.analysis.figures import moved
from bot.analysis.kinds import analysis_kind
from bot.analysis.points import Points
from bot.analysis.run_names import describe_run, describe_series
from bot.comparisons import worker_calls
from bot.comparisons.baseline import Sides, is_alike
from bot.comparisons.compare import compare_runs
from bot.conclusions import gate
from bot.conclusions.moves import moves
from bot.conclusions.trend import FEWEST_RUNS, POOLED, RUNS, Trend, trend_of
from bot.context import Context
from bot.runs.catalogue import columns_of, no_such_project
from bot.runs.resolve import choose_one, match_project
from storage.database import runs
from storage.errors import Choice, NotFoundError, UnusableError, UserError
from storage.model.runs import Run
from storage.text import listing


async def series_head(context: Context, name: str | None, subscribed: Sequence[str]) -> Run:
    """The newest main-line run of the series that a project's or a run's name means."""
    async with context.database.read() as connection:
        heads = await runs.series_heads(connection, context.main_branches)
        projects = await runs.projects(connection)
    if name is None:
        heads = [run for run in heads if run.project in subscribed] or heads
        if len(options := list(dict.fromkeys(run.project for run in heads))) > 1:
            choices = [Choice("", project, project) for project in options[:5]]
            raise UserError("ambiguous_project", f"Which project? There are {listing(options, 8)}.", choices)
        what = "No project"
    elif project := match_project(name, projects):
        heads, what = [run for run in heads if run.project == project], f"No series of {project}"
    else:
        try:
            run = await choose_one(context, name, subscribed)
        except NotFoundError:
            raise NotFoundError("unknown_project", no_such_project(name, projects)) from None
        heads, what = (
            [head for head in heads if head.series == run.series],
            f"No run of {describe_series(run)}",
        )
    if not heads:
        raise NotFoundError(
            "no_trend", f"{what} is on the main line yet. A trend shows completed runs of the main branch."
        )
    return heads[0]


async def trend(context: Context, head: Run) -> Trend:
    line, pin = await _line(context, head)
    *points, pinned = [await _points(context, run) for run in (*line, pin or head)]
    ends = await _ends(context, line)
    steps = [await _compared(context, [[a], [b]]) for a, b in pairwise(line)]
    known = (
        ends
        or next(filter(None, reversed(steps)), None)
        or (await compare_runs(context, [[head]])).comparison
    )
    return trend_of(line, points, (pin, pinned) if pin else None, ends, steps, known.metrics)


async def other_series(context: Context, head: Run) -> list[Run]:
    async with context.database.read() as connection:
        heads = await runs.series_heads(connection, context.main_branches, head.project)
    return [run for run in heads if run.series != head.series]


async def standing(context: Context, run: Run) -> tuple[str, bool]:
    """What the main line's past says of a new run, and whether that is news in itself.

    Each run is held against the pinned one, or else against the last that had no problem.
    """
    if run.status != "completed" or not run.on_main_branch(context.main_branches):
        return "", False
    line, pin = await _line(context, run)
    since_pin = [one for one in line if pin and (one.finished_at or 0) > (pin.finished_at or 0)]
    good, *later = [pin, *since_pin] if pin and since_pin else line
    # The first of them may already miss a requirement.
    first = await _compared(context, [[good]]) if later else None
    began, said, news = good if first and gate.failures(first) else None, "", False
    for one in later:
        comparison = await _compared(context, [[good], [one]])
        problems = gate.failures(comparison) if comparison else []
        if problems and began:
            said, news = (
                f"Ongoing since {describe_run(began)}. Against {describe_run(good)}: {problems[0]}",
                False,
            )
        elif problems:
            began, said, news = one, "This problem is new with this run.", True
        elif not comparison or _leaves_it_open(comparison, ongoing=bool(began)):
            # It neither ends a problem, nor serves to measure the next run by.
            said, news = (
                f"The problem that began with {describe_run(began)} may not be over." if began else "",
                False,
            )
        else:
            news = bool(began)
            said = (
                f"Recovered from the problem that began with {describe_run(began)}." if began and news else ""
            )
            good, began = good if pin and since_pin else one, None
    return (said, news) if said else (await _drift(context, line), False)


def _leaves_it_open(comparison: Comparison, *, ongoing: bool) -> bool:
    (candidate,) = comparison.candidates
    return not candidate.quality_known or (ongoing and gate.judge(comparison).result != "pass")


async def _drift(context: Context, line: Sequence[Run]) -> str:
    if not (ends := await _ends(context, line)):
        return ""
    found = moves(ends, ends.candidates[0], "changed")
    steps = (
        [step for a, b in pairwise(line) if (step := await _compared(context, [[a], [b]]))] if found else []
    )
    slow = [
        f"{metric.noun} {moved(metric, value)}"
        for metric, value, change in found
        if change.direction == "worse"
        and len(steps) == len(line) - 1
        and all(
            one.state and not one.is_("worse", "changed")
            for one in (s.candidates[0].change(metric) for s in steps)
        )
    ]
    return (
        f"Slow drift over the last {len(line)} runs, which no single one shows: {listing(slow)}."
        if slow
        else ""
    )


async def _line(context: Context, head: Run) -> tuple[list[Run], Run | None]:
    """The last runs up to `head`, oldest first, and the pinned run."""
    async with context.database.read() as connection:
        earlier = await runs.main_line_before(connection, head, context.main_branches, RUNS - 1)
        pin = await runs.pin_of(connection, head.series)
    line = [
        run
        for run in reversed(earlier)
        if not analysis_kind(head).cut_short(run, head) and await is_alike(context, run, head)
    ]
    return [*line, head], pin if pin and await is_alike(context, pin, head) else None


async def _ends(context: Context, line: Sequence[Run]) -> Comparison | None:
    return await _compared(context, [line[:POOLED], line[-POOLED:]]) if len(line) >= FEWEST_RUNS else None


async def _compared(context: Context, sides: Sides) -> Comparison | None:
    with suppress(UnusableError):
        return (await compare_runs(context, sides)).comparison
    return None


async def _points(context: Context, run: Run) -> Points:
    (packed,) = await columns_of(context, [run])
    return await context.analyst.run(
        worker_calls.trend_points, run, packed, context.projects.policy_for([run])
    )


def draw(trend: Trend) -> bytes:
    """In a worker process."""
    from bot.charts.trend import draw

    return draw(trend)
