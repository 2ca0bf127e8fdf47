"""Labels from flags, and from the CI system that `push` runs in."""

import os
import re
from collections.abc import Mapping
from typing import Any

from storage.errors import UserError
from storage.labels import Labels, read_labels
from storage.text import shorten


def from_flags(flags: Mapping[str, Any]) -> Labels:
    config = {}
    for setting in flags.get("config") or ():
        key, equals, value = setting.partition("=")
        if not key.strip() or not equals:
            raise UserError("usage", f"--config takes KEY=VALUE, not “{shorten(setting, 60)}”.")
        config[key.strip()] = value
    return read_labels({**flags, "config": config})


def with_ci(flags: Mapping[str, Any]) -> Labels:
    return read_labels(_ci_labels(os.environ)) | from_flags(flags)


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
