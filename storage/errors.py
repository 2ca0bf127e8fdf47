"""Mistakes that a user can fix. Any other exception is a fault of ours."""

from collections.abc import Sequence
from typing import NamedTuple


class Choice(NamedTuple):
    """A run that the user may have meant by `typed`, and the name that reaches it."""

    typed: str
    name: str
    label: str


class UserError(Exception):
    """Its message names the cause and the next step; `code` is the API's stable name for it."""

    def __init__(self, code: str, message: str, choices: Sequence[Choice] = ()) -> None:
        # Passing every argument up keeps the error whole when it crosses from a worker process.
        super().__init__(code, message, tuple(choices))
        self.code = code
        self.message = message
        self.choices = tuple(choices)

    def __str__(self) -> str:
        return self.message


class NotFoundError(UserError):
    """What was named does not exist."""


class ConflictError(UserError):
    """The request does not fit the state of the run."""


class TooLargeError(UserError):
    """A stated limit was passed."""


class UnusableError(UserError):
    """The request is well formed, but its content cannot be read or compared."""


class OverloadedError(UserError):
    """The service is doing all that it may at once. The same request will work later."""


class StorageError(Exception):
    """The database is away or full. That is nobody's mistake, and the same work may well succeed later."""

    def __init__(self, cause: str, *, full: bool = False) -> None:
        super().__init__(cause)
        self.full = full
