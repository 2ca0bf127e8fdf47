"""Logs an unexpected error once, with an id that is also shown to the user."""

import logging
import secrets

log = logging.getLogger(__name__)


def report_fault(error: BaseException, doing: str) -> str:
    """Log the error, and return the message to show to the user."""
    fault_id = secrets.token_hex(4)
    log.error("Fault %s while %s", fault_id, doing, exc_info=error)
    return (
        "Something went wrong on runcompare's side. Try again; if it happens again, "
        f"ask whoever runs it to look in its log for fault {fault_id}."
    )
