"""Resolves the names that users type to stored runs. docs/slack.md lists the accepted forms."""

import difflib
import re
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy.ext.asyncio import AsyncConnection

from bot.analysis.run_names import describe_run, describe_series, when
from bot.context import Context
from bot.runs.eligibility import check_count, check_sides
from storage.database import runs, source_runs
from storage.errors import Choice, NotFoundError, UserError
from storage.model.runs import Run
from storage.text import count, fold, listing, one_line, shorten

_STEPS_BACK = re.compile(r"(.+)~(\d{1,4})")
_SHORT_ID = re.compile(r"(?:r|id:)(\d{1,9})", re.IGNORECASE)
_ORIGINS = [
    re.compile(form, re.IGNORECASE)
    for form in (r"branch:(?P<branch>.+)", r"(?:pr:#?|#)(?P<pull_request>\d+)", r"(?P<commit>[0-9a-f]{4,64})")
]
_MOST_CHOICES = 5


async def resolve_sides(
    context: Context,
    names: Sequence[str],
    projects: Sequence[str] = (),
    like: Run | None = None,
    *,
    for_gate: bool = False,
) -> list[list[Run]]:
    """Resolve names to sides, and checks that they can be compared.

    `like` is a new run that they will be compared with.
    """
    check_count(len(names))
    async with context.database.read() as connection:
        sides = await Resolver(connection, context, projects, like, for_gate=for_gate).sides(names)
    check_sides(sides)
    return sides


async def resolve_one(
    context: Context, name: str, projects: Sequence[str] = (), like: Run | None = None
) -> Run:
    """Resolve a name to one finished run, and refuses pooled reruns."""
    ((run, *pooled),) = await resolve_sides(context, [name], projects, like)
    if pooled:
        raise UserError("usage", "Only a comparison can pool reruns. Name one run here.")
    return run


