"""Reads Gatling's text simulation.log, written up to 3.12.

The version field does not determine the layout, so records are recognised by their shape.
"""

import re

from storage.errors import UnusableError
from storage.formats.common.byte_stream import ByteStream
from storage.formats.common.limits import Limits
from storage.formats.load.found import FoundLoad
from storage.formats.load.gatling.run import PATH_SEPARATOR, Simulation

_RUN = re.compile(r"(ASSERTION\t.*\n\s*)*(RUN\t.*|[^\t\n]*\t[^\t\n]*\tRUN)\t\d{13}\t")
_ASSERTIONS = re.compile(r"(ASSERTION\t[\w+/=]*\s*)+")
_KINDS = {"RUN", "USER", "REQUEST", "GROUP", "ERROR", "ASSERTION"}
_WHOLE = re.compile(r"(\tOK\t?\s*|\t(START|END)(\t\d{13})+)$")
_LATEST = 10**14


def recognises(head: str) -> bool:
    return bool(_RUN.match(head.lstrip()) or _ASSERTIONS.fullmatch(head))


def read(stream: ByteStream) -> list[FoundLoad]:
    log = _Log(stream.limits)
    number = 0
    for block in stream.blocks():
        if not block.endswith("\n") and (stream.cut_off or not log.is_whole(block)):
            stream.cut_off = True
            break
        for line in block.removesuffix("\n").split("\n"):
            number += 1
            try:
                log.add(line.split("\t"))
            except (ValueError, IndexError):
                raise UnusableError(
                    "unreadable",
                    f"Line {number:,} is not a record that Gatling writes. Remove it, or copy the log again.",
                ) from None
    return [log.simulation.run()]


class _Log:
    def __init__(self, limits: Limits) -> None:
        self.simulation = Simulation(limits)
        self._latest = 0
        self._user_fields = 0
        self._after_failure = False

    def is_whole(self, line: str) -> bool:
        """Return whether a last line with no line ending is complete. Editors save files that way."""
        if "\tSTART\t" in line or "\tEND\t" in line:
            return bool(_WHOLE.search(line)) and line.count("\t") + 1 == self._user_fields
        return bool(_WHOLE.search(line))

    def add(self, fields: list[str]) -> None:
        kind = fields[0]
        if kind == "REQUEST":
            at = 5 if fields[5] in ("OK", "KO") else 6 if fields[6] in ("OK", "KO") else 7
            groups, name, start, end, status, *rest = fields[at - 4 :]
            self._request(groups, name, start, end, status, rest)
        elif kind in _KINDS:
            self._other(kind, fields)
        elif len(fields) > 2 and fields[2] in _KINDS:
            self._before_2_2(fields[2], fields)
        elif "".join(fields).strip() and not (self._after_failure and len(fields) < 4):
            # Short lines after a failure are the rest of its message.
            raise ValueError(kind)

    def _other(self, kind: str, fields: list[str]) -> None:
        self._after_failure = False
        if kind == "USER":
            self._user_fields = len(fields)
            self._user(fields[2 if len(fields) == 4 else 3], fields[-1])
        elif kind == "RUN":
            self._run(fields[1], next((field for field in fields[3:] if field.isdigit()), ""))
        elif kind == "ERROR" or (kind == "GROUP" and len(fields) <= 4):
            self.simulation.error(fields[1], _time(fields[2]))

    def _before_2_2(self, kind: str, fields: list[str]) -> None:
        self._after_failure = False
        if kind == "REQUEST":
            self._request(fields[3], fields[4], fields[5], fields[8], fields[9], fields[10:])
        elif kind == "USER":
            self._user_fields = len(fields)
            self._user(fields[3], fields[4 if fields[3] == "START" else 5])
        elif kind == "RUN":
            self._run(fields[0], fields[3])

    def _request(self, groups: str, name: str, start: str, end: str, status: str, rest: list[str]) -> None:
        if status not in ("OK", "KO"):
            raise ValueError(status)
        self._after_failure = status == "KO"
        path = f"{groups.replace(',', PATH_SEPARATOR)}{PATH_SEPARATOR}{name}" if groups else name
        began, ended = _time(start), int(end)
        if ended > self._latest:
            self._latest = _time(end)
        self.simulation.request(path, began, ended, "".join(rest[:1]) if status == "KO" else None)

    def _user(self, event: str, time: str) -> None:
        if event not in ("START", "END"):
            raise ValueError(event)
        self.simulation.user(_time(time), starts=event == "START")

    def _run(self, name: str, start: str) -> None:
        # The logs of several load generators overlap in time, and may be joined.
        if self._latest and _time(start) > self._latest:
            raise UnusableError(
                "bad_value", "The log holds one run after another. Send each run's own simulation.log."
            )
        self.simulation.name = name


def _time(field: str) -> int:
    if not _LATEST // 1000 <= (time := int(field)) < _LATEST:
        raise ValueError(field)
    return time
