"""Finds the branch, commit and pull request that a GitHub Actions job tested.

For several events GITHUB_REF and GITHUB_SHA name the default branch, whatever was tested, so the event's
file is read as well.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

UNKNOWN = "unknown"
"""This is stored as the pull request when there is no number and the run may not be on the main line."""

_PULL_REQUEST_EVENTS = (
    "pull_request",
    "pull_request_target",
    "pull_request_review",
    "pull_request_review_comment",
)
# These events run on the default branch, but any branch or pull request can trigger them.
_INDIRECT_EVENTS = ("issue_comment", "workflow_run", "check_run", "check_suite", "status")
_PULL_REF = re.compile(r"refs/pull/(\d+)/")
_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-(\d+)-")


class Origin(NamedTuple):
    branch: str | None = None
    commit: str | None = None
    pull_request: str | None = None
    problem: str | None = None
    """A sentence that explains why the pull request is UNKNOWN."""


class _Repository(Struct, frozen=True):
    id: int | None = None
    default_branch: str | None = None


class _Ref(Struct, frozen=True):
    ref: str | None = None
    sha: str | None = None
    repo: _Repository | None = None


class _PullRequest(Struct):
    number: int
    head: _Ref = _Ref()
    base: _Ref = _Ref()


class _Issue(Struct):
    number: int
    pull_request: dict[str, object] | None = None


class _WorkflowRun(Struct):
    event: str
    head_branch: str | None = None
    head_sha: str | None = None
    head_repository: _Repository | None = None
    pull_requests: list[_PullRequest | None] | None = None


class _Event(Struct):
    repository: _Repository = _Repository()
    pull_request: _PullRequest | None = None
    issue: _Issue | None = None
    workflow_run: _WorkflowRun | None = None


def job_link(env: Mapping[str, str]) -> str | None:
    parts = [env.get(name) for name in ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID")]
    return "{}/{}/actions/runs/{}".format(*parts) if all(parts) else None


def job_origin(env: Mapping[str, str]) -> Origin:
    name, head_branch = env.get("GITHUB_EVENT_NAME"), env.get("GITHUB_HEAD_REF") or None
    pull_ref = _PULL_REF.match(env.get("GITHUB_REF", ""))
    if name in _PULL_REQUEST_EVENTS or pull_ref or head_branch:
        event, problem = _read_event(env)
        if pull := event.pull_request:
            return Origin(pull.head.ref or head_branch, pull.head.sha, str(pull.number))
        return Origin(head_branch, None, pull_ref[1]) if pull_ref else _unknown(problem, head_branch)
    if name not in _INDIRECT_EVENTS:
        return _of_own_ref(env)
    event, problem = _read_event(env)
    if name == "issue_comment" and (issue := event.issue):
        # A comment's event has neither the branch nor the commit of its pull request.
        return _of_own_ref(env) if issue.pull_request is None else Origin(pull_request=str(issue.number))
    if name == "workflow_run" and event.workflow_run:
        return _of_workflow_run(event.workflow_run, event.repository)
    return _unknown(problem)


def _read_event(env: Mapping[str, str]) -> tuple[_Event, str]:
    """Return the event (empty if it is unreadable), and the problem to report if it says too little."""
    path = env.get("GITHUB_EVENT_PATH")
    if not path:
        return _Event(), "GITHUB_EVENT_PATH is not set."
    try:
        event = msgspec.json.decode(Path(path).read_bytes(), type=_Event)
    except OSError as error:
        return _Event(), f"Cannot read GITHUB_EVENT_PATH, {path}: {error.strerror}."
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return _Event(), f"GITHUB_EVENT_PATH, {path}, does not hold a GitHub event: {error}."
    return event, f"It is not known what this {env.get('GITHUB_EVENT_NAME', 'GitHub')} event tested."


def _of_own_ref(env: Mapping[str, str]) -> Origin:
    branch, ref = env.get("GITHUB_REF_NAME"), env.get("GITHUB_REF", "")
    # A tag's name is used as the branch, but it must not be mistaken for the main branch.
    if ref in ("refs/tags/main", "refs/tags/master"):
        branch = ref
    return _of_branch(branch, env.get("GITHUB_SHA"))


def _of_branch(branch: str | None, commit: str | None) -> Origin:
    if not branch:
        # The service would treat a run with no branch as being on the main line.
        return _unknown("GitHub names no branch for this job.", commit=commit)
    queued = _QUEUE_BRANCH.match(branch)
    return Origin(branch, commit, queued[1] if queued else None)


def _of_workflow_run(run: _WorkflowRun, repository: _Repository) -> Origin:
    if run.event in _INDIRECT_EVENTS:
        return _unknown(f"The earlier workflow was started by {run.event}, which hides what it tested.")
    from_here = _is_same(run.head_repository, repository)
    if from_here and run.event not in _PULL_REQUEST_EVENTS:
        return _of_branch(run.head_branch, run.head_sha)
    # The list is empty for a fork. Otherwise it has every open pull request from the branch, to anywhere.
    pulls = [
        pull
        for pull in run.pull_requests or ()
        if pull and _is_same(pull.base.repo, repository) and _is_same(pull.head.repo, run.head_repository)
    ]
    # After pull_request_target, the workflow run's head can actually be the base.
    is_target = run.event == "pull_request_target"
    if len(pulls) == 1:
        return Origin(pulls[0].head.ref, None if is_target else run.head_sha, str(pulls[0].number))
    problem = "GitHub does not say which pull request the earlier workflow ran for."
    if is_target or (from_here and run.head_branch == repository.default_branch):
        return _unknown(problem)
    return _unknown(problem, run.head_branch, run.head_sha)


def _is_same(one: _Repository | None, other: _Repository | None) -> bool:
    return bool(one and other and one.id and one.id == other.id)


def _unknown(problem: str, branch: str | None = None, commit: str | None = None) -> Origin:
    return Origin(branch, commit, UNKNOWN, problem)
