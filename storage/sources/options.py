"""Reads one `[sources.NAME]` table. Errors name keys but never quote values, which could be secrets."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from storage.errors import UserError
from storage.text import listing, shorten


@dataclass(frozen=True)
class Options:
    """A source's settings. A key that is read without a default is required."""

    name: str
    table: Mapping[str, Any] = field(repr=False)
    base: Path

    def allow(self, *keys: str) -> None:
        """Refuse every other key, so that a misspelt one is not silently ignored."""
        for key in self.table:
            if key not in keys:
                known = f"Its own are {listing(list(keys), 20)}." if keys else "It has none of its own."
                raise self.error(key, f"is not a key of this type of source. {known}")

    def text(self, key: str, default: str | None = None) -> str:
        value = self._value(key, default)
        if key in self.table and not _is_text(value):
            raise self.error(key, "must be text in quotes, and not empty.")
        return str(value)

    def texts(self, key: str, default: list[str] | None = None) -> list[str]:
        """Return a list of strings. A single string counts as a list of one."""
        value = self._value(key, default)
        values = value if isinstance(value, list) else [value]
        if key in self.table and not (values and all(map(_is_text, values))):
            raise self.error(key, 'must be a list of one or more texts, such as ["a", "b"].')
        return values

    def number(self, key: str, default: float | None = None, *, least: float = 0, most: float = 1e9) -> float:
        value = self._value(key, default)
        number = math.nan if isinstance(value, bool) or not isinstance(value, int | float) else value
        if not least <= number <= most:
            raise self.error(key, f"must be a number from {least:g} to {most:,.0f}, without quotes.")
        return number

    def path(self, key: str) -> Path:
        """Return an absolute path. A relative one is resolved from the folder of the configuration file."""
        try:
            return (self.base / Path(self.text(key)).expanduser()).absolute()
        except RuntimeError:
            raise self.error(
                key, "starts at a home folder that does not exist. Give the whole path."
            ) from None

    def error(self, key: str, problem: str) -> UserError:
        return UserError("bad_config", f"{self.key(key)} {problem}")

    def key(self, key: str) -> str:
        return f"sources.{self.name}.{shorten(key, 60)}"

    def _value(self, key: str, default: Any) -> Any:
        if key not in self.table and default is None:
            raise self.error(key, "is missing. Add it.")
        return self.table.get(key, default)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value
