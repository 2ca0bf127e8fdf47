"""What a run's status and settings mean for a comparison."""

from collections.abc import Iterator

from storage.formats.load.gatling.enterprise import Report
from storage.model.labels import MAX_NAME, Labels
from storage.model.runs import Notice
from storage.sources.gatling_enterprise import wire
from storage.text import count, one_line, shorten

RUNNING = {"building", "deploying", "deployed", "injecting", "stop_requested"}
NEVER_RAN = {"build_failed", "deployment_failed", "invalid_license"}
_ENDED = {
    **dict.fromkeys(("successful", "assertions_successful", "assertions_failed"), "completed"),
    **dict.fromkeys(("automatically_stopped", "manually_stopped", "stop_criteria_triggered"), "stopped"),
    **dict.fromkeys(("timeout", "broken"), "failed"),
}
_UNANSWERED_SHARE = 0.01


def name_of(run: wire.ListedRun, test: str) -> str:
    return f"{series_of(test)}-{run.configuration.incremental_id}"


def series_of(test: str) -> str:
    """Return a test's name as a label, with room for a run's number."""
    return shorten(one_line(test), MAX_NAME - 20)


def status_of(run: wire.Run) -> str:
    """An unknown status counts as stopped, so that the run neither passes a gate nor becomes a baseline."""
    return _ENDED.get(run.status, "stopped")


def has_ended(run: wire.Run) -> bool:
    inject = run.runtime.timeline.inject
    injecting = inject is not None and inject.ended_at is None
    if run.status in _ENDED:
        # A run that broke may never record its end.
        return not (injecting and status_of(run) == "completed")
    return run.status not in RUNNING and run.outcome is not None and not injecting


def labels(run: wire.Run, test: str) -> Labels:
    settings = run.configuration
    generators = sum(one.instance.count for one in settings.distribution.load_generators)
    config = {"simulation": settings.simulation, "load_generators": generators}
    return {
        "name": name_of(run, test),
        "project": series_of(test),
        "dataset": series_of(test),
        "status": status_of(run),
        "config": {key: value for key, value in config.items() if value},
    }


def ramps(run: wire.Run, duration_s: int) -> tuple[int, int]:
    """Return the seconds to leave out at each end. Gatling ignores ramps that leave nothing between them."""
    window = run.configuration.meaningful_time_window
    up = max(window.ramp_up_seconds, 0)
    down = max(window.ramp_down_seconds, 0) if status_of(run) == "completed" else 0
    return (up, down) if up + down < duration_s else (0, 0)


def assertions(run: wire.Run) -> list[tuple[str, bool]]:
    found = [(one.message, one.succeed) for one in run.result.assertions]
    if run.status == "assertions_failed" and all(held for _, held in found):
        found.append(("an assertion that Gatling Enterprise does not name", False))
    return found


def warnings(run: wire.Run, whole: Report, sent: int) -> Iterator[Notice]:
    if run.status not in _ENDED:
        status = shorten(one_line(run.status), 40)
        yield Notice("unknown_status", f"Its status, “{status}”, is not a known one, and counts as stopped.")
    elif run.status == "stop_criteria_triggered":
        yield Notice("stop_criteria", "Gatling Enterprise stopped it, because it met a stop criterion.")
    if (unanswered := sent - whole.total.requests) > _UNANSWERED_SHARE * sent:
        yield Notice("unanswered", f"Left out: {count(unanswered, 'request')} with no answer by the end.")
