"""A fault of ours is logged once, with an id that the user is given too."""

import logging
import secrets

log = logging.getLogger(__name__)


def report_fault(error: BaseException, doing: str) -> str:
    """Returns what to tell the user."""
    fault_id = secrets.token_hex(4)
    log.error("Fault %s while %s", fault_id, doing, exc_info=error)
    return (
        "Something went wrong on runcompare's side. Try again; if it happens again, "
        f"ask whoever runs it to look in its log for fault {fault_id}."
    )
