"""The labels and reading options for result files, taken from flags and from the CI system."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from handlers.cli import github
from storage.errors import UserError
from storage.formats.common.result_file import ResultFile
from storage.formats.find import with_cpu
from storage.formats.tables.mapping import read_mapping
from storage.model.labels import Labels, read_labels
from storage.text import shorten


class FileOptions(NamedTuple):
    labels: Labels
    map: list[str]
    cpu: Path | None

    def apply_to(self, files: list[ResultFile]) -> list[ResultFile]:
        """Return the files with the --cpu and --map options applied."""
        files = with_cpu(files, self.cpu) if self.cpu else files
        return [replace(file, mapping=read_mapping(self.map)) for file in files] if self.map else files


def file_options(flags: Mapping[str, Any], *, in_job: bool = False) -> FileOptions:
    labels = _from_flags_and_ci(flags, os.environ) if in_job else _from_flags(flags)
    cpu = flags.get("cpu")
    return FileOptions(labels, list(flags.get("map_") or ()), Path(cpu) if cpu else None)


def _from_flags(flags: Mapping[str, Any]) -> Labels:
    config = {}
    for setting in flags.get("config") or ():
        key, equals, value = setting.partition("=")
        if not key.strip() or not equals:
            raise UserError("usage", f"--config takes KEY=VALUE, not “{shorten(setting, 60)}”.")
        config[key.strip()] = value
    return read_labels({**flags, "config": config})


def _from_flags_and_ci(flags: Mapping[str, Any], env: Mapping[str, str]) -> Labels:
    given = _from_flags(flags)
    found, problem = _ci_labels(env)
    # Only "none" overrides the CI system, because a failed look-up prints "", "null" or "false".
    if flags.get("pull_request") == "none":
        found["pull_request"] = None
    elif problem and "pull_request" not in given:
        print(
            f"Warning: {problem} The run's pull request is stored as “{github.UNKNOWN}”, which keeps it off "
            "the main line. Pass --pull-request NUMBER, or --pull-request none with --branch.",
            file=sys.stderr,
        )
    return read_labels(found) | given


def _ci_labels(env: Mapping[str, str]) -> tuple[dict[str, str | None], str | None]:
    """Return the CI system's labels, and the reason if the pull request is unknown."""
    if env.get("GITHUB_ACTIONS"):
        branch, commit, pull_request, problem = github.job_origin(env)
        link = github.job_link(env)
        return {"branch": branch, "pull_request": pull_request, "commit": commit, "link": link}, problem
    if env.get("GITLAB_CI"):
        return {
            "branch": env.get("CI_COMMIT_REF_NAME"),
            "pull_request": env.get("CI_MERGE_REQUEST_IID") or env.get("CI_EXTERNAL_PULL_REQUEST_IID"),
            # In a merged results pipeline, CI_COMMIT_SHA is a temporary merge commit.
            "commit": env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env.get("CI_COMMIT_SHA"),
            "link": env.get("CI_JOB_URL"),
        }, None
    return {}, None
