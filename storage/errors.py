"""Errors that a user can fix, and database outages. Any other exception is a bug."""

from collections.abc import Sequence
from typing import NamedTuple


class Choice(NamedTuple):
    """A run that the user may have meant by `typed`. `name` identifies it unambiguously."""

    typed: str
    name: str
    label: str


class UserError(Exception):
    """An error whose message names the cause and the next step. `code` is its stable name in the API."""

    def __init__(self, code: str, message: str, choices: Sequence[Choice] = ()) -> None:
        # Passing every argument to the base class lets the error be pickled from a worker process.
        super().__init__(code, message, tuple(choices))
        self.code = code
        self.message = message
        self.choices = tuple(choices)

    def __str__(self) -> str:
        return self.message


class ForbiddenError(UserError):
    """The API token may not do this."""


class NotFoundError(UserError):
    """The named thing does not exist."""


class ConflictError(UserError):
    """The request does not fit the state of the run."""


class TooLargeError(UserError):
    """A documented limit was exceeded."""


class UnusableError(UserError):
    """The request is well formed, but its content cannot be read or compared."""


class OverloadedError(UserError):
    """The service is at capacity. The same request will work later."""


class StorageError(Exception):
    """The database is unavailable or full. The same work may succeed later."""

    def __init__(self, cause: str, *, full: bool = False, locked: bool = False) -> None:
        super().__init__(cause)
        self.full, self.locked = full, locked

    @property
    def trouble(self) -> str:
        """Complete the sentence "The database …"."""
        return "has a full disk" if self.full else "is locked" if self.locked else "cannot be reached"
