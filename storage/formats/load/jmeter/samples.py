"""Turns JMeter's samples, from CSV or XML, into requests, and splits those into runs."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from storage.errors import UnusableError
from storage.formats.common.limits import Limits
from storage.formats.load.csv.cells import Floats
from storage.formats.load.found import FoundLoad
from storage.formats.load.recorder import Recorder
from storage.formats.load.texts import Texts
from storage.model.runs import Notice

TRANSACTION = "Number of samples in transaction"
MONITOR = re.compile(r"(\S+) (CPU|Memory|Swap|Disks I/O|Network I/O|TCP|JMX|EXEC|TAIL)(?: (.*))?")
"""The pattern of a PerfMon row's label. Such a row also has no response code."""
_EMPTY_TRANSACTION = re.compile(rf"{TRANSACTION} ?: 0\b")
_NEW_RUN_MS = 60_000
_LONG_PAUSE_MS = 10_000


class Rows(NamedTuple):
    """A batch of samples, held as columns."""

    starts: Floats
    elapsed: Floats
    ok: NDArray[np.bool_]
    threads: Floats
    labels: Texts
    codes: Texts
    responses: Texts
    failures: Texts

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        if mask.all():
            return self
        labels, codes, responses, failures = (column.where(mask) for column in self[4:])
        starts, elapsed, threads = self.starts[mask], self.elapsed[mask], self.threads[mask]
        return Rows(starts, elapsed, self.ok[mask], threads, labels, codes, responses, failures)


def runs_of(batches: Iterable[Rows], limits: Limits) -> list[FoundLoad]:
    requests, transactions = Recorder(limits), Recorder(limits)
    previous = 0.0
    for rows in batches:
        rows = rows._replace(starts=_filled(rows.starts, previous))
        previous = float(rows.starts[-1])
        sums = rows.responses.matching(lambda text: text.startswith(TRANSACTION))
        _record(requests, rows.where(~sums & ~_monitored(rows)))
        if not requests and sums.any():
            empty = rows.responses.matching(_EMPTY_TRANSACTION.match)
            _record(transactions, rows.where(sums & ~empty))
    if requests or not transactions:
        return _split(requests)
    notice = Notice("transactions", "The file holds only transactions, so each counts as one request.")
    return [found.with_notices(notice) for found in _split(transactions)]


def cpu_readings(batches: Iterable[Rows]) -> dict[str, tuple[Floats, Floats]]:
    """Return PerfMon's times and CPU percentages for each host or process that it monitored."""
    parts: dict[str, list[Floats]] = defaultdict(list)
    for rows in batches:
        rows = rows.where(_monitored(rows) & rows.ok)
        for place, label in enumerate(rows.labels.distinct):
            found = MONITOR.fullmatch(label.strip())
            if found and found[2] == "CPU" and not re.search("idle|wait|irq|stolen|nice", found[3] or ""):
                own = rows.labels.which == place
                monitored = found[1] if found[3] in (None, "combined") else f"{found[1]} ({found[3]})"
                parts[monitored].append(np.array([rows.starts[own], rows.elapsed[own] / 1000]))
    joined = {monitored: np.hstack(each) for monitored, each in parts.items()}
    return {monitored: (both[0], both[1]) for monitored, both in joined.items()}


def merged_samples_error() -> UnusableError:
    return UnusableError(
        "bad_value",
        "A row stands for several samples, so its time is a sum. "
        "Run JMeter with mode=StrippedBatch, not mode=Statistical.",
    )


def _monitored(rows: Rows) -> NDArray[np.bool_]:
    no_code = ~rows.codes.matching(str.strip)
    return (
        no_code & rows.labels.matching(lambda label: MONITOR.fullmatch(label.strip()))
        if no_code.any()
        else no_code
    )


def _filled(starts: Floats, previous: float) -> Floats:
    """Replace a start time of 0 with the previous row's. A sampler that fails before it starts writes 0."""
    if starts.all():
        return starts
    starts = np.append(previous or starts[(starts > 0).argmax()], starts)
    return starts[np.maximum.accumulate(np.where(starts > 0, np.arange(len(starts)), 0))][1:]


def _record(recorder: Recorder, rows: Rows) -> None:
    messages = np.zeros(len(rows.ok), np.uint16)
    failed = rows.where(~rows.ok)
    texts = map(_message, failed.codes.cells(), failed.responses.cells(), failed.failures.cells())
    messages[~rows.ok] = recorder.messages.of(Texts.of(list(texts)))
    recorder.extend(rows.starts, rows.elapsed, recorder.names.of(rows.labels), messages, rows.threads)


def _message(code: str, response: str, failure: str) -> str:
    """Return the error message. As in JMeter's report, it is the assertion's if the response was good."""
    return failure if failure.strip() and code.strip()[:1] in "23" else f"{code} {response}"


def _split(recorder: Recorder) -> list[FoundLoad]:
    """Split the requests into runs at long pauses.

    JMeter appends to an existing file without marking where a new run starts.
    """
    rows, starts, ends = recorder.spans()
    pauses = starts[1:] - np.maximum.accumulate(ends)[:-1]
    cuts = np.flatnonzero(pauses >= _NEW_RUN_MS) + 1
    if _is_pacing(pauses[cuts - 1], np.diff(starts[np.append(0, cuts)])):
        text = (
            f"Requests pause {len(cuts):,} times for about {np.median(pauses[cuts - 1]) / 1000:,.0f} s. That "
            "was read as the pacing of one run. If these are several runs, give each its own file."
        )
        return [recorder.run((rows, starts, ends)).with_notices(Notice("long_pause", text))]
    runs = [
        recorder.run((rows[a:b], starts[a:b], ends[a:b])).with_notices(*_odd_pause(pauses[a : b - 1]))
        for a, b in pairwise([0, *cuts.tolist(), len(rows)])
    ]
    if len(runs) == 1:
        return runs
    text = (
        f"The file was split into {len(runs)} runs where no request ran for a minute or more. JMeter "
        "appends to a results file that exists; its -f option starts a new one."
    )
    return [
        replace(found, variant=f"run{number}").with_notices(Notice("appended", text))
        for number, found in enumerate(runs, 1)
    ]


def _is_pacing(pauses: Floats, periods: Floats) -> bool:
    """Return whether the pauses are one run's pacing.

    They are if there are very many, or if short bursts come at a steady interval with mostly waiting between.
    """
    if len(pauses) < 3:
        return False
    steady = periods.max() < min(1.1 * periods.min(), 3_600_000) and (pauses > 0.8 * periods).all()
    return len(pauses) >= 100 or bool(steady)


def _odd_pause(pauses: Floats) -> list[Notice]:
    if len(pauses) < 20:
        return []
    usual, longest = np.partition(pauses, [-5, -1])[[-5, -1]]
    if longest < max(_LONG_PAUSE_MS, 10 * usual):
        return []
    text = (
        f"No request ran for {longest / 1000:,.0f} s, which lowers the throughput. "
        "If JMeter appended a second run there, give each run its own file."
    )
    return [Notice("long_pause", text)]