class Resolver:
    """Resolves the run names of one request.

    Names that are resolved first give context to the rest: `pinned` means the pin of the other runs' series.
    """

    def __init__(
        self,
        connection: AsyncConnection,
        context: Context,
        projects: Sequence[str] = (),
        like: Run | None = None,
        *,
        for_gate: bool = False,
    ) -> None:
        """`projects` are preferred for an ambiguous name. `like` is a new run whose baseline is named.

        For a gate or a new run, only its id names a run that was sent in Slack.
        """
        self._only_jobs = for_gate or like is not None
        self._connection = connection
        self._main_branches, self._sources = context.main_branches, list(context.sources)
        self._projects = projects
        self._like = like
        self._resolved = [like] if like else []

    async def sides(self, names: Sequence[str]) -> list[list[Run]]:
        """Resolve each name to a side. `a1+a2` pools two runs, unless a run has exactly that name."""
        parts = [await self._split_pooled(name) for name in names]
        found = iter(await self.all([part for side in parts for part in side]))
        return [[next(found) for _ in side] for side in parts]

    async def knows(self, typed: str) -> bool:
        """Tell whether a name is one that `sides` understands, even if it is ambiguous or leads nowhere."""
        try:
            for part in await self._split_pooled(typed):
                if not (await self._matches((await self._split_steps(part))[0]))[0]:
                    return False
        except NotFoundError:
            # `latest` and `pinned` are names even while they stand for no run.
            return True
        return True

    async def _split_steps(self, typed: str) -> tuple[str, str]:
        """Split off a `~N` suffix, unless it is part of a run's own name."""
        name = one_line(typed)
        back = _STEPS_BACK.fullmatch(name)
        if not back or not all(run.from_slack for run in await runs.named(self._connection, name)):
            return name, ""
        is_a_files_name = await runs.named(self._connection, name) and not (await self._matches(back[1]))[0]
        return (name, "") if is_a_files_name else (back[1], f"~{back[2]}")

    async def _split_pooled(self, typed: str) -> list[str]:
        parts = [part.strip() for part in typed.split("+")]
        name = one_line(typed)
        name = back[1] if (back := _STEPS_BACK.fullmatch(name)) else name
        if len(parts) == 1 or not all(parts):
            return [typed]
        own, _ = await self._matches(name)
        by_a_job = any(not run.from_slack for run in own)
        return [typed] if by_a_job or (own and not all([await self.knows(part) for part in parts])) else parts

    async def all(self, names: Sequence[str]) -> list[Run]:
        """Resolve the names, the most specific first, and return the runs in the order given."""
        found: dict[int, Run] = {}
        ambiguous = []
        for position in sorted(range(len(names)), key=lambda n: _vagueness(names[n])):
            try:
                found[position] = await self.one(names[position])
            except UserError as error:
                if error.code != "ambiguous_run":
                    raise
                ambiguous.append(position)
        for position in ambiguous:
            found[position] = await self.one(names[position])
        return [found[position] for position in range(len(names))]

    async def one(self, typed: str) -> Run:
        """Resolve one name, including a `~N` suffix."""
        name, suffix = await self._split_steps(typed)
        matches, by_name = await self._matches(name)
        if not matches:
            raise await self._unknown_run_error(typed, name, suffix)
        run = self._preferred(matches, typed, suffix)
        if suffix:
            run = await self._step_back(run, int(suffix[1:]), by_name)
        self._resolved.append(run)
        return run

    async def _matches(self, name: str) -> tuple[list[Run], bool]:
        """Return the runs that `name` may refer to, and whether they matched by their own name.

        Anyone can send a file of any name in Slack, so such runs count only if nothing else does.
        """
        unknown = None
        try:
            if (found := await self._matches_among(name, None, from_slack=False))[0]:
                return found
        except NotFoundError as error:
            unknown = error
        if not (self._only_jobs or await source_runs.named(self._connection, self._sources, name)):
            with suppress(NotFoundError):
                if (found := await self._matches_among(name, None, from_slack=True))[0]:
                    return found
        if unknown:
            raise unknown
        return [], False

    async def _matches_among(
        self, name: str, project: str | None, *, from_slack: bool
    ) -> tuple[list[Run], bool]:
        def within(found: Sequence[Run]) -> list[Run]:
            return [run for run in found if project in (None, run.project) and run.from_slack == from_slack]

        if self._like and (on_main := within(await self._main_line(name))):
            return on_main, True
        if exact := within(await runs.named(self._connection, name)):
            return exact, True
        short = _SHORT_ID.fullmatch(name)
        by_id = await runs.get(self._connection, int(short[1])) if short else None
        if by_id and project in (None, by_id.project):
            return [by_id], False
        if name.lower() == "latest":
            return await self._latest(project, from_slack), False
        if name.lower() == "pinned":
            return self._pinned(within(await runs.pinned(self._connection)), project), False
        if project is None and "/" in name:
            known = await runs.projects(self._connection)
            for split in (match.start() for match in re.finditer("/", name)):
                if owner := match_project(name[:split], known):
                    found = await self._matches_among(name[split + 1 :], owner, from_slack=from_slack)
                    if found[0]:
                        return found
        if any_case := within(await runs.named(self._connection, name, any_case=True)):
            return any_case, True
        return await self._by_origin(name, project, from_slack), False

    async def _by_origin(self, name: str, project: str | None, from_slack: bool) -> list[Run]:
        """Return each series' newest run of the main line, branch, pull request or commit that is named."""
        is_main = name.lower() == "main" or name in self._main_branches
        match = None if is_main else next(filter(None, (form.fullmatch(name) for form in _ORIGINS)), None)
        if not (is_main or match):
            return []
        is_project = match_project(name, await runs.projects(self._connection))
        if is_project or await source_runs.named(self._connection, self._sources, name):
            return []
        if match:
            found = await runs.last_with(self._connection, match.groupdict(), from_slack=from_slack)
        else:
            found = await runs.series_heads(self._connection, self._main_branches)
        found = [run for run in found if project in (None, run.project)]
        series = {run.series for run in self._resolved}
        beside = [run for run in found if run.series in series]
        return beside if self._like else beside or found

    async def _main_line(self, name: str | None) -> list[Run]:
        """Return the previous main-line run of the new run's series, with this name if one is given.

        An upload's baseline is looked up there first, because a pull request's run often has the same name.
        """
        assert self._like
        return await runs.main_line_before(self._connection, self._like, self._main_branches, 1, name)

    async def _latest(self, project: str | None, from_slack: bool) -> list[Run]:
        if self._like and project in (None, self._like.project):
            if on_main := await self._main_line(None):
                return on_main
            raise NotFoundError(
                "unknown_run",
                f"{describe_series(self._like)} has no main-line run yet. Leave the baseline out.",
            )
        others = [run for run in self._resolved if project in (None, run.project)]
        scope = [project] if project else self._projects
        series = others[0].series if others else None
        if found := await runs.last_finished(self._connection, scope, series, from_slack=from_slack):
            return [found]
        where = f" in {listing([shorten(name, 40) for name in scope])}" if scope else ""
        raise NotFoundError("unknown_run", f"No run has finished{where} yet. Send one with runcompare push.")

    def _pinned(self, pins: list[Run], project: str | None) -> list[Run]:
        series = {run.series for run in self._resolved if project in (None, run.project)}
        if series:
            pins = [pin for pin in pins if pin.series in series]
        elif self._projects and not project:
            pins = [pin for pin in pins if pin.project in self._projects]
        if not pins:
            where = f" for {describe_series(self._resolved[0])}" if series else " here"
            raise NotFoundError(
                "unknown_run", f"No run is pinned{where}. Pin one first, or name the baseline."
            )
        return pins

    def _preferred(self, matches: list[Run], typed: str, suffix: str) -> Run:
        """Narrow the matches to one by project. Raises an error with choices if several remain."""
        for projects in (self._projects, [run.project for run in self._resolved]):
            matches = [run for run in matches if run.project in projects] or matches
        if len(matches) == 1:
            return matches[0]
        options = [f"{describe_run(run)} of {describe_series(run)}, {when(run)}" for run in matches]
        raise UserError(
            "ambiguous_run",
            f"“{shorten(typed, 60)}” could be {count(len(matches), 'run')}. Choose one by its id:\n"
            + "\n".join(options[:_MOST_CHOICES]),
            [
                Choice(typed, f"id:{run.id}{suffix}", f"{run.short_id} {run.project}/{run.name}")
                for run in matches[:_MOST_CHOICES]
            ],
        )

    async def _step_back(self, run: Run, steps: int, by_name: bool) -> Run:
        """Step back through the runs of the same name or, if there are none, along the main line."""
        if not steps:
            return run
        before = (
            await runs.namesakes_before(self._connection, run, self._main_branches, steps) if by_name else []
        )
        before = before or await runs.main_line_before(self._connection, run, self._main_branches, steps)
        if len(before) < steps:
            raise NotFoundError(
                "unknown_run",
                f"{describe_run(run)} has {count(len(before), 'earlier run')} in {describe_series(run)}, "
                f"so ~{steps} names none. Name the other run.",
            )
        return before[-1]

    async def _unknown_run_error(self, typed: str, name: str, suffix: str) -> UserError:
        if project := match_project(name, await runs.projects(self._connection)):
            newest = await runs.newest(self._connection, [project], _MOST_CHOICES)
            return NotFoundError(
                "unknown_run",
                f"“{shorten(name, 60)}” is a project. Name a run of it, such as {describe_run(newest[0])}.",
                [Choice(typed, f"id:{run.id}{suffix}", f"{run.short_id} {run.name}") for run in newest],
            )
        recent = await recent_names(self._connection)
        near = similar_names(name, recent)
        if not recent:
            advice = "No runs are stored yet: send one with runcompare push."
        elif near:
            advice = f"Did you mean {' or '.join(shorten(one, 60) for one in near)}?"
        else:
            advice = f"Recent runs are {listing([shorten(one, 60) for one in recent[:3]])}."
        return NotFoundError(
            "unknown_run",
            f"There is no run called “{shorten(name, 60)}”. {advice}",
            [Choice(typed, one + suffix, one + suffix) for one in near],
        )


async def recent_names(connection: AsyncConnection) -> list[str]:
    return list(dict.fromkeys(await runs.newest_names(connection, 500)))


def match_project(typed: str, known: Sequence[str]) -> str | None:
    """Return the known project of this name, ignoring case if that is unambiguous."""
    alike = [project for project in known if fold(project) == fold(typed)]
    return typed if typed in known else alike[0] if len(alike) == 1 else None


def similar_names(typed: str, known: Sequence[str]) -> list[str]:
    """Return the known names that resemble or contain `typed`, as suggestions."""
    by_fold = {fold(name): name for name in reversed(known)}
    wanted = fold(typed)[:100]
    containing = [name for name in known if len(wanted) > 2 and wanted in fold(name)]
    close = [by_fold[name] for name in difflib.get_close_matches(wanted, by_fold, 3, 0.7)]
    return list(dict.fromkeys(close + containing))[:_MOST_CHOICES]


def _vagueness(name: str) -> int:
    """Return a sort key that puts the names last that depend on the others, such as `latest`."""
    word = name.lower().rsplit("/", 1)[-1].split("~")[0]
    return {"latest": 1, "pinned": 2, "main": 2, "master": 2}.get(word, 0)
