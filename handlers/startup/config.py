"""Reads runcompare.toml. An error in the file stops the command, with a message that names the key."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from bot.projects import Projects, check_keys, parse_value, require_table
from handlers.startup.tokens import Token, tokens_from
from storage.errors import UserError
from storage.formats.common.decoding import decode

if TYPE_CHECKING:
    from bot.context import Source

DEFAULT_PATH = Path("runcompare.toml")
# The bot reads these keys of a source's table itself, and passes the others to the source.
_SOURCE_TYPES = {
    "project": Annotated[str, msgspec.Meta(min_length=1, max_length=300, description="a project's name")],
    "poll_seconds": Annotated[
        float, msgspec.Meta(ge=0, le=1e6, description="a number of seconds, or 0 for never")
    ],
}


@dataclass(frozen=True)
class Config:
    projects: Projects = field(default_factory=Projects)
    sources: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    folder: Path = Path()
    """The sources' relative paths are resolved against this folder."""
    tokens: Sequence[Token] = ()
    is_missing: bool = False

    def open_sources(self) -> dict[str, "Source"]:
        """Import each source's code and validate its keys. Only commands that use sources call this."""
        from bot.context import Source
        from storage.sources.registry import open_source

        opened = {}
        for name, table in self.sources.items():
            own = {
                key: parse_value(table[key], kind, f"sources.{name}.{key}")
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
            return Config(is_missing=True)
        raise UserError(
            "bad_setting", f"Cannot read {path}: {error.strerror}. Check RUNCOMPARE_CONFIG."
        ) from None
    try:
        return _config(tomllib.loads(decode(content)), path.resolve().parent)
    except tomllib.TOMLDecodeError as error:
        raise UserError("bad_setting", f"{path} is not valid TOML: {error}.") from None
    except UserError as error:
        raise UserError("bad_setting", f"In {path}, {error.message}") from None


def _config(document: dict[str, Any], folder: Path) -> Config:
    check_keys(document, ("defaults", "projects", "sources", "tokens"))
    projects = Projects.from_tables(document.get("defaults", {}), document.get("projects", {}))
    tables = require_table(document.get("sources", {}), "sources")
    sources = {name: require_table(table, f"sources.{name}") for name, table in tables.items()}
    return Config(projects, sources, folder, tokens_from(require_table(document.get("tokens", {}), "tokens")))
