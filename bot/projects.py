"""Project settings and their validation, and the gate options that override them for one comparison."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Annotated, Any, Self, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from bot.analysis import load_metrics, metrics
from bot.analysis.policy import Policy, Price
from storage.errors import UserError
from storage.formats.common.result_file import ResultFile
from storage.formats.tables.mapping import read_mapping
from storage.model.labels import Labels
from storage.model.runs import Run
from storage.text import fold, listing, preview

_METRICS = [
    metric
    for metric in (*metrics.METRICS, *load_metrics.METRICS)
    if metric not in (metrics.ITEMS_PASSING, metrics.DURATION_P95, metrics.ESTIMATED_COST)
]
MARGIN_KEYS = [*dict.fromkeys(metric.key for metric in _METRICS), "score"]
_DRIFT_KEYS = [metric.key for metric in _METRICS if metric.drift]

# Each description completes the error message "KEY must be …".
_Margin = Annotated[float, Meta(gt=0, le=1, description="a number above 0 and up to 1, such as 0.05")]
_Drift = Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1, such as 0.07 for 7%")]
_Scale = Annotated[
    float, Meta(ge=1e-9, le=1e15, description="a number above 0, such as 5 for grades up to 5")
]
_Price = Annotated[
    Price, Meta(description="dollars for a million tokens, such as {input = 2.5, output = 10}")
]
_Hours = Annotated[float, Meta(gt=0, le=1e6, description="a number of hours above 0")]
_Channels = Annotated[
    tuple[Annotated[str, Meta(pattern="^[CGD][A-Z0-9]{2,20}$")], ...],
    Meta(min_length=1, description='a list of channel ids, such as ["C0123456789"]'),
]
_People = Annotated[
    tuple[Annotated[str, Meta(pattern="^[UW][A-Z0-9]{2,20}$")], ...],
    Meta(description='a list of member ids, such as ["U0123456789"]'),
]
_PeopleOrGroups = Annotated[
    tuple[Annotated[str, Meta(pattern="^[UWS][A-Z0-9]{2,20}$")], ...],
    Meta(description='a list of member or user group ids, such as ["U0123456789", "S0123456789"]'),
]
_MapEntries = Annotated[tuple[str, ...], Meta(description='a list such as ["id=Question"]')]
_Switch = Annotated[bool, Meta(description="true or false")]


def parse_value(value: Any, kind: Any, key: str, *, strict: bool = True) -> Any:
    """Convert a value to the type `kind`, or raise an error that names the key.

    `kind` is `Annotated`, optionally with `| None`. Its annotation is either a `Meta` with a description,
    or a function that parses the value, given the value and the key.
    """
    annotation = get_args(kind if get_origin(kind) is Annotated else get_args(kind)[0])[1]
    if callable(annotation):
        return annotation(value, key)
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError:
        given = preview([str(value)], 60)[1:-1]
        raise UserError("usage", f"{key} must be {annotation.description}, not {given}.") from None


def require_table(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UserError("bad_setting", f"{key} must be a table, written as [{key}].")
    return value


def check_keys(table: Mapping[str, Any], known: Collection[str], prefix: str = "") -> None:
    """Reject the first unknown key, and suggest the closest known one."""
    for key in table:
        if key not in known:
            near = get_close_matches(key, known, 1)
            advice = f"Did you mean {near[0]}?" if near else f"Use {listing(list(known), 30)}."
            raise UserError("bad_setting", f"{prefix}{key} is not a known key. {advice}")


def _table_of(kind: Any, keys: Collection[str] | None = None) -> Callable[[Any, str], dict[str, Any]]:
    """Return a parser for a table that may have these keys, or any, each with a value of type `kind`."""

    def parse(table: Any, key: str) -> dict[str, Any]:
        check_keys(require_table(table, key), keys or table, f"{key}.")
        return {name: parse_value(value, kind, f"{key}.{name}") for name, value in table.items()}

    return parse


def _parse_map(value: Any, key: str) -> tuple[tuple[str, str], ...]:
    """Parse a column mapping, written as a table or as a list of FIELD=COLUMN."""
    entries = [f"{name}={column}" for name, column in value.items()] if isinstance(value, dict) else value
    try:
        return read_mapping(parse_value(entries, _MapEntries, key))
    except UserError as error:
        raise UserError("bad_setting", f"{key} is wrong. {error.message}") from None


_Margins = Annotated[dict[str, float], _table_of(_Margin, MARGIN_KEYS)]
_Drifts = Annotated[dict[str, float], _table_of(_Drift, _DRIFT_KEYS)]
_Scales = Annotated[dict[str, float], _table_of(_Scale)]
_Prices = Annotated[dict[str, Price], _table_of(_Price)]
_ColumnMap = Annotated[tuple[tuple[str, str], ...], _parse_map]


class ProjectSettings(Policy, frozen=True):
    """A project's settings: the fields of its `Policy`, and those that do not affect a comparison.

    Each field is a key in runcompare.toml, and its annotation validates it (see `parse_value`).
    """

    score_scales: _Scales = msgspec.field(default_factory=dict)
    margins: _Margins = msgspec.field(default_factory=dict)
    drift: _Drifts = msgspec.field(default_factory=dict)
    prices: _Prices = msgspec.field(default_factory=dict)
    channels: _Channels = ()
    """If any channels are listed, the project's runs are visible only in those."""
    expect_every_hours: _Hours | None = None
    """Subscribed channels get a notice when no run has arrived for this long."""
    map: _ColumnMap = ()
    """These (field, column) pairs correct the columns that are guessed in the project's tables."""
    approvers: _People = ()
    """If any are listed, only these people may do what can move the project's gate."""
    mention: _PeopleOrGroups = ()
    """They are mentioned in the post of a main-line run that begins a problem."""

    def updated(self, values: Mapping[str, Any], prefix: str = "") -> Self:
        """Validate the values, and return a copy that has them. `prefix` goes before a key in an error.

        A table such as `margins` is merged key by key. Any other value replaces the current one.
        """
        check_keys(values, _SETTING_TYPES, prefix)
        changes = {}
        for key, value in values.items():
            parsed = parse_value(value, _SETTING_TYPES[key], prefix + key)
            changes[key] = getattr(self, key) | parsed if isinstance(parsed, dict) else parsed
        return replace(self, **changes)

    @property
    def policy(self) -> Policy:
        """The plain `Policy`, which is the only part that is stored with a comparison."""
        return Policy(**{name: getattr(self, name) for name in Policy.__struct_fields__})


