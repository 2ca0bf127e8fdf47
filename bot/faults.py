"""Logs an unexpected error once, with an id that is also shown to the user."""

import logging
import secrets

from storage.errors import StorageError

log = logging.getLogger(__name__)


def report_fault(error: BaseException, doing: str) -> str:
    """Log the error, and return the message to show to the user."""
    if isinstance(error, StorageError):
        log.warning("The database %s (%s) while %s", error.trouble, error, doing)
        return f"runcompare's database {error.trouble}, so that was not done. Try again in a minute."
    fault_id = secrets.token_hex(4)
    log.error("Fault %s while %s", fault_id, doing, exc_info=error)
    return (
        "Something went wrong on runcompare's side. Try again; if it happens again, "
        f"ask whoever runs it to look in its log for fault {fault_id}."
    )
