"""Each project's own settings, and the options by which one gate overrides them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from bot.analysis.policy import Policy
from storage.formats.common.result_file import ResultFile
from storage.model.labels import Labels
from storage.model.runs import Run
from storage.text import fold


@dataclass(frozen=True)
class Project:
    policy: Policy = field(default_factory=Policy)
    mapping: tuple[tuple[str, str], ...] = ()
    """Corrections of the columns that are guessed in its tables."""
    channels: tuple[str, ...] = ()
    """If there are any, its runs can be seen only in these."""
    expect_every_hours: float | None = None
    """Its channels are told when no run has arrived for this long."""


@dataclass(frozen=True)
class GateOptions:
    strict: bool = False
    critical: tuple[str, ...] = ()
    min_pass_rate: float | None = None
    max_regressed: int | None = None

    def over(self, policy: Policy) -> Policy:
        """Critical checks add to the project's; the limits replace its own."""
        limits = {name: getattr(self, name) for name in ("min_pass_rate", "max_regressed")}
        return replace(
            policy,
            critical_checks=tuple(dict.fromkeys(policy.critical_checks + self.critical)),
            **{name: limit for name, limit in limits.items() if limit is not None},
        )


@dataclass(frozen=True)
class Projects:
    named: Mapping[str, Project] = field(default_factory=dict)
    default: Project = field(default_factory=Project)

    def get(self, name: str) -> Project:
        alike = (project for known, project in self.named.items() if fold(known) == fold(name))
        return self.named.get(name) or next(alike, self.default)

    def shows(self, project: str, channel: str | None) -> bool:
        """No channel means Home, or a form that was opened from it."""
        channels = self.get(project).channels
        return not channels or channel in channels

    @property
    def any_limited(self) -> bool:
        return any(project.channels for project in (self.default, *self.named.values()))

    def mapped(self, file: ResultFile, labels: Labels) -> ResultFile:
        """With the project's corrections, unless it came with its own."""
        mapping = self.get(labels.get("project", "default")).mapping
        return file if file.mapping or not mapping else dataclasses.replace(file, mapping=mapping)

    def policy_for(self, runs: Sequence[Run]) -> Policy:
        """The candidates are what is judged, so where projects differ, the last one named holds."""
        return self.get(next((r.project for r in reversed(runs) if r.project != "default"), "default")).policy