_SETTING_TYPES = get_type_hints(ProjectSettings, include_extras=True)


@dataclass(frozen=True)
class GateOptions:
    """The gate's options from command-line flags or an API query."""

    strict: bool = False
    critical: tuple[str, ...] = ()
    min_pass_rate: float | None = None
    max_regressed: int | None = None

    @classmethod
    def parse(cls, given: Mapping[str, Any], *, as_flags: bool = False) -> Self:
        """Validate the options of an API query. With `as_flags`, errors name command-line flags instead."""

        def read(key: str, kind: Any) -> Any:
            name = "--" + key.replace("_", "-") if as_flags else key
            return None if given.get(key) is None else parse_value(given[key], kind, name, strict=False)

        return cls(
            strict=given.get("strict") == "" or bool(read("strict", _Switch)),
            critical=read("critical", _SETTING_TYPES["critical_checks"]) or (),
            min_pass_rate=read("min_pass_rate", _SETTING_TYPES["min_pass_rate"]),
            max_regressed=read("max_regressed", _SETTING_TYPES["max_regressed"]),
        )

    def apply_to(self, policy: Policy) -> Policy:
        """Apply the options to a policy. Critical checks are added to its own, and limits replace its own."""
        limits = {name: getattr(self, name) for name in ("min_pass_rate", "max_regressed")}
        return replace(
            policy,
            critical_checks=tuple(dict.fromkeys(policy.critical_checks + self.critical)),
            **{name: limit for name, limit in limits.items() if limit is not None},
        )


