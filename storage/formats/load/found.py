"""The result type of load-test readers."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from storage.errors import UnusableError
from storage.model.labels import Labels
from storage.model.load import Traffic
from storage.model.runs import Notice


@dataclass(frozen=True)
class FoundLoad:
    """One run read from a file. `variant` distinguishes it from the file's other runs, if there are any."""

    traffic: Traffic
    labels: Labels = field(default_factory=dict)
    variant: str | None = None
    warnings: tuple[Notice, ...] = ()

    def with_traffic(self, **parts: Any) -> "FoundLoad":
        """Return a copy in which these fields of the traffic are replaced."""
        return replace(self, traffic=msgspec.structs.replace(self.traffic, **parts))

    def with_notices(self, *notices: Notice) -> "FoundLoad":
        return replace(self, warnings=(*self.warnings, *notices))


def no_requests_error(hint: str = "Check that the test ran and reached its target.") -> UnusableError:
    return UnusableError("empty", f"The run holds no requests, so there is nothing to compare. {hint}")
