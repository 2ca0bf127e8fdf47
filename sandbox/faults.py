"""Defines the faults that a test can inject into the Web API."""

from collections.abc import Callable
from dataclasses import dataclass

from sandbox.blockkit import Json


@dataclass
class Fault:
    """A fault applies to the next `times` calls of `method` whose arguments satisfy `when`."""

    method: str
    error: str | None = None
    """Answers `ok: false` with this code."""
    status: int | None = None
    """Answers with this HTTP status; 429 carries Retry-After."""
    drop: bool = False
    """Closes the connection with no answer."""
    delay_s: float = 0
    after_effect: bool = False
    """The call takes effect first, so that the fault affects only its response."""
    retry_after_s: int = 1
    times: int = 1
    when: Callable[[Json], object] | None = None


class Faults:
    def __init__(self) -> None:
        self.pending: list[Fault] = []

    def add(self, *faults: Fault) -> None:
        self.pending += faults

    def take(self, method: str, arguments: Json) -> Fault | None:
        for fault in self.pending:
            if fault.method == method and (fault.when is None or fault.when(arguments)):
                fault.times -= 1
                self.pending = [other for other in self.pending if other.times > 0]
                return fault
        return None