@dataclass(frozen=True)
class Projects:
    """The settings of every configured project, and the defaults for all other projects."""

    named: Mapping[str, ProjectSettings] = field(default_factory=dict)
    default: ProjectSettings = field(default_factory=ProjectSettings)
    keys_set: Mapping[str | None, frozenset[str]] = field(default_factory=dict)
    """The keys that the file sets, such as `margins.cost`, by folded project name. None is [defaults]."""

    @classmethod
    def from_tables(cls, defaults: Any, projects: Any) -> Self:
        """Validate the [defaults] and [projects] tables. Every project inherits from the defaults."""
        default = ProjectSettings().updated(require_table(defaults, "defaults"), "defaults.")
        tables = require_table(projects, "projects")
        if len({fold(name) for name in tables}) < len(tables):
            raise UserError("bad_setting", "two of the projects differ only in letter case. Join them.")
        named = {
            name: default.updated(require_table(table, f"projects.{name}"), f"projects.{name}.")
            for name, table in tables.items()
        }
        keys_set: dict[str | None, frozenset[str]] = {
            fold(name): _flat_keys(table) for name, table in tables.items()
        }
        return cls(named, default, {None: _flat_keys(defaults), **keys_set})

    def locked(self, project: str) -> frozenset[str]:
        """Return the keys that cannot be set in Slack, because the file sets them."""
        return frozenset().union(*(self.keys_set.get(name, ()) for name in (None, fold(project))))

    def with_saved(self, project: str, saved: Mapping[str, Any]) -> ProjectSettings:
        """Return a project's settings with those that were saved in Slack, by keys such as `margins.cost`."""
        settings = self.get(project)
        for key in sorted(saved.keys() - self.locked(project)):
            table, _, name = key.partition(".")
            settings = settings.updated({table: {name: saved[key]} if name else saved[key]})
        return settings

    def get(self, name: str) -> ProjectSettings:
        """Return a project's settings, ignoring the letter case of its name."""
        alike = (project for known, project in self.named.items() if fold(known) == fold(name))
        return self.named.get(name) or next(alike, self.default)

    def shows(self, project: str, channel: str | None) -> bool:
        """Return whether a channel may see the project. None means the Home tab, or a form opened from it."""
        channels = self.get(project).channels
        return not channels or channel in channels

    @property
    def any_limited(self) -> bool:
        return any(project.channels for project in (self.default, *self.named.values()))

    def limits_to(self, channel: str) -> bool:
        """Return whether a project is limited to this channel, alone or with others."""
        return any(channel in project.channels for project in (self.default, *self.named.values()))

    @property
    def channel_limits(self) -> dict[str, Any]:
        """The arguments of `from_tables` that give the same channel limits, and no other setting."""
        named = {name: {"channels": one.channels} for name, one in self.named.items() if one.channels}
        return {
            "defaults": {"channels": self.default.channels} if self.default.channels else {},
            "projects": named,
        }

    def mapped(self, file: ResultFile, labels: Labels) -> ResultFile:
        """Return the file with the project's column mapping, unless the file has a mapping of its own."""
        mapping = self.get(labels.get("project", "default")).map
        return file if file.mapping or not mapping else dataclasses.replace(file, mapping=mapping)

    def policy_for(self, runs: Sequence[Run], saved: Mapping[str, Any] | None = None) -> Policy:
        """Return the policy that these runs are judged by. `saved` is that of `judging_project(runs)`."""
        return self.with_saved(judging_project(runs), saved or {}).policy.with_directions_of(runs)


def judging_project(runs: Sequence[Run]) -> str:
    """Return the project of the last run that names one, since the candidates are being judged."""
    return next((run.project for run in reversed(runs) if run.project != "default"), "default")


def _flat_keys(table: Mapping[str, Any]) -> frozenset[str]:
    return frozenset([*table, *(f"margins.{name}" for name in table.get("margins", ()))])
