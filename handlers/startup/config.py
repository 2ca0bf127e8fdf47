"""Reads runcompare.toml. A mistake in it stops the command, and names the key."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

from bot.analysis.load_metrics import METRICS as LOAD_METRICS
from bot.analysis.metrics import METRICS
from bot.analysis.policy import Policy
from bot.projects import GateOptions, Project, Projects
from storage.errors import UserError
from storage.formats.tables.mapping import read_mapping
from storage.text import fold, listing, preview

if TYPE_CHECKING:
    from bot.context import Source

DEFAULT_PATH = Path("runcompare.toml")
_POLICY_TYPES = get_type_hints(Policy, include_extras=True)
_Margin = Annotated[float, msgspec.Meta(gt=0, le=1, description="a number above 0 and up to 1, such as 0.05")]
_Drift = Annotated[float, msgspec.Meta(ge=0, le=1, description="a number from 0 to 1, such as 0.07 for 7%")]
_ChannelId = Annotated[str, msgspec.Meta(pattern="^[CGD][A-Z0-9]{2,20}$")]
_SOURCE_TYPES = {
    "project": Annotated[str, msgspec.Meta(min_length=1, max_length=300, description="a project's name")],
    "poll_seconds": Annotated[
        float, msgspec.Meta(ge=0, le=1e6, description="a number of seconds, or 0 for never")
    ],
}
_PROJECT_TYPES = {
    "channels": Annotated[
        tuple[_ChannelId, ...],
        msgspec.Meta(min_length=1, description='a list of channel ids, such as ["C0123456789"]'),
    ],
    "expect_every_hours": Annotated[
        float, msgspec.Meta(gt=0, le=1e6, description="a number of hours above 0")
    ],
}
_BY_METRIC: dict[str, tuple[Any, list[str]]] = {
    "margins": (_Margin, [*dict.fromkeys(metric.key for metric in (*METRICS, *LOAD_METRICS)), "score"]),
    "drift": (_Drift, [metric.key for metric in (*METRICS, *LOAD_METRICS) if metric.drift]),
}


@dataclass(frozen=True)
class Config:
    projects: Projects = field(default_factory=Projects)
    sources: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    folder: Path = Path()
    """Where the sources' relative paths start."""

    def open_sources(self) -> dict[str, "Source"]:
        """Only commands that use them do this: it imports their code, and checks their keys."""
        from bot.context import Source
        from storage.sources.registry import open_source

        opened = {}
        for name, table in self.sources.items():
            own = {
                key: _value(table[key], kind, f"sources.{name}.{key}")
                for key, kind in _SOURCE_TYPES.items()
                if key in table
            }
            reader = open_source(
                name, {key: value for key, value in table.items() if key not in own}, self.folder
            )
            opened[name] = Source(reader, own.get("project"), own.get("poll_seconds", 60))
        return opened


def load_config(named: Path | None) -> Config:
    path = named or DEFAULT_PATH
    try:
        content = path.read_bytes()
    except OSError as error:
        if named is None and isinstance(error, FileNotFoundError):
            return Config()
        raise UserError(
            "bad_setting", f"Cannot read {path}: {error.strerror}. Check RUNCOMPARE_CONFIG."
        ) from None
    try:
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        return _config(tomllib.loads(content.decode(encoding)), path.resolve().parent)
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UserError("bad_setting", f"{path} is not valid TOML in UTF-8: {error}.") from None
    except UserError as error:
        raise UserError("bad_setting", f"In {path}, {error.message}") from None


def gate_options(given: Mapping[str, Any], prefix: str = "") -> GateOptions:
    """From flags or a query. With a `prefix`, a mistake is named as a flag."""

    def read(key: str, kind: Any) -> Any:
        value = given.get(key)
        name = prefix + key.replace("_", "-") if prefix else key
        return None if value is None else _value(value, kind, name, strict=False)

    switch = Annotated[bool, msgspec.Meta(description="true or false")]
    return GateOptions(
        given.get("strict") == "" or bool(read("strict", switch)),
        read("critical", _POLICY_TYPES["critical_checks"]) or (),
        *(read(key, _POLICY_TYPES[key]) for key in ("min_pass_rate", "max_regressed")),
    )


def _config(document: dict[str, Any], folder: Path) -> Config:
    _known(document, ("defaults", "projects", "sources"), "")
    defaults = _project_fields(document.get("defaults", {}), "defaults")
    tables = _table(document.get("projects", {}), "projects")
    if len({fold(name) for name in tables}) < len(tables):
        raise UserError("bad_setting", "two of the projects differ only in letter case. Join them.")
    named = {
        name: _project(defaults, _project_fields(table, f"projects.{name}")) for name, table in tables.items()
    }
    sources = {
        name: _table(table, f"sources.{name}")
        for name, table in _table(document.get("sources", {}), "sources").items()
    }
    return Config(Projects(named, _project(defaults, {})), sources, folder)


def _project(defaults: dict[str, Any], own: dict[str, Any]) -> Project:
    fields = defaults | own | {key: defaults.get(key, {}) | own.get(key, {}) for key in _BY_METRIC}
    return Project(Policy(**{key: fields.pop(key) for key in _POLICY_TYPES if key in fields}), **fields)


def _project_fields(table: Any, where: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in _known(
        _table(table, where), [*_POLICY_TYPES, *_PROJECT_TYPES, "map"], f"{where}."
    ).items():
        if key in _BY_METRIC:
            kind, metrics = _BY_METRIC[key]
            given = _known(_table(value, f"{where}.{key}"), metrics, f"{where}.{key}.")
            fields[key] = {name: _value(one, kind, f"{where}.{key}.{name}") for name, one in given.items()}
        elif key == "map":
            fields["mapping"] = _mapping(value, f"{where}.map")
        else:
            fields[key] = _value(value, (_POLICY_TYPES | _PROJECT_TYPES)[key], f"{where}.{key}")
    return fields


def _mapping(value: Any, key: str) -> tuple[tuple[str, str], ...]:
    wanted = Annotated[tuple[str, ...], msgspec.Meta(description='a list such as ["id=Question"]')]
    pairs = [f"{name}={column}" for name, column in value.items()] if isinstance(value, dict) else value
    try:
        return read_mapping(_value(pairs, wanted, key))
    except UserError as error:
        raise UserError("bad_setting", f"{key} is wrong. {error.message}") from None


def _table(value: Any, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UserError("bad_setting", f"{key} must be a table, written as [{key}].")
    return value


def _known(table: dict[str, Any], keys: Collection[str], where: str) -> dict[str, Any]:
    for key in table.keys() - set(keys):
        near = get_close_matches(key, keys, 1)
        advice = f"Did you mean {near[0]}?" if near else f"Use {listing(list(keys), 30)}."
        raise UserError("bad_setting", f"{where}{key} is not a known key. {advice}")
    return table


def _value(value: Any, kind: Any, key: str, *, strict: bool = True) -> Any:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError:
        described = kind if get_origin(kind) is Annotated else get_args(kind)[0]
        wanted = get_args(described)[1].description
        raise UserError("usage", f"{key} must be {wanted}, not {preview([str(value)], 60)[1:-1]}.") from None
