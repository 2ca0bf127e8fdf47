"""What flags, and the CI system that `push` runs in, say of the files."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from storage.errors import UserError
from storage.formats.paths import ResultFile, with_cpu
from storage.formats.tables.mapping import read_mapping
from storage.labels import Labels, read_labels
from storage.text import shorten


class FileOptions(NamedTuple):
    labels: Labels
    map: list[str]
    cpu: Path | None

    def applied(self, files: list[ResultFile]) -> list[ResultFile]:
        files = with_cpu(files, self.cpu) if self.cpu else files
        return [replace(file, mapping=read_mapping(self.map)) for file in files] if self.map else files


def file_options(flags: Mapping[str, Any], *, in_job: bool = False) -> FileOptions:
    labels = (read_labels(_ci_labels(os.environ)) if in_job else {}) | _from_flags(flags)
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


def _ci_labels(env: Mapping[str, str]) -> dict[str, str | None]:
    if env.get("GITHUB_ACTIONS"):
        number = re.match(r"refs/pull/(\d+)/", env.get("GITHUB_REF", ""))
        job = [env.get(name) for name in ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID")]
        return {
            "branch": env.get("GITHUB_HEAD_REF") or env.get("GITHUB_REF_NAME"),
            # pull_request_target runs on the base's ref, where only the head's name gives it away.
            "pull_request": number[1] if number else env.get("GITHUB_HEAD_REF"),
            "commit": env.get("GITHUB_SHA"),
            "link": "{}/{}/actions/runs/{}".format(*job) if all(job) else None,
        }
    if env.get("GITLAB_CI"):
        return {
            "branch": env.get("CI_COMMIT_REF_NAME"),
            "pull_request": env.get("CI_MERGE_REQUEST_IID") or env.get("CI_EXTERNAL_PULL_REQUEST_IID"),
            "commit": env.get("CI_COMMIT_SHA"),
            "link": env.get("CI_JOB_URL"),
        }
    return {}
