"""Builds a run from the records of Gatling's text or binary log."""

from array import array
from dataclasses import replace

import numpy as np

from storage.formats.common.limits import Limits
from storage.formats.load.found import FoundLoad
from storage.formats.load.names import bare_name, fold_ids, request_names
from storage.formats.load.recorder import Recorder, most_frequent_first, peaks
from storage.model.labels import MAX_NAME
from storage.model.load import Curve, ErrorGroup
from storage.model.runs import Notice
from storage.text import count, shorten

PATH_SEPARATOR = "\t"
"""The separator between a request's groups and its name. Gatling allows it in neither."""


class Simulation:
    """Collects a log's records. Times are milliseconds since 1970."""

    def __init__(self, limits: Limits) -> None:
        self.name = ""
        self.notices: list[Notice] = []
        self._requests = Recorder(limits, request_names(_full_name))
        self._user_times, self._user_steps = array("d"), array("b")
        self._outside: dict[int, tuple[int, int]] = {}
        self._unanswered = 0

    def request(self, path: str, start: int, end: int, failure: str | None) -> None:
        requests = self._requests
        if end < start:
            self._unanswered += 1
        else:
            message = 0 if failure is None else requests.messages[failure]
            requests.add(start, end - start, requests.names[path], message)

    def user(self, time: int, *, starts: bool) -> None:
        self._user_times.append(time)
        self._user_steps.append(1 if starts else -1)

    def error(self, message: str, time: int) -> None:
        """Record a failure that happened outside any request."""
        code = self._requests.messages[message]
        times, first = self._outside.get(code, (0, time))
        self._outside[code] = (times + 1, min(first, time))

    def run(self) -> FoundLoad:
        found = self._requests.run()
        origin = (found.traffic.started_at or 0) * 1000
        outside = [
            ErrorGroup(
                self._requests.messages.texts[code], times, round(max(first - origin, 0) / 1000, 3), {}
            )
            for code, (times, first) in self._outside.items()
        ]
        errors = most_frequent_first([*found.traffic.errors, *outside])
        found = found.with_traffic(users=self._users(origin), errors=errors).with_notices(*self.notices)
        if self._unanswered:
            text = f"Left out: {count(self._unanswered, 'request')} with an end before the start."
            found = found.with_notices(Notice("unanswered", text))
        name = shorten(self.name, MAX_NAME)
        return replace(found, labels={"dataset": name} if name else {})

    def _users(self, origin: float) -> Curve | None:
        steps, times = np.asarray(self._user_steps), np.asarray(self._user_times)
        # Within a millisecond, ends sort before starts, because a closed model replaces a user at once.
        order = np.lexsort((steps, times))
        active = np.maximum(np.cumsum(steps[order], dtype=np.float64), 0)
        at_s = (times[order] - origin) / 1000
        # A second's last count also holds in the next second, whether or not that has a record.
        seconds = np.floor(np.maximum(at_s, 0))
        lasts = np.flatnonzero(np.diff(seconds, append=np.inf))
        at_s, active = np.append(seconds, seconds[lasts] + 1), np.append(active, active[lasts])
        order = np.argsort(at_s, kind="stable")
        return peaks(at_s[order], active[order])


def _full_name(path: str) -> str:
    return " / ".join(fold_ids(bare_name(part)) for part in path.split(PATH_SEPARATOR))
