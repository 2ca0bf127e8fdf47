"""Who is looking at the database. A connection carries its viewer, so that no query can forget it."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, exists, false, true
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database.tables import run_channels, runs


class Viewer(NamedTuple):
    """By default, the service itself, which sees everything."""

    hidden_projects: frozenset[str] = frozenset()
    only_projects: frozenset[str] | None = None
    private_runs: Literal["all", "posted", "own"] = "all"
    """With `posted`, all but those that are only in a direct message. With `own`, those of the next two."""
    channel: str | None = None
    user: str | None = None
    brief: bool = False
    """Whether runs come without their figures by request and their settings' texts, which can be large."""


def viewer_of(connection: AsyncConnection) -> Viewer:
    assert connection.sync_connection
    viewer: Viewer = connection.sync_connection.get_execution_options()["viewer"]
    return viewer


def shown_project(connection: AsyncConnection, project: ColumnElement[Any]) -> ColumnElement[bool]:
    return _project_shown_to(viewer_of(connection), project)


def _project_shown_to(viewer: Viewer, project: ColumnElement[Any]) -> ColumnElement[bool]:
    shown = project.not_in(viewer.hidden_projects) if viewer.hidden_projects else true()
    return shown if viewer.only_projects is None else shown & project.in_(viewer.only_projects)


def shown_run(connection: AsyncConnection, *, unshared: bool = True) -> ColumnElement[bool]:
    """Select the runs that the viewer may see.

    `unshared=False` leaves out those that only the person may see here, for whatever could post them unasked.
    """
    return run_shown_to(viewer_of(connection), unshared=unshared)


@lru_cache(maxsize=256)
def run_shown_to(viewer: Viewer, *, unshared: bool = True) -> ColumnElement[bool]:
    shown = _project_shown_to(viewer, runs.c.project)
    if viewer.private_runs == "all":
        return shown
    channel = run_channels.c.channel
    there = ~channel.startswith("D") if viewer.private_runs == "posted" else channel == (viewer.channel or "")
    owned = runs.c.owner == viewer.user if viewer.user and unshared else false()
    return shown & (~runs.c.private | owned | exists().where(run_channels.c.run_id == runs.c.id, there))
